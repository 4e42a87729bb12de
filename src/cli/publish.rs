//! `whlfactory publish`.

use std::path::PathBuf;

use clap::Args;

use super::print::print_path;
use super::select::cache_dir;
use super::verify::Expected;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::release::{Destination, Publisher, attest, count, distributions_in_all, has_identity};
use crate::system::variables::Variables;

/// The flags of `publish`. twine reads its own variables, since clap would show their values in --help.
#[derive(Args)]
pub struct PublishArguments {
    /// Wheels and sdists, or their folders
    #[arg(value_name = "DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Where to upload [default: twine's, which is PyPI unless you have set another]
    #[arg(long, value_name = "URL")]
    repository_url: Option<String>,
    /// A section of ~/.pypirc, such as testpypi
    #[arg(short, long, value_name = "NAME", conflicts_with = "repository_url")]
    repository: Option<String>,
    /// The index that lists what is already uploaded [default: the upload address, changed to end in /simple/]
    #[arg(long, value_name = "URL")]
    index_url: Option<String>,
    /// Upload nothing, and print the wheels that would be uploaded
    #[arg(long)]
    dry_run: bool,
    /// Sign each file, and send its PEP 740 attestation [default: under trusted publishing]
    #[arg(long)]
    attestations: bool,
    /// Send no attestations
    #[arg(long, conflicts_with = "attestations")]
    no_attestations: bool,
    #[command(flatten)]
    expected: Expected,
}

/// Returns the findings, if any kept it from uploading.
pub fn run(arguments: PublishArguments, terminal: &dyn Observer) -> Result<Vec<Error>> {
    let PublishArguments { paths, repository_url, repository, index_url, dry_run, expected, .. } = arguments;
    let wheels = distributions_in_all(&paths, terminal)?;
    // twine would take it for no address, and upload to PyPI.
    let named = repository_url.clone().or(repository.clone());
    if named.or_else(|| std::env::var("TWINE_REPOSITORY_URL").ok()).is_some_and(|name| name.is_empty()) {
        return Err(Error::input("the repository is empty")
            .hint("name one; for PyPI, leave out the flag and unset TWINE_REPOSITORY_URL"));
    }

    let _in_use = super::cache::use_parts(&cache_dir()?)?;
    let publisher =
        Publisher::new(Destination { repository, repository_url, index_url }, &cache_dir()?, terminal)?;
    let has_identity = has_identity(&Variables::current());
    if arguments.attestations && !has_identity {
        return Err(Error::input("this job has no identity to sign attestations with").hint(
            "on GitHub, give it the permission `id-token: write`; on GitLab, an id token SIGSTORE_ID_TOKEN",
        ));
    }
    let attests =
        arguments.attestations || !arguments.no_attestations && publisher.is_trusted && has_identity;
    let findings = expected.verify(&wheels, publisher.is_pypi, terminal)?.findings;
    if !findings.is_empty() {
        terminal.note(&format!("nothing was sent to {}", publisher.address));
        return Ok(findings);
    }
    let lacking = publisher.lacking(&wheels)?;
    if dry_run {
        for wheel in &lacking {
            print_path(wheel);
        }
    } else if !lacking.is_empty() {
        let signed = if attests { Some(attest(&lacking, &cache_dir()?, terminal)?) } else { None };
        publisher.upload(&lacking, signed.as_ref().map(|folder| folder.path()), print_path)?;
    }
    let verb = if dry_run { "would send" } else { "sent" };
    terminal.note(&format!("{verb} {} to {}", count(&lacking), publisher.address));
    Ok(Vec::new())
}
