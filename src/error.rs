//! The one error type: what went wrong, the evidence, and the cure.

use std::fmt;

/// A result that fails with whlfactory's error, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cure for a full disk.
pub const FREE_SPACE: &str = "free some space on that disk and run again";

/// Who is at fault. The command line turns it into an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A step ran and failed.
    Step,
    /// Bad input or a missing prerequisite, found before anything compiles.
    Input,
    /// The guard stopped the build.
    Guard,
    Interrupted,
    /// No fault: a cell gives up its side lane, and is built later.
    NeedlessLane,
}

/// A failure or a warning: its message, lines of evidence, and a hint at the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub details: Vec<String>,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new(), hint: None }
    }

    pub fn needless_lane() -> Self {
        Self::new(Kind::NeedlessLane, "leaving the side lane, since one lane keeps the jobs busy")
    }

    pub fn step(message: impl Into<String>) -> Self {
        Self::new(Kind::Step, message)
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message)
    }

    pub fn guard(message: impl Into<String>) -> Self {
        Self::new(Kind::Guard, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts `message` on top, and keeps the former message as the first detail.
    pub fn context(mut self, message: impl Into<String>) -> Self {
        if self.kind != Kind::Interrupted {
            let cause = std::mem::replace(&mut self.message, message.into());
            self.details.insert(0, cause);
        }
        self
    }

    /// Blames the input for a failed step, such as a file that cannot be read.
    pub fn into_input(mut self) -> Self {
        if self.kind == Kind::Step {
            self.kind = Kind::Input;
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for line in self.details.iter().flat_map(|detail| detail.lines()) {
            write!(f, "\n  {line}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

/// `fs_err` has already put the path in the message.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let step = Self::step(error.to_string());
        match error.kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => step.hint(FREE_SPACE),
            _ => step,
        }
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::step(error.to_string())
    }
}

/// `a, b and 210 more`: enough of a list to recognise it.
pub fn first_few<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub(crate) fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let slips = |name: &str| strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let allowed = if typed.len() > 6 { 2 } else { 1 };
    candidates.into_iter().filter(|name| slips(name) <= allowed).min_by_key(|name| slips(name))
}
