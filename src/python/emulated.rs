//! A test environment for another platform's interpreter, which runs under Wine or qemu.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::cross_environment::install_into;
use super::{Environment, Installed, Interpreter, environment};
use crate::error::{Error, Result, first_few};
use crate::platform::{Os, Platform};
use crate::system::files::{children, empty_folder};
use crate::system::process::{Log, Process};
use crate::system::store;
use crate::uv::Uv;

const SUPPORT: &str = "_whlfactory_emulated";

/// Wine or qemu, with the variables that it needs.
pub struct Emulator {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

/// A virtual environment whose Python runs under an emulator.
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
        let on_path = |names: [&str; 2]| {
            let found = names.iter().find_map(|name| which::which(name).ok());
            found.ok_or(format!("{} is not on PATH", names[0]))
        };
        if host.os == Os::Linux && platform.os == Os::Windows && host.arch == platform.arch {
            return match on_path(["wine", "wine64"]) {
                Ok(wine) => Self::wine(wine, cache_dir, log).map(Ok),
                Err(lack) => Ok(Err(lack)),
            };
        }
        if host.os == Os::Linux
            && let Some(name) = platform.processor().map(|processor| processor.qemu)
        {
            let program = on_path([name, &format!("{name}-static")]);
            return Ok(program.and_then(|program| Self::qemu(program, platform, compiler_folders)));
        }
        Ok(Err(format!("this machine cannot run programs for {}", platform.name())))
    }

    /// It uses the user's `WINEPREFIX`, or else one in the cache.
    fn wine(program: PathBuf, cache_dir: &Path, log: &Log) -> Result<Self> {
        let variables = [
            // Otherwise a missing DLL prints nothing.
            ("WINEDEBUG", "-all,err+module"),
            // These would ask to download .NET and a browser, and add to the desktop's menus.
            ("WINEDLLOVERRIDES", "mscoree=;mshtml=;winemenubuilder.exe="),
            // Wine reads file names in the locale's encoding, and Python would write to pipes in the Windows code page.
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
                let cure = "check that it runs 64-bit programs, or pass --no-test";
                error.context("cannot set up Wine").hint(cure)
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
        environment.make_venv(log)?;
        environment.install(uv, wheel, requirements, log)?;
        Ok(environment)
    }

    /// The target's own Python makes the environment, and imports our support module whenever it starts there.
    fn make_venv(&self, log: &Log) -> Result<()> {
        let Self { emulator, interpreter, root } = self;
        let site = self.site();
        let support = root.join(format!("{SUPPORT}.py"));
        empty_folder(root)?;
        fs_err::write(&support, include_str!("emulated.py"))?;
        let venv = self.run(&interpreter.executable).python_helper_file(&support).arg(root);
        venv.run(log).map_err(|error| {
            let emulator = emulator.program.display();
            let python = interpreter.executable.display();
            error
                .context(format!("{emulator} cannot run {python}"))
                .hint("pass --no-test, and test the wheel on its own platform")
        })?;
        fs_err::rename(&support, site.join(format!("{SUPPORT}.py")))?;
        fs_err::write(site.join("whlfactory-emulated.pth"), format!("import {SUPPORT}\n"))?;

        Ok(())
    }

    fn install(&self, uv: &Uv, wheel: &Path, requirements: &[String], log: &Log) -> Result<()> {
        let is_local_wheel =
            |requirement: &String| requirement.ends_with(".whl") && Path::new(requirement).is_file();
        let (local, named): (Vec<_>, Vec<_>) = requirements.iter().cloned().partition(is_local_wheel);
        let mut wheels = Vec::new();
        for path in local.iter().map(Path::new).chain([wheel]) {
            wheels.push(environment::direct_reference(path, "")?);
        }
        let all = [wheels.clone(), named].concat();
        let failed = |error: Error| error.context(format!("cannot install {}", first_few(&all)));
        let install = || install_into(self.interpreter, uv, &self.site());

        // uv's cache would keep every wheel ever tested, so wheels are installed first, without the cache.
        let alone = install().args(["--no-deps", "--no-cache", "--link-mode=hardlink"]).args(&wheels);
        alone.env("TMPDIR", &self.root).run(log).map_err(failed)?;
        install().arg("--").args(&all).run(log).map_err(failed)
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
        let python = if self.interpreter.os == Os::Windows { "Scripts/python.exe" } else { "bin/python" };
        self.run(&self.root.join(python))
    }

    fn run(&self, program: &Path) -> Process {
        // conda's Python keeps the libraries of its own modules there.
        let own_libraries = format!("Z:{}", self.interpreter.prefix.join("Library/bin").display());
        let process = self.emulator.process().env("WINEPATH", own_libraries);
        process.env("PYTHONDONTWRITEBYTECODE", "1").arg(program)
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
        Ok(self.python().python_helper_file(self.root.join(name)))
    }
}
