//! What happens to finished wheels and sdists, whoever built them: they are verified, indexed and published.

mod compare;
mod coverage;
mod folder;
mod index;
mod publish;
mod sdist;
mod target;
mod verify;
mod wheel;

pub use compare::{Comparison, compare};
pub use coverage::{coverage, job_of};
pub use folder::{count, distributions_in_all, distributions_under};
pub use index::index;
pub use publish::{Destination, Publisher, attest, has_identity};
pub use verify::{Checks, Verdict, verify};
