//! `--abi3`: one wheel for the stable ABI, from a project that was not written for it.
//!
//! Here is the tag. Each backend then turns on the limited API in its own way, and `run/abi3.rs` names the modules.

use super::request::Request;
use super::tag::Tag;
use crate::error::{Error, Result};

/// From this version on `None` is immortal, and `Py_RETURN_NONE` counts no reference even for an older limited API.
const IMMORTAL: u32 = 12;

impl Request<'_> {
    /// The tag that `--abi3` or `wheel.abi3` gives this cell, or else its `usual` one.
    pub fn with_abi3(&self, usual: Tag) -> Result<Tag> {
        let Some(floor) = self.abi3_floor()? else { return Ok(usual) };
        let interpreter = self.interpreter;
        if usual.is_for_any_python() || !interpreter.is_usual_cpython() || interpreter.minor < floor {
            return Ok(usual);
        }
        // The oldest interpreter builds the wheel, so this shows only in a run that has none before 3.12.
        let minor = if interpreter.minor >= IMMORTAL { floor.max(IMMORTAL) } else { floor };
        let tag = Tag::new(&format!("cp3{minor}"), false, interpreter)?;
        Ok(Tag { takes_any_floor: true, forced_floor: Some(floor), ..tag })
    }

    fn abi3_floor(&self) -> Result<Option<u32>> {
        if let Some(text) = &self.flags.abi3 {
            return parse_floor(text, "--abi3");
        }
        let Some(text) = self.fill(self.flavour.layer.wheel.or_default().abi3.get())? else {
            return Ok(None);
        };
        parse_floor(&text, "`wheel.abi3`").map_err(|error| self.project.file.point_at(error, "abi3:"))
    }
}

/// Before 3.8, the audit could not tell whether a compile has kept to the limited API.
fn parse_floor(text: &str, setting: &str) -> Result<Option<u32>> {
    if matches!(text, "" | "none") {
        return Ok(None);
    }
    match text.strip_prefix("3.").and_then(|minor| minor.parse().ok()) {
        Some(minor @ 8..=99) => Ok(Some(minor)),
        _ => Err(Error::input(format!("{setting} cannot be {text:?}"))
            .hint("name the oldest Python that the wheel is for, from 3.8 on, such as 3.11; or write none")),
    }
}

/// The definition that turns on the limited API of 3.`minor`. FindPython spells it the same, so the two do not clash.
pub fn definition(minor: u32) -> String {
    format!("Py_LIMITED_API={:#x}", 0x0300_0000 + (minor << 16))
}
