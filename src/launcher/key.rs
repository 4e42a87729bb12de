//! Works out the key of a compile: all that its object depends on.

use std::path::Path;

use super::command::Command;
use super::compiler::Compiler;
use super::identity::Identity;
use super::option::{Effect, is_among};
use super::paths::Maps;
use super::pragmas;
use super::preprocess::{self, Preprocessed};
use super::protocol::{Connection, Settings};
use super::record::Parts;
use super::text::Text;
use crate::error::Result;
use crate::fingerprint::key;
use crate::system::stamp::Stamp;

/// Raise it when a rule of the launcher changes.
const VERSION: u32 = 2;

/// With one of these, a compiler does what its command line does not show.
const UNKNOWN_VARIABLES: [&str; 4] =
    ["CCC_OVERRIDE_OPTIONS", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG"];

/// All that a key is made from.
pub struct Keying<'a> {
    pub command: &'a Command,
    pub compiler: &'a Compiler,
    pub identity: Option<&'a Identity>,
    pub settings: &'a Settings,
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
    pub maps: MapOptions,
    pub text: Text,
    pub raw: Vec<u8>,
    /// Whether the object is sure to depend on the tree's path.
    pub names_tree: bool,
}

/// Options that give paths their neutral names.
pub struct MapOptions {
    first: Vec<String>,
    last: Vec<String>,
}

impl MapOptions {
    pub fn around(&self, words: Vec<String>) -> Vec<String> {
        [self.first.clone(), words, self.last.clone()].concat()
    }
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
        let (maps, options) = (self.maps(), self.map_options());

        let start = || compiler.alone().args(options.around(command.steady_words())).args([source]);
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
        let Settings { tree, wrapper_inputs, .. } = self.settings;
        // With a macro of its own, a launcher's script could bring other lines to life.
        let may_be_changed = compiler.is_under_script() && !wrapper_inputs.is_empty();
        let text = Text::read(&raw, source, &maps, has_debug && is_clang || may_be_changed);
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
        let wrapper =
            Some(wrapper_inputs).filter(|it| !it.is_empty() && (may_be_changed || compiler.is_script()));
        let compiler = key(&(&identity.key, host.flatten().map(|host| host.key), stages, wrapper));
        let code = command.key_options(|path| maps.apply(path));
        let folders =
            has_debug.then(|| [folder, std::env::var("PWD").unwrap_or_default()].map(|it| maps.apply(&it)));
        let mut lines = raw.split(|byte| *byte == b'\n');
        let names_tree = has_debug && self.hides_tree(&text, &maps)
            || holds(&raw, tree) && lines.any(|line| !line.starts_with(b"# ") && holds(line, tree));
        let tree = names_tree.then_some(tree);
        let parts = Parts {
            key: key(&(VERSION, &compiler, &code, folders, remarks, &text.digest, definitions, tree)),
            compiler,
            options: code,
            macros: command.with(&[Effect::Macro]).map(|setting| setting.words.concat()).collect(),
            checksums: text.checksums.clone(),
        };
        Ok(Outcome::Keyed(Box::new(Keyed { parts, maps: options, text, raw, names_tree })))
    }

    fn maps(&self) -> Maps {
        let Some(compiler) = self.identity else { return Maps::default() };
        let maps = self.settings.places.maps(self.command.paths().chain([&*self.folder.to_string_lossy()]));
        let own = self.command.with(&[Effect::PathMap]).filter_map(|it| Some(it.value.split_once('=')?.0));
        match &*compiler.id {
            "GNU" | "Clang" if !compiler.maps_paths => Maps::default(),
            // The maps would get into the object, with the paths that they are to hide.
            "Clang" if self.command.words().any(|word| is_among(word, "-frecord-* -grecord-*")) => {
                Maps::default()
            }
            // Its releases disagree on which map applies where several fit.
            "Clang" => maps.without_overlaps(&Vec::from_iter(own)),
            // A script that runs nvcc under another name might refuse the host compiler's options.
            "NVIDIA" if !self.command.is_nvcc => Maps::default(),
            _ => maps,
        }
    }

    /// Also for a command that is not shared, so that its result is the same in every lane.
    pub fn map_options(&self) -> MapOptions {
        let (Self { command, settings, .. }, maps) = (self, self.maps());
        let mut options = Vec::from_iter(maps.options("-ffile-prefix-map"));
        // Before GCC 13, only this spelling reaches the assembler.
        options.extend(maps.options("-fdebug-prefix-map").filter(|_| command.is_assembly()));
        // GCC takes the last map that fits. That is to be the project's own, unless it would leave the tree's name in.
        let own = || {
            command.with(&[Effect::PathMap]).map(|it| (it.value.split('=').next().unwrap_or_default(), it))
        };
        let is_covered = own().any(|(old, _)| settings.tree.starts_with(old) && settings.tree != old);
        let inner = own().filter(|(old, _)| is_covered && old.starts_with(&settings.tree));
        options.extend(inner.map(|(_, setting)| setting.words.concat()));
        let for_host = |option| if command.is_nvcc { format!("-Xcompiler=\"{option}\"") } else { option };
        let (mut first, mut last) = (Vec::new(), Vec::new());
        if is_covered { &mut last } else { &mut first }.extend(options.into_iter().map(for_host));
        MapOptions { first, last }
    }

    /// Whether debug information gets the tree's path in a way that no map reaches, and no search could find.
    fn hides_tree(&self, text: &Text, maps: &Maps) -> bool {
        let (Self { command, folder, .. }, tree) = (self, &self.settings.tree);
        let has = |options: &str| command.words().any(|word| is_among(word, options));
        let reads_from_tree = text.read.iter().any(|file| folder.join(file).starts_with(tree));
        // GCC's LTO keeps the real working folder for files that are named from there, and nvcc compresses device code.
        has("-flto*") && text.read.iter().any(|file| file.is_relative())
            || has("-lineinfo --generate-line-info -G --device-debug") && reads_from_tree
            || maps.apply(&folder.to_string_lossy()).starts_with(tree)
    }
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
