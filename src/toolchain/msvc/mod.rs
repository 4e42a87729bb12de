//! Microsoft's compilers: which toolset builds, and the environment that it needs.

mod cuda;
mod folders;
mod request;
mod script;
mod toolset;

pub use request::Request;
pub use toolset::Msvc;
