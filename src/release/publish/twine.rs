//! Finds or fetches twine, and runs `drive_twine.py` with the Python that has it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::helper;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::files::{name_of, real, start_of};
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;

/// The first version of twine with trusted publishing.
const OLDEST: &str = "6.1";
const VERSION: &str = "import twine; print(twine.__version__)";

/// The index to upload to, as the user gave it. It has no `Debug`, since the addresses may hold passwords.
pub struct Destination {
    pub repository: Option<String>,
    pub repository_url: Option<String>,
    pub index_url: Option<String>,
}

/// A line from the script. Numbers are places in the list of wheels.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Destination { url: String, pypi: bool, trusted: bool },
    Lacking(usize),
    Same(usize),
    Different(usize),
    Sending(usize),
    Sent(usize),
    Failure { message: String, hint: String, is_input: bool },
}

/// A Python that has twine, and the index that it talks to.
pub struct Twine {
    python: PathBuf,
    destination: Destination,
}

impl Twine {
    pub fn obtain(destination: Destination, cache_dir: &Path, observer: &dyn Observer) -> Result<Self> {
        let scripts = Variables::current().programs("twine");
        let on_path =
            scripts.iter().flat_map(|script| pythons_of(script)).find_map(|python| with_twine(python).ok());
        let fetch = || helper::fetch("twine", &format!(">={OLDEST}"), cache_dir, observer, with_twine);
        let python = on_path.map_or_else(fetch, Ok).map_err(|error| {
            error
                .context(format!("cannot fetch twine, and PATH has none of version {OLDEST} or later"))
                .into_input()
                .hint("install twine, or check the network and pip's index settings")
        })?;
        Ok(Self { python, destination })
    }

    /// Nothing is logged, and addresses travel in variables, so that no password is shown.
    pub fn ask(
        &self,
        task: &str,
        wheels: &[PathBuf],
        attestations: Option<&Path>,
        mut on_answer: impl FnMut(Answer),
    ) -> Result<()> {
        // From a file, so that Python imports nothing from the current folder.
        let folder = tempfile::tempdir()?;
        let script = folder.path().join("drive_twine.py");
        fs_err::write(&script, include_str!("drive_twine.py"))?;
        let mut process = Process::new(&self.python).arg("-B").arg(script).arg(task).args(wheels);
        let Destination { repository, repository_url, index_url } = &self.destination;
        if repository.is_some() {
            // To twine this variable would beat the flag.
            process = process.env_remove("TWINE_REPOSITORY_URL");
        }
        let settings = [
            ("TWINE_REPOSITORY", repository),
            ("TWINE_REPOSITORY_URL", repository_url),
            ("WHLFACTORY_INDEX_URL", index_url),
        ];
        for (name, value) in settings {
            if let Some(value) = value {
                process = process.env(name, value);
            }
        }
        process = process.env("WHLFACTORY_ATTESTATIONS", attestations.unwrap_or(Path::new("")));
        let mut failure = None;
        let outcome = process.watch(&Log::without_file(&()), |line| match serde_json::from_str(line) {
            Ok(Answer::Failure { message, hint, is_input }) => {
                let error = if is_input { Error::input(message) } else { Error::step(message) };
                failure = Some(error.hint(hint));
            }
            Ok(answer) => on_answer(answer),
            Err(_) => {}
        });
        failure.map_or(outcome, Err)
    }
}

/// Where the Python of an installed script may be: on its first line, or in its environment.
fn pythons_of(script: &Path) -> Vec<PathBuf> {
    let start = start_of(script);
    let named = start.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::trim);
    let real = real(script).unwrap_or_else(|_| script.to_owned());
    let near = ["python", "python.exe", "../python.exe"].map(|name| real.with_file_name(name));
    let named = named.map(PathBuf::from).filter(|path| name_of(path).starts_with("py"));
    named.into_iter().chain(near).filter(|path| path.is_file()).collect()
}

fn with_twine(python: PathBuf) -> Result<PathBuf> {
    // Python would look for twine in the current folder first.
    let empty = tempfile::tempdir()?;
    let said = Process::new(&python).args(["-B", "-c", VERSION]).current_dir(&empty).output()?;
    if said.trim().parse::<pep440_rs::Version>().ok() >= OLDEST.parse().ok() {
        Ok(python)
    } else {
        Err(Error::step(format!("twine {} is too old", said.trim())))
    }
}
