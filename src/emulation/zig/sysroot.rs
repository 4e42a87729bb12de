//! Has zig build its start-up files and stubs for a platform, and lays them out as Clang expects of a GNU system.

use std::path::{Path, PathBuf};

use regex::regex;

use super::compiler_runtime;
use super::toolchain::{REQUIREMENT, Zig, processor_of};
use crate::emulation::strip::{AS_STRIP, PROGRAM};
use crate::error::{Error, Result};
use crate::system::files::{children, name_of, remove_folder, symlink};
use crate::system::process::{Log, Process};
use crate::system::script::{quoted, write_script};
use crate::system::store;
use crate::toolchain::Tools;

const CXX_LIBRARY: &str = "libc++.so.1";

/// Parts of the C library, or of the compiler's, that projects name by themselves.
const INCLUDED_LIBRARIES: [&str; 7] = ["atomic", "dl", "m", "pthread", "resolv", "rt", "util"];

impl Zig {
    /// Makes the toolchain unless the cache has it. It then stays as it is until the run ends.
    pub fn obtain(&self, tools: &Tools, log: &Log) -> Result<()> {
        let name = format!("Clang for {}_{}", self.tag(), self.target.arch);
        let zig = tools.pinned_wheel("ziglang", REQUIREMENT)?.join("ziglang");
        let fill = || {
            log.observer.note(&format!("setting up {name} in {}", self.prefix.display()));
            make(self, &zig, tools).map_err(|error: Error| error.context(format!("cannot set up {name}")))
        };
        let runs = || Process::new(self.program("gcc")).arg("--version").output().map(drop);
        store::obtain(&self.prefix, runs, fill)
    }
}

/// `zig` is the folder of the zig program.
fn make(toolchain: &Zig, zig: &Path, tools: &Tools) -> Result<()> {
    let prefix = &toolchain.prefix;
    let scratch = prefix.join("scratch");
    for folder in ["bin", "runtime", "scratch", "sysroot/usr/lib"] {
        fs_err::create_dir_all(prefix.join(folder))?;
    }
    symlink(zig, &prefix.join("zig"))?;
    fs_err::write(prefix.join("clang.cfg"), clang_options(toolchain, &scratch)?)?;
    write_programs(toolchain)?;

    let libraries = prefix.join("sysroot/usr/lib");
    let built = build_runtime(toolchain, &scratch)?;
    let stubs = place_c_library(toolchain, &built, &libraries, tools)?;
    place_compiler_runtime(toolchain, &built, &stubs, &scratch, &libraries)?;
    place_start_files(toolchain, &scratch, &libraries)?;

    symlink(&toolchain.library_folder().join(CXX_LIBRARY), &libraries.join(CXX_LIBRARY))?;
    for name in ["libstdc++.so", "libc++.so"] {
        fs_err::write(libraries.join(name), format!("INPUT(AS_NEEDED(-l:{CXX_LIBRARY}))\n"))?;
    }
    remove_folder(&scratch)
}

/// One of zig's own commands, with its cache in `scratch`.
fn zig(toolchain: &Zig, scratch: &Path, command: &str) -> Process {
    let caches = ["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|name| (name, scratch.join("cache")));
    Process::new(toolchain.prefix.join("zig/zig")).envs(caches).current_dir(scratch).arg(command)
}

/// Clang's configuration file. The triple, the header folders and the libraries' macros are those that zig itself uses.
fn clang_options(toolchain: &Zig, scratch: &Path) -> Result<String> {
    fs_err::write(scratch.join("empty.cpp"), "")?;
    let compile =
        zig(toolchain, scratch, "c++").args(toolchain.target_options()).args(["-O2", "-c", "empty.cpp"]);
    let mut said = String::new();
    compile.env("ZIG_VERBOSE_CC", "1").watch(&Log::without_file(&()), |line| said += line)?;
    let found = regex!(r" -target (\w+)-").captures(&said);
    let architecture = &found.ok_or_else(|| Error::step("zig does not show its command"))?[1];

    let mut options = vec![format!("--target={architecture}-unknown-linux-{}", toolchain.target.linux_abi())];
    options.extend(processor_of(&toolchain.target).clang_options.iter().map(|option| option.to_string()));
    options.extend(
        regex!(r"-D(?:_LIBCPP_|__GLIBC_MINOR__)\S*").find_iter(&said).map(|it| it.as_str().to_owned()),
    );
    // The C++ library is shared here.
    options.retain(|option| !option.contains("DISABLE_VISIBILITY"));
    options.push("-nostdinc".to_owned());
    for library in ["libcxx", "libcxxabi"] {
        options.push(format!("-stdlib++-isystem <CFGDIR>/zig/lib/{library}/include"));
    }
    let of_libc = regex!(r"libc/include/[\w-]+").find_iter(&said).map(|folder| folder.as_str());
    for folder in ["include"].into_iter().chain(of_libc).chain(["libunwind/include"]) {
        options.push(format!("-idirafter <CFGDIR>/zig/lib/{folder}"));
    }
    // Python's own settings may name a folder that holds a newer C library.
    options.push("-L<CFGDIR>/sysroot/usr/lib".to_owned());
    options.push("--sysroot=<CFGDIR>/sysroot -B<CFGDIR>/sysroot/usr/lib".to_owned());
    options
        .push("--ld-path=<CFGDIR>/bin/ld.lld -rtlib=libgcc -unwindlib=libgcc -stdlib=libstdc++".to_owned());
    Ok(options.join("\n") + "\n")
}

fn write_programs(toolchain: &Zig) -> Result<()> {
    let fill = |text: &str| text.replace("@LIBRARY@", CXX_LIBRARY);
    for name in ["gcc", "g++"] {
        write_script(&toolchain.program(name), &fill(include_str!("driver.sh")).replace("@MODE@", name))?;
    }
    let maker = fill(include_str!("make_cxx_library.sh"));
    let maker = maker.replace("@TARGET@", &toolchain.target_options().join(" "));
    write_script(&toolchain.program("make-cxx-library"), &maker)?;
    // zig has no `strip`.
    write_script(
        &toolchain.program("strip"),
        &format!("#!/bin/sh\nexec \"${PROGRAM}\" {AS_STRIP} \"$@\"\n"),
    )?;
    write_script(&toolchain.program("ld.lld"), include_str!("linker.sh"))?;
    let zig = quoted(&toolchain.prefix.join("zig/zig"));
    for name in ["ar", "ranlib"] {
        write_script(&toolchain.program(name), &format!("#!/bin/sh\nexec {zig} {name} \"$@\"\n"))?;
    }
    Ok(())
}

/// Links two small programs, and returns the files that zig has built for them.
fn build_runtime(toolchain: &Zig, scratch: &Path) -> Result<Vec<PathBuf>> {
    fs_err::write(scratch.join("main.c"), "int main(void) { return 0; }\n")?;
    for kind in ["-pie", "-no-pie"] {
        let link = zig(toolchain, scratch, "cc").args(toolchain.target_options());
        link.args(["-O2", "-s", "-fPIC", "-dynamic", kind, "main.c", "-lunwind", "-o", "main"]).output()?;
    }
    Ok(children(&scratch.join("cache/o")).iter().flat_map(|folder| children(folder)).collect())
}

fn named<'a>(built: &'a [PathBuf], name: &str) -> Result<&'a PathBuf> {
    let found = built.iter().find(|file| file.ends_with(name));
    found.ok_or_else(|| Error::step(format!("zig has not built {name}")))
}

/// Returns the stubs, which have the C library's symbols and no code.
fn place_c_library(
    toolchain: &Zig,
    built: &[PathBuf],
    libraries: &Path,
    tools: &Tools,
) -> Result<Vec<PathBuf>> {
    for name in ["crt1.o", "Scrt1.o"] {
        fs_err::copy(named(built, name)?, libraries.join(name))?;
    }
    for name in INCLUDED_LIBRARIES {
        fs_err::write(libraries.join(format!("lib{name}.a")), "!<arch>\n")?;
    }
    if toolchain.target.is_musl() {
        let stub = libraries.join("libc.so");
        fs_err::copy(named(built, "libc.so")?, &stub)?;
        let soname = format!("libc.musl-{}.so.1", processor_of(&toolchain.target).alpine);
        Process::new(tools.patchelf()?.path).args(["--set-soname", &soname]).arg(&stub).output()?;
        return Ok(vec![stub]);
    }
    let mut stubs = Vec::new();
    for stub in built.iter().filter(|file| regex!(r"^lib\w+\.so\.\d+$").is_match(&name_of(file))) {
        let copy = libraries.join(name_of(stub));
        fs_err::copy(stub, &copy)?;
        stubs.push(copy);
    }
    stubs.sort();
    stubs.dedup();
    fs_err::copy(named(built, "libc_nonshared.a")?, libraries.join("libc_nonshared.a"))?;
    let all = Vec::from_iter(stubs.iter().map(|stub| name_of(stub))).join(" ");
    fs_err::write(
        libraries.join("libc.so"),
        format!("GROUP(libc.so.6 libc_nonshared.a AS_NEEDED({all}))\n"),
    )?;
    Ok(stubs)
}

/// Writes what stands for `libgcc` and `libgcc_s`.
fn place_compiler_runtime(
    toolchain: &Zig,
    built: &[PathBuf],
    stubs: &[PathBuf],
    scratch: &Path,
    libraries: &Path,
) -> Result<()> {
    let object = compiler_runtime::without_c_library(named(built, "libcompiler_rt.a")?, stubs)?;
    fs_err::write(scratch.join("runtime.o"), object)?;
    zig(toolchain, scratch, "ar")
        .arg("rcs")
        .arg(libraries.join("libzig_runtime.a"))
        .arg("runtime.o")
        .output()?;
    let system_part =
        if write_libgcc_stub(toolchain, scratch, libraries)? { "AS_NEEDED(libgcc_s.so.1)" } else { "" };
    fs_err::write(libraries.join("libgcc.a"), format!("INPUT(libzig_runtime.a {system_part})\n"))?;
    // Rust and C's cleanups need an unwinder. With C++ the linker takes the C++ library's, which comes first.
    for name in ["libgcc_s.a", "libgcc_eh.a"] {
        fs_err::copy(named(built, "libunwind.a")?, libraries.join(name))?;
    }
    Ok(())
}

/// Writes a stub of the system's `libgcc_s`, if the processor needs any function from there.
fn write_libgcc_stub(toolchain: &Zig, scratch: &Path, libraries: &Path) -> Result<bool> {
    let versions = processor_of(&toolchain.target).from_libgcc_s;
    if versions.is_empty() || toolchain.target.is_musl() {
        return Ok(false);
    }
    let mut source = String::new();
    let mut script = String::new();
    for (version, names) in versions {
        source.extend(names.split(' ').map(|name| format!("void {name}(void) {{}}\n")));
        script += &format!("{version} {{ {}; }};\n", names.replace(' ', "; "));
    }
    fs_err::write(scratch.join("stub.c"), source)?;
    fs_err::write(scratch.join("versions"), script)?;
    Process::new(toolchain.program("gcc"))
        .current_dir(scratch)
        .args(["-shared", "-nostdlib", "-Wl,-soname,libgcc_s.so.1,--version-script,versions", "stub.c", "-o"])
        .arg(libraries.join("libgcc_s.so.1"))
        .output()?;
    Ok(true)
}

/// Clang links each of these files, but zig's start-up code needs only one.
fn place_start_files(toolchain: &Zig, scratch: &Path, libraries: &Path) -> Result<()> {
    let beginnings = ["crtbegin.o", "crtbeginS.o"].as_slice();
    let others = ["crti.o", "crtn.o", "crtend.o", "crtendS.o"].as_slice();
    for (source, names) in [(include_str!("crtbegin.c"), beginnings), ("", others)] {
        fs_err::write(scratch.join("start.c"), source)?;
        let compile = Process::new(toolchain.program("gcc")).current_dir(scratch);
        compile.args(["-O2", "-fPIC", "-c", "start.c"]).output()?;
        for name in names {
            fs_err::copy(scratch.join("start.o"), libraries.join(name))?;
        }
    }
    Ok(())
}
