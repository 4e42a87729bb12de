//! Keeps what outside judges have said. Most take a second to start, and get the same input in every run.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use regex::regex;
use whlfactory::stamp::{Stamp, digest, file_digest};

use super::tools::{judge, tool};

/// Whether a judge succeeded, and its standard output and error.
pub type Verdict = (bool, String, String);

/// Runs a judge, unless this installation of it has judged the same before. Its verdict must depend only on its options
/// and on the names and the bytes of the files that they name, or that lie in the folder where it is told to run.
pub fn verdict(judge: &mut Command) -> Verdict {
    let describe = |argument: &Path| {
        if argument.is_file() {
            format!("{:?} {}", argument.file_name(), file_digest(argument).unwrap())
        } else {
            argument.display().to_string()
        }
    };
    let arguments = Vec::from_iter(judge.get_args().map(|argument| describe(argument.as_ref())));
    let folder_entries = judge.get_current_dir().into_iter().flat_map(|it| fs_err::read_dir(it).unwrap());
    let nearby = folder_entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let nearby = BTreeSet::from_iter(nearby.map(|file| describe(&file)));
    let program = Path::new(judge.get_program());
    // A program may be a link to the system's Python.
    let installation = Stamp::of(program.parent().unwrap()).unwrap().changed;
    let key = digest(format!("{program:?} {installation} {arguments:?} {nearby:?}"));
    let folder = tool("judges").with_file_name("verdicts");
    if let Ok(kept) = fs_err::read(folder.join(&key)) {
        return serde_json::from_slice(&kept).unwrap();
    }

    let output = judge.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let verdict = (output.status.success(), stdout, stderr);
    // A judge that was killed, or crashed, has said nothing of its input.
    if output.status.code().is_some() && !verdict.2.contains("Traceback") {
        fs_err::create_dir_all(&folder).unwrap();
        let mut file = tempfile::NamedTempFile::new_in(&folder).unwrap();
        serde_json::to_writer(&mut file, &verdict).unwrap();
        file.persist(folder.join(key)).unwrap();
    }
    verdict
}

/// The standard output of a judge that must accept its input.
#[track_caller]
pub fn accepted(judge: &mut Command) -> String {
    let (is_accepted, stdout, stderr) = verdict(judge);
    assert!(is_accepted, "{judge:?} refuses:\n{stdout}\n{stderr}");
    stdout
}

#[track_caller]
pub fn twine_check(wheel: &Path) {
    accepted(Command::new(judge("twine")).args(["check", "--strict"]).arg(wheel));
}

/// The platform tag that auditwheel finds the wheel fit for.
#[track_caller]
pub fn auditwheel_tag(wheel: &Path) -> String {
    let said = accepted(Command::new(judge("auditwheel")).args(["show", "--json"]).arg(wheel));
    serde_json::from_str::<serde_json::Value>(&said).unwrap()["overall_tag"].as_str().unwrap().to_owned()
}

/// The N of that tag, manylinux_2_N.
#[track_caller]
pub fn auditwheel_level(wheel: &Path) -> u32 {
    glibc_in(auditwheel_tag(wheel))
}

/// The N of the manylinux_2_N in a tag or a file's name.
#[track_caller]
pub fn glibc_in(name: impl AsRef<Path>) -> u32 {
    let name = name.as_ref().to_str().unwrap();
    regex!(r"manylinux_2_(\d+)").captures(name).expect(name)[1].parse().unwrap()
}
