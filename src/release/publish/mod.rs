//! Sends an index the wheels that it lacks, through twine.

mod attestations;
mod helper;
mod twine;

use std::path::{Path, PathBuf};

pub use self::attestations::{attest, has_identity};
pub use self::twine::Destination;
use self::twine::{Answer, Twine};
use super::folder::{self, is_sdist};
use crate::audit::finding;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::files::name_of;

/// Compares wheels with one index, and uploads them to it.
pub struct Publisher<'a> {
    twine: Twine,
    observer: &'a dyn Observer,
    /// Without credentials.
    pub address: String,
    /// PyPI or TestPyPI.
    pub is_pypi: bool,
    /// Whether it is one of those and no password is given, so that twine would use trusted publishing.
    pub is_trusted: bool,
}

impl<'a> Publisher<'a> {
    /// Has twine tell where it would upload, without contacting it.
    pub fn new(destination: Destination, cache_dir: &Path, observer: &'a dyn Observer) -> Result<Self> {
        let twine = Twine::obtain(destination, cache_dir, observer)?;
        let mut answers = Vec::new();
        twine.ask("destination", &[], None, |answer| answers.push(answer))?;
        let mut publisher =
            Self { twine, observer, address: String::new(), is_pypi: false, is_trusted: false };
        for answer in answers {
            if let Answer::Destination { url, pypi, trusted } = answer {
                publisher.address = url;
                publisher.is_pypi = pypi;
                publisher.is_trusted = trusted;
            }
        }
        Ok(publisher)
    }

    /// The files that the index does not list, in the order to send them. One that it lists with other bytes is an error.
    pub fn lacking(&self, wheels: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut lacking = Vec::new();
        let mut different = Vec::new();
        self.twine.ask("compare", wheels, None, |answer| match answer {
            Answer::Lacking(index) => lacking.push(wheels[index].clone()),
            Answer::Different(index) => different.push(name_of(&wheels[index])),
            Answer::Same(index) => {
                self.observer.note(&format!("{} is already there", name_of(&wheels[index])))
            }
            _ => {}
        })?;
        // Someone may install at any moment. A thin wheel needs its library wheel, and an sdist alone would be built.
        lacking.sort_by_key(|file| (is_sdist(file), !name_of(file).contains("-py3-none-")));
        let fault = format!("{} already has these names, with other bytes; nothing was sent", self.address);
        let cure =
            "publish the very files of the first attempt, or give the new ones a new version or build tag";
        finding(&fault, different, cure).map_or(Ok(lacking), Err)
    }

    /// Stops at the first failure. `attestations` is a folder of them. `sent` is called for each file that the index took.
    pub fn upload(
        &self,
        wheels: &[PathBuf],
        attestations: Option<&Path>,
        mut sent: impl FnMut(&Path),
    ) -> Result<()> {
        let mut count = 0;
        let outcome = self.twine.ask("upload", wheels, attestations, |answer| match answer {
            Answer::Sending(index) => self.observer.note(&format!("sending {}", name_of(&wheels[index]))),
            Answer::Sent(index) => {
                count += 1;
                sent(&wheels[index]);
            }
            _ => {}
        });
        outcome.map_err(|error: Error| {
            error.context(format!("{count} of {} reached {}", folder::count(wheels), self.address))
        })
    }
}
