//! Puts the launcher in front of nvcc, which builds call by its path in the toolkit.

use std::path::{Path, PathBuf};

use super::gpu;
use crate::backend::Gpu;
use crate::error::Result;
use crate::launcher::Shims;
use crate::system::files::{children, name_of, real};
use crate::system::variables::Variables;
use crate::toolchain::gpu::{Code, Vendor};

/// Fills `home` with links to all of the toolkit but nvcc, which is a shim, and sends the build there. `on_path` is the
/// folder of the other shims. It is in `home`, since builds take the folder above nvcc's for the toolkit.
pub fn install(
    shims: &Shims,
    home: &Path,
    on_path: &Path,
    gpu: Option<&Gpu>,
    variables: &mut Variables,
) -> Result<()> {
    let of_flavour =
        gpu.filter(|gpu| gpu.toolkit.vendor == Vendor::Cuda).map(|gpu| gpu.toolkit.compiler.clone());
    let named =
        ["CUDA_HOME", "CUDA_PATH"].iter().find_map(|name| Some(variables.path(name)?.join("bin/nvcc")));
    let found = of_flavour.or(named).or_else(|| real(variables.programs("nvcc").first()?).ok());
    let Some((nvcc, bin)) = found.as_ref().filter(|it| it.is_file()).and_then(|it| Some((it, it.parent()?)))
    else {
        return Ok(());
    };
    let link = |from: &Path, to: PathBuf| to.exists() || std::os::unix::fs::symlink(from, to).is_ok();
    fs_err::create_dir(home.join("bin"))?;
    [&home.join("bin"), on_path].iter().try_for_each(|folder| shims.add(&folder.join("nvcc"), nvcc))?;
    for (from, to) in [(bin, &*home.join("bin")), (bin.parent().unwrap_or(bin), home)] {
        children(from).iter().for_each(|child| _ = link(child, to.join(name_of(child))));
    }
    let set = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter(|name| variables.path(name).is_some());
    variables.extend(Vec::from_iter(set.map(|name| (name, home))));
    // torch does not quote nvcc's path in its Ninja file.
    variables.extend(variables.get("PYTORCH_NVCC").is_none().then_some(("PYTORCH_NVCC", "nvcc")));
    Ok(())
}

/// nvcc's options for the flavour's architectures.
pub fn architectures(gpu: &Gpu) -> Vec<String> {
    let options = gpu::nvidia(gpu).flat_map(|(number, variant, code)| {
        let kinds = [("sm", code != Code::Virtual), ("compute", code != Code::Real)];
        let option =
            move |(kind, _)| format!("-gencode=arch=compute_{number}{variant},code={kind}_{number}{variant}");
        kinds.into_iter().filter(|(_, is_wanted)| *is_wanted).map(option)
    });
    options.collect()
}
