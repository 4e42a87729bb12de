//! What happens to finished wheels and sdists, whoever built them: they are verified, indexed and published.

mod coverage;
mod folder;
mod index;
mod publish;
mod sdist;
mod verify;
mod wheel;

pub use coverage::coverage;
pub use folder::{count, distributions_in};
pub use index::index;
pub use publish::{Destination, Publisher, attest, has_identity};
pub use verify::{Checks, Verdict, verify};
