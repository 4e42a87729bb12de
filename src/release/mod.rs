//! What happens to finished wheels, whoever built them: they are verified, indexed and published.

mod archive;
mod coverage;
mod finding;
mod index;
mod publish;
mod verify;
mod wheel;

pub use coverage::coverage;
pub use index::index;
pub use publish::{Destination, Publisher};
pub use verify::{Checks, Verdict, verify};
pub use wheel::wheels_in;
