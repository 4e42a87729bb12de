//! What CMake must be told of the platform that is built for.

use std::path::PathBuf;

use super::{CmakeBuild, Defines};
use crate::error::Result;
use crate::platform::{Os, Platform};
use crate::system::files::write_if_changed;
use crate::toolchain::Cross;

impl Defines {
    /// Names the cross compilers. A missing one is named too, or CMake would take this machine's.
    pub fn offer_compilers(&mut self, cross: &Cross, platform: &Platform) {
        for (language, found, program) in [("C", &cross.c, "gcc"), ("CXX", &cross.cxx, "g++")] {
            let usual = cross.c.as_ref().map(|_| PathBuf::from(Cross::usual_name(platform, program)));
            if let Some(compiler) = found.clone().or(usual) {
                self.offer(&format!("CMAKE_{language}_COMPILER:STRING"), compiler);
            }
        }
    }

    pub fn offer_platform(&mut self, platform: &Platform) {
        if platform.os == Os::Macos {
            self.offer("CMAKE_OSX_ARCHITECTURES:STRING", platform.apple_architectures().join(";"));
        } else if platform.is_foreign() && !platform.is_emulated() {
            self.offer("CMAKE_SYSTEM_NAME:STRING", platform.system_name());
            self.offer("CMAKE_SYSTEM_PROCESSOR:STRING", platform.machine());
        }
    }
}

/// Offers Python's libraries to Windows, and returns a folder of modules for the `CMAKE_MODULE_PATH` of a cross build for it.
pub fn offer_python(defines: &mut Defines, cell: &CmakeBuild) -> Result<Option<PathBuf>> {
    let interpreter = cell.interpreter;
    // Given both, CMake 4.4 refuses the stable ABI's library. It finds the other by itself where that is asked for.
    let own = if cell.options.stable_abi.is_some() { None } else { interpreter.library.as_ref() };
    if interpreter.os == Os::Windows {
        for spelling in ["Python", "Python3"] {
            if let Some(path) = own {
                defines.offer(&format!("{spelling}_LIBRARY:FILEPATH"), path);
            }
            if let Some(path) = &interpreter.stable_library {
                defines.offer(&format!("{spelling}_SABI_LIBRARY:FILEPATH"), path);
            }
        }
    }
    if cell.flavour.cross.is_none() || cell.flavour.emulation.is_some() {
        return Ok(None);
    }
    defines.offer("WHLFACTORY_SOABI:INTERNAL", &interpreter.soabi);
    let folder = cell.tree.root.join("modules");
    for spelling in ["Python", "Python3"] {
        let module = include_str!("find_python.cmake").replace("@PYTHON@", spelling);
        write_if_changed(&folder.join(format!("Find{spelling}.cmake")), module)?;
    }
    Ok(Some(folder))
}
