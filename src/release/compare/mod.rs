//! Compares a release with the one before it, for what users would lose by upgrading.

mod earlier;
mod outline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bytesize::{ByteSize, KIB};

use self::earlier::Earlier;
use self::outline::Outline;
use super::folder::about;
use super::target::Target;
use crate::audit::finding;
use crate::error::{Error, Result, first_few};
use crate::event::Observer;
use crate::system::files::name_of;
use crate::wheel::FileName;

/// A wheel's size has jumped if one of the two is so many times the other, and they differ by so many bytes.
const JUMP: (f64, u64) = (1.5, 10 * KIB);

/// How a release differs from the last. Each difference may well be meant.
#[derive(Default)]
pub struct Comparison {
    /// The earlier releases, as `demo 1.0`.
    pub against: Vec<String>,
    pub changes: Vec<Error>,
}

/// Lines of evidence, each with the new wheels that it holds for.
type ByWheel = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Changes {
    lost_wheels: BTreeSet<String>,
    higher_floors: BTreeSet<String>,
    sizes: BTreeSet<String>,
    lost_files: ByWheel,
    requirements: ByWheel,
}

/// `place` is a folder, or the address of a simple index.
pub fn compare(
    files: &[PathBuf],
    place: &str,
    cache_dir: &Path,
    observer: &dyn Observer,
) -> Result<Comparison> {
    let mut release = Vec::new();
    for file in files {
        if let Ok(name) = FileName::of_distribution(&name_of(file)) {
            release.push((name, file));
        }
    }
    let earlier = Earlier::find(place, &Vec::from_iter(release.iter().map(|(name, _)| name)), cache_dir)?;
    let mut against = BTreeSet::new();
    let mut changes = Changes::default();
    for old in &earlier.files {
        against.insert(format!("{} {}", old.name.project, old.name.version.clone().without_local()));
        let mut successors = BTreeSet::new();
        for system in systems(&old.name) {
            let candidates = release.iter().enumerate().filter(|(_, (new, _))| succeeds(new, &old.name));
            let floors = candidates.filter_map(|(at, (new, _))| Some((floor(new, &old.name, &system)?, at)));
            match floors.min() {
                None => _ = changes.lost_wheels.insert(old.name.text.clone()),
                Some((floor, at)) => {
                    changes.higher_floors.extend(higher_floor(&system, floor, &release[at].0));
                    successors.insert(at);
                }
            }
        }
        if old.name.is_sdist() || successors.is_empty() {
            continue;
        }
        let before =
            earlier.with_file(old, observer, |file| Outline::of(file).map_err(|it| about(file, it)))?;
        for (name, file) in successors.into_iter().map(|at| &release[at]) {
            // A wheel that cannot be read has a finding already.
            if let Ok(after) = Outline::of(file) {
                changes.add(&before, &after, &name.text);
            }
        }
    }
    Ok(Comparison { against: against.into_iter().collect(), changes: changes.describe() })
}

/// The systems that a file is for. `None` stands for an sdist's, for `any`, and for a tag that is not known.
fn systems(name: &FileName) -> Vec<Option<Target>> {
    let targets = Target::of_wheel(name);
    if targets.is_empty() { vec![None] } else { targets.into_iter().map(Some).collect() }
}

/// Whether a new file is of the old one's flavour, and for all of its interpreters.
fn succeeds(new: &FileName, old: &FileName) -> bool {
    if new.project != old.project || new.label() != old.label() || new.is_sdist() != old.is_sdist() {
        return false;
    }
    let tied = old.interpreters();
    if !tied.is_empty() {
        return tied.iter().all(|interpreter| new.serves(interpreter));
    }
    let oldest_stable = old.pythons.iter().find(|tag| tag.starts_with("cp3"));
    new.interpreters().is_empty() && oldest_stable.is_none_or(|interpreter| new.serves(interpreter))
}

/// The oldest release of the old file's `system` that a new file runs on: 0.0 for all, and `None` for none.
fn floor(new: &FileName, old: &FileName, system: &Option<Target>) -> Option<(u32, u32)> {
    if new.platforms == old.platforms || new.platforms == ["any"] {
        return Some((0, 0));
    }
    let system = system.as_ref()?;
    let is_same = |target: &Target| {
        target.os == system.os
            && target.arch == system.arch
            && (target.musl == Some(true)) == (system.musl == Some(true))
    };
    Target::of_wheel(new).into_iter().find(is_same).map(|target| target.oldest.unwrap_or_default())
}

fn higher_floor(system: &Option<Target>, floor: (u32, u32), new: &FileName) -> Option<String> {
    let system = system.as_ref()?;
    let (major, minor) = system.oldest.filter(|oldest| *oldest < floor)?;
    let what = match system.musl {
        Some(true) => "musl",
        Some(false) => "glibc",
        None => "macOS",
    };
    Some(format!("{} needs {what} {}.{}, up from {major}.{minor}", new.text, floor.0, floor.1))
}

impl Changes {
    /// Compares the insides of an old wheel with those of the new one of this `name`.
    fn add(&mut self, before: &Outline, after: &Outline, name: &str) {
        let note = |lines: &mut ByWheel, line: String| lines.entry(line).or_default().insert(name.to_owned());
        for (_, file) in before.files.iter().filter(|(key, _)| !after.files.contains_key(*key)) {
            note(&mut self.lost_files, file.clone());
        }
        for requirement in before.requirements.difference(&after.requirements) {
            note(&mut self.requirements, format!("- {requirement}"));
        }
        for requirement in after.requirements.difference(&before.requirements) {
            note(&mut self.requirements, format!("+ {requirement}"));
        }
        let (factor, least) = JUMP;
        let smaller = before.size.min(after.size);
        let larger = before.size.max(after.size);
        if larger as f64 >= smaller as f64 * factor && larger - smaller >= least {
            self.sizes.insert(format!("{name}: {} became {}", ByteSize(before.size), ByteSize(after.size)));
        }
    }

    fn describe(self) -> Vec<Error> {
        let lines = |lines: ByWheel| {
            lines.into_iter().map(|(line, wheels)| format!("{line} ({})", first_few(wheels)))
        };
        let all = [
            finding(
                "some files of the last release have no successor",
                self.lost_wheels,
                "build them too, or their users must compile, or stay on the old version",
            ),
            finding(
                "some wheels need a newer system than in the last release",
                self.higher_floors,
                "build for the older system, as with --manylinux or MACOSX_DEPLOYMENT_TARGET",
            ),
            finding(
                "some wheels have lost files since the last release",
                lines(self.lost_files),
                "unless they were removed on purpose, check what the build installs, and `wheel.exclude`",
            ),
            finding(
                "the requirements have changed since the last release",
                lines(self.requirements),
                "unless that is meant, check the project's dependencies, and `runtime.depend`",
            ),
            finding(
                "the size of some wheels has jumped since the last release",
                self.sizes,
                "look for debug information, and for a library or module that has come or gone",
            ),
        ];
        let mut changes = Vec::from_iter(all.into_iter().flatten());
        // What was quoted from a wheel must not steer the terminal.
        for line in changes.iter_mut().flat_map(|change| &mut change.details) {
            *line = line.replace(char::is_control, "?");
        }
        changes
    }
}
