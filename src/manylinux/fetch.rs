//! Installs a toolchain in the cache, and adapts it to building wheels.

use std::path::{Path, PathBuf};

use super::toolchain::Manylinux;
use super::{cxx, headers};
use crate::error::{Error, Result};
use crate::python::{Conda, helper_python};
use crate::system::files::{children, name_of, symlink, write_whole};
use crate::system::process::{Log, Process};
use crate::system::store;
use crate::system::variables::Variables;
use crate::toolchain::Tools;

/// Fetches the toolchain unless the cache has it. It then stays as it is until the run ends.
pub fn obtain(
    toolchain: &Manylinux,
    tools: &Tools,
    offline: bool,
    cache_dir: &Path,
    variables: &Variables,
    log: &Log,
) -> Result<()> {
    let name = format!("GCC {} for {}_{}", toolchain.gcc, toolchain.tag(), toolchain.target.arch);
    let fill = || {
        if offline {
            return Err(Error::input(format!("the cache has no {name}")).hint("run once without --offline"));
        }
        log.observer.note(&format!("fetching {name} into {}", toolchain.prefix.display()));
        install(toolchain, tools, cache_dir, variables, log).map_err(|error| {
            let error = error.context(format!("cannot fetch {name}")).into_input();
            error.hint(Conda::hint())
        })?;
        adapt(toolchain).map_err(|error| error.context(format!("cannot set up {name}")))
    };
    let compiles = || Process::new(toolchain.program("gcc")).arg("--version").output().map(drop);
    store::obtain(&toolchain.prefix, compiles, fill)?;
    if toolchain.target.is_foreign() { Ok(()) } else { headers::link_others(toolchain) }
}

fn install(
    toolchain: &Manylinux,
    tools: &Tools,
    cache_dir: &Path,
    variables: &Variables,
    log: &Log,
) -> Result<()> {
    let uv = tools.uv()?;
    let python = helper_python(&uv, cache_dir, log)?;
    Conda::new(&toolchain.prefix, &python, &uv, variables, log)?.install(&toolchain.packages)
}

fn adapt(toolchain: &Manylinux) -> Result<()> {
    fs_err::create_dir_all(toolchain.plain_names())?;
    for program in children(&toolchain.prefix.join("bin")) {
        if let Some(plain) = name_of(&program).strip_prefix(&format!("{}-", toolchain.triple())) {
            symlink(&program, &toolchain.plain_names().join(plain))?;
        }
    }
    let own = |file: &str| {
        let said = Process::new(toolchain.program("gcc")).arg(format!("-print-file-name={file}")).output()?;
        Ok::<_, Error>(PathBuf::from(said.trim_end()))
    };
    cxx::adapt(toolchain, &own("libstdc++.a")?, &own("libstdc++.so")?, &own("libgcc_s.so.1")?)?;
    headers::redirect_options(toolchain)?;

    let specs = own("specs")?;
    // GCC splits its specs at spaces, but not the sysroot's path, which is %R.
    let mut text = fs_err::read_to_string(&specs)?.replace(&*toolchain.prefix.to_string_lossy(), "%R/../..");
    text += &cxx::specs();
    // A project, or Python's own settings, may name a folder that holds this machine's C library.
    text += "\n*link:\n+ -L%R/usr/lib64\n";
    // glibc has had these inside it since 2.34, so a project that is written on a newer system does not name them.
    if toolchain.glibc < 34 {
        text += "\n*lib:\n+ --push-state --as-needed -lpthread -ldl -lrt -lutil --pop-state\n";
    }
    if !toolchain.target.is_foreign() {
        let folders = headers::library_folders(toolchain).map(|folder| format!("-L{}", folder.display()));
        text += &format!("\n*link_libgcc:\n+ {}\n", folders.join(" "));
    }
    write_whole(&specs, text)
}
