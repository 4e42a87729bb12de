//! A virtual environment of ours. The user's Python is never changed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use url::Url;

use super::{Installed, Interpreter, native_tools};
use crate::error::{Result, first_few};
use crate::system::files::{
    children, load, name_of, remove_file, remove_folder, save, symlink, write_if_changed,
};
use crate::system::limits::TEXT_FILE;
use crate::system::process::{Log, Process};
use crate::uv::Uv;

const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// A virtual environment.
#[derive(Clone, Debug)]
pub struct Environment {
    pub python: PathBuf,
    pub bin: PathBuf,
    root: PathBuf,
    /// What to put in place of an inherited PYTHONHOME: nothing, except that 3.6 cannot start with it empty.
    home: PathBuf,
    pub(super) site: PathBuf,
    foreign: Option<Box<Foreign>>,
}

/// What an environment needs whose Python is another Linux platform's.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// With these, any process can start the target's programs.
    pub variables: Vec<(OsString, OsString)>,
    /// With these too, uv compiles a requirement for the target.
    pub installer_variables: Vec<(OsString, OsString)>,
    /// This machine's Python, for the requirements that run natively.
    pub stand_in: Interpreter,
    /// A further folder that its headers need on the compiler's path.
    pub headers: Option<PathBuf>,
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
        let environment =
            Self { python: Self::python_in(&root), bin: root.join(BIN), root, home, site, foreign: None };
        environment.install(uv, requirements, log)?;
        Ok(environment)
    }

    /// One that has been written in `root` for another platform's Python.
    pub(crate) fn of_foreign(root: &Path, site: PathBuf, foreign: Foreign) -> Self {
        Self {
            python: Self::python_in(root),
            bin: root.join(BIN),
            root: root.to_owned(),
            home: PathBuf::new(),
            site,
            foreign: Some(foreign.into()),
        }
    }

    /// Has its Python keep the bytecode of its packages in the cache, for all later environments.
    pub(crate) fn share_bytecode(&self, cache_dir: &Path) -> Result<()> {
        let cache = hex::encode(cache_dir.join("bytecode-v1").as_os_str().as_encoded_bytes());
        let module = include_str!("bytecode.py").replace("${cache}", &cache);
        fs_err::write(self.site.join("_whlfactory_bytecode.py"), module)?;
        // Its name sorts before those of the other `.pth` files, which import code too.
        Ok(fs_err::write(self.site.join("0-whlfactory-bytecode.pth"), "import _whlfactory_bytecode\n")?)
    }

    pub(crate) fn header_folder(&self) -> Option<&Path> {
        self.foreign.as_ref()?.headers.as_deref()
    }

    /// Where its packages are imported from.
    pub(crate) fn site(&self) -> &Path {
        &self.site
    }

    /// A requirement may be the path of a wheel, with or without `[extras]`.
    pub fn install(&self, uv: &Uv, requirements: &[String], log: &Log) -> Result<()> {
        let Some(foreign) = &self.foreign else { return self.install_all(uv, requirements, log) };
        if requirements.is_empty() {
            return Ok(());
        }
        let (mut native, own): (Vec<_>, Vec<_>) =
            requirements.iter().cloned().partition(|requirement| native_tools::is_program(requirement));
        self.install_all(uv, &own, log)?;
        native.extend(native_tools::cython_in(&self.site));
        if native.is_empty() {
            return Ok(());
        }
        self.install_natively(uv, &foreign.stand_in, &native, log)
    }

    /// Installs tools for this machine's Python in an environment inside this one, and lends this one their programs.
    fn install_natively(&self, uv: &Uv, stand_in: &Interpreter, tools: &[String], log: &Log) -> Result<()> {
        let list = self.root.join("native-tools.json");
        let mut all: Vec<String> = load(&list).unwrap_or_default();
        all.extend_from_slice(tools);
        save(&list, &all)?;
        let native = Self::create(uv, stand_in, &self.root.join("native"), &all, log)?;
        for program in children(&native.bin).iter().filter(|file| native_tools::is_installed_program(file)) {
            let link = self.bin.join(name_of(program));
            remove_file(&link)?;
            symlink(program, &link)?;
        }
        // A backend may import a tool to find its program, and Cython looks for the target's .pxd files.
        for (site, other) in [(&self.site, &native.site), (&native.site, &self.site)] {
            let path = hex::encode(other.as_os_str().as_encoded_bytes());
            let line = format!("import os, sys; sys.path.append(os.fsdecode(bytes.fromhex('{path}')))\n");
            fs_err::write(site.join("whlfactory-tools.pth"), line)?;
        }
        Ok(())
    }

    /// `uv pip install`, for this environment.
    pub fn installer(&self, uv: &Uv) -> Process {
        let mut install = uv.install(&self.python);
        if let Some(foreign) = &self.foreign {
            install = install.envs(foreign.installer_variables.iter().chain(&foreign.variables).cloned());
            install = install.envs(self.header_folder().map(|folder| ("CPATH", folder)));
        }
        install
    }

    fn install_all(&self, uv: &Uv, requirements: &[String], log: &Log) -> Result<()> {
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
        self.installer(uv).arg("--").args(arguments).run(log).map_err(|error| {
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
            self.installer(uv).args(["--no-deps", "--reinstall", "--no-cache", "--link-mode=hardlink"]);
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
        variables.extend(self.foreign.iter().flat_map(|foreign| foreign.variables.iter().cloned()));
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
