//! Works out the key of a compile: all that its object depends on.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::command::Command;
use super::compiler::Compiler;
use super::identity::{Identity, portable_stamps};
use super::option::{Effect, is_among};
use super::paths::Maps;
use super::preprocess::{self, Preprocessed, Stages};
use super::protocol::{BuildContext, Connection};
use super::record::Parts;
use super::text::Text;
use super::{nvcc, pragmas, script, unexpanded};
use crate::error::Result;
use crate::fingerprint::key;
use crate::system::process::Foreground;
use crate::system::stamp::Stamp;

/// Raise it when a rule of the launcher changes.
const VERSION: u32 = 5;

/// With one of these, a compiler does what its command line does not show.
const UNKNOWN_VARIABLES: [&str; 4] =
    ["CCC_OVERRIDE_OPTIONS", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG"];

/// All that a key is made from.
pub struct Keying<'a> {
    pub command: &'a Command,
    pub compiler: &'a Compiler,
    pub identity: Option<&'a Identity>,
    pub context: &'a BuildContext,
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
    /// The key for a cache that other machines share.
    pub portable_key: String,
    /// nvcc's host compiler.
    pub host: Option<PathBuf>,
    pub maps: MapOptions,
    pub text: Text,
    pub raw: Vec<u8>,
    /// Whether the compiler may see lines that `raw` lacks.
    pub is_text_partial: bool,
    /// Whether the object is sure to depend on the tree's path. The key leaves that out, to be the same in every lane.
    pub names_tree: bool,
}

/// What a compile depends on beyond its preprocessed text.
enum Unseen {
    Nothing,
    /// The digest of the input as it is written, in which the compiler may see other lines.
    Lines(String),
    /// The digest of the macros that pragmas name.
    Definitions(String),
    /// It cannot be told, so there is no key.
    Unknown(Outcome),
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
        if let Some(reason) = self.obstacle() {
            return Ok(Outcome::Unshared(reason));
        }
        let identity = self.identity.filter(|identity| (identity.id == "NVIDIA") == command.is_nvcc);
        let Some((identity, source)) = identity.zip(command.sources.first()) else {
            return Ok(unknown_compiler(&compiler.program));
        };
        let Some(Preprocessed { text: raw, files, remarks, stages }) = self.preprocess()? else {
            return Ok(Outcome::Broken);
        };
        let host = match self.host(&stages, server)? {
            ControlFlow::Continue(host) => host,
            ControlFlow::Break(outcome) => return Ok(outcome),
        };

        let maps = self.maps();
        let has_debug = command.has(Effect::Debug);
        let BuildContext { tree, wrapper_inputs, .. } = self.context;
        // With a macro of its own, a launcher's script could bring other lines to life.
        let may_be_changed = compiler.is_under_script() && !wrapper_inputs.is_empty();
        let without_tree = without_path_in_code(&raw, tree);
        let whole_files = has_debug && self.is_clang() || may_be_changed;
        let mut text = Text::read(without_tree.as_ref().unwrap_or(&raw), source, &maps, whole_files);
        if text.has_precompiled_header || text.read.is_empty() {
            return Ok(Outcome::Unshared("it may use a precompiled header".to_owned()));
        }
        text.add_files(&files, &maps);
        let unseen = self.unseen_input(&raw, &mut text, &maps)?;
        let is_text_partial = matches!(unseen, Unseen::Lines(_));
        let unseen = match unseen {
            Unseen::Nothing => None,
            Unseen::Lines(digest) | Unseen::Definitions(digest) => Some(digest),
            Unseen::Unknown(outcome) => return Ok(outcome),
        };

        let stage_programs =
            BTreeMap::from_iter(stages.programs.iter().map(|program| (program, Stamp::of(program))));
        let Some(stage_words) = self.stage_words(&stages, &maps)? else {
            let script = compiler.program.display();
            return Ok(Outcome::Unshared(format!("{script} does not show its commands with -###")));
        };
        let (host_key, portable_host) = host.map(|host| (host.key, host.portable_key)).unzip();
        let compiler =
            key(&(&identity.key, host_key, stage_programs, may_be_changed.then_some(wrapper_inputs)));
        let options = command.key_options(|path| maps.apply(path));
        let debug_folders = has_debug.then(|| self.working_folders(&maps));
        let names_tree = without_tree.is_some() || has_debug && self.hides_tree(&text, &maps);
        let input = (&text.digest, unseen, debug_folders, names_tree);
        let work = key(&(VERSION, &options, stage_words, remarks, input));
        let portable_key =
            key(&(&work, &identity.portable_key, portable_host, portable_stamps(&stages.programs)));
        let parts = Parts {
            key: key(&(&work, &compiler)),
            compiler,
            options,
            macros: command.with(&[Effect::Macro]).map(|setting| setting.words.concat()).collect(),
            checksums: text.checksums.clone(),
        };
        Ok(Outcome::Keyed(Box::new(Keyed {
            parts,
            portable_key,
            host: stages.host,
            maps: self.map_options(),
            text,
            raw,
            is_text_partial,
            names_tree,
        })))
    }

    /// nvcc's host compiler, or the outcome if the compile cannot be shared. Other compilers have no host.
    fn host(
        &self,
        stages: &Stages,
        server: &mut Connection,
    ) -> Result<ControlFlow<Outcome, Option<Identity>>> {
        let Some(program) = &stages.host else { return Ok(ControlFlow::Continue(None)) };
        let Some(host) = self.compiler.identify(program, server)? else {
            return Ok(ControlFlow::Break(unknown_compiler(program)));
        };
        if let Some(name) = nvcc::variable_with_unknown_option(&stages.variables) {
            let reason = format!("{name} has an option that is not known to be safe");
            return Ok(ControlFlow::Break(Outcome::Unshared(reason)));
        }
        Ok(ControlFlow::Continue(Some(host)))
    }

    /// The words of the commands that nvcc or a script runs, with neutral paths. `None` if a script does not tell.
    fn stage_words(&self, stages: &Stages, maps: &Maps) -> Result<Option<Vec<String>>> {
        let neutral = |words: &[String]| Vec::from_iter(words.iter().map(|word| maps.apply(word)));
        if self.compiler.is_script() && !self.command.is_nvcc {
            Ok(script::stage_words(self.compilers(&[]))?.as_deref().map(neutral))
        } else {
            Ok(Some(neutral(&stages.words)))
        }
    }

    fn is_clang(&self) -> bool {
        self.identity.is_some_and(|identity| identity.id == "Clang")
    }

    /// Why the object cannot be shared, if that shows before anything runs.
    fn obstacle(&self) -> Option<String> {
        if let Some(reason) = self.command.obstacle() {
            return Some(reason);
        }
        if self.is_clang() && self.command.words().any(|word| word == "-grecord-gcc-switches") {
            return Some("with -grecord-gcc-switches, Clang records its whole command".to_owned());
        }
        let variable = UNKNOWN_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some())?;
        Some(format!("{variable} is set"))
    }

    /// The compiler with the source, its options and some `more`: once for each processor that it compiles for.
    fn compilers(&self, more: &[&str]) -> Vec<Foreground> {
        let maps = self.map_options();
        let start = |options| self.compiler.alone().args(maps.around(options)).args(&self.command.sources);
        self.command.preprocessing_options().into_iter().map(|options| start(options).args(more)).collect()
    }

    fn preprocess(&self) -> Result<Option<Preprocessed>> {
        if self.command.is_nvcc {
            let nvcc = self.compilers(&[]).remove(0);
            preprocess::with_nvcc(nvcc, |program| self.compiler.start(program))
        } else if self.is_clang() {
            preprocess::with_gnu(self.compilers(&[]))
        } else {
            // With this option GCC says where it would take a precompiled header.
            preprocess::with_gnu(self.compilers(&["-fpch-preprocess"]))
        }
    }

    /// What the compile depends on that pragmas keep out of the preprocessed text. Any further files go into `text`.
    fn unseen_input(&self, raw: &[u8], text: &mut Text, maps: &Maps) -> Result<Unseen> {
        // nvcc compiles the very text that its host compiler has printed.
        if self.command.is_nvcc {
            return Ok(Unseen::Nothing);
        }
        let own_headers = self.identity.and_then(|identity| identity.own_headers.as_deref());
        if pragmas::may_set_macros(raw, self.is_clang(), own_headers) {
            let Some(files) = preprocess::files_when_parsed(self.compilers(&[]))? else {
                return Ok(Unseen::Unknown(Outcome::Broken));
            };
            text.add_files(&files, maps);
            return Ok(match unexpanded::digest(self.command, &files, maps) {
                Ok(digest) => Unseen::Lines(digest),
                Err(reason) => {
                    Unseen::Unknown(Outcome::Unshared(format!("a pragma sets macros, and {reason}")))
                }
            });
        }
        if self.is_clang() && pragmas::may_name_macros(raw) {
            let Some(with_macros) = preprocess::with_gnu(self.compilers(&["-dD"]))? else {
                return Ok(Unseen::Unknown(Outcome::Broken));
            };
            return Ok(Unseen::Definitions(pragmas::definitions(&with_macros.text)));
        }
        Ok(Unseen::Nothing)
    }

    /// Both names by which debug information may know the working folder.
    fn working_folders(&self, maps: &Maps) -> [String; 2] {
        let logical = std::env::var("PWD").unwrap_or_default();
        [maps.apply(&self.folder.to_string_lossy()), maps.apply(&logical)]
    }

    fn maps(&self) -> Maps {
        let Some(compiler) = self.identity else { return Maps::default() };
        let maps = self.context.places.maps(self.command.paths().chain([&*self.folder.to_string_lossy()]));
        let own = self.command.with(&[Effect::PathMap]).filter_map(|map| Some(map.value.split_once('=')?.0));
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
        let Self { command, context, .. } = self;
        let maps = self.maps();
        let mut options = Vec::from_iter(maps.options("-ffile-prefix-map"));
        // Before GCC 13, only this spelling reaches the assembler.
        if command.is_assembly() {
            options.extend(maps.options("-fdebug-prefix-map"));
        }
        // GCC takes the last map that fits. That is to be the project's own, unless it would leave the tree's name in.
        let own_maps = command
            .with(&[Effect::PathMap])
            .map(|map| (map.value.split('=').next().unwrap_or_default(), map));
        let own_maps = Vec::from_iter(own_maps);
        let covers_tree =
            own_maps.iter().any(|&(old, _)| context.tree.starts_with(old) && context.tree != old);
        if covers_tree {
            // Ours then come last, so the project's maps for folders in the tree are repeated after them.
            let inner = own_maps.iter().filter(|(old, _)| old.starts_with(&context.tree));
            options.extend(inner.map(|(_, map)| map.words.concat()));
        }
        if command.is_nvcc {
            options = options.iter().map(|option| format!("-Xcompiler=\"{option}\"")).collect();
        }
        if covers_tree {
            MapOptions { first: Vec::new(), last: options }
        } else {
            MapOptions { first: options, last: Vec::new() }
        }
    }

    /// Whether debug information gets the tree's path in a way that no map reaches, and no search could find.
    fn hides_tree(&self, text: &Text, maps: &Maps) -> bool {
        let Self { command, folder, .. } = self;
        let tree = &self.context.tree;
        let has = |options: &str| command.words().any(|word| is_among(word, options));
        let reads_from_tree = text.read.iter().any(|file| folder.join(file).starts_with(tree));
        // GCC's LTO keeps the real working folder for files that are named from there, and nvcc compresses device code.
        has("-flto*") && text.read.iter().any(|file| file.is_relative())
            || has("-lineinfo --generate-line-info -G --device-debug") && reads_from_tree
            || maps.apply(&folder.to_string_lossy()).starts_with(tree)
    }
}

fn unknown_compiler(program: &Path) -> Outcome {
    Outcome::Unshared(format!("{} is not GCC, Clang or nvcc", program.display()))
}

/// Preprocessed text with a mark in place of `path`, except in line markers. `None` if only those have it.
fn without_path_in_code(raw: &[u8], path: &str) -> Option<Vec<u8>> {
    const MARK: &[u8] = b"\0tree\0";
    let start_of_line = |at| memchr::memrchr(b'\n', &raw[..at]).map_or(0, |end| end + 1);
    let is_in_code = |at: &usize| !raw[start_of_line(*at)..].starts_with(b"# ");
    let mut text = Vec::new();
    let mut copied = 0;
    for at in memchr::memmem::find_iter(raw, path).filter(is_in_code) {
        text.extend(&raw[copied..at]);
        text.extend(MARK);
        copied = at + path.len();
    }
    if text.is_empty() {
        return None;
    }
    text.extend(&raw[copied..]);
    Some(text)
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
