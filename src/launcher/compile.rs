//! A compiler's command: it gets a stored object, or runs and stores its own, or runs unshared.

use std::path::{Path, PathBuf};

use super::cache::Slot;
use super::command::Command;
use super::compiler::Compiler;
use super::key::{Keyed, Keying, MapOptions, Outcome, holds};
use super::launch::{Ended, Launch};
use super::protocol::{Connection, Request};
use super::record::Sharing;
use super::store::Stored;
use super::{assembler, depfile, workers};
use crate::error::Result;
use crate::fingerprint::{Reading, Seen, key, now};
use crate::system::files::remove_file;
use crate::system::process::{Captured, Foreground};
use crate::system::stamp::Stamp;
use crate::system::variables::RAN_PYTHON;

/// A compile or a link on its way through the launcher.
pub struct Compile {
    pub launch: Launch,
    pub compiler: Compiler,
    pub command: Command,
}

impl Compile {
    pub fn run(mut self) -> Result<Ended> {
        self.launch.take_job()?;
        let Launch { server, context, record } = &mut self.launch;
        record.compiler = self.compiler.identify(&self.compiler.program, server)?;
        if context.has_pythons_options {
            let is_clang = record.compiler.as_ref().is_some_and(|compiler| compiler.id == "Clang");
            self.command.unify_wrapping(is_clang);
        }
        let started = now();
        let mut keyed = match self.key()? {
            Outcome::Keyed(keyed) => *keyed,
            Outcome::Unshared(reason) => return self.run_unshared(Sharing::Unshared(reason)),
            Outcome::Broken => return self.run_unshared(Sharing::Broken),
        };
        let record = &mut self.launch.record;
        record.read = keyed.text.read.iter().map(|file| record.folder.join(file)).collect();
        record.way_to_python.clone_from(&keyed.text.way_to_python);
        record.sharing = Sharing::Shared(keyed.parts.clone());
        record.names_tree = keyed.names_tree;

        // The text goes before any wait, since hundreds of launchers may be waiting.
        let raw = std::mem::take(&mut keyed.raw);
        if let Some(stored) = self.stored(&keyed) {
            return self.reuse(&keyed, stored);
        }
        let mut directive = assembler::risky_directive(&raw, self.command.is_assembly());
        drop(raw);
        if directive.is_none() && keyed.is_text_partial {
            directive = keyed.text.read.iter().find_map(|file| assembler::risky_directive_in_file(file));
        }
        if let Some(directive) = directive {
            self.launch.record.has_hidden_input = true;
            let reason = format!("with {directive}, the assembler may read another file");
            return self.run_unshared(Sharing::Unshared(reason));
        }
        let Launch { server, context, .. } = &mut self.launch;
        let lock = context.store.lock(&keyed.parts.key, || Ok(server.ask(&Request::GiveJobBack)?))?;
        if let Some(stored) = self.stored(&keyed) {
            drop(lock);
            return self.reuse(&keyed, stored);
        }
        let ended = match self.take_from_cache(&keyed)? {
            Some(ended) => ended,
            None => self.compile_and_store(keyed, started)?,
        };
        // Those who wait for the key may count on the run's knowing of this compile.
        let ended = self.launch.end(ended);
        drop(lock);
        ended
    }

    fn stored(&self, keyed: &Keyed) -> Option<(String, Stored)> {
        let mut keys = [keyed.parts.key.clone(), self.key_in_this_tree(keyed)].into_iter();
        keys.find_map(|key| self.launch.context.store.get(&key).map(|stored| (key, stored)))
    }

    fn reuse(mut self, keyed: &Keyed, (key, stored): (String, Stored)) -> Result<Ended> {
        let ended = self.write_outputs(keyed, key, stored)?;
        self.launch.end(ended)
    }

    /// Leaves the files that the compile would.
    fn write_outputs(
        &mut self,
        keyed: &Keyed,
        key: String,
        Stored { object, said, .. }: Stored,
    ) -> Result<Ended> {
        let output = self.command.output();
        remove_file(output.as_ref())?;
        fs_err::write(output, object)?;
        depfile::write(&self.command, &keyed.text.read)?;
        self.launch.record.stored_as = Some(key);
        Ok(Ended { code: 0, said })
    }

    fn cache_slot(&self, keyed: &Keyed) -> Result<Option<Slot<'_>>> {
        Slot::open(&self.compiler, keyed.host.as_deref(), &self.launch.context.store, &keyed.portable_key)
    }

    fn take_from_cache(&mut self, keyed: &Keyed) -> Result<Option<Ended>> {
        let Some(slot) = self.cache_slot(keyed)? else { return Ok(None) };
        let Some(stored) = slot.get()? else { return Ok(None) };
        // For the guard it is a compile, so that its verdicts do not depend on the cache.
        self.launch.begin(1)?;
        self.launch.record.is_cached = true;
        self.launch.context.store.put(&keyed.parts.key, &stored)?;
        self.write_outputs(keyed, keyed.parts.key.clone(), stored).map(Some)
    }

    fn keying(&mut self) -> (Keying<'_>, &mut Connection) {
        let Self { launch: Launch { server, context, record }, compiler, command } = self;
        let identity = record.compiler.as_ref();
        (Keying { command, compiler, identity, context, folder: &record.folder }, server)
    }

    fn key(&mut self) -> Result<Outcome> {
        let (keying, server) = self.keying();
        keying.run(server)
    }

    /// For an object that depends on the tree's path.
    fn key_in_this_tree(&self, keyed: &Keyed) -> String {
        key(&(&keyed.parts.key, &self.launch.context.tree))
    }

    /// The object is stored only if its files held still from the preprocessing, at `started`, to the end.
    fn compile_and_store(&mut self, keyed: Keyed, started: i64) -> Result<Ended> {
        let Keyed { parts, maps, text, .. } = &keyed;
        let look = || Vec::from_iter(text.read.iter().map(|file| Stamp::of(file)));
        let mut before = look();
        let mut is_steady =
            before.iter().all(|stamp| stamp.is_some_and(|stamp| stamp.changed + stamp.tick() < started));
        if !is_steady {
            // `Seen` waits until another write would give another stamp.
            before = text.read.iter().map(|file| Some(Seen::of(file, Reading::Never)?.stamp)).collect();
            is_steady = matches!(self.key()?, Outcome::Keyed(again) if again.parts.key == parts.key);
        }

        let start = if self.compiler.cache().is_some() { Compiler::alone } else { Compiler::launched };
        let words = Vec::from_iter(self.command.words().chain(&self.command.sources).cloned());
        let ended = self.compile(maps, &words, start, Foreground::capture)?;
        if ended.code == 0 && is_steady && look() == before && self.launcher_kept_to(&text.read) {
            let object = fs_err::read(self.command.output())?;
            let names_tree = keyed.names_tree || holds(&object, &self.launch.context.tree);
            let key = if names_tree { self.key_in_this_tree(&keyed) } else { parts.key.clone() };
            let stored = Stored::new(object, ended.said.clone());
            self.launch.context.store.put(&key, &stored)?;
            if !names_tree && let Some(slot) = self.cache_slot(&keyed)? {
                slot.put(&stored)?;
            }
            self.launch.record.names_tree = names_tree;
            self.launch.record.stored_as = Some(key);
        }
        Ok(ended)
    }

    /// Whether the user's launcher, if it is a script, has brought in neither another header nor the interpreter.
    fn launcher_kept_to(&self, files: &[PathBuf]) -> bool {
        if !self.compiler.is_under_script() {
            return true;
        }
        let ran_python = std::env::var_os(RAN_PYTHON).is_some_and(|mark| Path::new(&mark).exists());
        !ran_python && depfile::lists_only(&self.command, files)
    }

    /// The option with which GNU as lists the files that it reads, in `OUTPUT.as.d`. It removes an older list.
    fn ask_for_assemblers_list(&self) -> Result<Option<String>> {
        let list = format!("{}.as.d", self.command.output());
        remove_file(list.as_ref())?;
        let is_gcc = self.launch.record.compiler.as_ref().is_some_and(|compiler| compiler.id == "GNU");
        // With LTO the option would be kept in the object, for the assembler that runs in the link.
        let has_lto = self.command.words().any(|word| word.starts_with("-flto"));
        if !cfg!(target_os = "linux") || !is_gcc || has_lto || list.contains(',') {
            return Ok(None);
        }
        Ok(Some(format!("-Wa,--MD,{list}")))
    }

    fn run_unshared(mut self, sharing: Sharing) -> Result<Ended> {
        self.launch.record.sharing = sharing;
        let maps = self.keying().0.map_options();
        let mut words = self.launch.record.words.clone();
        if self.launch.record.has_hidden_input {
            words.extend(self.ask_for_assemblers_list()?);
        }
        let ended = self.compile(&maps, &words, Compiler::launched, Foreground::capture_errors)?;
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
        maps: &MapOptions,
        words: &[String],
        start: fn(&Compiler) -> Foreground,
        run: fn(Foreground) -> Result<Captured>,
    ) -> Result<Ended> {
        let is_nvcc = self.command.is_nvcc;
        let links = self.launch.record.links;
        let wanted = workers::wanted(words, is_nvcc, links).unwrap_or(1);
        self.launch.run(wanted, |count| {
            let words = workers::limited(words, is_nvcc, links, count);
            run(start(&self.compiler).args(maps.around(words)))
        })
    }
}
