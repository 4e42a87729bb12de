//! Notices whether a command that runs outside the cells compiles anything.
//!
//! All platforms of a run share the project's folder and this machine. So one platform would link what such a command has
//! compiled for another, or believe what its configure checks have found there.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::plan::Cell;
use crate::system::files::name_of;
use crate::system::script::{quoted, write_script};
use crate::system::variables::Variables;

const COMPILERS: [&str; 7] = ["cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran"];

pub const ONE_AT_A_TIME: &str =
    "take that library with --with or `build.third-party`, or build one --platform in each checkout";

/// A folder of scripts that stand in front of the compilers, and note where each runs. It has none in a run for one platform.
pub struct Witness(Option<TempDir>);

impl Witness {
    /// Changes `variables` to lead to its scripts.
    pub fn new(cell: &Cell, variables: &mut Variables) -> Result<Self> {
        if !cell.commands.is_for_several_platforms {
            return Ok(Self(None));
        }
        let folder = tempfile::tempdir()?;
        let list = quoted(&list_in(&folder));
        let named = ["CC", "CXX", "FC"].into_iter().filter_map(|name| Some((name, variables.path(name)?)));
        let mut programs =
            Vec::from_iter(COMPILERS.iter().flat_map(|name| variables.programs(name).into_iter().next()));
        for (name, program) in
            Vec::from_iter(named.filter(|(_, program)| program.is_absolute() && program.is_file()))
        {
            variables.extend([(name, name_of(&program))]);
            programs.push(program);
        }
        for program in programs {
            let script = format!("#!/bin/sh\npwd >>{list}\nexec {} \"$@\"\n", quoted(&program));
            write_script(&folder.path().join(name_of(&program)), &script)?;
        }
        let folders = [folder.path().to_owned()].into_iter().chain(variables.folders("PATH"));
        if let Ok(path) = std::env::join_paths(folders) {
            variables.extend([("PATH", path)]);
        }
        Ok(Self(Some(folder)))
    }

    /// Refuses the command if it has compiled. pip and uv may, since what they build stays in the cell's environment.
    pub fn check(&self, command: &str) -> Result<()> {
        let Some(folder) = &self.0 else { return Ok(()) };
        let list = std::fs::read(list_in(folder)).unwrap_or_default();
        let places = String::from_utf8_lossy(&list);
        let is_installers = |place: &str| place.contains("/pip-") || place.contains("/sdists-v");
        let Some(place) = places.lines().find(|place| !is_installers(place)) else { return Ok(()) };
        Err(Error::input(format!("{command} compiles code, which the run's platforms would have to share"))
            .detail(format!("it has compiled in {place}"))
            .hint(ONE_AT_A_TIME))
    }
}

fn list_in(folder: &TempDir) -> PathBuf {
    folder.path().join(".compiled")
}
