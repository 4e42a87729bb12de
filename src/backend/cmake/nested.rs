//! Leads the compiles of custom commands to the launcher, such as those of an ExternalProject under Make.
//!
//! Such a command runs again for each cell. It finds shims in place of the compilers, so it gets stored objects.

use std::path::{Path, PathBuf};

use super::CmakeBuild;
use crate::error::Result;
use crate::launcher::Shims;
use crate::system::files::name_of;
use crate::toolchain::gpu::Vendor;

/// The shims for one cell's custom commands.
pub struct NestedCompilers {
    /// Shell code that sets the variables which lead to them.
    prelude: String,
    /// The PATH on which they come first.
    pub path: Option<PathBuf>,
    /// Each compiler of the outer build as a command spells it, with the name of its shim.
    outer: Vec<(String, String)>,
}

impl NestedCompilers {
    /// `compilers` are the outer build's.
    pub fn install(cell: &CmakeBuild, socket: &Path, compilers: &[PathBuf]) -> Result<Self> {
        let folder = cell.tree.root.join("nested-compilers");
        let mut variables = cell.env.variables.clone();
        let shims = Shims::install(&folder, socket, None, &mut variables)?;
        if let Some(gpu) = cell.flavour.gpu.as_ref().filter(|gpu| gpu.toolkit.vendor == Vendor::Cuda)
            && cell.env.variables.programs("nvcc").first() == Some(&gpu.toolkit.compiler)
        {
            shims.add(&folder.join("nvcc"), &gpu.toolkit.compiler)?;
        }

        let mut outer = Vec::new();
        for (number, compiler) in compilers.iter().enumerate() {
            // A bare name survives any quoting, and puts no path of the tree in what the command makes.
            let own_name = name_of(compiler);
            let is_on_path = cell.env.variables.programs(&own_name).first() == Some(compiler);
            let name = if is_on_path { own_name } else { format!("outer{number}-{own_name}") };
            shims.add(&folder.join(&name), compiler)?;
            outer.push((compiler.to_string_lossy().into_owned(), name));
        }

        let mut exports = String::new();
        for (name, value) in
            variables.texts().filter(|(name, value)| cell.env.variables.get(name) != Some(value))
        {
            exports += &format!("export {name}={}\n", quoted(value));
        }
        let script = folder.join("variables.sh");
        fs_err::write(&script, exports)?;
        let prelude = format!(". {} && ", quoted(&script.to_string_lossy()));
        Ok(Self { prelude, path: variables.path("PATH"), outer })
    }

    /// A custom command with shims also where it runs an outer compiler by its path, or hands it on as `CC` or `CXX`.
    pub fn command(&self, command: &str) -> String {
        let mut command = format!("{command} ");
        for (path, shim) in &self.outer {
            for before in ["&& ", " CC=", " CXX="] {
                command = command.replace(&format!("{before}{path} "), &format!("{before}{shim} "));
            }
        }
        format!("{}{}", self.prelude, command.trim_end())
    }
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).expect("a variable or a path has no NUL").into_owned()
}
