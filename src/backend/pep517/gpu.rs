//! Tells a project's own build which GPUs to compile for, in the spellings that builds read.

use std::path::PathBuf;

use crate::backend::Gpu;
use crate::system::variables::Variables;
use crate::toolchain::gpu::{Arch, Code, Vendor};

/// The NVIDIA architectures, each with the kind of code that is wanted.
pub fn nvidia(gpu: &Gpu) -> impl Iterator<Item = (u32, String, Code)> {
    gpu.archs.iter().filter_map(|arch| match arch {
        Arch::Nvidia { number, variant, code } => {
            Some((*number, String::from_iter(variant), if gpu.quick { Code::Virtual } else { *code }))
        }
        _ => None,
    })
}

/// Adds to what the toolkit has set for CMake.
pub fn offer(gpu: &Gpu, variables: &mut Variables) {
    if gpu.toolkit.vendor == Vendor::Hip {
        let archs = gpu.archs.iter().take(if gpu.quick { 1 } else { usize::MAX }).map(Arch::to_string);
        return variables.extend([("PYTORCH_ROCM_ARCH", Vec::from_iter(archs).join(";"))]);
    }
    // torch has no spelling for PTX alone.
    let for_torch = |(number, variant, code): (u32, String, Code)| {
        format!("{}.{}{variant}{}", number / 10, number % 10, if code == Code::Real { "" } else { "+PTX" })
    };
    variables.extend([("TORCH_CUDA_ARCH_LIST", Vec::from_iter(nvidia(gpu).map(for_torch)).join(";"))]);
    variables.extend([("CUDAToolkit_ROOT", &gpu.toolkit.root)]);
    if gpu.fast_math {
        let own = variables.text("NVCC_APPEND_FLAGS").unwrap_or_default();
        variables.extend([("NVCC_APPEND_FLAGS", format!("{own} --use_fast_math"))]);
    }
    // Builds look in the toolkit's `include` and `lib64`, which only NVIDIA's installer has.
    let folders = &gpu.toolkit.library_folders;
    let mut includes = folders.iter().map(|folder| folder.with_file_name("include"));
    if let Some(headers) = includes.find(|folder| folder.join("cuda_runtime.h").exists()) {
        variables.extend([("CUDA_INC_PATH", headers)]);
    }
    if cfg!(unix) {
        let search: Vec<PathBuf> = [variables.folders("LIBRARY_PATH"), folders.clone()].concat();
        if let Ok(search) = std::env::join_paths(search) {
            variables.extend([("LIBRARY_PATH", search)]);
        }
    }
}
