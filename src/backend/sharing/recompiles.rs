//! Holds each compile against the one that an earlier cell of the flavour made of the same file, for the guard.
//!
//! Cells may build at once. A compile belongs to the first cell in order that needs it, whichever has asked first.

use std::collections::{BTreeMap, HashSet};
use std::iter::zip;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::guard::{self, Cause, Policy, Recompile, Unit};
use crate::launcher::{Parts, Record, Sharing, looks_like_binding};
use crate::system::files::slashed;

const ONE_VALUE: &str =
    "give every interpreter the same options: in the project's build, or with CFLAGS in `build.env`";

/// A file's neutral name and its checksum. Many compiles read the same.
type Checksum = Arc<(String, u32)>;

/// All of one flavour's compiles in this run.
#[derive(Default)]
pub struct Compiles {
    /// By a cell's order.
    builders: BTreeMap<usize, Builder>,
    /// By their neutral source, one for each key.
    by_source: BTreeMap<String, Vec<Compile>>,
    checksums: HashSet<Checksum>,
}

/// A cell, as far as a verdict needs it.
pub struct Builder {
    pub python: String,
    /// Paths are shown from here.
    pub source: PathBuf,
    /// The project's digest. The guard never objects to the user's own edits.
    pub project: String,
    pub is_judged: bool,
    pub has_ended: bool,
}

struct Compile {
    cell: usize,
    has_run: bool,
    source: PathBuf,
    neutral_output: String,
    /// Its `Parts` have no checksums.
    sharing: Sharing,
    checksums: Vec<Checksum>,
    way_to_python: Option<Vec<String>>,
    /// If its headers are not known: whether it seems to include Python's.
    seems_binding: Option<bool>,
    /// How long the source took before.
    took: Duration,
}

impl Compiles {
    /// What the cell has compiled in an earlier attempt no longer counts.
    pub fn enter(&mut self, cell: usize, builder: Builder) {
        self.builders.insert(cell, builder);
        self.by_source.values_mut().for_each(|all| all.retain(|compile| compile.cell != cell));
    }

    pub fn leave(&mut self, cell: usize) {
        self.builders.entry(cell).and_modify(|builder| builder.has_ended = true);
    }

    pub fn source_count(&self) -> usize {
        self.by_source.len()
    }

    /// Call when a compile `will_run`, or has got a stored object. The error is the guard's refusal.
    pub fn add(
        &mut self,
        cell: usize,
        record: &Record,
        sources: Vec<PathBuf>,
        will_run: bool,
        policy: &Policy,
        took: impl Fn(&str) -> Duration,
    ) -> Result<()> {
        // These will fail, or look like setup.py's trials.
        let is_real =
            |source: &Path| !matches!(record.sharing, Sharing::Broken) && (!record.links || source.exists());
        for ((source, compiled), name) in zip(zip(sources, &record.sources), &record.neutral_sources) {
            if !is_real(&source) {
                continue;
            }
            let (mut sharing, mut checksums) = (record.sharing.clone(), Vec::new());
            if let Sharing::Shared(parts) = &mut sharing {
                checksums.extend(std::mem::take(&mut parts.checksums).into_iter().map(|it| self.intern(it)));
            }
            let compile = Compile {
                cell,
                has_run: will_run,
                source,
                neutral_output: record.neutral_output.clone(),
                sharing,
                checksums,
                way_to_python: record.way_to_python.clone(),
                seems_binding: record.read.is_empty().then(|| looks_like_binding(compiled)),
                took: took(name),
            };
            let recompile = self.by_source.get(name).and_then(|all| self.recompile(&compile, all, policy));
            let all = self.by_source.entry(name.clone()).or_default();
            match all.iter_mut().find(|known| known.key().is_some() && known.key() == compile.key()) {
                Some(known) => {
                    (known.cell, known.has_run) = (known.cell.min(cell), known.has_run || will_run)
                }
                None => all.push(compile),
            }
            guard::judge(policy, &self.event(cell), Unit::File, recompile.as_slice())?;
        }
        Ok(())
    }

    /// The guard's warnings, or its refusal. Call it when all earlier cells have ended.
    pub fn verdict(&self, cell: usize, policy: &Policy) -> Result<Vec<Error>> {
        if !self.builders.contains_key(&cell) {
            return Ok(Vec::new());
        }
        let of_source = |all: &Vec<Compile>| {
            all.iter().filter(|it| it.cell == cell).find_map(|compile| self.recompile(compile, all, policy))
        };
        guard::judge(
            policy,
            &self.event(cell),
            Unit::File,
            &Vec::from_iter(self.by_source.values().filter_map(of_source)),
        )
    }

    fn intern(&mut self, checksum: (String, u32)) -> Checksum {
        let shared = self.checksums.get(&checksum).cloned().unwrap_or_else(|| Arc::new(checksum));
        self.checksums.insert(shared.clone());
        shared
    }

    fn event(&self, cell: usize) -> String {
        format!("switching to Python {} would recompile", self.builders[&cell].python)
    }

    /// `all` are the known compiles of its source.
    fn recompile(&self, now: &Compile, all: &[Compile], policy: &Policy) -> Option<Recompile> {
        let builder = Some(&self.builders[&now.cell]).filter(|it| it.is_judged && now.has_run)?;
        let is_same_output = |it: &Compile| it.neutral_output == now.neutral_output;
        // A cell that is still building may yet compile the source in this very way.
        let is_earlier = |it: &&Compile| {
            let other = &self.builders[&it.cell];
            it.cell < now.cell && other.project == builder.project && (other.has_ended || is_same_output(it))
        };
        let is_needed_earlier =
            |it: &Compile| now.key().is_some() && it.key() == now.key() && it.cell < now.cell;
        let past = all.iter().filter(is_earlier).max_by_key(|it| (is_same_output(it), it.cell))?;
        if all.iter().any(is_needed_earlier) {
            return None;
        }

        let (mut uses_python, mut sources) = (now.way_to_python.is_some(), vec![now.source.clone()]);
        let cause = match (&now.way_to_python, &past.sharing, &now.sharing) {
            (_, _, Sharing::Broken) | (_, Sharing::Broken, _) => return None,
            (Some(way), ..) => Cause::Reported(format!("they include {}", way.join(", which includes ")), ""),
            (_, Sharing::Shared(before), Sharing::Shared(after)) => {
                let file = now.checksums.iter().find(|it| past.checksums.binary_search(it).is_err());
                difference(before, after, !is_same_output(past), file.map(|it| builder.shown(it.0.as_ref())))
            }
            (_, _, Sharing::Unshared(reason)) | (_, Sharing::Unshared(reason), _) => {
                // What it includes is not known, so only the user's word makes it core.
                if let Some(seems_binding) = now.seems_binding.filter(|_| !policy.core.is_match(&now.source))
                {
                    (uses_python, sources) = (seems_binding, Vec::new());
                }
                let cure = "docs/sharing.md lists what can be shared; whatever is in doubt is compiled";
                Cause::Reported(format!("they cannot be shared: {reason}"), cure)
            }
        };
        Some(Recompile { name: builder.shown(&now.source), sources, uses_python, cause, took: now.took })
    }
}

impl Builder {
    fn shown(&self, file: &Path) -> String {
        slashed(file.strip_prefix(&self.source).unwrap_or(file))
    }
}

impl Compile {
    fn key(&self) -> Option<&str> {
        if let Sharing::Shared(parts) = &self.sharing { Some(&parts.key) } else { None }
    }
}

/// `file` is one that only the later has read as it is.
fn difference(before: &Parts, now: &Parts, has_moved: bool, file: Option<String>) -> Cause {
    let between = |before: &[String], now: &[String]| {
        let only = |these: &[String], those: &[String]| {
            these.iter().filter(|it| !those.contains(it)).cloned().collect()
        };
        Cause::Command { removed: only(before, now), added: only(now, before) }.describe()
    };
    if before.compiler != now.compiler {
        Cause::Reported("their compiler changed".to_owned(), "name one for all interpreters in CC and CXX")
    } else if before.options != now.options {
        Cause::Reported(between(&before.options, &now.options), ONE_VALUE)
    } else if has_moved {
        Cause::Reported(
            "their build folder has another name".to_owned(),
            "give it one name for every interpreter",
        )
    } else if let Some(file) = file {
        Cause::File(file)
    } else if before.macros != now.macros {
        Cause::Reported(
            between(&before.macros, &now.macros),
            "use that macro only in the module's own sources",
        )
    } else {
        let cure = "look for __DATE__ or __TIME__, which SOURCE_DATE_EPOCH fixes, or a build requirement that differs";
        Cause::Reported("their preprocessed text changed".to_owned(), cure)
    }
}
