//! One binary of a wheel that is being verified.

use std::ops::Deref;

use crate::audit;
use crate::contents::DATA;

/// The code for one architecture in a member.
pub struct Binary {
    pub code: audit::Binary,
    pub is_module: bool,
}

impl Deref for Binary {
    type Target = audit::Binary;

    fn deref(&self) -> &audit::Binary {
        &self.code
    }
}

impl Binary {
    /// Its path, with the `.data` folder spelt as in `Contents`.
    pub fn place(&self) -> String {
        match self.path.split_once('/') {
            Some((top, rest)) if top.ends_with(".data") => format!("{DATA}/{rest}"),
            _ => self.path.clone(),
        }
    }

    pub fn describe(&self) -> String {
        let libc = self.library.needed.iter().find(|needed| needed.starts_with("libc."));
        let libc = libc.map(|libc| format!(" with {libc}")).unwrap_or_default();
        format!("{} is for {:?} on {}{libc}", self.path, self.os, self.library.architecture)
    }
}
