//! Reads and edits `.ninja_log`, where Ninja keeps the commands that have succeeded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;

/// When a command ran, counted from the start of the Ninja that ran it.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: Duration,
    pub took: Duration,
}

pub struct BuildLog {
    path: PathBuf,
    header: String,
    /// The latest line of each output: start, end, file time, output and command hash, between tabs.
    lines: HashMap<String, String>,
}

impl BuildLog {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(".ninja_log");
        let text = if path.exists() { fs_err::read_to_string(&path)? } else { String::new() };
        let lines =
            text.lines().filter_map(|line| Some((line.split('\t').nth(3)?.to_owned(), line.to_owned())));
        Ok(Self { path, header: text.lines().next().unwrap_or_default().to_owned(), lines: lines.collect() })
    }

    pub fn run(&self, output: &str) -> Option<Run> {
        let mut times =
            self.lines.get(output)?.split('\t').map(|time| time.parse().map(Duration::from_millis));
        let (start, end) = (times.next()?.ok()?, times.next()?.ok()?);
        Some(Run { start, took: end.saturating_sub(start) })
    }

    /// The run that made `output`, if it came after `earlier` was read.
    pub fn run_since(&self, earlier: &Self, output: &str) -> Option<Run> {
        self.run(output).filter(|_| self.lines.get(output) != earlier.lines.get(output))
    }

    /// Makes Ninja run these commands again, whatever their files' times say.
    pub fn forget<'a>(&mut self, outputs: impl IntoIterator<Item = &'a str>) -> Result<()> {
        if outputs.into_iter().filter_map(|output| self.lines.remove(output)).count() > 0 {
            let lines = std::iter::once(&self.header).chain(self.lines.values());
            crate::files::write_whole(&self.path, lines.flat_map(|line| [line, "\n"]).collect::<String>())?;
        }
        Ok(())
    }
}
