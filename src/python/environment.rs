//! A virtual environment of ours. The user's Python is never changed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use url::Url;

use super::{Installed, Interpreter};
use crate::error::{Result, first_few};
use crate::system::files::{children, name_of, remove_folder, write_if_changed};
use crate::system::limits::TEXT_FILE;
use crate::system::process::{Log, Process};
use crate::uv::Uv;

const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// A virtual environment that uv has made.
#[derive(Clone, Debug)]
pub struct Environment {
    pub python: PathBuf,
    pub bin: PathBuf,
    root: PathBuf,
    /// What to put in place of an inherited PYTHONHOME: nothing, except that 3.6 cannot start with it empty.
    home: PathBuf,
    pub(super) site: PathBuf,
}

impl Environment {
    /// Where `create` puts the interpreter.
    pub fn python_in(folder: &Path) -> PathBuf {
        folder.join(BIN).join("python").with_extension(std::env::consts::EXE_EXTENSION)
    }

    /// Makes a new environment in place of `folder`.
    pub fn create(
        uv: &Uv,
        interpreter: &Interpreter,
        folder: &Path,
        requirements: &[String],
        log: &Log,
    ) -> Result<Self> {
        let interpreter = interpreter.runnable();
        let root = std::path::absolute(folder)?;
        remove_folder(&root)?;
        let venv =
            uv.process().args(["venv", "--quiet", "--no-project", "--python"]).arg(&interpreter.executable);
        venv.arg(&root).run(log).map_err(|error| {
            error.context(format!("cannot make an environment for Python {}", interpreter.name()))
        })?;
        // PyPy before 3.8 has it at the top.
        let libraries = if cfg!(windows) { vec![root.join("Lib")] } else { children(&root.join("lib")) };
        let mut sites = libraries.into_iter().map(|library| library.join("site-packages"));
        let site = sites.find(|site| site.is_dir()).unwrap_or_else(|| root.join("site-packages"));
        let home = if interpreter.minor == 6 { interpreter.prefix.clone() } else { PathBuf::new() };
        let environment = Self { python: Self::python_in(&root), bin: root.join(BIN), root, home, site };
        environment.install(uv, requirements, log)?;
        Ok(environment)
    }

    /// Where its packages are imported from.
    pub(crate) fn site(&self) -> &Path {
        &self.site
    }

    /// A requirement may be the path of a wheel, with or without `[extras]`.
    pub fn install(&self, uv: &Uv, requirements: &[String], log: &Log) -> Result<()> {
        if requirements.is_empty() {
            return Ok(());
        }
        let mut arguments = Vec::new();
        for requirement in requirements {
            arguments.push(match local_wheel(requirement) {
                // uv then finds it installed, and adds only what it depends on.
                Some((wheel, extras)) => {
                    self.install_wheel_alone(uv, wheel, log)?;
                    direct_reference(wheel, extras)?
                }
                None => requirement.clone(),
            });
        }
        // Each call of uv starts the interpreter, which costs more than installing a small wheel.
        let are_all_local = requirements.iter().all(|requirement| local_wheel(requirement).is_some());
        if are_all_local && self.has_no_dependencies() {
            return Ok(());
        }
        uv.install(&self.python).arg("--").args(arguments).run(log).map_err(|error| {
            let error = error.context(format!("cannot install {}", first_few(requirements)));
            if uv.is_offline() {
                error.hint("run once without --offline, or name a folder of wheels in PIP_FIND_LINKS")
            } else {
                error
            }
        })
    }

    /// Whether something is installed, and none of it names a dependency.
    fn has_no_dependencies(&self) -> bool {
        let mut infos = children(&self.site);
        infos.retain(|folder| name_of(folder).ends_with(".dist-info"));
        let names_none = |info: &PathBuf| {
            TEXT_FILE
                .read_text(&info.join("METADATA"))
                .is_ok_and(|text| !text.to_ascii_lowercase().contains("requires-dist"))
        };
        !infos.is_empty() && infos.iter().all(names_none)
    }

    /// Installs a wheel without its dependencies. It bypasses uv's cache, which would keep every wheel ever tested.
    pub fn install_wheel_alone(&self, uv: &Uv, wheel: &Path, log: &Log) -> Result<()> {
        let install =
            uv.install(&self.python).args(["--no-deps", "--reinstall", "--no-cache", "--link-mode=hardlink"]);
        // uv unpacks in the temporary folder: on the same disk, the files are written only once.
        let install = install.env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, &self.root);
        install
            .arg(direct_reference(wheel, "")?)
            .run(log)
            .map_err(|error| error.context(format!("cannot install {}", wheel.display())))
    }

    /// Runs `program` as if the environment were activated.
    pub fn process(&self, program: impl AsRef<OsStr>) -> Process {
        Process::new(program).envs(self.variables()).env_remove("PYTHONHOME").env_remove("PYTHONPATH")
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = vec![
            ("PATH".into(), self.prepend_bin(std::env::var_os("PATH").as_deref())),
            ("VIRTUAL_ENV".into(), self.root.clone().into()),
            ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
        ];
        let harmless =
            [("PYTHONHOME".into(), self.home.clone().into()), ("PYTHONPATH".into(), OsString::new())];
        variables.extend(harmless.into_iter().filter(|(name, _)| std::env::var_os(name).is_some()));
        variables
    }

    /// A value for PATH: `bin`, then `path`.
    pub(crate) fn prepend_bin(&self, path: Option<&OsStr>) -> OsString {
        let folders: Vec<&OsStr> = [self.bin.as_os_str()].into_iter().chain(path).collect();
        folders.join(OsStr::new(if cfg!(windows) { ";" } else { ":" }))
    }
}

impl Installed for Environment {
    /// The script goes in a file so that logs and tracebacks can name it.
    fn script(&self, name: &str, text: &str) -> Result<Process> {
        let path = self.root.join(name);
        write_if_changed(&path, text)?;
        Ok(self.process(&self.python).args(["-I", "-B", "-X", "faulthandler"]).arg(path))
    }
}

fn local_wheel(requirement: &str) -> Option<(&Path, &str)> {
    let (path, extras) = requirement.split_at(requirement.rfind(".whl")? + ".whl".len());
    let path = Path::new(path);
    path.is_file().then_some((path, extras))
}

/// `name[extras] @ file://...`: the one spelling in which uv gives no meaning to a folder's `#` or `;`.
pub(super) fn direct_reference(wheel: &Path, extras: &str) -> Result<String> {
    let url = Url::from_file_path(std::path::absolute(wheel)?).expect("the path is absolute");
    let file = name_of(wheel);
    let name = file.split('-').next().unwrap_or_default();
    Ok(format!("{name}{extras} @ {}", url.as_str().replace(';', "%3B")))
}
