//! Whether this machine has a GPU, told from its driver's files.

use std::path::Path;

use super::toolkit::Vendor;
use crate::system::variables::Variables;

impl Vendor {
    /// Whether a program with these variables would see a device.
    pub fn has_device(self, variables: &Variables) -> bool {
        let (selector, node, windows_driver) = match self {
            Self::Cuda => ("CUDA_VISIBLE_DEVICES", "/dev/nvidiactl", "nvcuda.dll"),
            Self::Hip => ("HIP_VISIBLE_DEVICES", "/dev/kfd", "amdhip64.dll"),
        };
        if variables.get(selector).is_some_and(|devices| ["", "-1"].contains(&devices.trim())) {
            return false;
        }
        let on_windows = variables.path("SystemRoot").map(|root| root.join("System32").join(windows_driver));
        // WSL has one node for every vendor's device.
        [node, "/dev/dxg"].iter().any(|node| Path::new(node).exists())
            || on_windows.is_some_and(|dll| dll.exists())
    }
}
