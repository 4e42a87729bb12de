//! Reads and edits `.ninja_log`, where Ninja keeps the commands that have succeeded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::system::files::write_whole;
use crate::system::limits::NINJA_FILE;

/// How long a command ran.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// From the start of its build.
    pub start: Duration,
    pub took: Duration,
}

/// The last successful run of each command in a tree.
pub struct BuildLog {
    path: PathBuf,
    header: String,
    /// The latest line of each output: start, end, file time, output and command hash, between tabs.
    lines: HashMap<String, String>,
}

impl BuildLog {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(".ninja_log");
        // A kill may have cut a character in two.
        Ok(Self::parse(&NINJA_FILE.read_lossy(&path)?, path))
    }

    fn parse(text: &str, path: PathBuf) -> Self {
        let lines =
            text.lines().filter_map(|line| Some((line.split('\t').nth(3)?.to_owned(), line.to_owned())));
        Self { path, header: text.lines().next().unwrap_or_default().to_owned(), lines: lines.collect() }
    }

    pub fn run(&self, output: &str) -> Option<Timing> {
        // Ninja counts in 32 bits. A damaged, larger number could overflow a clock.
        let milliseconds = |time: &str| time.parse::<u32>().map(|time| Duration::from_millis(time.into()));
        let mut times = self.lines.get(output)?.split('\t').map(milliseconds);
        let start = times.next()?.ok()?;
        let end = times.next()?.ok()?;
        Some(Timing { start, took: end.saturating_sub(start) })
    }

    /// The run that made `output`, if it came after `earlier` was read.
    pub fn run_since(&self, earlier: &Self, output: &str) -> Option<Timing> {
        if self.lines.get(output) == earlier.lines.get(output) { None } else { self.run(output) }
    }

    /// Makes Ninja run again the commands of all other outputs, whatever their files' times say.
    pub fn keep_only(&mut self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let count = self.lines.len();
        self.lines.retain(|output, _| is_kept(output));
        if self.lines.len() < count {
            let lines = std::iter::once(&self.header).chain(self.lines.values());
            write_whole(&self.path, lines.flat_map(|line| [line, "\n"]).collect::<String>())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_run_is_one_that_the_log_states() {
        let sample = "# ninja log v7\n5\t20\t17\ta.o\tbeef\n30\t45\t18\té.o\tf00d\n50\t70\t19\ta.o\tbeef\n";
        crate::fuzz::mutate(&[sample], &["\t", "\n", "\r", "-", "99999999999999999", "\0"], |text| {
            let log = BuildLog::parse(text, PathBuf::new());
            if let Some(run) = log.run("a.o") {
                assert!(text.contains("\ta.o"));
                assert!(run.took.as_millis() <= u32::MAX.into());
            }
            assert!(log.run_since(&log, "a.o").is_none());
        });
    }
}
