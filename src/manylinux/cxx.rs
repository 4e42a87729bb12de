//! Makes a new GCC link to an old system's C++ library, as the compilers of the manylinux images do.
//!
//! A private libstdc++ in each library would have its own locales and streams, which then cannot pass to another
//! library, such as torch's. So `-lstdc++` gives three things:
//!
//! - A stub with the symbols that the oldest system has. The real library serves them at run time.
//! - A static library with the newer functions that keep no state. They stay private to each binary.
//! - `STATE`, a shared library with the newer parts that do keep state. It is bundled if a binary uses any. It has no
//!   symbol versions and is linked after libstdc++, so the loader takes each of those parts from the system's library
//!   wherever that is new enough. Elsewhere all binaries share this one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use object::elf::{SHT_SYMTAB, STB_GLOBAL, STV_HIDDEN, Sym64};
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use super::state;
use super::toolchain::Manylinux;
use crate::binary::{Export, versioned_exports};
use crate::bundle::promises;
use crate::error::{Error, Result};
use crate::system::files::{symlink, write_whole};
use crate::system::process::Process;
use crate::system::walk::Walk;

pub(super) const STATE: &str = "libcxxstate.so.1";

/// What GCC's specs need, so that `-static-libstdc++` and its like link just as `-lstdc++` does.
///
/// They then find the static library with the newer functions, and the shared ones follow. Only a program that is
/// static altogether gets the whole library.
pub fn specs() -> String {
    let whole = "%{static|static-pie:-L%R/usr/lib64/whole}";
    let shared = format!("--push-state -Bdynamic --as-needed -l:libstdc++.stub -l:{STATE} --pop-state");
    format!(
        "\n*link:\n+ {whole}\n\n*endfile:\n+ %{{!static:%{{!static-pie:{shared}}}}}\n\n*self_spec:\n+ %<static-libgcc\n"
    )
}

pub fn adapt(toolchain: &Manylinux, archive: &Path, library: &Path, libgcc: &Path) -> Result<()> {
    let folder = toolchain.sysroot().join("usr/lib64");
    write_stub(toolchain, libgcc, "libgcc_s.so.1", &folder.join("libgcc_s.stub"))?;
    write_whole(&folder.join("libgcc_s.so"), "GROUP(libgcc_s.stub -lgcc)\n")?;
    let old = write_stub(toolchain, library, "libstdc++.so.6", &folder.join("libstdc++.stub"))?;
    let mut new: HashSet<String> =
        versioned_exports(library)?.into_iter().map(|export| export.name).collect();
    new.retain(|name| !old.contains(name));

    let whole = folder.join("whole/libstdc++.a");
    fs_err::create_dir_all(folder.join("whole"))?;
    Process::new(toolchain.program("objcopy")).arg("--strip-debug").args([archive, &whole]).output()?;
    fs_err::remove_file(archive)?;
    let stateful =
        state::symbols(&fs_err::read(&whole)?, &old, &new).map_err(|error| unreadable(&whole, error))?;
    write_state(toolchain, &whole, &old, &stateful, &folder)?;

    let shared = |name: &str| old.contains(name) || stateful.contains(name);
    let fate = |name: &str| if shared(name) { Fate::Undefined } else { Fate::Hidden };
    write_archive(toolchain, &whole, &fate, &folder.join("libstdc++.a"))?;
    write_anchor(toolchain, &folder.join("libstdc++.anchor"))?;
    let script = format!("GROUP(libstdc++.anchor libstdc++.stub libstdc++.a AS_NEEDED({STATE}))\n");
    write_whole(&folder.join("libstdc++.so"), script)?;

    // That system's locales know only the old std::string, which manylinux2014's own compilers use too.
    if !promises("GLIBCXX_3.4.21", toolchain.glibc, &toolchain.target.arch) {
        default_to_old_strings(toolchain)?;
    }
    Ok(())
}

fn default_to_old_strings(toolchain: &Manylinux) -> Result<()> {
    let setting = "define _GLIBCXX_USE_CXX11_ABI";
    let configs = Walk::new(&toolchain.prefix).paths().filter(|path| path.ends_with("c++config.h"));
    for config in Vec::from_iter(configs) {
        let text = fs_err::read_to_string(&config)?;
        write_whole(&config, text.replace(&format!("{setting} 1"), &format!("{setting} 0")))?;
    }
    Ok(())
}

/// Links `STATE` in `folder`, from the `stateful` symbols of the `whole` static library.
fn write_state(
    toolchain: &Manylinux,
    whole: &Path,
    old: &HashSet<String>,
    stateful: &BTreeSet<String>,
    folder: &Path,
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let fate = |name: &str| if old.contains(name) { Fate::Undefined } else { Fate::Kept };
    write_archive(toolchain, whole, &fate, &scratch.path().join("newer.a"))?;
    let names = Vec::from_iter(stateful.iter().map(String::as_str));
    let script = format!(
        "EXTERN({})\nVERSION {{ {{ global: {}; local: *; }}; }}\n",
        names.join(" "),
        names.join("; ")
    );
    fs_err::write(scratch.path().join("exports.ld"), script)?;
    // conda's specs would put the cache's path in the library, and so change its hashed name.
    let plain_specs = Process::new(toolchain.program("gcc")).arg("-dumpspecs").output()?;
    fs_err::write(scratch.path().join("plain.specs"), plain_specs)?;
    Process::new(toolchain.program("gcc"))
        .current_dir(scratch.path())
        .arg("-specs=plain.specs")
        .args(["-shared", "-shared-libgcc", "-s", &format!("-Wl,-soname,{STATE},--gc-sections,-z,defs")])
        .args([Path::new("-L"), folder, Path::new("-o"), &folder.join(STATE)])
        .args(["exports.ld", "newer.a", "-l:libstdc++.stub", "-Wl,--as-needed", "-ldl", "-lm", "-lpthread"])
        .output()?;
    // There the compiler's search path leads, so a build can run the programs that it links.
    if let Some(runtime) = toolchain.library_folder() {
        symlink(&folder.join(STATE), &runtime.join(STATE))?;
    }
    Ok(())
}

/// Writes an object that only asks for a symbol of libstdc++. So `--as-needed` never leaves `STATE` in front of it.
fn write_anchor(toolchain: &Manylinux, anchor: &Path) -> Result<()> {
    let source = tempfile::NamedTempFile::new()?;
    fs_err::write(source.path(), ".globl __gxx_personality_v0\n")?;
    let assembler = Process::new(toolchain.program("as")).arg("--noexecstack");
    assembler.args([source.path(), Path::new("-o"), anchor]).output().map(drop)
}

/// Writes a library that has, with no code, the symbols of `library` that the tag promises. Returns their names.
fn write_stub(toolchain: &Manylinux, library: &Path, soname: &str, stub: &Path) -> Result<HashSet<String>> {
    let mut old = versioned_exports(library)?;
    old.retain(|export| {
        export.is_default && promises(&export.version, toolchain.glibc, &toolchain.target.arch)
    });
    let mut assembly = String::new();
    let mut versions = BTreeMap::<&str, String>::new();
    for Export { name, version, kind, size, .. } in &old {
        let (section, kind) = match kind {
            SymbolKind::Text => (".text", "function"),
            SymbolKind::Tls => (".tbss", "object"),
            _ => (".data", "object"),
        };
        // A program copies a library's variable into itself, by this size.
        let size = if kind == "function" { 4 } else { (*size).max(1) };
        assembly += &format!(
            ".section {section}\n.balign 16\n.globl {name}\n.type {name},%{kind}\n.size {name},{size}\n{name}: .zero {size}\n"
        );
        *versions.entry(version).or_default() += &format!("{name};\n");
    }
    let script: String =
        versions.iter().map(|(version, names)| format!("{version} {{\n{names}}};\n")).collect();
    let scratch = tempfile::tempdir()?;
    fs_err::write(scratch.path().join("stub.s"), assembly)?;
    fs_err::write(scratch.path().join("versions"), script)?;
    let run = |program| Process::new(toolchain.program(program)).current_dir(scratch.path());
    run("as").args(["--noexecstack", "stub.s", "-o", "stub.o"]).output()?;
    run("ld")
        .args(["-shared", "-soname", soname, "--version-script=versions", "stub.o", "-o"])
        .arg(stub)
        .output()?;
    Ok(old.into_iter().map(|export| export.name).collect())
}

/// What becomes of a symbol that the static library defines.
pub(super) enum Fate {
    /// A shared library serves it. An object that is linked for one new function then brings no second `std::cout`.
    Undefined,
    Hidden,
    Kept,
}

/// Writes a copy of the `whole` static library in which each global symbol has met its fate.
pub(super) fn write_archive(
    toolchain: &Manylinux,
    whole: &Path,
    fate: &dyn Fn(&str) -> Fate,
    copy: &Path,
) -> Result<()> {
    let mut bytes = fs_err::read(whole)?;
    change_symbols(&mut bytes, fate).map_err(|error| unreadable(whole, error))?;
    write_whole(copy, bytes)?;
    Process::new(toolchain.program("ranlib")).arg(copy).output().map(drop)
}

fn change_symbols(archive: &mut [u8], fate: &dyn Fn(&str) -> Fate) -> object::Result<()> {
    // Places in an entry of the symbol table.
    const KIND: usize = 4;
    const VISIBILITY: usize = 5;
    const SIZE: usize = size_of::<Sym64<LittleEndian>>();
    let original = archive.to_vec();
    for member in ArchiveFile::parse(&*original)?.members() {
        let member = member?;
        let file = ElfFile64::<LittleEndian>::parse(member.data(&*original)?)?;
        let table =
            file.elf_section_table().iter().find(|section| section.sh_type(LittleEndian) == SHT_SYMTAB);
        let start =
            (member.file_range().0 + table.map_or(0, |section| section.sh_offset(LittleEndian))) as usize;
        for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
            let entry = &mut archive[start + symbol.index().0 * SIZE..][..SIZE];
            match fate(symbol.name()?) {
                Fate::Undefined => {
                    entry[KIND] = STB_GLOBAL.0 << 4 | entry[KIND] & 0xF;
                    entry[VISIBILITY..].fill(0);
                }
                Fate::Hidden => entry[VISIBILITY] = entry[VISIBILITY] & !3 | STV_HIDDEN.0,
                Fate::Kept => {}
            }
        }
    }
    Ok(())
}

fn unreadable(file: &Path, error: object::Error) -> Error {
    Error::step(format!("cannot read {}: {error}", file.display()))
}
