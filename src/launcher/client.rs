//! The launcher's own process: it runs one command of a build, or gives it a stored object.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::command::Command;
use super::compiler::{Compiler, NVCC_VARIABLES};
use super::invocation::Invocation;
use super::key::{Keyed, Keying, Outcome, holds};
use super::option::Effect;
use super::protocol::{Answer, Connection, PARENT, Request, Settings};
use super::record::{Record, Sharing};
use super::store::Stored;
use super::{assembler, depfile, memory, workers};
use crate::error::{Error, Result};
use crate::fingerprint::{Reading, Seen, key, now};
use crate::system::files::{name_of, normalize, remove_file};
use crate::system::process::{Captured, Foreground};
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
    record: Record,
}

/// The same, if it is a compiler's.
struct Compile {
    launch: Launch,
    compiler: Compiler,
    command: Command,
}

/// `arguments` are the socket, the shims' folder and an `Invocation`.
pub fn launch(arguments: &[OsString]) -> Result<Ended> {
    let wrong = || Error::input("the launcher needs a socket, a folder and a command");
    let [socket, shims, rest @ ..] = arguments else { return Err(wrong()) };
    match Invocation::parse(rest).ok_or_else(wrong)? {
        Invocation::Compiler { beneath, program, arguments } => {
            launch_compiler(socket, Compiler::new(program, beneath, Path::new(shims))?, arguments)
        }
        Invocation::Shell { output, source, command } => {
            let shell = || Foreground::new("/bin/sh").args(["-c"]).args([command]);
            let Some(mut launch) = Launch::connect(socket)? else { return Err(shell().exec()) };
            let source = Some(source.to_string_lossy().into_owned()).filter(|source| !source.is_empty());
            launch.name(source.as_slice(), &output.to_string_lossy());
            launch.record.sharing =
                Sharing::Unshared("a script or a custom command compiles them".to_owned());
            let number = launch.take_job()?.to_string();
            let ended = launch.run(1, |_| match source {
                Some(_) => shell().envs([(PARENT, &number)]).capture_errors(),
                None => {
                    Ok(Captured { code: shell().envs([(PARENT, &number)]).run()?, ..Captured::default() })
                }
            })?;
            launch.end(ended)
        }
    }
}

fn launch_compiler(socket: &OsString, compiler: Compiler, arguments: &[OsString]) -> Result<Ended> {
    let words: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let mut words = words.unwrap_or_default();
    let mut command = Command::parse(&compiler.program, &words);
    let launch = if command.builds_nothing() { None } else { Launch::connect(socket)? };
    let Some(mut launch) =
        launch.filter(|it| !is_probe(&command, &it.record.folder, &it.settings.places.temporary))
    else {
        return Err(compiler.as_given().args(arguments).exec());
    };
    if command.is_nvcc {
        words = whole_nvcc_command(&compiler.program, words, &launch.settings.architectures);
        command = Command::parse(&compiler.program, &words);
    }
    launch.name(&command.sources, &command.output());
    (launch.record.words, launch.record.links) = (words, !command.has(Effect::Compile));
    Compile { launch, compiler, command }.run()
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
    /// `None` after the run: a script that the build has kept may still call a shim.
    fn connect(socket: &OsString) -> Result<Option<Self>> {
        let Ok(mut server) = UnixStream::connect(socket).map(Connection::new) else { return Ok(None) };
        let record = Record { folder: std::env::current_dir()?, ..Record::default() };
        Ok(Some(Self { settings: server.ask(&Request::Settings)?, server, record }))
    }

    fn name(&mut self, sources: &[String], output: &str) {
        let Self { record, settings, .. } = self;
        let place = |path: &str| normalize(&record.folder.join(path));
        let neutral = |path: &str| {
            let path = place(path).to_string_lossy().into_owned();
            settings.places.maps(path.rsplit_once('/').map(|(folder, _)| folder).into_iter()).apply(&path)
        };
        (record.sources, record.neutral_sources) = sources.iter().map(|it| (place(it), neutral(it))).unzip();
        (record.output, record.neutral_output) = (place(output), neutral(output));
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.server.ask::<Answer<T>>(&request)?.map_err(Error::step)
    }

    /// Returns its number.
    fn take_job(&mut self) -> Result<u64> {
        let parent = std::env::var(PARENT).ok().and_then(|number| number.parse().ok());
        self.record.is_nested = parent.is_some();
        self.ask(Request::TakeJob { record: Box::new(self.record.clone()), parent })
    }

    fn begin(&mut self, workers: usize) -> Result<usize> {
        self.ask(Request::Begin { record: Box::new(self.record.clone()), workers })
    }

    /// Runs the command with the workers that it may have, and again if the system kills it.
    fn run(&mut self, workers: usize, attempt: impl Fn(usize) -> Result<Captured>) -> Result<Ended> {
        let mut workers = self.begin(workers)?;
        if !self.record.is_custom() {
            memory::volunteer();
        }
        loop {
            let output = attempt(workers)?;
            let is_killed = !self.record.is_custom() && memory::was_killed(&output);
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if !is_killed {
                return Ok(Ended { code: output.code, said });
            }
            workers =
                self.ask(Request::Killed { peak: memory::peak() }).map_err(|error| error.detail(said))?;
        }
    }

    fn end(mut self, ended: Ended) -> Result<Ended> {
        let (record, peak) = (Box::new(std::mem::take(&mut self.record)), memory::peak());
        self.ask(Request::End { record, is_ok: ended.code == 0, peak }).map(|()| ended)
    }
}

impl Compile {
    fn run(mut self) -> Result<Ended> {
        self.launch.take_job()?;
        let Launch { server, settings, record } = &mut self.launch;
        record.compiler = self.compiler.identify(&self.compiler.program, server)?;
        if settings.has_pythons_options {
            self.command.unify_wrapping(record.compiler.as_ref().is_some_and(|it| it.id == "Clang"));
        }
        let started = now();
        let mut keyed = match self.key()? {
            Outcome::Keyed(keyed) => *keyed,
            Outcome::Unshared(reason) => return self.run_unshared(Sharing::Unshared(reason)),
            Outcome::Broken => return self.run_unshared(Sharing::Broken),
        };
        let Launch { server, settings, record } = &mut self.launch;
        record.read = keyed.text.read.iter().map(|file| record.folder.join(file)).collect();
        record.way_to_python.clone_from(&keyed.text.way_to_python);
        (record.sharing, record.names_tree) = (Sharing::Shared(keyed.parts.clone()), keyed.names_tree);

        let lock = settings.store.lock(&keyed.parts.key, || Ok(server.ask(&Request::GiveJobBack)?))?;
        let keys = [keyed.parts.key.clone(), self.key_in_this_tree(&keyed)];
        if let Some((stored, key)) =
            keys.into_iter().find_map(|it| Some((self.launch.settings.store.get(&it)?, it)))
        {
            drop(lock);
            let output = self.command.output();
            remove_file(output.as_ref())?;
            fs_err::write(output, stored.object)?;
            depfile::write(&self.command, &keyed.text.read)?;
            self.launch.record.stored_as = Some(key);
            return self.launch.end(Ended { code: 0, said: stored.said });
        }
        // The text goes now, since many launchers may wait for a job.
        let raw = std::mem::take(&mut keyed.raw);
        if let Some(directive) = assembler::risky_directive(&raw, self.command.is_assembly()) {
            drop(lock);
            self.launch.record.has_hidden_input = true;
            let reason = format!("with {directive}, the assembler may read another file");
            return self.run_unshared(Sharing::Unshared(reason));
        }
        drop(raw);
        let ended = self.compile_and_store(keyed, started)?;
        // Those who wait for the key may count on the run's knowing of this compile.
        self.launch.end(ended).inspect(|_| drop(lock))
    }

    fn keying(&mut self) -> (Keying<'_>, &mut Connection) {
        let Self { launch: Launch { server, settings, record }, compiler, command } = self;
        (
            Keying {
                command,
                compiler,
                identity: record.compiler.as_ref(),
                settings,
                folder: &record.folder,
            },
            server,
        )
    }

    fn key(&mut self) -> Result<Outcome> {
        let (keying, server) = self.keying();
        keying.run(server)
    }

    /// For an object that has turned out to hold the tree's path.
    fn key_in_this_tree(&self, keyed: &Keyed) -> String {
        key(&(&keyed.parts.key, &self.launch.settings.tree))
    }

    /// The object is stored only if its files held still from the preprocessing, at `started`, to the end.
    fn compile_and_store(&mut self, keyed: Keyed, started: i64) -> Result<Ended> {
        let Keyed { parts, maps, text, .. } = &keyed;
        let look = || Vec::from_iter(text.read.iter().map(|file| Stamp::of(file)));
        let mut before = look();
        let mut is_steady =
            before.iter().all(|it| it.is_some_and(|stamp| stamp.changed + stamp.tick() < started));
        if !is_steady {
            // `Seen` waits until another write would give another stamp.
            before = text.read.iter().map(|file| Some(Seen::of(file, Reading::Never)?.stamp)).collect();
            is_steady = matches!(self.key()?, Outcome::Keyed(again) if again.parts.key == parts.key);
        }

        let words = Vec::from_iter(self.command.words().chain(&self.command.sources).cloned());
        let ended = self.compile(maps, &words, Foreground::capture)?;
        let is_as_seen =
            || !self.compiler.is_under_script() || depfile::lists_only(&self.command, &text.read);
        if ended.code == 0 && is_steady && look() == before && is_as_seen() {
            let object = fs_err::read(self.command.output())?;
            let names_tree = holds(&object, &self.launch.settings.tree);
            let key = if names_tree { self.key_in_this_tree(&keyed) } else { parts.key.clone() };
            self.launch.settings.store.put(&key, &Stored::new(object, ended.said.clone()))?;
            self.launch.record.names_tree |= names_tree;
            self.launch.record.stored_as = Some(key);
        }
        Ok(ended)
    }

    fn run_unshared(mut self, sharing: Sharing) -> Result<Ended> {
        self.launch.record.sharing = sharing;
        let (maps, words) = (self.keying().0.map_options(), self.launch.record.words.clone());
        let ended = self.compile(&maps, &words, Foreground::capture_errors)?;
        if ended.code == 0 && matches!(self.launch.record.sharing, Sharing::Broken) {
            // The guard has let it pass as a compile that would fail.
            self.launch.record.sharing =
                Sharing::Unshared("they cannot be preprocessed by themselves".to_owned());
            self.launch.begin(1)?;
        }
        self.launch.end(ended)
    }

    fn compile(
        &mut self,
        maps: &[String],
        words: &[String],
        run: fn(Foreground) -> Result<Captured>,
    ) -> Result<Ended> {
        let (is_nvcc, links) = (self.command.is_nvcc, self.launch.record.links);
        self.launch.run(workers::wanted(words, is_nvcc, links).unwrap_or(1), |count| {
            run(self.compiler.launched().args(maps).args(workers::limited(words, is_nvcc, links, count)))
        })
    }
}
