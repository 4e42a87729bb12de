//! A test environment for another platform's interpreter, which runs under Wine or qemu.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Environment, Installed, Interpreter, environment};
use crate::error::{Error, Result, first_few};
use crate::platform::{Os, Platform};
use crate::system::files::{children, empty_folder};
use crate::system::process::{Log, Process};
use crate::system::store;
use crate::uv::Uv;

const SUPPORT: &str = "_whlfactory_emulated";

pub struct Emulator {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

pub struct Emulated<'a> {
    emulator: &'a Emulator,
    interpreter: &'a Interpreter,
    root: PathBuf,
}

impl Emulator {
    /// The inner error says why this machine cannot run the platform's programs.
    pub fn find(
        platform: &Platform,
        compiler_folders: &[PathBuf],
        cache_dir: &Path,
        log: &Log,
    ) -> Result<Result<Self, String>> {
        let host = Platform::host();
        let on_path = |names: [String; 2]| {
            names
                .iter()
                .find_map(|name| which::which(name).ok())
                .ok_or(format!("{} is not on PATH", names[0]))
        };
        Ok(match (host.os, platform.os) {
            (Os::Linux, Os::Windows) if host.arch == platform.arch => {
                match on_path(["wine".into(), "wine64".into()]) {
                    Ok(wine) => Ok(Self::wine(wine, cache_dir, log)?),
                    Err(lack) => Err(lack),
                }
            }
            (Os::Linux, Os::Linux) => {
                on_path(["", "-static"].map(|kind| format!("qemu-{}{kind}", platform.arch)))
                    .and_then(|qemu| Self::qemu(qemu, platform, compiler_folders))
            }
            _ => Err(format!("this machine cannot run programs for {}", platform.name())),
        })
    }

    /// It uses the user's `WINEPREFIX`, or else one in the cache.
    fn wine(program: PathBuf, cache_dir: &Path, log: &Log) -> Result<Self> {
        let variables = [
            // Otherwise a missing DLL prints nothing.
            ("WINEDEBUG", "-all,err+module"),
            // These would ask to download .NET and a browser, and add to the desktop's menus.
            ("WINEDLLOVERRIDES", "mscoree=;mshtml=;winemenubuilder.exe="),
            // Wine reads file names in the locale's encoding, and Python writes pipes in Windows'.
            ("LC_ALL", "C.UTF-8"),
            ("PYTHONIOENCODING", "utf-8"),
        ];
        let mut wine =
            Self { program, variables: variables.map(|(name, value)| (name, value.into())).into() };
        if std::env::var_os("WINEPREFIX").is_none_or(|prefix| prefix.is_empty()) {
            let prefix = cache_dir.join("wine-v1");
            wine.variables.push(("WINEPREFIX", prefix.clone().into()));
            let fill = || {
                log.observer.note(&format!("setting up Wine in {}", prefix.display()));
                wine.process().args(["winecfg", "-v", "win10"]).env_remove("DISPLAY").run(log)
            };
            store::obtain(&prefix, || Ok(()), fill).map_err(|error| {
                error
                    .context("cannot set up Wine")
                    .hint("check that it runs 64-bit programs, or pass --no-test")
            })?;
        }
        Ok(wine)
    }

    fn qemu(program: PathBuf, platform: &Platform, compiler_folders: &[PathBuf]) -> Result<Self, String> {
        let is_loader = |file: &PathBuf| {
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
                && super::foreign::platform_of(file).as_ref() == Some(platform)
        };
        let with_loader = compiler_folders.iter().find(|folder| children(folder).iter().any(is_loader));
        let library_folder = with_loader.and_then(|folder| {
            folder.ancestors().find(|folder| folder.ends_with("lib") || folder.ends_with("lib64"))
        });
        let sysroot = std::env::var_os("QEMU_LD_PREFIX").or_else(|| Some(library_folder?.parent()?.into()));
        let sysroot = sysroot.ok_or("QEMU_LD_PREFIX does not name the target's C library")?;
        Ok(Self { program, variables: vec![("QEMU_LD_PREFIX", sysroot)] })
    }

    fn process(&self) -> Process {
        let process = Process::new(&self.program).envs(self.variables.iter().cloned());
        process.env_remove("PYTHONHOME").env_remove("PYTHONPATH")
    }
}

impl<'a> Emulated<'a> {
    /// Replaces `root`. This machine's uv installs the wheel and the requirements.
    pub fn create(
        emulator: &'a Emulator,
        uv: &Uv,
        interpreter: &'a Interpreter,
        root: &Path,
        wheel: &Path,
        requirements: &[String],
        log: &Log,
    ) -> Result<Self> {
        let environment = Self { emulator, interpreter, root: root.to_owned() };
        let (site, support) = (environment.site(), root.join(format!("{SUPPORT}.py")));
        empty_folder(root)?;
        fs_err::write(&support, include_str!("emulated.py"))?;
        let venv = environment.run(&interpreter.executable).args(["-I", "-B"]).arg(&support).arg(root);
        venv.run(log).map_err(|error| {
            (error.context(format!(
                "{} cannot run {}",
                emulator.program.display(),
                interpreter.executable.display()
            )))
            .hint("pass --no-test, and test the wheel on its own platform")
        })?;
        fs_err::rename(&support, site.join(format!("{SUPPORT}.py")))?;
        fs_err::write(site.join("whlfactory-emulated.pth"), format!("import {SUPPORT}\n"))?;

        // uv's cache would keep every wheel ever tested, so the wheel goes past it, and then its dependencies.
        let wheel = environment::direct_reference(wheel, "")?;
        let alone = interpreter.install_into(uv, &site).args([
            "--no-deps",
            "--no-cache",
            "--link-mode=hardlink",
            &wheel,
        ]);
        let all = [&[wheel], requirements].concat();
        let installs = [alone.env("TMPDIR", root), interpreter.install_into(uv, &site).arg("--").args(&all)];
        installs
            .into_iter()
            .try_for_each(|install| install.run(log))
            .map_err(|error| error.context(format!("cannot install {}", first_few(&all))))?;
        Ok(environment)
    }

    /// Runs Python, a script that a requirement has installed, or one of the target's programs by its path.
    pub fn process(&self, program: &str) -> Result<Process> {
        let script = self.site().join("bin").join(program);
        if ["python", "python3"].contains(&program)
            || Path::new(program) == Environment::python_in(&self.root)
        {
            Ok(self.python())
        } else if super::foreign::platform_of(&script).is_some_and(|platform| platform.is_foreign()) {
            Ok(self.run(&script))
        } else if script.is_file() {
            Ok(self.python().arg(script))
        } else {
            Err(Error::step(format!("cannot run {program} under {}", self.emulator.program.display()))
                .hint("start `test.command` with python, or with a script that `test.requires` installs"))
        }
    }

    fn python(&self) -> Process {
        self.run(&self.root.join(if self.interpreter.os == Os::Windows {
            "Scripts/python.exe"
        } else {
            "bin/python"
        }))
    }

    fn run(&self, program: &Path) -> Process {
        // conda's Python keeps the libraries of its own modules there.
        let own_libraries = format!("Z:{}", self.interpreter.prefix.join("Library/bin").display());
        self.emulator
            .process()
            .env("WINEPATH", own_libraries)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .arg(program)
    }

    fn site(&self) -> PathBuf {
        match self.interpreter.os {
            Os::Windows => self.root.join("Lib/site-packages"),
            _ => self.root.join(format!("lib/python{}/site-packages", self.interpreter.name())),
        }
    }
}

impl Installed for Emulated<'_> {
    fn script(&self, name: &str, text: &str) -> Result<Process> {
        fs_err::write(self.root.join(name), text)?;
        Ok(self.python().args(["-I", "-B"]).arg(self.root.join(name)))
    }
}
