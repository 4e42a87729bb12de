//! Whether a toolset and a CUDA toolkit accept each other. Each says so in a header.

use std::path::Path;

use regex::Regex;

use super::Msvc;
use crate::error::{Error, Result};
use crate::toolchain::gpu::Toolkit;
use crate::toolchain::versioned::numbers;

impl Msvc {
    /// `flags` are all that nvcc will be given: either check can be switched off.
    pub fn check_cuda(&self, toolkit: &Toolkit, flags: &str) -> Result<()> {
        let version = &self.version;
        let [14, toolset, ..] = numbers(version)[..] else { return Ok(()) };
        let range = r"#if _MSC_VER < (19\d\d|1[678]00) \|\| _MSC_VER (>=?) (19\d\d)";
        if let Some([oldest, comparison, limit]) =
            find(&toolkit.root.join("include/crt/host_config.h"), range)
            && !flags.contains("allow-unsupported-compiler")
        {
            // The toolset 14.38 is the compiler 1938.
            let [oldest, limit] = [oldest, limit].map(|number| numbers(&number)[0].saturating_sub(1900));
            let newest = if comparison == ">" { limit } else { limit.saturating_sub(1) };
            if !(oldest..=newest).contains(&toolset) {
                return Err(Error::input(format!(
                    "{toolkit} does not accept Visual Studio's toolset {version}"
                ))
                .detail(format!("it accepts 14.{oldest} to 14.{newest}"))
                .hint("install one of those and choose it with --vcvars-ver, or use another CUDA"));
            }
        }
        if let Some([major, minor]) =
            find(&self.folder.join("include/yvals_core.h"), r"expected CUDA (\d+)\.(\d+)")
            && toolkit.version < (numbers(&major)[0], numbers(&minor)[0])
            && !flags.contains("_ALLOW_COMPILER_AND_STL_VERSION_MISMATCH")
        {
            return Err(Error::input(format!("Visual Studio's toolset {version} does not accept {toolkit}"))
                .detail(format!("its C++ library needs CUDA {major}.{minor} or later"))
                .hint("install an older toolset and choose it with --vcvars-ver, or use a newer CUDA"));
        }
        Ok(())
    }
}

fn find<const GROUPS: usize>(header: &Path, pattern: &str) -> Option<[String; GROUPS]> {
    let text = String::from_utf8_lossy(&std::fs::read(header).ok()?).into_owned();
    Some(Regex::new(pattern).expect("a valid pattern").captures(&text)?.extract().1.map(str::to_owned))
}
