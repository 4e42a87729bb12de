//! Build tools, cross compilers and GPU toolkits.

mod cross_needs_wine_and_qemu;
mod fetching;
mod gpu;
mod gpu_layouts;
mod releases;
