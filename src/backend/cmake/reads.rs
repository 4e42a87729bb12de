//! What a compile or a link has read, and how sure we can be that this is all.
//!
//! A compiler that is given only well-known options reads what its dependency file lists, and the files that its
//! command names. Any other command may read more: through a wrapper, an unknown option or the assembler.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Regex, regex};

use super::CmakeBuild;
use super::kept::{self, Lifetime};
use super::words::{expanded_words, possible_paths};
use crate::guard::{Cause, INCLUDE_OPTIONS};
use crate::ninja::{Edge, EdgeId, Graph, Kind};
use crate::system::files::{name_of, normalize, start_of};
use crate::system::suffix::is_c_family;
use crate::toolchain::compilers::TRUSTED_LAUNCHERS;

/// The cure for a compile that cannot pass from one cell to the next.
const SAY_SO: &str =
    "if they do not depend on the interpreter, list their target in `build.same-for-all-pythons`";

/// The options of GCC, Clang, nvcc and MSVC that make them open no file but headers and the one that is named.
static KNOWN_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    let gcc = r"[DUIOgmM].*|[cowx]|W[^,]*|i(system|quote|dirafter|nclude|sysroot).*|std(lib)?=.*|p(thread|edantic.*|ipe)";
    let features = concat!(
        "f(no-.*|[pP]I[CE]|pi[ce]|(visibility|lto|openmp|stack-|cf-|diagnostics-|color-|fast-|math-|fp-|function-|",
        "data-|strict-|wrapv|exceptions|rtti|unroll-|omit-|tree-|permissive|fat-|(un)?signed-|inline|finite-|",
        "unsafe-|associative-|reciprocal-|common|coroutines|template-|constexpr-|sized-|asynchronous-|message-|",
        "(file|debug|macro)-prefix-).*)",
    );
    let gpu = concat!(
        "arch.*|forward-unknown.*|rdc=.*|lineinfo|Xcompiler=-f(PIC|visibility.*|openmp)|",
        "-(generate-code|offload-arch|expt-|extended-lambda|use_fast_math|threads).*",
    );
    let msvc = "nologo|T[CP]|EH.*|F[odS].*|Z[i7c].*|showIncludes|external:.*|bigobj|utf-8|std:.*|GR|GL|RTC1";
    Regex::new(&format!("(?s-u)^-({gcc}|{features}|{gpu}|{msvc})$")).expect("a valid pattern")
});

/// What a source asks of the assembler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Assembly {
    None,
    Inline,
    /// It has the assembler read a file.
    Including,
}

/// Reads the commands of one cell's graph.
pub struct Reader<'a> {
    cell: &'a CmakeBuild<'a>,
    compilers: Vec<PathBuf>,
    assembly: RefCell<HashMap<PathBuf, Assembly>>,
}

impl<'a> Reader<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, compilers: Vec<PathBuf>) -> Self {
        Self { cell, compilers, assembly: RefCell::default() }
    }

    /// The files that Ninja knows a command to read. A target's name is none.
    pub fn declared_files<'g>(
        &self,
        graph: &'g Graph,
        id: EdgeId,
    ) -> impl Iterator<Item = &'g Path> + use<'g> {
        let is_alias = |file: &usize| {
            let is_phony = graph.producer(*file).is_some() && graph.made_by(*file) == Kind::Phony;
            is_phony && !graph.path(*file).exists()
        };
        graph.edges[id].reads().filter(move |file| !is_alias(file)).map(|file| graph.path(file))
    }

    /// The existing files that a command names, or could find by a library's name, and that are not declared.
    pub fn named_files(&self, graph: &Graph, id: EdgeId) -> BTreeSet<PathBuf> {
        let edge = &graph.edges[id];
        let words = expanded_words(edge, graph);
        let compiler_at = self.compiler_at(&words).unwrap_or(0);
        let place = |name: &str| normalize(&graph.folder.join(name));
        let mut files = BTreeSet::new();
        for (at, word) in words.iter().enumerate() {
            let is_output = at > 0 && ["-o", "-MF", "-MT"].contains(&words[at - 1].as_str());
            let is_no_file =
                word.starts_with("-D") || INCLUDE_OPTIONS.iter().any(|option| word.starts_with(option));
            // CMake declares what it keeps in this folder.
            if is_output || is_no_file || word.contains("CMakeFiles/") {
                continue;
            }
            let paths = possible_paths(word).map(place);
            // A launcher's own file is often its log. Under such a launcher nothing outlives the run.
            files.extend(paths.filter(|path| at >= compiler_at || path.starts_with(self.cell.tree.slot())));
        }
        files.extend(libraries(&words).iter().map(|name| place(name)));
        let is_declared = |path: &Path| {
            graph.find(path).is_some_and(|file| edge.inputs.contains(&file) || edge.outputs.contains(&file))
        };
        let written = kept::places(graph, id);
        files.retain(|path| !is_declared(path) && !written.contains(path) && path.is_file());
        files
    }

    /// All that a command which has just run is known to have read, beyond what is declared.
    pub fn also_read(&self, graph: &Graph, id: EdgeId) -> BTreeSet<PathBuf> {
        let mut files = self.named_files(graph, id);
        if graph.is_compile(id) {
            let object = graph.output(id);
            // Ninja takes `..` out of a header's path, which names another file if a link comes before it.
            let climbs = |path: &PathBuf| path.iter().any(|part| part == "..");
            files.extend(listed_in(&object.with_added_extension("d"), graph).into_iter().filter(climbs));
            files.extend(listed_in(&assembler_list(object), graph));
        }
        files
    }

    /// How long the result of a command which has just run can be trusted. `is_stored` says whether the launcher has
    /// found that it can share the object.
    pub fn lifetime(&self, graph: &Graph, id: EdgeId, is_stored: bool, is_vouched_for: bool) -> Lifetime {
        let edge = &graph.edges[id];
        let one_run = Lifetime::OneRun(self.cell.history.project.digest.clone());
        let doubt = |words: &str| Lifetime::OneCell(Cause::reported(words, SAY_SO));
        if edge.runs_custom_code() {
            return doubt("a custom command compiles them");
        }
        if !edge.outputs.iter().all(|file| self.cell.tree.holds(graph.path(*file))) {
            return Lifetime::OneCell(Cause::reported(
                "they are written outside the tree",
                "leave them in it",
            ));
        }
        // A linker searches folders of its own, and Fortran's modules are not listed.
        if edge.kind != Kind::Compile || graph.made_by(edge.inputs[0]) == Kind::Scan {
            return one_run;
        }

        let words = expanded_words(edge, graph);
        let is_wrapped = self.is_wrapped(&words);
        if is_stored && is_wrapped {
            return doubt("a script compiles them");
        }
        let assembly = if is_stored { Assembly::None } else { self.assembly(graph, edge) };
        let has_list = assembler_list(graph.output(id)).exists();
        if !is_vouched_for {
            if edge.hides_headers() && is_c_family(graph.source(id)) {
                return Lifetime::OneCell(Cause::HiddenHeaders);
            }
            if assembly == Assembly::Including && !has_list {
                return doubt("they have the assembler read a file, and it does not say which");
            }
            if python_witness(graph.output(id)).exists() {
                return doubt("the script that compiles them runs Python");
            }
        }
        let is_known = |word: &String| !word.starts_with('-') || KNOWN_OPTION.is_match(word.as_bytes());
        let has_known_options = is_stored || words.iter().all(is_known);
        let is_plain = !is_wrapped && !has_list && !edge.hides_headers() && assembly == Assembly::None;
        if is_plain && has_known_options { Lifetime::Lasting } else { one_run }
    }

    /// Whether a program runs that is not the compiler itself.
    fn is_wrapped(&self, words: &[String]) -> bool {
        let Some(at) = self.compiler_at(words) else { return true };
        let compiler = Path::new(&words[at]);
        // hipcc is AMD's own driver, and whlfactory writes the scripts of the toolchains in its cache.
        let is_trusted = name_of(compiler) == "hipcc" || compiler.starts_with(self.cell.services.cache_dir);
        let is_script = !is_trusted && start_of(compiler).starts_with("#!");
        is_script
            || !words[..at].iter().all(|word| is_known_launcher(word))
            || words.iter().any(|word| word == "&&")
    }

    /// Where the compiler stands among a command's words. The words before it are a launcher's.
    fn compiler_at(&self, words: &[String]) -> Option<usize> {
        let is_compiler = |word: &String| {
            self.compilers.iter().any(|compiler| compiler.file_name() == Path::new(word).file_name())
        };
        words.iter().position(is_compiler)
    }

    /// The system's and the build requirements' headers include files only at the project's bidding.
    fn assembly(&self, graph: &Graph, edge: &Edge) -> Assembly {
        let slot = self.cell.tree.slot();
        let headers = edge.headers.iter().map(|file| graph.path(*file));
        let own_headers = headers.filter(|path| self.cell.owns(path) && !path.starts_with(&slot));
        let mut known = self.assembly.borrow_mut();
        let files = own_headers.chain([graph.path(edge.inputs[0])]);
        let uses = files.map(|path| *known.entry(path.to_owned()).or_insert_with(|| Assembly::of(path)));
        uses.max().unwrap_or(Assembly::None)
    }
}

impl Assembly {
    fn of(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        if !regex!(r#"(?-u)\b(__)?asm(__)?\b|(?i:incbin)|[.%]include\s*\\?""#).is_match(&bytes) {
            return Self::None;
        }
        let joint = regex::regex!(r#"([^\\])"\s*(?:\\\n\s*)?"|\s*##\s*"#);
        let text = joint.replace_all(&String::from_utf8_lossy(&bytes), "$1").to_lowercase();
        if text.contains("incbin") || text.contains(".include") { Self::Including } else { Self::Inline }
    }
}

fn is_known_launcher(word: &str) -> bool {
    Path::new(word).file_stem().is_some_and(|name| TRUSTED_LAUNCHERS.iter().any(|known| name == *known))
}

/// The file that the build environment's Python creates if it starts during this object's compile.
pub fn python_witness(object: &Path) -> PathBuf {
    object.with_added_extension("ran-python")
}

/// Where the launcher has GNU as list the files that it read.
pub fn assembler_list(object: &Path) -> PathBuf {
    object.with_added_extension("as.d")
}

/// The existing files that a dependency file in Make's syntax lists.
fn listed_in(dependencies: &Path, graph: &Graph) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(dependencies).unwrap_or_default();
    let Some((_, list)) = text.split_once(": ") else { return Vec::new() };
    let words = regex::regex!(r"(?:\\ |\S)+").find_iter(list);
    let paths = words.map(|word| graph.folder.join(word.as_str().replace("\\ ", " ").replace("$$", "$")));
    paths.filter(|path| path.is_file()).collect()
}

/// Every file that a link's `-l` options could find in its `-L` folders.
pub fn libraries(words: &[String]) -> Vec<String> {
    let valued = |option: &'static str| words.iter().filter_map(move |word| word.strip_prefix(option));
    let names = valued("-l").flat_map(|name| match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None => ["so", "a", "dll.a", "dylib"].map(|suffix| format!("lib{name}.{suffix}")).to_vec(),
    });
    let names =
        names.chain(words.iter().filter(|word| word.ends_with(".lib") && !word.contains('/')).cloned());
    let folders = || valued("-L").chain(valued("-LIBPATH:")).chain(valued("/LIBPATH:"));
    names.flat_map(|name| folders().map(move |folder| format!("{folder}/{name}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_open_no_file_are_known() {
        let known =
            "-O3 -DA=\"b\" -I/é -isystem -fPIC -std=gnu++17 -Wall -MD -flto=auto -fvisibility=hidden -mavx2";
        assert!(known.split(' ').all(|option| KNOWN_OPTION.is_match(option.as_bytes())));
        let unknown = "-specs=a -fprofile-use -fplugin=a -Wa,-Ia -Wp,-a -Bdir -fsanitize-ignorelist=a --options-file -fnew";
        assert!(!unknown.split(' ').any(|option| KNOWN_OPTION.is_match(option.as_bytes())));
    }
}
