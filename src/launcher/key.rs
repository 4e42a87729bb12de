//! Works out the key of a compile: all that its object depends on.

use std::path::Path;

use super::command::Command;
use super::compiler::Compiler;
use super::identity::Identity;
use super::option::Effect;
use super::paths::{Maps, Places};
use super::pragmas;
use super::preprocess::{self, Preprocessed};
use super::protocol::Connection;
use super::record::Parts;
use super::text::Text;
use crate::error::Result;
use crate::fingerprint::key;
use crate::system::stamp::Stamp;

/// Raise it when a rule of the launcher changes.
const VERSION: u32 = 1;

/// With one of these, a compiler does what its command line does not show.
const UNKNOWN_VARIABLES: [&str; 4] =
    ["CCC_OVERRIDE_OPTIONS", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG"];

/// All that a key is made from.
pub struct Keying<'a> {
    pub command: &'a Command,
    pub compiler: &'a Compiler,
    pub identity: Option<&'a Identity>,
    pub places: &'a Places,
    /// Where the command runs.
    pub folder: &'a Path,
}

/// How far a compile can be shared.
pub enum Outcome {
    Keyed(Box<Keyed>),
    /// With the reason.
    Unshared(String),
    /// It cannot be preprocessed, so the compile will most likely fail too.
    Broken,
}

/// A compile whose key is known.
pub struct Keyed {
    pub parts: Parts,
    /// Options that give paths their neutral names.
    pub maps: Vec<String>,
    pub text: Text,
    pub raw: Vec<u8>,
}

impl Keying<'_> {
    pub fn run(&self, server: &mut Connection) -> Result<Outcome> {
        let Self { command, compiler, .. } = *self;
        let variable = UNKNOWN_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some());
        if let Some(reason) = command.obstacle().or(variable.map(|name| format!("{name} is set"))) {
            return Ok(Outcome::Unshared(reason));
        }
        let stranger =
            |it: &Path| Ok(Outcome::Unshared(format!("{} is not GCC, Clang or nvcc", it.display())));
        let identity = self.identity.filter(|it| (it.id == "NVIDIA") == command.is_nvcc);
        let (Some(identity), Some(source)) = (identity, command.sources.first()) else {
            return stranger(&compiler.program);
        };
        let (folder, is_clang) = (self.folder.to_string_lossy().into_owned(), identity.id == "Clang");
        if is_clang && command.words().any(|word| word == "-grecord-gcc-switches") {
            return Ok(Outcome::Unshared(
                "with -grecord-gcc-switches, Clang records its whole command".to_owned(),
            ));
        }
        let maps = self.maps(identity, &folder);
        let options = self.map_options(&maps);

        let start = || compiler.alone().args(&options).args(command.steady_words()).args([source]);
        let preprocessed = match command.is_nvcc {
            true => preprocess::with_nvcc(start(), |program| compiler.start(program))?,
            // With this option GCC says where it would take a precompiled header.
            false => preprocess::with_gnu(start().args((!is_clang).then_some("-fpch-preprocess")))?,
        };
        let Some(Preprocessed { text: raw, remarks, programs }) = preprocessed else {
            return Ok(Outcome::Broken);
        };
        let host = programs.first().map(|program| compiler.identify(program, server)).transpose()?;
        if let Some(None) = host {
            return stranger(&programs[0]);
        }
        let has_debug = command.has(Effect::Debug);
        let text = Text::read(&raw, source, &maps, has_debug && is_clang);
        if text.has_precompiled_header || text.read.is_empty() {
            return Ok(Outcome::Unshared("it may use a precompiled header".to_owned()));
        }
        let mut definitions = None;
        if is_clang && pragmas::may_name_macros(&raw) {
            let Some(with_macros) = preprocess::with_gnu(start().args(["-dD"]))? else {
                return Ok(Outcome::Broken);
            };
            definitions = Some(pragmas::definitions(&with_macros.text));
        }

        let stages = Vec::from_iter(programs.iter().skip(1).map(|program| Stamp::of(program)));
        let compiler = key(&(&identity.key, host.flatten().map(|host| host.key), stages));
        let code = command.key_options(|path| maps.apply(path));
        let folders =
            has_debug.then(|| [folder, std::env::var("PWD").unwrap_or_default()].map(|it| maps.apply(&it)));
        let parts = Parts {
            key: key(&(VERSION, &compiler, &code, folders, remarks, &text.digest, definitions)),
            compiler,
            options: code,
            macros: command.with(&[Effect::Macro]).map(|setting| setting.words.concat()).collect(),
            checksums: text.checksums.clone(),
        };
        Ok(Outcome::Keyed(Box::new(Keyed { parts, maps: options, text, raw })))
    }

    fn maps(&self, compiler: &Identity, folder: &str) -> Maps {
        let maps = self.places.maps(self.command.paths().chain([folder]));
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
}
