//! Makes a new GCC link to an old system's C++ library, as the compilers of the manylinux images do.
//!
//! A private libstdc++ in each library would have its own locales and streams, which then cannot pass to another
//! library, such as torch's. So `-lstdc++` gives a stub with the symbols that the oldest system has, which the real
//! library serves at run time. Only what is newer comes from the static library.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use object::elf::{SHT_SYMTAB, STB_GLOBAL, STV_HIDDEN, Sym64};
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use super::symbols::{Export, exports, unreadable};
use super::toolchain::Manylinux;
use crate::bundle::promises;
use crate::error::Result;
use crate::system::files::write_whole;
use crate::system::process::Process;

pub fn adapt(toolchain: &Manylinux, archive: &Path, library: &Path, libgcc: &Path) -> Result<()> {
    let folder = toolchain.sysroot().join("usr/lib64");
    write_stub(toolchain, libgcc, "libgcc_s.so.1", &folder.join("libgcc_s.stub"))?;
    write_whole(&folder.join("libgcc_s.so"), "GROUP(-l:libgcc_s.stub -lgcc)\n")?;

    let old = write_stub(toolchain, library, "libstdc++.so.6", &folder.join("libstdc++.stub"))?;
    let newer = folder.join("libstdc++_newer.a");
    Process::new(toolchain.program("objcopy")).arg("--strip-debug").args([archive, &newer]).output()?;
    let mut bytes = fs_err::read(&newer)?;
    leave_to_system(&mut bytes, &old).map_err(|error| unreadable(archive, error))?;
    write_whole(&newer, bytes)?;
    Process::new(toolchain.program("ranlib")).arg(&newer).output()?;
    write_whole(&folder.join("libstdc++.so"), "GROUP(-l:libstdc++.stub -lstdc++_newer)\n")?;

    // That system's locales know only the old std::string, which manylinux2014's own compilers use too.
    if !promises("GLIBCXX_3.4.21", toolchain.glibc, &toolchain.target.arch) {
        let files = walkdir::WalkDir::new(&toolchain.prefix).into_iter().flatten();
        for config in Vec::from_iter(files.filter(|file| file.file_name() == "c++config.h")) {
            let text = fs_err::read_to_string(config.path())?;
            let setting = "define _GLIBCXX_USE_CXX11_ABI";
            write_whole(config.path(), text.replace(&format!("{setting} 1"), &format!("{setting} 0")))?;
        }
    }
    Ok(())
}

/// Writes a library that has, with no code, the symbols of `library` that the tag promises. Returns their names.
fn write_stub(toolchain: &Manylinux, library: &Path, soname: &str, stub: &Path) -> Result<HashSet<String>> {
    let mut old = exports(library)?;
    old.retain(|it| it.is_default && promises(&it.version, toolchain.glibc, &toolchain.target.arch));
    let (mut assembly, mut versions) = (String::new(), BTreeMap::<&str, String>::new());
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

/// Undefines the `old` symbols in an archive's objects, and hides the rest.
///
/// An object that is linked for one new function then uses the system's copy of all else, and no second `std::cout`.
fn leave_to_system(archive: &mut [u8], old: &HashSet<String>) -> object::Result<()> {
    // Places in an entry of the symbol table.
    const KIND: usize = 4;
    const VISIBILITY: usize = 5;
    const SIZE: usize = size_of::<Sym64<LittleEndian>>();
    let original = archive.to_vec();
    for member in ArchiveFile::parse(&*original)?.members() {
        let member = member?;
        let file = ElfFile64::<LittleEndian>::parse(member.data(&*original)?)?;
        let table = file.elf_section_table().iter().find(|it| it.sh_type(LittleEndian) == SHT_SYMTAB);
        let start = (member.file_range().0 + table.map_or(0, |it| it.sh_offset(LittleEndian))) as usize;
        for symbol in file.symbols().filter(|it| it.is_global() && !it.is_undefined()) {
            let entry = &mut archive[start + symbol.index().0 * SIZE..][..SIZE];
            if old.contains(symbol.name()?) {
                entry[KIND] = STB_GLOBAL.0 << 4 | entry[KIND] & 0xF;
                entry[VISIBILITY..].fill(0);
            } else {
                entry[VISIBILITY] = entry[VISIBILITY] & !3 | STV_HIDDEN.0;
            }
        }
    }
    Ok(())
}
