//! A test environment for an interpreter for Windows, which runs under Wine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::cross_environment::install_into;
use super::{Environment, Installed, Interpreter, environment};
use crate::error::{Error, Result, first_few};
use crate::platform::{Os, Platform};
use crate::system::files::empty_folder;
use crate::system::process::{Log, Process};
use crate::system::store;
use crate::uv::Uv;

const SUPPORT: &str = "_whlfactory_emulated";

/// Wine, with the variables that it needs.
pub struct Wine {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

/// A virtual environment whose Python runs under Wine.
pub struct WineEnvironment<'a> {
    wine: &'a Wine,
    interpreter: &'a Interpreter,
    root: PathBuf,
}

impl Wine {
    /// The inner error says why this machine cannot run the platform's programs.
    pub fn find(platform: &Platform, cache_dir: &Path, log: &Log) -> Result<Result<Self, String>> {
        let host = Platform::host();
        if host.os != Os::Linux || platform.os != Os::Windows || host.arch != platform.arch {
            return Ok(Err(format!("this machine cannot run programs for {}", platform.name())));
        }
        match ["wine", "wine64"].iter().find_map(|name| which::which(name).ok()) {
            Some(program) => Self::set_up(program, cache_dir, log).map(Ok),
            None => Ok(Err("wine is not on PATH".to_owned())),
        }
    }

    /// It uses the user's `WINEPREFIX`, or else one in the cache.
    fn set_up(program: PathBuf, cache_dir: &Path, log: &Log) -> Result<Self> {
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

    fn process(&self) -> Process {
        let process = Process::new(&self.program).envs(self.variables.iter().cloned());
        process.env_remove("PYTHONHOME").env_remove("PYTHONPATH")
    }
}

impl<'a> WineEnvironment<'a> {
    /// Replaces `root`. This machine's uv installs the wheel and the requirements.
    pub fn create(
        wine: &'a Wine,
        uv: &Uv,
        interpreter: &'a Interpreter,
        root: &Path,
        wheel: &Path,
        requirements: &[String],
        log: &Log,
    ) -> Result<Self> {
        let environment = Self { wine, interpreter, root: root.to_owned() };
        environment.make_venv(log)?;
        environment.install(uv, wheel, requirements, log)?;
        Ok(environment)
    }

    /// The target's own Python makes the environment, and imports our support module whenever it starts there.
    fn make_venv(&self, log: &Log) -> Result<()> {
        let Self { wine, interpreter, root } = self;
        let site = self.site();
        let support = root.join(format!("{SUPPORT}.py"));
        empty_folder(root)?;
        fs_err::write(&support, include_str!("wine.py"))?;
        let venv = self.run(&interpreter.executable).python_helper_file(&support).arg(root);
        venv.run(log).map_err(|error| {
            let wine = wine.program.display();
            let python = interpreter.executable.display();
            error
                .context(format!("{wine} cannot run {python}"))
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
            Err(Error::step(format!("cannot run {program} under {}", self.wine.program.display()))
                .hint("start `test.command` with python, or with a script that `test.requires` installs"))
        }
    }

    fn python(&self) -> Process {
        self.run(&self.root.join("Scripts/python.exe"))
    }

    fn run(&self, program: &Path) -> Process {
        // conda's Python keeps the libraries of its own modules there.
        let own_libraries = format!("Z:{}", self.interpreter.prefix.join("Library/bin").display());
        let process = self.wine.process().env("WINEPATH", own_libraries);
        process.env("PYTHONDONTWRITEBYTECODE", "1").arg(program)
    }

    fn site(&self) -> PathBuf {
        self.root.join("Lib/site-packages")
    }
}

impl Installed for WineEnvironment<'_> {
    fn script(&self, name: &str, text: &str) -> Result<Process> {
        fs_err::write(self.root.join(name), text)?;
        Ok(self.python().python_helper_file(self.root.join(name)))
    }
}
