//! Packing and metadata.

mod cache;
mod metadata;
mod packing;
