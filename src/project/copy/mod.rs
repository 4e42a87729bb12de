//! A copy of a project for its own backend to build in, so that the user's folder is never written to.
//!
//! The build is to see what it would see under pip, less what earlier builds have left (`stale.rs`). A project may name
//! files around it, so the copy starts at its repository's top, or two folders up. No link in the copy leads to a
//! folder of the user's.
//!
//! Copying everything would cost too much. So large folders that git does not track, and the project's untracked
//! neighbours, are withheld at first. If the build looks for one of them (`stand_in.rs`), its result is dropped, and it
//! runs again in a copy that has it. What is withheld thus decides the cost, and never the result.
//!
//! Where stand-ins do not work, the project's own folder is copied whole, but for virtual environments. What is
//! withheld there is added when a build fails and names it.

mod bulk;
mod filling;
mod git;
mod neighbours;
mod stale;
mod stand_in;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::filling::Filling;
pub use self::stale::CopyRules;
use self::stand_in::StandIns;
use crate::error::{Error, Result};
use crate::system::files::{empty_folder, slashed};
use crate::system::process::check_interrupt;

/// A finished copy.
#[derive(Default)]
pub struct Copy {
    /// The copy of the project's folder.
    pub project: PathBuf,
    /// The folder that the copy starts at, and what it stands for.
    pub top: PathBuf,
    pub original_top: PathBuf,
    /// The files and folders that were copied, and that a snapshot of the project does not cover.
    pub taken_from_outside: Vec<PathBuf>,
    /// The extension modules that were left out of the project's folder.
    pub stale_modules: Vec<PathBuf>,
    withheld: Vec<Withheld>,
}

/// What earlier tries have shown a build to need.
#[derive(Default, Serialize, Deserialize)]
pub struct Needs(BTreeSet<Need>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Need {
    /// A file or folder beside the project. It is then treated as those in the project are.
    Neighbour(PathBuf),
    /// All of a large folder.
    Whole(PathBuf),
}

/// Something that the copy lacks.
struct Withheld {
    need: Need,
    sign: Sign,
}

/// How to tell that a build has looked for it.
enum Sign {
    StandIns(StandIns),
    /// The build fails, and its message has one of these paths.
    Named([String; 2]),
}

impl Copy {
    /// Runs `build` in a new copy in `folder`, as often as it looks for something that the copy lacks.
    pub fn build_in<T>(
        source: &Path,
        folder: &Path,
        rules: &CopyRules,
        needs: &mut Needs,
        mut build: impl FnMut(&Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        loop {
            empty_folder(folder)?;
            let can_watch = stand_in::can_watch(folder)?;
            let copy = Filling::new(source, folder, rules, needs, can_watch)?.finish()?;
            let outcome = build(&copy);
            check_interrupt()?;
            let missed = copy.missed(outcome.as_ref().err());
            if missed.is_empty() {
                return Ok((copy, outcome?));
            }
            needs.0.extend(missed);
        }
    }

    /// The user's own file for one in the copy. Any other path stays as it is.
    pub fn original(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.top).map_or(path.to_owned(), |rest| self.original_top.join(rest))
    }

    /// Where the copy has a file of the user's. `None` if it does not reach that far.
    pub fn place(&self, original: &Path) -> Option<PathBuf> {
        let rest = original.strip_prefix(&self.original_top).ok()?;
        Some(self.top.components().chain(rest.components()).collect())
    }

    fn missed(&self, failure: Option<&Error>) -> Vec<Need> {
        let message = slashed(failure.map(|error| error.details.join("\n")).unwrap_or_default());
        let was_missed = |withheld: &&Withheld| match &withheld.sign {
            Sign::StandIns(stand_ins) => stand_ins.were_used(),
            Sign::Named(paths) => paths.iter().any(|path| message.contains(path)),
        };
        self.withheld.iter().filter(was_missed).map(|withheld| withheld.need.clone()).collect()
    }
}

#[cfg(test)]
mod tests;
