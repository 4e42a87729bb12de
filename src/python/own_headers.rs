//! Gives an environment headers of its own, in place of uv's hard links into its cache.
//!
//! Whenever another environment gains or loses a link to such a file, its change time moves. A compile that was reading
//! it could then not prove that it held still, and the next cell would compile the same again.

use std::path::Path;

use super::Environment;
use crate::error::Result;
use crate::system::files::rename;
use crate::system::process::check_interrupt;
use crate::system::suffix::is_c_family;
use crate::system::walk::Walk;

impl Environment {
    pub(crate) fn copy_linked_headers(&self) -> Result<()> {
        let partial = self.site.join(".partial");
        // The walk must not meet the copies.
        let files = Vec::from_iter(Walk::new(&self.site).files());
        for file in files {
            let in_site = file.strip_prefix(&self.site).expect("a walk stays in its folder");
            if may_be_header(in_site) && has_other_links(&file) {
                check_interrupt()?;
                fs_err::copy(&file, &partial)?;
                rename(&partial, &file)?;
            }
        }
        Ok(())
    }
}

/// Headers of C++ may have no suffix.
fn may_be_header(file: &Path) -> bool {
    is_c_family(file) || file.iter().any(|name| name == "include")
}

#[cfg(unix)]
fn has_other_links(file: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|metadata| metadata.nlink() > 1)
}

/// No object is stored there.
#[cfg(windows)]
fn has_other_links(_file: &Path) -> bool {
    false
}
