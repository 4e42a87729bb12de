//! Decides whether an sdist gives the wheel that is being released, and if not, which file is to blame.
//!
//! The sdist is built once. If its wheel has the released files, that is the proof. Files may also differ for harmless
//! reasons: they hold the build's path, its time, or git's commit. So the sdist is built again at the same path, with
//! all that it lacks put back and with the project's file times. A file that this changes shows a fault of the sdist,
//! and a search by halves finds the cause. No step needs to know what the build has read, so it holds for any backend.

use std::collections::BTreeSet;
use std::path::Path;

use super::trial::Members;
use crate::error::{Error, Result, first_few};
use crate::event::Observer;
use crate::project::sdist::Difference;
use crate::system::files::{name_of, slashed};

/// One released wheel, and the means to build its like from the sdist.
pub struct Proof<'a> {
    pub released: &'a Members,
    /// False where a library wheel takes a share of the files, which depends on the other cells.
    pub needs_every_member: bool,
    pub differences: &'a [Difference],
    /// Builds the sdist with these differences undone. The inner error is that build's.
    pub build: &'a dyn Fn(&[Difference]) -> Result<Result<Members>>,
    /// How the user gets a file into the sdist.
    pub how_to_add: &'a str,
    pub observer: &'a dyn Observer,
}

impl Proof<'_> {
    pub fn run(&self) -> Result<()> {
        match (self.build)(&[])? {
            Ok(own) => self.compare(&own),
            Err(failure) => self.explain_failure(failure),
        }
    }

    fn explain_failure(&self, mut failure: Error) -> Result<()> {
        // That log goes with the trial's folder.
        failure.details.retain(|line| !line.starts_with("log: "));
        let evidence = Vec::from_iter([failure.message].into_iter().chain(failure.details));
        let is_separator = |c: char| !c.is_alphanumeric() && !"._-+".contains(c);
        let words = evidence.iter().flat_map(|line| line.split(is_separator));
        let words = BTreeSet::from_iter(words.map(|word| word.trim_end_matches('.')));
        let refusal = if let Some(refusal) = self.blame_lacking(|file| words.contains(&*name_of(file))) {
            refusal
        } else if (self.build)(self.differences)?.is_ok() {
            self.search(|outcome| outcome.is_ok())?
        } else {
            Error::step("the sdist cannot be built")
                .hint("have the build work without git, and without files from outside the project's folder")
        };
        Err(refusal.detail("the build from the sdist failed:").details(evidence))
    }

    fn compare(&self, own: &Members) -> Result<()> {
        let mut missing = Vec::from_iter(self.released.keys().filter(|name| !own.contains_key(*name)));
        if !self.needs_every_member {
            missing.clear();
        }
        if !missing.is_empty() {
            return Err(self.explain_missing(&missing)?);
        }
        let names = BTreeSet::from_iter(self.released.keys().chain(own.keys()));
        let mut suspects =
            Vec::from_iter(names.into_iter().filter(|name| own.get(*name) != self.released.get(*name)));
        if suspects.is_empty() {
            return Ok(());
        }
        let Ok(whole) = (self.build)(self.differences)? else {
            self.warn_unproved(&suspects, "with the project's other files added, the sdist does not build");
            return Ok(());
        };
        suspects.retain(|name| own.get(*name) != whole.get(*name));
        if suspects.is_empty() {
            return Ok(());
        }
        let again = (self.build)(&[])??;
        let Some(changed) = suspects.iter().find(|name| own.get(**name) == again.get(**name)) else {
            self.warn_unproved(&suspects, "two builds of the same files give different bytes");
            return Ok(());
        };
        self.observer.note(&format!("the sdist gives another {changed}; looking for the cause"));
        let is_cured = |outcome: &Result<Members>| {
            outcome.as_ref().is_ok_and(|wheel| wheel.get(*changed) != own.get(*changed))
        };
        Err(self.search(is_cured)?.detail(format!("a wheel from the sdist has another {changed}")))
    }

    fn explain_missing(&self, missing: &[&String]) -> Result<Error> {
        let is_cured =
            |outcome: &Result<Members>| outcome.as_ref().is_ok_and(|wheel| wheel.contains_key(missing[0]));
        let refusal = if let Some(refusal) =
            self.blame_lacking(|file| missing.iter().any(|name| file.ends_with(name)))
        {
            refusal
        } else if is_cured(&(self.build)(self.differences)?) {
            self.search(is_cured)?
        } else {
            Error::step("the sdist gives another wheel")
                .hint("have the build take nothing from git, or from outside the project's folder")
        };
        Ok(refusal.detail(format!("a wheel from the sdist lacks {}", first_few(missing))))
    }

    /// A refusal that takes no further build, if the evidence names a file that the sdist lacks.
    fn blame_lacking(&self, is_named: impl Fn(&Path) -> bool) -> Option<Error> {
        let mut named = Vec::new();
        for difference in self.differences {
            if let Difference::Lacks(file) = difference
                && is_named(file)
            {
                named.push(slashed(file));
            }
        }
        if named.is_empty() {
            return None;
        }
        Some(self.lacks(&first_few(named)))
    }

    /// Finds the difference whose undoing brings the cure. Undoing none must not, and undoing all must.
    fn search(&self, is_cured: impl Fn(&Result<Members>) -> bool) -> Result<Error> {
        let mut too_few = 0;
        let mut enough = self.differences.len();
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if is_cured(&(self.build)(&self.differences[..middle])?) {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        Ok(match self.differences.get(too_few) {
            Some(Difference::Lacks(file)) => self.lacks(&slashed(file)),
            Some(Difference::Uncommitted(file)) => {
                Error::step(format!("the sdist lacks the uncommitted changes to {}", slashed(file)))
                    .hint("commit them, and build again")
            }
            Some(Difference::Time(file, _)) => {
                Error::step(format!("the sdist has a stale {}", slashed(file)))
                    .detail(
                        "the wheels' build made it again, but among the sdist's equal times it looks current",
                    )
                    .hint("make it again in the project, or leave it out of the sdist")
            }
            None => Error::step("two builds of the sdist end differently").hint("run again"),
        })
    }

    fn lacks(&self, files: &str) -> Error {
        Error::step(format!("the sdist lacks {files}")).hint(self.how_to_add)
    }

    fn warn_unproved(&self, members: &[&String], reason: &str) {
        let problem = format!("the sdist builds, but its {} cannot be compared", first_few(members));
        self.observer.warn(&Error::step(problem).detail(reason).hint("test a wheel that pip builds from it"));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::UNIX_EPOCH;

    use super::*;

    /// The refusal and the number of builds, where `module` gives the checksum of the wheel's one file. It gets the
    /// number of undone differences and of earlier builds. The released checksum is 1, and 0 is a failed build.
    fn verdict(module: impl Fn(usize, u32) -> u32) -> (Option<String>, u32) {
        let differences = [
            Difference::Lacks("notes.txt".into()),
            Difference::Lacks("number.txt".into()),
            Difference::Uncommitted("a.c".into()),
            Difference::Time("core.c".into(), UNIX_EPOCH),
            Difference::Time("core.in".into(), UNIX_EPOCH),
        ];
        let wheel = |checksum| Members::from([("a.so".to_owned(), (checksum, 9))]);
        let builds = Cell::new(0);
        let build = |undone: &[Difference]| {
            let checksum = module(undone.len(), builds.replace(builds.get() + 1));
            Ok(if checksum == 0 { Err(Error::step("it failed")) } else { Ok(wheel(checksum)) })
        };
        let proof = Proof {
            released: &wheel(1),
            needs_every_member: true,
            differences: &differences,
            build: &build,
            how_to_add: "",
            observer: &(),
        };
        (proof.run().err().map(|error| error.message), builds.get())
    }

    #[test]
    fn bytes_that_follow_the_path_or_the_clock_are_no_fault() {
        assert_eq!(verdict(|_, _| 1), (None, 1));
        assert_eq!(verdict(|_, _| 2), (None, 2));
        assert_eq!(verdict(|_, earlier| 2 + earlier), (None, 3));
    }

    #[test]
    fn the_difference_that_matters_is_named() {
        let cured_by =
            |count, before| verdict(|undone, _| if undone >= count { 3 } else { before }).0.unwrap();
        assert_eq!(cured_by(1, 2), "the sdist lacks notes.txt");
        assert_eq!(cured_by(2, 0), "the sdist lacks number.txt");
        assert_eq!(cured_by(3, 2), "the sdist lacks the uncommitted changes to a.c");
        assert_eq!(cured_by(4, 2), "the sdist has a stale core.c");
        assert_eq!(cured_by(9, 0), "the sdist cannot be built");
    }
}
