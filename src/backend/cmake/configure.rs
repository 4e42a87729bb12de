//! Runs CMake for one interpreter, with the variables that scikit-build-core would give it.

use std::path::PathBuf;

use pep440_rs::Version;

use super::{CmakeBuild, Defines, target, unused};
use crate::backend::scikit_build::{self, WHEEL_FOLDERS};
use crate::backend::{CellBuild, abi3};
use crate::error::Result;
use crate::platform::Os;
use crate::python::Slot;
use crate::system::files::{empty_folder, slashed, write_if_changed};

/// The tree has been cleared, so CMake finds no answer of an earlier cell's. It gets these `variables` besides the cell's.
pub fn configure(cell: &CmakeBuild, variables: Vec<(&str, PathBuf)>) -> Result<()> {
    let build = cell.tree.build();
    empty_folder(&cell.tree.install())?;
    for name in WHEEL_FOLDERS {
        fs_err::create_dir(cell.tree.install().join(name))?;
    }

    let mut defines = cell.options.defines.clone();
    offer_layout(&mut defines, cell);
    offer_project(&mut defines, cell);
    offer_toolkit(&mut defines, cell);
    offer_python(&mut defines, cell)?;
    force_limited_api(&mut defines, cell)?;
    let cmake = cell.process(cell.cmake).envs(variables).args(["-G", "Ninja", "-S"]).arg(&cell.options.lists);
    let cmake = cmake.arg("-B").arg(&build).args(defines.arguments()).current_dir(cell.source);
    unused::run_checking(cmake, &cell.options.defines.written, cell)
        .map_err(|error| error.context(format!("CMake could not configure {}", cell.id)))
}

fn offer_layout(defines: &mut Defines, cell: &CmakeBuild) {
    defines.offer("CMAKE_BUILD_TYPE:STRING", &cell.options.build_type);
    defines.offer("CMAKE_MAKE_PROGRAM:FILEPATH", &cell.ninja.path);
    defines.offer("CMAKE_INSTALL_PREFIX:PATH", cell.tree.install().join(&cell.options.install_dir));
    // Otherwise the tree's path leaves its length in each binary and its hash in the build id.
    defines.offer("CMAKE_BUILD_RPATH_USE_ORIGIN:BOOL", "ON");
    // From C++20 on, CMake has GCC 14 scan every file for modules, which fails on a path that is not ASCII.
    let is_ascii = [cell.source, &cell.tree.root].iter().all(|path| path.as_os_str().is_ascii());
    if cell.flavour.manylinux.is_some() && !is_ascii {
        defines.offer("CMAKE_CXX_SCAN_FOR_MODULES:BOOL", "OFF");
    }
    for name in WHEEL_FOLDERS {
        defines.offer(&format!("SKBUILD_{}_DIR:PATH", name.to_uppercase()), cell.tree.install().join(name));
    }
    defines.offer("SKBUILD_PURELIB_DIR:PATH", cell.tree.install().join("platlib"));
}

fn offer_project(defines: &mut Defines, cell: &CmakeBuild) {
    let release =
        cell.wheel.values.version.parse().map_or(Vec::new(), |version: Version| version.release().to_vec());
    let release: Vec<String> = release.iter().take(4).map(u64::to_string).collect();
    let stable = cell.options.stable_abi;
    let stable_soabi = if cell.flavour.platform.os == Os::Windows { "" } else { "abi3" };
    for (name, value) in [
        ("", "2"),
        ("_CORE_VERSION", scikit_build::VERSION),
        ("_STATE", "wheel"),
        ("_PROJECT_NAME", &cell.wheel.values.name.replace(['-', '.'], "_")),
        ("_PROJECT_VERSION", &release.join(".")),
        ("_PROJECT_VERSION_FULL", &cell.wheel.values.version),
        ("_SOABI", if stable.is_some() { stable_soabi } else { &cell.interpreter.soabi }),
        ("_SABI_COMPONENT", if stable.is_some() { "Development.SABIModule" } else { "" }),
        ("_SABI_VERSION", &stable.map_or(String::new(), |minor| format!("3.{minor}"))),
    ] {
        defines.offer(&format!("SKBUILD{name}:STRING"), value);
    }
}

fn offer_python(defines: &mut Defines, cell: &CmakeBuild) -> Result<()> {
    let slot = Slot::new(&cell.tree.slot());
    let hints = cell.env.venv.cmake_hints()?;
    let site = cell.options.search_site.then_some(&slot.site);
    add_folders(defines, "CMAKE_PREFIX_PATH", hints.prefixes.iter().chain(site));
    add_folders(defines, "CMAKE_MODULE_PATH", &hints.modules);
    for (package, folder) in &hints.roots {
        add_folders(defines, &format!("{package}_ROOT"), [folder]);
        add_folders(defines, &format!("{}_ROOT", package.to_uppercase()), [folder]);
    }
    if !cell.options.python_hints {
        return Ok(());
    }
    let modules = target::offer_python(defines, cell)?;
    add_folders(defines, "CMAKE_MODULE_PATH", &modules);
    for spelling in ["Python", "Python3", "PYTHON"] {
        defines.offer(&format!("{spelling}_EXECUTABLE:FILEPATH"), &cell.env.venv.python);
        defines.offer(&format!("{spelling}_INCLUDE_DIR:PATH"), &slot.include);
    }
    for spelling in ["Python", "Python3"] {
        defines.offer(&format!("{spelling}_ROOT_DIR:PATH"), &cell.interpreter.prefix);
        if let Some(include) = &hints.numpy_include {
            defines.offer(&format!("{spelling}_NumPy_INCLUDE_DIR:PATH"), include);
        }
        // In a cross build for Windows CMake does not ask the interpreter, and would refuse it for its silence. Before 4.1.2
        // it needs no such hint, and with one it asks for a library that modules do not link.
        let asks_interpreter = cell.flavour.cross.is_none() || cell.flavour.emulation.is_some();
        let takes_hint = asks_interpreter && cell.cmake.version >= Version::new([4, 1, 2]);
        if cell.interpreter.free_threaded && takes_hint {
            defines.offer(&format!("{spelling}_FIND_ABI:STRING"), "ANY;ANY;ANY;ON");
        }
    }
    if let Some(include) = &hints.numpy_include {
        defines.offer("NUMPY_INCLUDE_DIR:PATH", include);
    }
    if let Some(library) = &cell.interpreter.library {
        defines.offer("PYTHON_LIBRARY:FILEPATH", library);
    }
    // pybind11's classic lookup would replace our include folder with the interpreter's own.
    defines.offer("PYBIND11_PYTHONLIBS_OVERWRITE:BOOL", "OFF");
    Ok(())
}

/// A project may overwrite `CMAKE_C_FLAGS`, but hardly the definitions of its top folder.
fn force_limited_api(defines: &mut Defines, cell: &CmakeBuild) -> Result<()> {
    let Some(minor) = cell.options.forced_abi else { return Ok(()) };
    let file = cell.tree.root.join("limited-api.cmake");
    // An object that is kept for a resumed run would not show the warning again.
    let strict = "$<$<COMPILE_LANG_AND_ID:C,GNU,Clang,AppleClang>:-Werror=implicit-function-declaration>";
    let definition = abi3::definition(minor);
    write_if_changed(
        &file,
        format!("add_compile_definitions({definition})\nadd_compile_options(\"{strict}\")\n"),
    )?;
    add_folders(defines, "CMAKE_PROJECT_TOP_LEVEL_INCLUDES", [&file]);
    Ok(())
}

/// Adds the defines of the flavour's GPU toolkit.
pub fn offer_toolkit(defines: &mut Defines, cell: &CellBuild) {
    add_folders(defines, "CMAKE_PREFIX_PATH", &cell.env.gpu.prefixes);
    for (key, value) in &cell.env.gpu.defines {
        defines.offer(key, value);
    }
    // CMake reads these variables only when the flags are not defined.
    for language in ["CUDA", "HIP"] {
        if let Some(flags) = cell.env.gpu.variables.get(&format!("{language}FLAGS")) {
            defines.append(&format!("CMAKE_{language}_FLAGS"), " ", flags);
        }
    }
}

/// Adds folders to a list define, after any that the user has given.
fn add_folders<'a>(defines: &mut Defines, name: &str, folders: impl IntoIterator<Item = &'a PathBuf>) {
    for folder in folders.into_iter().map(slashed) {
        if !defines.append(name, ";", &folder) {
            defines.offer(&format!("{name}:PATH"), &*folder);
        }
    }
}
