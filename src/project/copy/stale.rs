//! What whlfactory and a project's backend have left from earlier builds. A backend would take it for its own, and
//! ship it. Everything else is in the copy, also what another tool has built.

use std::io::Read;
use std::path::{Path, PathBuf};

use regex::regex;

use crate::system::files::{INDEX_LOCK, TREE_MARKER, children, name_of};
use crate::system::limits::LARGE_FILE;

/// What decides which files a copy of the project leaves out.
#[derive(Clone)]
pub struct CopyRules {
    /// The files that whlfactory writes, and the folders that it writes in.
    pub left_out: Vec<PathBuf>,
    /// Whether it is just as its archive has it.
    pub is_sdist: bool,
    /// Whether the extension modules in the project are meant for the wheel, as when `prepare` has built them.
    pub is_prepared: bool,
}

impl CopyRules {
    /// Ask it only of what git does not track.
    pub(super) fn leaves_out(&self, path: &Path, is_folder: bool, source: &Path) -> bool {
        if self.is_ours(path, is_folder) {
            return true;
        }
        let name = name_of(path);
        if is_folder && (name == "__pycache__" || is_setuptools_build(path, &name)) {
            return true;
        }
        if self.is_sdist {
            return false;
        }
        if is_folder && is_backends_folder(path, &name, source) {
            return true;
        }
        is_build_state(path, &name) || is_module(path) && !self.is_prepared
    }

    /// The output folder may hold the project's own files too, and so may a folder that `--build-dir` names.
    fn is_ours(&self, path: &Path, is_folder: bool) -> bool {
        let is_named = |path: &Path| self.left_out.iter().any(|ours| ours == path);
        if !is_folder {
            return is_named(path) || path.parent().is_some_and(is_named) && is_output(path);
        }
        if [TREE_MARKER, INDEX_LOCK, "parts.lock"].iter().any(|mark| path.join(mark).exists()) {
            return true;
        }
        // A folder that holds nothing else may exist only since an earlier cell.
        let leads_to_ours = self.left_out.iter().any(|ours| ours.starts_with(path));
        leads_to_ours && children(path).iter().all(|child| self.is_ours(child, child.is_dir()))
    }
}

/// Whether whlfactory has written this file of an output folder.
fn is_output(file: &Path) -> bool {
    let name = name_of(file);
    if name.ends_with(".whl") {
        return is_our_wheel(file);
    }
    if name == ".gitignore" {
        return std::fs::read(file).is_ok_and(|text| text.trim_ascii() == b"*");
    }
    if regex!(r"^\.whlfactory-|\.sdk\.(?:zip|tar\.gz|7z)$|\.debug\.zip$").is_match(&name) {
        return true;
    }
    let Some(release) = name.strip_suffix(".tar.gz") else { return false };
    let is_its_wheel = |other: &PathBuf| name_of(other).starts_with(release) && is_our_wheel(other);
    children(&file.with_file_name("")).iter().any(is_its_wheel)
}

fn is_our_wheel(file: &Path) -> bool {
    let description = || {
        let mut archive =
            zip::ZipArchive::new(std::io::BufReader::new(std::fs::File::open(file).ok()?)).ok()?;
        // The dist-info folder comes last.
        for index in (0..archive.len()).rev() {
            let member = archive.by_index(index).ok()?;
            if member.name_raw().ends_with(b".dist-info/WHEEL") {
                return std::io::read_to_string(member.take(4096)).ok();
            }
        }
        None
    };
    description().is_some_and(|text| text.contains("Generator: whlfactory"))
}

fn is_setuptools_build(folder: &Path, name: &str) -> bool {
    if regex!(r"^(?:lib|temp|bdist)\.(?:linux|macosx|win)|^scripts-[23]\.\d+$").is_match(name) {
        return true;
    }
    if !folder.ends_with("build/lib") {
        return false;
    }
    // Many other tools have a `build/lib` too. setuptools uses that name only if it builds no extension.
    let beside = children(&folder.with_file_name(""));
    let has = |start: &str| beside.iter().any(|other| name_of(other).starts_with(start));
    has("bdist.") && !has("lib.") && !has("CMakeCache.txt")
}

fn is_backends_folder(folder: &Path, name: &str, source: &Path) -> bool {
    if !name.ends_with(".egg-info") {
        return name == "_skbuild" || name == ".eggs" || name.starts_with(".mesonpy-");
    }
    // One inside a package is part of what that ships, and an unpacked sdist's lists its files.
    let mut above = folder.ancestors().take_while(|above| *above != source);
    let is_in_package = above.any(|above| above.join("__init__.py").exists());
    !is_in_package && !source.join("PKG-INFO").exists()
}

/// What CMake, Meson and cargo keep for their next build. It names the user's own folder, where a build in the copy
/// would then write, and the interpreter of that time. The libraries, programs and headers beside it stay.
fn is_build_state(path: &Path, name: &str) -> bool {
    let is_beside = |other: &str| path.with_file_name(other).exists();
    match name {
        "CMakeCache.txt" | "CMakeFiles" | "meson-private" | "meson-info" => true,
        "Makefile" | "cmake_install.cmake" => is_beside("CMakeFiles"),
        "build.ninja" | ".ninja_log" | ".ninja_deps" => is_beside("CMakeFiles") || is_beside("meson-private"),
        ".fingerprint" | "deps" | "incremental" => is_beside(".cargo-lock"),
        _ => false,
    }
}

/// Whether a file is named as an extension module for one interpreter.
pub fn is_module(path: &Path) -> bool {
    regex!(r"\.(?:cpython-3|cp3|pypy3)[\w-]*\.(?:so|pyd)$").is_match(&name_of(path))
}

/// Whether it is an object or a library that was compiled against some Python, which may not be this cell's.
pub fn is_built_for_a_python(file: &Path) -> bool {
    if !regex!(r"\.(?:o|obj|a|lib|so|pyd|dylib)$").is_match(&name_of(file)) {
        return false;
    }
    let symbol = regex::bytes::regex!(r"(?-u)\x00(?:__imp_)?_{0,2}Py(?:_|[A-Z][A-Za-z]+_)[A-Za-z_]");
    LARGE_FILE.read(file).map_or(true, |bytes| symbol.is_match(&bytes))
}
