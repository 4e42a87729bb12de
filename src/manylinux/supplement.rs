//! Makes conda-forge's C++ libraries run with an old system's libstdc++.
//!
//! They are linked to a new one, and to bundle that would put two in a process, each with its own locales and streams.
//! So they get what `cxx` gives the project's own code. The system's library serves all that the tag promises, `STATE`
//! serves the newer parts that keep state, and `NEWER` holds the few other functions that they call.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::cxx::{Fate, STATE, write_archive};
use super::toolchain::Manylinux;
use crate::binary::{self, Library, versioned_exports};
use crate::bundle::promises;
use crate::error::Result;
use crate::system::files::{symlink, write_whole};
use crate::system::process::Process;
use crate::system::walk::Walk;
use crate::toolchain::Tools;

const NEWER: &str = "libcxxnewer.so.1";
const LIBSTDCXX: &str = "libstdc++.so.6";

/// A library that asks more of libstdc++ than the tag promises.
struct Needy {
    file: PathBuf,
    versions: Vec<String>,
    symbols: Vec<String>,
}

/// Changes the libraries in `folder`. One that needs more than the toolchain has stays as it is, and bundling refuses it.
pub fn supplement(toolchain: &Manylinux, folder: &Path, tools: &Tools) -> Result<()> {
    let system = toolchain.sysroot().join("usr/lib64");
    let whole = system.join("whole/libstdc++.a");
    // The locales of an older system do not know the std::string that conda-forge compiles with.
    if !whole.is_file() || !promises("GLIBCXX_3.4.21", toolchain.glibc, &toolchain.target.arch) {
        return Ok(());
    }
    let mut needy =
        Vec::from_iter(Walk::new(folder).sorted().files().filter_map(|file| needs(toolchain, file)));
    if needy.is_empty() {
        return Ok(());
    }
    let available = defined_in(toolchain, &["--extern-only"], &whole)?;
    needy.retain(|library| library.symbols.iter().all(|name| available.contains(name)));
    if needy.is_empty() {
        return Ok(());
    }
    let wanted = BTreeSet::from_iter(needy.iter().flat_map(|library| &library.symbols).map(String::as_str));
    link_newer(toolchain, &wanted, &system, folder)?;

    let patchelf = tools.patchelf()?.path;
    for Needy { file, versions, .. } in &needy {
        let permissions = fs_err::metadata(file)?.permissions();
        let versions = Vec::from_iter(versions.iter().map(String::as_str));
        write_whole(file, binary::without_versions(file, &versions)?)?;
        fs_err::set_permissions(file, permissions)?;
        Process::new(&patchelf).args(["--add-needed", NEWER]).arg(file).output()?;
    }
    Ok(())
}

fn needs(toolchain: &Manylinux, file: PathBuf) -> Option<Needy> {
    let library = Library::read(&file).ok()??;
    let is_promised = |version: &String| promises(version, toolchain.glibc, &toolchain.target.arch);
    let of_libstdcxx = library.versions.into_iter().filter(|version| version.library == LIBSTDCXX);
    let (old, versions): (Vec<_>, Vec<_>) = of_libstdcxx.map(|version| version.name).partition(is_promised);
    // A library's list of versions cannot be left empty.
    if versions.is_empty() || old.is_empty() {
        return None;
    }
    let is_new = |import: &binary::Import| import.version.as_ref().is_some_and(|it| versions.contains(it));
    let symbols = library.imports.into_iter().filter(is_new).map(|import| import.name).collect();
    Some(Needy { file, versions, symbols })
}

/// The symbols that a file defines.
fn defined_in(toolchain: &Manylinux, options: &[&str], file: &Path) -> Result<HashSet<String>> {
    let nm = Process::new(toolchain.program("nm")).args(["--defined-only", "--format=posix"]).args(options);
    let said = nm.arg(file).output()?;
    Ok(said.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

/// Links `NEWER` in `folder`. It defines the `wanted` symbols, or leads to `STATE` for them.
fn link_newer(toolchain: &Manylinux, wanted: &BTreeSet<&str>, system: &Path, folder: &Path) -> Result<()> {
    let old = versioned_exports(&system.join("libstdc++.stub"))?;
    let old: HashSet<String> = old.into_iter().map(|export| export.name).collect();
    let stateful = defined_in(toolchain, &["--dynamic"], &system.join(STATE))?;
    let fate = |name: &str| {
        if old.contains(name) || stateful.contains(name) {
            Fate::Undefined
        } else if wanted.contains(name) {
            Fate::Kept
        } else {
            Fate::Hidden
        }
    };
    let scratch = tempfile::tempdir()?;
    write_archive(toolchain, &system.join("whole/libstdc++.a"), &fate, &scratch.path().join("newer.a"))?;
    let names = Vec::from_iter(wanted.iter().copied());
    let script = format!(
        "EXTERN({})\nVERSION {{ {{ global: {}; local: *; }}; }}\n",
        names.join(" "),
        names.join("; ")
    );
    fs_err::write(scratch.path().join("exports.ld"), script)?;
    // conda's specs would put the cache's path in the library, and so change its hashed name.
    let plain_specs = Process::new(toolchain.program("gcc")).arg("-dumpspecs").output()?;
    fs_err::write(scratch.path().join("plain.specs"), plain_specs)?;

    let needs_state = wanted.iter().any(|name| stateful.contains(*name));
    Process::new(toolchain.program("gcc"))
        .current_dir(scratch.path())
        .args(["-specs=plain.specs", "-shared", "-shared-libgcc", "-s"])
        .arg(format!("-Wl,-soname,{NEWER},--gc-sections,-z,defs,-rpath,$ORIGIN"))
        .args([Path::new("-L"), system, Path::new("-o"), &folder.join(NEWER)])
        .args(["exports.ld", "newer.a", "-l:libstdc++.stub"])
        .arg(if needs_state { "-Wl,--no-as-needed" } else { "-Wl,--as-needed" })
        .args([&format!("-l:{STATE}"), "-Wl,--as-needed", "-ldl", "-lm", "-lpthread"])
        .output()?;
    // The project's own code may use it too, and a process must have only one.
    Ok(symlink(&system.join(STATE), &folder.join(STATE))?)
}
