//! The launcher's own process: it runs one command of a build, or gives it a stored object.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::command::Command;
use super::identity::Identity;
use super::option::Effect;
use super::paths::Maps;
use super::preprocess::{self, Preprocessed};
use super::protocol::{Connection, Request, Settings};
use super::record::{Parts, Record, Sharing};
use super::shims::{BENEATH, INSIDE};
use super::store::{Store, Stored};
use super::text::Text;
use super::{assembler, depfile};
use crate::error::{Error, Result};
use crate::fingerprint::{Reading, Seen, key, now};
use crate::system::files::{name_of, normalize, remove_file};
use crate::system::process::Foreground;
use crate::system::stamp::Stamp;

/// Of the keys. Raise it when a rule of the launcher changes.
const VERSION: u32 = 1;

/// Set by a build that only wants the store filled: see `ahead.py`.
const AHEAD: &str = "WHLFACTORY_AHEAD";
/// With one of these, a compiler does what its command line does not show.
const UNKNOWN_VARIABLES: [&str; 4] =
    ["CCC_OVERRIDE_OPTIONS", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG"];
/// nvcc takes more options from these: before its own, and after them.
const NVCC_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// How a command ended, and what is left to print of its messages.
#[derive(Default)]
pub struct Ended {
    pub code: u8,
    pub said: String,
}

/// One command on its way through the launcher.
struct Launch {
    server: Connection,
    settings: Settings,
    tools: Tools,
    command: Command,
    record: Record,
}

/// Starts compilers, with the shims out of their way.
struct Tools {
    compiler: PathBuf,
    beneath: Option<OsString>,
    path: OsString,
}

/// A compile whose key is known.
struct Keyed {
    parts: Parts,
    /// Options that give paths their neutral names.
    maps: Vec<String>,
    text: Text,
    raw: Vec<u8>,
}

/// `arguments` are the socket, the shims' folder, the compiler and its arguments.
pub fn launch(arguments: &[OsString]) -> Result<Ended> {
    let [socket, shims, program, arguments @ ..] = arguments else {
        return Err(Error::input("the launcher needs a socket, a folder and a command"));
    };
    let tools = Tools::new(program, Path::new(shims))?;
    let words: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let mut words = words.unwrap_or_default();
    let (mut command, is_ahead) =
        (Command::parse(&tools.compiler, &words), std::env::var_os(AHEAD).is_some());
    let folder = std::env::current_dir()?;
    let as_given =
        || if is_ahead { Ok(Ended::default()) } else { Err(tools.compile().args(arguments).exec()) };
    // A script that the build has kept may call a shim after the run.
    let stream = (!command.builds_nothing()).then(|| UnixStream::connect(socket).ok()).flatten();
    let Some(mut server) = stream.map(Connection::new) else { return as_given() };
    let settings: Settings = server.ask(&Request::Settings)?;
    if is_probe(&command, &folder, &settings.places.temporary) {
        return as_given();
    }
    if command.is_nvcc {
        let [before, after] = NVCC_VARIABLES.map(|name| std::env::var(name).unwrap_or_default());
        let split = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        words = [split(&before), words, split(&after)].concat();
        let names_gpu =
            |word: &String| word.contains("-arch") || word.contains("-gencode") || word.contains("-code");
        if !Command::parse(&tools.compiler, &words).words().any(names_gpu) {
            words.extend(settings.architectures.iter().cloned());
        }
        command = Command::parse(&tools.compiler, &words);
    }

    let output = normalize(&folder.join(command.output()));
    let name = output.to_string_lossy();
    let record = Record {
        neutral_output: settings.places.maps([&*name].into_iter()).apply(&name),
        sources: command.sources.iter().map(|source| normalize(&folder.join(source))).collect(),
        links: !command.has(Effect::Compile),
        compiler: None,
        sharing: Sharing::Unshared(String::new()),
        read: Vec::new(),
        way_to_python: None,
        has_hidden_input: false,
        words,
        output,
        folder,
        is_ahead,
    };
    Launch { server, settings, tools, command, record }.run()
}

/// Whether a command only tries the compiler out. Such a one is neither shared nor counted.
fn is_probe(command: &Command, folder: &Path, temporary: &Path) -> bool {
    // Some backends do the real build in a temporary folder.
    let signs = ["build.ninja", "Makefile", "pyproject.toml", "setup.py"];
    let is_build_folder = || folder.starts_with(temporary) && signs.iter().any(|it| folder.join(it).exists());
    let is_trial = |file: &String| {
        name_of(Path::new(file)).starts_with("conftest")
            || file.contains("meson-private/")
            || folder.join(file).starts_with(temporary) && !is_build_folder()
    };
    let files = if command.sources.is_empty() { &vec![command.output()] } else { &command.sources };
    folder.iter().any(|name| name == "CMakeFiles" || name == "meson-private") || files.iter().any(is_trial)
}

impl Launch {
    fn run(mut self) -> Result<Ended> {
        self.server.ask::<()>(&Request::TakeJob)?;
        if !self.command.sources.is_empty() {
            self.record.compiler = self.identify(&self.tools.compiler.clone())?;
        }
        let started = now();
        let keyed = match self.key()? {
            Ok(keyed) => keyed,
            Err(reason) => return self.run_unshared(reason),
        };
        self.record.read = keyed.text.read.iter().map(|file| self.record.folder.join(file)).collect();
        self.record.way_to_python.clone_from(&keyed.text.way_to_python);
        self.record.sharing = Sharing::Shared(keyed.parts.clone());

        let folder = self.settings.store.clone();
        let (store, key) = (Store(&folder), &keyed.parts.key);
        let lock = store.lock(key, || Ok(self.server.ask(&Request::GiveJobBack)?))?;
        if let Some(Stored { object, said, .. }) = store.get(key) {
            drop(lock);
            if !self.record.is_ahead {
                remove_file(&self.record.output)?;
                fs_err::write(self.command.output(), object)?;
                depfile::write(&self.command, &keyed.text.read)?;
            }
            return self.end(Ended { code: 0, said });
        }
        self.server.ask::<()>(&Request::TakeJob)?;
        if let Some(directive) = assembler::risky_directive(&keyed.raw, self.command.is_assembly()) {
            self.record.has_hidden_input = true;
            return self.run_unshared(format!("with {directive}, the assembler may read another file"));
        }
        self.compile_and_store(keyed, started, &store)
    }

    /// The object is stored only if its files held still from the preprocessing, at `started`, to the end.
    fn compile_and_store(mut self, keyed: Keyed, started: i64, store: &Store) -> Result<Ended> {
        let Keyed { parts, maps, text, .. } = keyed;
        let look =
            || Vec::from_iter(text.read.iter().map(|file| Some(Seen::of(file, Reading::Never)?.stamp)));
        let before = look();
        let is_old =
            |stamp: &Option<Stamp>| stamp.is_some_and(|stamp| stamp.changed + stamp.tick() < started);
        let is_steady =
            before.iter().all(is_old) || self.key()?.is_ok_and(|again| again.parts.key == parts.key);

        let aside = self
            .record
            .is_ahead
            .then(|| tempfile::tempdir_in(&self.settings.places.temporary))
            .transpose()?;
        let (object, words) = match &aside {
            None => (PathBuf::from(self.command.output()), self.command.words().cloned().collect()),
            Some(folder) => {
                let object = folder.path().join(name_of(&self.record.output));
                let stops = self.command.with(&[Effect::Compile]).flat_map(|setting| setting.words.clone());
                let output = ["-o".to_owned(), object.to_string_lossy().into_owned()];
                (object, Vec::from_iter(self.command.steady_words().into_iter().chain(stops).chain(output)))
            }
        };
        self.begin()?;
        let output = self.tools.compile().args(maps).args(words).args(&self.command.sources).capture()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.code == 0 && is_steady && look() == before {
            store.put(&parts.key, &Stored::new(fs_err::read(object)?, said.clone()))?;
        }
        self.end(Ended { code: output.code, said })
    }

    fn run_unshared(mut self, reason: String) -> Result<Ended> {
        if self.record.is_ahead {
            return Ok(Ended::default());
        }
        self.record.sharing = Sharing::Unshared(reason);
        self.begin()?;
        let code = self.tools.compile().args(&self.record.words).run()?;
        self.end(Ended { code, said: String::new() })
    }

    /// The inner error says why the compile has no key.
    fn key(&mut self) -> Result<Result<Keyed, String>> {
        let variable = UNKNOWN_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some());
        if let Some(reason) = self.command.obstacle().or(variable.map(|name| format!("{name} is set"))) {
            return Ok(Err(reason));
        }
        let (is_nvcc, stranger) =
            (self.command.is_nvcc, |it: &Path| format!("{} is not GCC, Clang or nvcc", it.display()));
        let compiler = self.record.compiler.clone().filter(|it| (it.id == "NVIDIA") == is_nvcc);
        let (Some(compiler), Some(source)) = (compiler, self.command.sources.first().cloned()) else {
            return Ok(Err(stranger(&self.tools.compiler)));
        };
        let folder = self.record.folder.to_string_lossy().into_owned();
        let maps = self.maps(&compiler, &folder);
        let options = self.map_options(&maps);

        let process = self.tools.start(&self.tools.compiler).args(&options).args(self.command.steady_words());
        let preprocessed = match is_nvcc {
            true => preprocess::with_nvcc(process.args([&source]), |program| self.tools.start(program))?,
            // With this option GCC says where it would take a precompiled header.
            false => preprocess::with_gnu(
                process.args((compiler.id == "GNU").then_some("-fpch-preprocess")).args([&source]),
            )?,
        };
        let Some(Preprocessed { text: raw, remarks, programs }) = preprocessed else {
            return Ok(Err("it could not be preprocessed".to_owned()));
        };
        let host = match programs.first() {
            Some(program) => match self.identify(program)? {
                Some(host) => Some(host.key),
                None => return Ok(Err(stranger(program))),
            },
            None => None,
        };
        let has_debug = self.command.has(Effect::Debug);
        let text = Text::read(&raw, &source, &maps, has_debug && compiler.id == "Clang");
        if text.has_precompiled_header || text.read.is_empty() {
            return Ok(Err("it may use a precompiled header".to_owned()));
        }

        let compiler = key(&(compiler.key, host, Vec::from_iter(programs.iter().map(|it| Stamp::of(it)))));
        let code = self.command.key_options(|path| maps.apply(path));
        let folders =
            has_debug.then(|| [folder, std::env::var("PWD").unwrap_or_default()].map(|it| maps.apply(&it)));
        let parts = Parts {
            key: key(&(VERSION, &compiler, &code, folders, remarks, &text.digest)),
            compiler,
            options: code,
            macros: self.command.with(&[Effect::Macro]).map(|setting| setting.words.concat()).collect(),
            checksums: text.checksums.clone(),
        };
        Ok(Ok(Keyed { parts, maps: options, text, raw }))
    }

    fn maps(&self, compiler: &Identity, folder: &str) -> Maps {
        let maps = self.settings.places.maps(self.command.paths().chain([folder]));
        let own = self.command.with(&[Effect::PathMap]).filter_map(|it| Some(it.value.split_once('=')?.0));
        match &*compiler.id {
            "GNU" | "Clang" if !compiler.maps_paths => Maps::default(),
            // Its releases disagree on which map applies where several fit.
            "Clang" => maps.without_overlaps(&Vec::from_iter(own)),
            _ => maps,
        }
    }

    fn map_options(&self, maps: &Maps) -> Vec<String> {
        let mut options = Vec::from_iter(maps.options("-ffile-prefix-map"));
        // Before GCC 13, only this spelling reaches the assembler.
        options.extend(maps.options("-fdebug-prefix-map").filter(|_| self.command.is_assembly()));
        let for_host =
            |option| if self.command.is_nvcc { format!("-Xcompiler=\"{option}\"") } else { option };
        options.into_iter().map(for_host).collect()
    }

    fn identify(&mut self, program: &Path) -> Result<Option<Identity>> {
        let text = |text: &OsStr| text.to_string_lossy().into_owned();
        let mut variables =
            BTreeMap::from_iter(std::env::vars_os().map(|(name, value)| (text(&name), text(&value))));
        variables.extend([("PATH".to_owned(), text(&self.tools.path)), (INSIDE.to_owned(), "1".to_owned())]);
        Ok(self.server.ask(&Request::Identify(program.to_owned(), variables))?)
    }

    fn begin(&mut self) -> Result<()> {
        let refusal: Option<String> = self.server.ask(&Request::Begin(Box::new(self.record.clone())))?;
        refusal.map_or(Ok(()), |message| Err(Error::guard(message)))
    }

    fn end(mut self, ended: Ended) -> Result<Ended> {
        self.server.ask::<()>(&Request::End { record: Box::new(self.record), is_ok: ended.code == 0 })?;
        Ok(ended)
    }
}

impl Tools {
    fn new(program: &OsStr, shims: &Path) -> Result<Self> {
        // The shims go last, and not away: nvcc may be given one as its host compiler.
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            std::env::split_paths(&inherited).filter(|folder| folder != shims).chain([shims.to_owned()]);
        let path = std::env::join_paths(folders).unwrap_or(inherited);
        let compiler = which::which_in(program, Some(&path), std::env::current_dir()?)
            .map_err(|_| Error::step(format!("cannot find the compiler {}", program.display())))?;
        Ok(Self { compiler, beneath: std::env::var_os(BENEATH), path })
    }

    fn start(&self, program: impl AsRef<OsStr>) -> Foreground {
        // The command line has taken in nvcc's variables.
        let process = Foreground::new(program).envs([("PATH", &*self.path), (INSIDE, OsStr::new("1"))]);
        if name_of(&self.compiler).starts_with("nvcc") {
            process.envs(NVCC_VARIABLES.map(|name| (name, "")))
        } else {
            process
        }
    }

    /// The compiler, under the user's launcher.
    fn compile(&self) -> Foreground {
        match &self.beneath {
            Some(launcher) => self.start(launcher).args([&self.compiler]),
            None => self.start(&self.compiler),
        }
    }
}
