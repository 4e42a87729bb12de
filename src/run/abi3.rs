//! The last part of `--abi3`: it names a build's modules for the stable ABI, or says where the project leaves that ABI.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use regex::regex;

use super::task::Task;
use crate::backend::Tag;
use crate::contents::Contents;
use crate::error::{Error, Kind, Result};
use crate::platform::Os;

pub const CURE: &str = "a later version for --abi3 has more of the API; without --abi3 and `wheel.abi3`, \
    each Python gets its own wheel";

/// A compiler's complaint about a name of Python's.
#[derive(Debug, PartialEq)]
struct Complaint {
    /// The file and the line.
    place: String,
    symbol: String,
    /// Older C compilers only warn of an undeclared function, and then cut the pointer that it returns to an `int`.
    is_warning: bool,
}

/// Gives the stable ABI's suffix to the modules that the build has `linked`, whatever it has called them.
pub fn name_modules(task: &Task, tag: &Tag, linked: &[PathBuf], contents: &mut Contents) -> Result<()> {
    let Some((asked, minor)) = tag.forced_floor.zip(tag.stable_abi) else { return Ok(()) };
    let cell = task.cell;
    if asked != minor {
        let python = cell.python();
        let problem = format!(
            "the wheel starts at 3.{minor}, since Python {python}'s headers are unsafe for 3.{asked}"
        );
        task.warn(&Error::input(problem).hint(format!("add 3.{asked} to --python")));
    }
    let stable_suffix = if cell.flavour.platform.os == Os::Windows { ".pyd" } else { ".abi3.so" };
    let paths = Vec::from_iter(contents.iter().map(|(path, _)| path.to_owned()));
    for path in paths {
        let Some(stem) = path.strip_suffix(&cell.interpreter.ext_suffix) else { continue };
        let is_linked = linked.iter().any(|file| file.file_prefix() == Path::new(&path).file_prefix());
        // A project's own backend removes what it has linked, and its modules have been checked already.
        if is_linked || cell.build.chooses_contents() {
            let entry = contents.remove(&path).expect("it was listed");
            contents.insert(&format!("{stem}{stable_suffix}"), entry)?;
        }
    }
    Ok(())
}

/// The outcome of a build, unless its log shows that it has used what the limited API lacks.
pub fn explain<T>(task: &Task, outcome: Result<T>) -> Result<T> {
    let Some(minor) = task.cell.wheel.tag.forced_abi() else { return outcome };
    let Some(log) = task.log.path() else { return outcome };
    let lines = BufReader::new(fs_err::File::open(log)?).split(b'\n').map_while(std::io::Result::ok);
    let mut complaints = lines.filter_map(|line| Complaint::parse(&String::from_utf8_lossy(&line)));
    let refusal = |Complaint { place, symbol, .. }| {
        format!("the project cannot keep to the stable ABI of Python 3.{minor}: {place} uses {symbol}")
    };
    match outcome {
        // An error that the build has got over was in one of its trials.
        Ok(built) => match complaints.find(|complaint| complaint.is_warning) {
            Some(complaint) => Err(Error::step(refusal(complaint)).hint(CURE)),
            None => Ok(built),
        },
        Err(error) if error.kind != Kind::Step => Err(error),
        Err(error) => match complaints.next() {
            Some(complaint) => Err(error.context(refusal(complaint)).hint(CURE)),
            None => Err(error.detail(format!("it was built for the stable ABI of Python 3.{minor}"))),
        },
    }
}

impl Complaint {
    /// Reads a line from GCC, Clang, nvcc or MSVC.
    fn parse(line: &str) -> Option<Self> {
        let diagnostic = regex!(r"^\s*(.+?)[:(](\d+)[\d:,)]* ?: (?:fatal )?(error|warning)(.*)");
        let (_, [file, number, level, text]) = diagnostic.captures(line)?.extract();
        let is_warning = level == "warning";
        if is_warning && !regex!("implicit declaration of function|undeclared function|C4013").is_match(text)
        {
            return None;
        }
        // What follows is the compiler's guess at another name.
        let text = text.split("did you mean").next()?;
        let symbol = regex!(r"\b_?Py[A-Z_]\w*").find(text)?.as_str().to_owned();
        Some(Self { place: format!("{file}:{number}"), symbol, is_warning })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compilers_complaint_gives_a_place_and_a_symbol() {
        let parsed =
            |line| Complaint::parse(line).map(|it| format!("{} {} {}", it.place, it.symbol, it.is_warning));
        for (line, expected) in [
            (
                "a b.c:3:5: error: invalid use of incomplete typedef ‘PyTypeObject’",
                "a b.c:3 PyTypeObject false",
            ),
            ("a.c:3:5: warning: implicit declaration of function '_PyLong_New'", "a.c:3 _PyLong_New true"),
            (
                r"C:\a.c(7): error C2065: 'PyListObject': undeclared identifier",
                r"C:\a.c:7 PyListObject false",
            ),
        ] {
            assert_eq!(parsed(line).unwrap(), expected);
        }
        assert_eq!(parsed("a.c:3:5: warning: 'PyEval_InitThreads' is deprecated"), None);
        assert_eq!(parsed("a.c:3:5: error: 'typo' undeclared; did you mean 'Py_None'?"), None);
    }
}
