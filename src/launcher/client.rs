//! The launcher's own process: it runs one command of a build, or gives it a stored object.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::command::Command;
use super::compiler::{Compiler, NVCC_VARIABLES};
use super::key::{Keyed, Keying, Outcome};
use super::option::Effect;
use super::protocol::{Connection, Request, Settings};
use super::record::{Record, Sharing};
use super::store::{Store, Stored};
use super::{assembler, depfile};
use crate::error::{Error, Result};
use crate::fingerprint::{Reading, Seen, now};
use crate::system::files::{name_of, normalize, remove_file};
use crate::system::stamp::Stamp;

/// How a command ended, and what is left to print of its messages.
pub struct Ended {
    pub code: u8,
    pub said: String,
}

/// One command on its way through the launcher.
struct Launch {
    server: Connection,
    settings: Settings,
    compiler: Compiler,
    command: Command,
    record: Record,
}

/// `arguments` are the socket, the shims' folder, the compiler and its arguments.
pub fn launch(arguments: &[OsString]) -> Result<Ended> {
    let [socket, shims, program, arguments @ ..] = arguments else {
        return Err(Error::input("the launcher needs a socket, a folder and a command"));
    };
    let (compiler, folder) = (Compiler::new(program, Path::new(shims))?, std::env::current_dir()?);
    let words: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let mut words = words.unwrap_or_default();
    let mut command = Command::parse(&compiler.program, &words);
    let as_given = || Err(compiler.as_given().args(arguments).exec());
    // A script that the build has kept may call a shim after the run.
    let stream = (!command.builds_nothing()).then(|| UnixStream::connect(socket).ok()).flatten();
    let Some(mut server) = stream.map(Connection::new) else { return as_given() };
    let settings: Settings = server.ask(&Request::Settings)?;
    if is_probe(&command, &folder, &settings.places.temporary) {
        return as_given();
    }
    if command.is_nvcc {
        words = whole_nvcc_command(&compiler.program, words, &settings.architectures);
        command = Command::parse(&compiler.program, &words);
    }

    let place = |path: &String| normalize(&folder.join(path));
    let neutral = |path: &String| {
        let path = place(path).to_string_lossy().into_owned();
        settings.places.maps(path.rsplit_once('/').map(|(folder, _)| folder).into_iter()).apply(&path)
    };
    let record = Record {
        sources: command.sources.iter().map(place).collect(),
        output: place(&command.output()),
        neutral_sources: command.sources.iter().map(neutral).collect(),
        neutral_output: neutral(&command.output()),
        links: !command.has(Effect::Compile),
        compiler: None,
        sharing: Sharing::Broken,
        read: Vec::new(),
        way_to_python: None,
        has_hidden_input: false,
        words,
        folder,
    };
    Launch { server, settings, compiler, command, record }.run()
}

/// With the options from nvcc's variables, and with these `architectures` unless it has its own.
fn whole_nvcc_command(nvcc: &Path, words: Vec<String>, architectures: &[String]) -> Vec<String> {
    let split =
        |name| Vec::from_iter(std::env::var(name).unwrap_or_default().split_whitespace().map(str::to_owned));
    let [before, after] = NVCC_VARIABLES.map(split);
    let words = [before, words, after].concat();
    let command = Command::parse(nvcc, &words);
    let names_gpu = command.has(Effect::Architecture) || command.words().any(|word| word.ends_with("native"));
    [&words[..], if names_gpu { &[] } else { architectures }].concat()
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
            self.record.compiler = self.compiler.identify(&self.compiler.program, &mut self.server)?;
        }
        self.command.unify_wrapping(self.record.compiler.as_ref().is_some_and(|it| it.id == "Clang"));
        let started = now();
        let keyed = match self.key()? {
            Outcome::Keyed(keyed) => *keyed,
            Outcome::Unshared(reason) => return self.run_unshared(Sharing::Unshared(reason)),
            Outcome::Broken => return self.run_unshared(Sharing::Broken),
        };
        self.record.read = keyed.text.read.iter().map(|file| self.record.folder.join(file)).collect();
        self.record.way_to_python.clone_from(&keyed.text.way_to_python);
        self.record.sharing = Sharing::Shared(keyed.parts.clone());

        let folder = self.settings.store.clone();
        let (store, key) = (Store(&folder), &keyed.parts.key);
        let mut has_waited = false;
        let lock = store.lock(key, || {
            has_waited = true;
            Ok(self.server.ask(&Request::GiveJobBack)?)
        })?;
        if let Some(Stored { object, said, .. }) = store.get(key) {
            drop(lock);
            let output = self.command.output();
            remove_file(output.as_ref())?;
            fs_err::write(output, object)?;
            depfile::write(&self.command, &keyed.text.read)?;
            return self.end(Ended { code: 0, said });
        }
        if has_waited {
            self.server.ask::<()>(&Request::TakeJob)?;
        }
        if let Some(directive) = assembler::risky_directive(&keyed.raw, self.command.is_assembly()) {
            self.record.has_hidden_input = true;
            let reason = format!("with {directive}, the assembler may read another file");
            return self.run_unshared(Sharing::Unshared(reason));
        }
        self.compile_and_store(keyed, started, &store)
    }

    fn key(&mut self) -> Result<Outcome> {
        let Self { server, settings, compiler, command, record } = self;
        Keying {
            command,
            compiler,
            identity: record.compiler.as_ref(),
            places: &settings.places,
            folder: &record.folder,
        }
        .run(server)
    }

    /// The object is stored only if its files held still from the preprocessing, at `started`, to the end.
    fn compile_and_store(mut self, keyed: Keyed, started: i64, store: &Store) -> Result<Ended> {
        let Keyed { parts, maps, text, .. } = keyed;
        let look = || Vec::from_iter(text.read.iter().map(|file| Stamp::of(file)));
        let mut before = look();
        let mut is_steady =
            before.iter().all(|it| it.is_some_and(|stamp| stamp.changed + stamp.tick() < started));
        if !is_steady {
            // `Seen` waits until another write would give another stamp.
            before = text.read.iter().map(|file| Some(Seen::of(file, Reading::Never)?.stamp)).collect();
            is_steady = matches!(self.key()?, Outcome::Keyed(again) if again.parts.key == parts.key);
        }

        self.begin()?;
        let output = self
            .compiler
            .launched()
            .args(maps)
            .args(self.command.words())
            .args(&self.command.sources)
            .capture()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.code == 0 && is_steady && look() == before {
            store.put(&parts.key, &Stored::new(fs_err::read(self.command.output())?, said.clone()))?;
        }
        self.end(Ended { code: output.code, said })
    }

    fn run_unshared(mut self, sharing: Sharing) -> Result<Ended> {
        self.record.sharing = sharing;
        self.begin()?;
        let code = self.compiler.launched().args(&self.record.words).run()?;
        if code == 0 && matches!(self.record.sharing, Sharing::Broken) {
            // The guard has let it pass as a compile that would fail.
            self.record.sharing = Sharing::Unshared("they cannot be preprocessed by themselves".to_owned());
            self.begin()?;
        }
        self.end(Ended { code, said: String::new() })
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
