//! Has a compiler preprocess a source, just as its compile would.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::regex;
use tempfile::NamedTempFile;

use super::{depfile, script};
use crate::error::Result;
use crate::system::process::Foreground;

/// What a compiler made of a source.
#[derive(Default)]
pub struct Preprocessed {
    pub text: Vec<u8>,
    /// The files that the compiler says it has read. Those of `#embed` leave no line marker in the text.
    pub files: Vec<PathBuf>,
    /// Its remarks on the command line, which builds read to learn what it supports.
    pub remarks: Vec<String>,
    /// How nvcc would go on from the text. Empty for other compilers.
    pub stages: Stages,
}

/// What nvcc's dry run shows.
#[derive(Default)]
pub struct Stages {
    pub host: Option<PathBuf>,
    /// NVIDIA's own programs.
    pub programs: Vec<PathBuf>,
    /// The words of their commands and of the host's compile, with every option that nvcc has taken from its profile or from a variable.
    pub words: Vec<String>,
    /// The variables that its profile sets.
    pub variables: BTreeMap<String, String>,
}

/// A temporary file in which a compiler lists the files that it reads.
struct FileList(NamedTempFile);

impl FileList {
    fn new() -> Result<Self> {
        Ok(Self(NamedTempFile::new()?))
    }

    fn options(&self) -> [String; 5] {
        ["-MD", "-MT", "object", "-MF", &self.0.path().to_string_lossy()].map(str::to_owned)
    }

    fn files(&self) -> Vec<PathBuf> {
        depfile::read(self.0.path())
    }
}

/// Each of `compilers` has the options and the source, for one processor. `None` if one fails.
pub fn with_gnu(compilers: impl IntoIterator<Item = Foreground>) -> Result<Option<Preprocessed>> {
    run_each(compilers, "-E")
}

/// The files that the compile itself reads, which a pragma can make differ from the preprocessor's.
pub fn files_when_parsed(compilers: impl IntoIterator<Item = Foreground>) -> Result<Option<Vec<PathBuf>>> {
    Ok(run_each(compilers, "-fsyntax-only")?.map(|parsed| parsed.files))
}

fn run_each(compilers: impl IntoIterator<Item = Foreground>, mode: &str) -> Result<Option<Preprocessed>> {
    let mut result = Preprocessed::default();
    for compiler in compilers {
        let list = FileList::new()?;
        let output = compiler.args(list.options()).args([mode]).capture()?;
        if output.code != 0 {
            return Ok(None);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        result.remarks.extend(said.lines().filter(|line| !line.contains('/')).map(str::to_owned));
        result.text.extend(output.stdout);
        result.files.extend(list.files());
    }
    Ok(Some(result))
}

/// `nvcc -E` gives the text for one GPU alone. So this runs the commands that a compile would run: one for the host, and
/// one for each GPU. `nvcc` has the whole command, and `start` makes a process in the same environment.
pub fn with_nvcc(nvcc: Foreground, start: impl Fn(&str) -> Foreground) -> Result<Option<Preprocessed>> {
    let listing = nvcc.args(["--dryrun"]).capture()?;
    if listing.code != 0 {
        return Ok(None);
    }
    let mut result = Preprocessed::default();
    let stages = &mut result.stages;
    for line in String::from_utf8_lossy(&listing.stderr).lines().filter_map(|line| line.strip_prefix("#$ ")) {
        if let Some((name, value)) = line.split_once('=')
            && !name.contains([' ', '/'])
        {
            stages.variables.insert(name.to_owned(), value.to_owned());
            continue;
        }
        let Some(words) = shlex::split(line).filter(|words| !words.is_empty()) else { return Ok(None) };
        let program = stages.find(&words[0]);
        if line.contains(" -E ")
            && let Some((command, _)) = line.rsplit_once(" -o \"")
        {
            let list = FileList::new()?;
            let shell = start("/bin/sh").args(["-c", &format!("{command} \"$@\""), "sh"]);
            let output = shell.args(list.options()).envs(&stages.variables).capture()?;
            if output.code != 0 || program.is_none() {
                return Ok(None);
            }
            result.text.extend(output.stdout);
            result.files.extend(list.files());
            stages.host = program;
        } else if program == stages.host {
            let shaping = script::shaping_code(&words[1..]);
            stages.words.extend(shaping.iter().map(|word| without_temporary_name(word)));
        } else if words[0] != "rm" {
            stages.programs.extend(program);
            stages.words.extend(words.iter().map(|word| without_temporary_name(word)));
        }
    }
    if result.text.is_empty() {
        return Ok(None);
    }
    Ok(Some(result))
}

impl Stages {
    /// The program that a command of the dry run starts with, such as `ptxas` or `$CICC_PATH/cicc`.
    fn find(&self, word: &str) -> Option<PathBuf> {
        let mut program = word.to_owned();
        for (name, value) in &self.variables {
            program = program.replace(&format!("${name}/"), &format!("{value}/"));
        }
        which::which_in(program, self.variables.get("PATH"), ".").ok()
    }
}

/// nvcc names its temporary files after its process id.
fn without_temporary_name(word: &str) -> String {
    regex!(r"[^=]*tmpxft_[0-9a-f]+_[0-9a-f]+(-[0-9]+)?").replace_all(word, "").into_owned()
}
