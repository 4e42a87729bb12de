//! GPU toolkits: where they are, what they compile for, and how CMake is told to use them.

mod arch;
mod configuration;
mod cuda;
mod device;
mod hip;
mod search;
mod toolkit;

use std::collections::BTreeMap;
use std::path::Path;

pub use arch::{Arch, Code};
pub use configuration::{Configuration, Options};
pub use toolkit::{Toolkit, Vendor};

use crate::error::{Error, Result};
use crate::system::variables::Variables;

impl Toolkit {
    /// The toolkit in `chosen`, else the one that the environment names, else one from the usual places.
    pub fn find(vendor: Vendor, chosen: Option<&Path>, variables: &BTreeMap<String, String>) -> Result<Self> {
        let locator = match vendor {
            Vendor::Cuda => &cuda::LOCATOR,
            Vendor::Hip => &hip::LOCATOR,
        };
        locator.find(chosen, &Variables::from_map(variables))
    }

    /// `scratch` is a lasting folder for links that the toolkit lacks. A second call leaves it untouched.
    pub fn configuration(
        &self,
        options: &Options,
        scratch: &Path,
        variables: &BTreeMap<String, String>,
    ) -> Result<Configuration> {
        let variables = &Variables::from_map(variables);
        match self.vendor {
            Vendor::Cuda => cuda::configuration(self, options, scratch, variables),
            Vendor::Hip => hip::configuration(self, options, variables),
        }
    }

    /// `requested`, checked against the compiler and without repeats. An empty list gives the default.
    pub fn architectures(&self, requested: &[Arch]) -> Result<Vec<Arch>> {
        let supported = match self.vendor {
            Vendor::Cuda => cuda::supported(self),
            Vendor::Hip => hip::supported(self),
        };
        let supported = supported.map_err(Error::into_input)?;
        arch::resolve(requested, &supported).map_err(|unknown| {
            let names: Vec<String> = supported.iter().map(Arch::name).collect();
            Error::input(format!("{self} cannot compile for the architecture {}", unknown.name()))
                .detail(format!("compiler: {}", self.compiler.display()))
                .detail(format!("it supports: {}", names.join(", ")))
                .hint("choose among these with --archs or the recipe's gpu.archs, or use another toolkit")
        })
    }
}
