//! Shares the crates that cargo compiles under a project's own backend, where the launcher is its `RUSTC_WRAPPER`.
//!
//! Each cell has a new target folder, so every build script runs again. A crate is shared if rustc, its known options,
//! the crates that it is given, and each file and variable that rustc says it has read are the same. Only a compile can
//! tell those last, so the store has two entries: under the command's key what was read, and under the key of all that
//! the outputs.
//!
//! A procedural macro may read more without telling. That is trusted of a downloaded crate, as cargo trusts it, but not
//! of the project's own.

mod command;
mod outputs;
mod reads;

use std::collections::BTreeMap;
use std::ffi::OsString;

use command::Command;
use reads::Reads;

use super::key::holds;
use super::launch::{Ended, Launch};
use super::paths::Maps;
use super::protocol::{PARENT, Request};
use super::store::Stored;
use crate::error::{Error, Result};
use crate::fingerprint::{key, now};
use crate::system::files::name_of;
use crate::system::process::Foreground;
use crate::system::stamp::{Stamp, file_digest};

/// One compile of a crate on its way through the launcher.
struct Compile<'a> {
    launch: Launch,
    rustc: &'a OsString,
    command: Command,
    maps: Maps,
}

pub fn launch(socket: &OsString, rustc: &OsString, arguments: &[OsString]) -> Result<Ended> {
    let as_given = || Err(Foreground::new(rustc).args(arguments).exec());
    let words: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let Some(command) = words.as_deref().and_then(Command::parse) else { return as_given() };
    let Some(mut launch) = Launch::connect(socket)? else { return as_given() };
    if launch.context.limited_api.is_some() && command.is_unlimited_pyo3() {
        return Err(Error::step("PyO3 has not been configured for the stable ABI")
            .hint("switch on its feature abi3, or build without --abi3"));
    }
    let dep_info = command.dep_info();
    launch.name(std::slice::from_ref(&command.source), &dep_info.to_string_lossy());
    launch.record.words = words.unwrap_or_default();
    launch.record.is_crate = true;
    let maps = launch.context.places.maps([&*command.out_dir.to_string_lossy()].into_iter());
    Compile { launch, rustc, command, maps }.run()
}

impl Compile<'_> {
    fn run(mut self) -> Result<Ended> {
        let number = self.launch.take_job()?;
        let has_macros = self.command.passes_on_macros()?;
        let Some(command_key) = self.command_key(has_macros) else {
            let ended = self.compile(number)?;
            return self.launch.end(ended);
        };
        let Launch { server, context, .. } = &mut self.launch;
        let lock = context.store.lock(&command_key, || Ok(server.ask(&Request::GiveJobBack)?))?;
        if let Some(ended) = self.reuse(&command_key)? {
            drop(lock);
            return self.launch.end(ended);
        }
        let started = now();
        let ended = self.compile(number)?;
        if ended.code == 0 {
            self.store(&command_key, &ended, started)?;
        }
        // Those who wait for the key may count on the run's knowing of this compile.
        let ended = self.launch.end(ended);
        drop(lock);
        ended
    }

    /// All that is known before the compile. `None` if the crate cannot be shared.
    fn command_key(&self, has_macros: bool) -> Option<String> {
        if !self.command.is_known || (has_macros && !self.command.is_downloaded) {
            return None;
        }
        let mut crates = Vec::new();
        for file in &self.command.crates {
            crates.push((name_of(file), file_digest(file).ok()?));
        }
        // cargo describes the crate to its macros in these. The others only say how it runs.
        let is_input = |name: &str| {
            name.starts_with("CARGO_PKG_") || name == "CARGO_MANIFEST_DIR" || name.starts_with("RUST")
        };
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            if is_input(&name) && name != "RUSTC_WRAPPER" {
                variables.insert(name, self.maps.apply(&value.to_string_lossy()));
            }
        }
        let rustc = which::which(self.rustc).ok()?;
        let folder = self.maps.apply(&self.launch.record.folder.to_string_lossy());
        let source = self.maps.apply(&self.command.source);
        Some(key(&(Stamp::of(&rustc)?, &self.command.options, source, folder, crates, variables)))
    }

    fn reuse(&mut self, command_key: &str) -> Result<Option<Ended>> {
        let store = &self.launch.context.store;
        let reads =
            store.get(command_key).and_then(|entry| serde_json::from_slice::<Reads>(&entry.object).ok());
        let Some(reads) = reads else { return Ok(None) };
        let Some(whole_key) = self.whole_key(command_key, &reads) else { return Ok(None) };
        let Some(Stored { object, said, .. }) = store.get(&whole_key) else { return Ok(None) };
        outputs::unpack(&object, &self.command.out_dir)?;
        reads.write(&self.command.dep_info())?;
        self.note(whole_key, &reads);
        Ok(Some(Ended { code: 0, said }))
    }

    /// The outputs are stored only if no file that was read has changed since the compile `started`.
    fn store(&mut self, command_key: &str, ended: &Ended, started: i64) -> Result<()> {
        let Some(reads) = Reads::parse(&self.command.dep_info()) else { return Ok(()) };
        let Some(whole_key) = self.whole_key(command_key, &reads) else { return Ok(()) };
        let is_steady =
            reads.files().all(|file| Stamp::of(&file).is_some_and(|stamp| stamp.changed < started));
        let archive = outputs::pack(&self.command)?;
        let list = serde_json::to_vec(&reads).expect("it is plain data");
        let context = &self.launch.context;
        let own_folders = [&*context.tree, &context.places.temporary.to_string_lossy()];
        let names_cell = |bytes: &[u8]| own_folders.iter().any(|folder| holds(bytes, folder));
        if !is_steady || names_cell(&archive) || names_cell(&list) {
            return Ok(());
        }
        context.store.put(&whole_key, &Stored::new(archive, ended.said.clone()))?;
        context.store.put(command_key, &Stored::new(list, String::new()))?;
        self.note(whole_key, &reads);
        Ok(())
    }

    fn whole_key(&self, command_key: &str, reads: &Reads) -> Option<String> {
        Some(key(&(command_key, reads.digest(&self.maps)?)))
    }

    fn note(&mut self, whole_key: String, reads: &Reads) {
        let record = &mut self.launch.record;
        record.read = reads.files().map(|file| record.folder.join(file)).collect();
        record.stored_as = Some(whole_key);
    }

    /// `number` is this launcher's. rustc's linker is a launcher too, and borrows its job.
    fn compile(&mut self, number: u64) -> Result<Ended> {
        // rustc takes the last map that fits, as GCC does.
        let mut words = Vec::from_iter(self.maps.options("--remap-path-prefix"));
        words.extend(self.launch.record.words.iter().cloned());
        let rustc = || Foreground::new(self.rustc).args(&words).envs([(PARENT, number.to_string())]);
        self.launch.run(1, |_| rustc().capture_errors())
    }
}
