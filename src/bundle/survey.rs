//! Finds the declared libraries, with no build and without writing anything.

use std::path::PathBuf;

use super::graph::{self, Graph};
use super::search::Search;
use super::settings::LibrarySettings;
use super::system::System;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};

/// What one entry of `runtime.bundle` brings. Two entries may bring the same file.
#[derive(Debug)]
pub struct Known {
    pub name: String,
    /// With their sizes.
    pub files: Result<Vec<(PathBuf, u64)>>,
}

/// Looks for each entry of `runtime.bundle`, and for all that it needs.
pub fn survey(settings: &LibrarySettings, platform: &Platform) -> Vec<Known> {
    let search = || Search::new(settings, platform, &[], &[]);
    let is_native_linux = platform.os == Os::Linux && *platform == Platform::host();
    // No interpreter is at hand to ask, and a system with musl has no glibc beside it.
    let musl = is_native_linux && search().named("libc.so.6", &[]).is_err();
    let files = |entry: &str| -> Result<Vec<(PathBuf, u64)>> {
        let files: Vec<PathBuf> = if platform.os == Os::Macos {
            search().declared(entry)?.into_iter().map(|found| found.file).collect()
        } else {
            let system = System { musl, awaits_compiler: !is_native_linux, ..System::of(platform) };
            let mut graph = Graph::new(settings, search(), system)?;
            graph::declare(&mut graph, entry)?;
            graph.nodes.into_iter().map(|node| node.source).collect()
        };
        files.into_iter().map(|file| Ok((file.clone(), fs_err::metadata(file)?.len()))).collect()
    };
    let known =
        |entry: &String| Known { name: entry.clone(), files: files(entry).map_err(Error::into_input) };
    settings.bundle.iter().map(known).collect()
}
