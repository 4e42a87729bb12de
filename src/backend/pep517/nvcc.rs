//! Puts the launcher in front of nvcc, which builds call by its path in the toolkit.

use std::path::{Path, PathBuf};

use super::gpu;
use crate::backend::Gpu;
use crate::error::Result;
use crate::launcher::Shims;
use crate::system::files::{children, name_of, real};
use crate::system::variables::Variables;
use crate::toolchain::gpu::Vendor;

const TOOLKIT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];

/// Fills `home` with links to all of the toolkit but nvcc, which is a shim, and sends the build there. `on_path` is the
/// folder of the other shims. It is in `home`, since builds take the folder above nvcc's for the toolkit.
pub fn install(
    shims: &Shims,
    home: &Path,
    on_path: &Path,
    gpu: Option<&Gpu>,
    variables: &mut Variables,
) -> Result<()> {
    let Some(nvcc) = find(gpu, variables).filter(|nvcc| nvcc.is_file()) else { return Ok(()) };
    let Some(bin) = nvcc.parent() else { return Ok(()) };
    fs_err::create_dir(home.join("bin"))?;
    shims.add(&home.join("bin").join("nvcc"), &nvcc)?;
    shims.add(&on_path.join("nvcc"), &nvcc)?;
    link_children(bin, &home.join("bin"));
    link_children(bin.parent().unwrap_or(bin), home);
    for name in TOOLKIT_VARIABLES {
        if variables.path(name).is_some() {
            variables.extend([(name, home)]);
        }
    }
    // torch does not quote nvcc's path in its Ninja file.
    if variables.get("PYTORCH_NVCC").is_none() {
        variables.extend([("PYTORCH_NVCC", "nvcc")]);
    }
    Ok(())
}

/// The flavour's nvcc, or else the one that a build would find by itself.
fn find(gpu: Option<&Gpu>, variables: &Variables) -> Option<PathBuf> {
    if let Some(gpu) = gpu
        && gpu.toolkit.vendor == Vendor::Cuda
    {
        return Some(gpu.toolkit.compiler.clone());
    }
    match TOOLKIT_VARIABLES.iter().find_map(|name| variables.path(name)) {
        Some(toolkit) => Some(toolkit.join("bin/nvcc")),
        None => real(variables.programs("nvcc").first()?).ok(),
    }
}

/// Gives `to` a link to each entry of `from` that it lacks, as far as that can be done.
fn link_children(from: &Path, to: &Path) {
    for child in children(from) {
        let link = to.join(name_of(&child));
        if !link.exists() {
            _ = std::os::unix::fs::symlink(&child, link);
        }
    }
}

/// nvcc's options for the flavour's architectures.
pub fn architectures(gpu: &Gpu) -> Vec<String> {
    let mut options = Vec::new();
    for (number, variant, code) in gpu::nvidia(gpu) {
        let processor = format!("{number}{variant}");
        options.extend(code.parts().iter().map(|part| format!("-gencode={}", part.gencode(&processor))));
    }
    options
}
