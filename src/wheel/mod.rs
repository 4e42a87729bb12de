//! Turns contents and metadata into a wheel, and reads a finished one's archive.

mod archive;
mod cache;
mod compression;
mod digests;
mod draft;
pub mod entry_points;
mod file_name;
mod input;
mod library;
mod licenses;
mod members;
mod metadata;
mod name;
mod packer;
mod project;
mod requirement;
mod sbom;
mod sdk;
mod spelling;
mod stream;
mod text;
mod zip_reader;

pub use cache::{CacheUsage, cache_usage, clean_cache};
pub use compression::Compression;
pub use draft::{Draft, Identity};
pub use file_name::{FileName, interpreter_in};
pub(crate) use library::LibraryRecord;
pub(crate) use licenses::USUAL_LICENSES;
pub use members::Members;
pub use metadata::Metadata;
pub use name::{escape_name, escape_version, file_name};
pub use packer::Packer;
pub use requirement::Requirement;
pub use sdk::SdkFormat;
pub(crate) use zip_reader::{Member, ZipReader, ZipSummary};
