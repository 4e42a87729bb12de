//! Finds in a backend's output why its build has failed. Its last lines seldom tell.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use regex::regex;

use crate::event::{Event, Observer};
use crate::system::files::name_of;
use crate::system::walk::Walk;

/// How many lines are shown of a failed command, of the backend's warnings, and of the end of the output.
const COMMAND_LINES: usize = 15;
const WARNINGS: usize = 5;
const LAST_LINES: usize = 8;
const LONGEST_LINE: usize = 400;

/// Reads a backend's output on its way to another observer.
pub struct Listener<'a> {
    observer: &'a dyn Observer,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    /// The compiler's or linker's messages since the last line of another kind.
    current: Vec<String>,
    /// Those messages of each command that has failed, in order.
    failures: Vec<Vec<String>>,
    warnings: Vec<String>,
}

impl<'a> Listener<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, heard: Mutex::default() }
    }

    /// The messages of the first compile or link that failed, and the backend's warnings. `copy` is where it ran.
    pub fn cause(&self, copy: &Path) -> Vec<String> {
        let names = BTreeSet::from_iter(Walk::new(copy).paths().map(|file| name_of(&file)));
        self.heard().cause(&names)
    }

    /// The `cause`, and then what the backend's `last_lines` add to it.
    pub fn evidence(&self, copy: &Path, last_lines: &[String]) -> Vec<String> {
        let mut evidence = self.cause(copy);
        let is_news =
            |line: &&String| !is_routine(line) && !evidence.iter().any(|it| it.ends_with(line.trim()));
        let mut rest = Vec::from_iter(last_lines.iter().filter(is_news).map(|line| shortened(line)));
        if self.has_failed_command() {
            rest.drain(..rest.len().saturating_sub(LAST_LINES));
        }
        if !evidence.is_empty() && !rest.is_empty() {
            evidence.push("the backend ended with:".to_owned());
            rest = rest.iter().map(|line| format!("  {line}")).collect();
        }
        evidence.extend(rest);
        evidence
    }

    pub fn has_failed_command(&self) -> bool {
        let mut heard = self.heard();
        heard.end_command();
        !heard.failures.is_empty()
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().expect("the lines are whole")
    }
}

impl Observer for Listener<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Output(line) = event {
            self.heard().read(&console::strip_ansi_codes(line));
        }
        self.observer.event(event);
    }
}

impl Heard {
    fn read(&mut self, line: &str) {
        let goes_on = !self.current.is_empty() && (line.starts_with(' ') || line.starts_with("collect2"));
        if goes_on || is_error(line) || is_from_compiler(line) {
            self.current.push(shortened(line));
            return;
        }
        self.end_command();
        let warning = shortened(line.trim());
        if is_warning(line) && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn end_command(&mut self) {
        let mut lines = std::mem::take(&mut self.current);
        let Some(error) = lines.iter().position(|line| is_error(line)) else { return };
        // Warnings may come first. The lines just before the error say how the compiler came to its place.
        let context = lines[..error].iter().rev().take_while(|line| is_context(line)).count();
        lines.drain(..error - context);
        lines.truncate(context + COMMAND_LINES);
        self.failures.push(lines);
    }

    /// `names` are those of the project's files.
    fn cause(&mut self, names: &BTreeSet<String>) -> Vec<String> {
        self.end_command();
        // Builds try small programs to learn what the machine has, and delete them. Those may fail and do no harm.
        let place = regex!(r"(?<name>[^/\\\s:]+)[:(]\d");
        let is_of_project = |lines: &&Vec<String>| {
            let mut places = lines.iter().filter_map(|line| place.captures(line));
            places.any(|found| names.contains(&found["name"]))
        };
        let mut cause = Vec::new();
        if let Some(lines) = self.failures.iter().find(is_of_project) {
            cause.clone_from(lines);
        } else if let Some(lines) = self.failures.last() {
            cause.push("the last compile or link that failed, which may have been a trial:".to_owned());
            cause.extend_from_slice(lines);
        }
        let warnings = self.warnings.iter().take(WARNINGS);
        cause.extend(warnings.map(|warning| format!("the backend warned: {warning}")));
        cause
    }
}

/// An error of GCC, Clang, MSVC, nvcc, Cython, rustc or a linker.
fn is_error(line: &str) -> bool {
    let patterns = [
        regex!(r"^\S.*?(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\) ?): (?:fatal |catastrophic )?[Ee]rror\b"),
        regex!(r"^\S+\.p(?:yx|xd|xi):\d+:\d+: |^error\[E\d+\]"),
        regex!(r"^\S*(?:cc|\+\+|clang|cc1|cc1plus|\bld|lld)(?:-[\d.]+|\.\w+)? ?: (?:fatal )?error\b"),
        regex!(r"\bld(?:\.\w+)?: (?:cannot find|library .*not found)|undefined reference to|error LNK\d+"),
    ];
    patterns.iter().any(|pattern| pattern.is_match(line))
}

fn is_context(line: &str) -> bool {
    regex!(r"^In file included from |^ +from .*:\d+[:,]$|: [Ii]n (?:\w+ )*(?:function|instantiation)|required from")
        .is_match(line)
}

fn is_from_compiler(line: &str) -> bool {
    is_context(line) || regex!(r"^\S.*?:\d+:\d+: (?:warning|note): ").is_match(line)
}

/// A warning of the backend's or the project's own, other than those that most builds print.
fn is_warning(line: &str) -> bool {
    let warns = regex!(
        r"(?i)^\W*(?:warning\b|(?:could|can) ?not (?:find|locate)|unable to (?:find|locate))|\b(?:User|Runtime)Warning: |falling back"
    );
    let usual = regex!(
        r"(?i)no (?:files|directories|previously-included)|byte-compiling|deprecat|manifest_maker|unknown distribution option|\.p(?:yx|xd|xi):\d+"
    );
    warns.is_match(line) && !usual.is_match(line)
}

/// What setuptools says of each step and file, and the commands that it runs.
fn is_routine(line: &str) -> bool {
    regex!(
        r"^(?:copying|creating|running|writing|reading|adding|installing|building) |^compilation terminated|^\S+ -\S.* -o \S|^\s*$"
    )
    .is_match(line)
}

fn shortened(line: &str) -> String {
    let end = line.floor_char_boundary(LONGEST_LINE);
    if end < line.len() { format!("{}...", &line[..end]) } else { line.to_owned() }
}
