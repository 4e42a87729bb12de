//! The keys of `build.msvc`.

use super::merge::section;
use super::text::Text;

section!(
    /// The choice of Visual Studio and its toolset.
    Msvc {
        /// The script that sets up Visual Studio's environment.
        vcvars: Text,
        /// The toolset: 14.29, or v142.
        vcvars_ver: Text,
        /// A toolset's folder, such as VC/Tools/MSVC/14.29.30133, in place of a script.
        tools: Text,
        /// The Windows SDK's folder that goes with `tools`, such as Windows Kits/10.
        sdk: Text,
    }
);
