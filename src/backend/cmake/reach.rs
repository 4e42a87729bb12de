//! Whether a change to the project can have reached a compile, other than through the files that it lists.
//!
//! A compiler that is given only well-known options reads what its dependency file lists, and nothing else. Any other
//! compile may read more: through a wrapper, an unknown option or the assembler.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Regex, regex};

use super::CmakeBuild;
use super::words::{expanded_words, files_in, possible_paths, script};
use crate::fingerprint::{Changes, is_c_family};
use crate::guard::include_folders;
use crate::ninja::{Edge, FileId, Graph, Kind};
use crate::system::files::{name_of, start_of};

/// These pass a compile on unchanged.
const LAUNCHERS: [&str; 3] = ["ccache", "sccache", "distcc"];

/// The options of GCC, Clang, nvcc and MSVC that make them open no file but headers and the one that is named.
static KNOWN_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    let gcc = r"[DUIOgmM].*|[cowx]|W[^,]*|i(system|quote|dirafter|nclude|sysroot).*|std(lib)?=.*|p(thread|edantic.*|ipe)";
    let features = r"f(no-.*|[pP]I[CE]|pi[ce]|(visibility|lto|openmp|stack-|cf-|diagnostics-|color-|fast-|math-|fp-|function-|data-|strict-|wrapv|exceptions|rtti|unroll-|omit-|tree-|permissive|fat-|(un)?signed-|inline|finite-|unsafe-|associative-|reciprocal-|common|coroutines|template-|constexpr-|sized-|asynchronous-|message-|(file|debug|macro)-prefix-).*)";
    let gpu = r"arch.*|forward-unknown.*|rdc=.*|lineinfo|Xcompiler=-f(PIC|visibility.*|openmp)|-(generate-code|offload-arch|expt-|extended-lambda|use_fast_math|threads).*";
    let msvc = "nologo|T[CP]|EH.*|F[odS].*|Z[i7c].*|showIncludes|external:.*|bigobj|utf-8|std:.*|GR|GL|RTC1";
    Regex::new(&format!("(?s-u)^-({gcc}|{features}|{gpu}|{msvc})$")).expect("a valid pattern")
});

/// What a source asks of the assembler.
#[derive(Default)]
struct Assembly {
    is_used: bool,
    /// If it has the assembler include a file: its text, with adjacent strings joined.
    including: Option<String>,
}

/// Reads the project's sources and headers for their use of the assembler, each once.
pub struct Sources<'a> {
    cell: &'a CmakeBuild<'a>,
    compilers: Vec<PathBuf>,
    known: HashMap<FileId, Assembly>,
}

impl Assembly {
    fn of(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        if !regex!(r#"(?-u)\b(__)?asm(__)?\b|(?i:incbin)|\.include\s*\\?""#).is_match(&bytes) {
            return Some(Self::default());
        }
        let joint = regex::regex!(r#"([^\\])"\s*(?:\\\n\s*)?"|\s*##\s*"#);
        let text = joint.replace_all(&String::from_utf8_lossy(&bytes), "$1").into_owned();
        let includes = text.to_lowercase().contains("incbin") || text.contains(".include");
        Some(Self { is_used: true, including: includes.then_some(text) })
    }
}

impl<'a> Sources<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, compilers: Vec<PathBuf>) -> Self {
        Self { cell, compilers, known: HashMap::new() }
    }

    /// Where the compiler stands among a command's words. The words before it are a launcher's.
    pub fn compiler_at(&self, words: &[String]) -> Option<usize> {
        words
            .iter()
            .position(|word| self.compilers.iter().any(|it| it.file_name() == Path::new(word).file_name()))
    }

    /// The system's and the build requirements' headers include files only at the project's bidding.
    fn assembly(&mut self, graph: &Graph, edge: &Edge) -> Vec<&Assembly> {
        let (cell, slot) = (self.cell, self.cell.tree.slot());
        let files = || edge.inputs.iter().take(1).chain(&edge.headers).filter(|_| edge.kind == Kind::Compile);
        for (at, file) in files().enumerate() {
            let path = graph.path(*file);
            let is_own = || at == 0 || cell.owns(path) && !path.starts_with(&slot);
            if !self.known.contains_key(file) {
                let assembly = if is_own() { Assembly::of(path) } else { Some(Assembly::default()) };
                self.known.extend(assembly.map(|assembly| (*file, assembly)));
            }
        }
        files().filter_map(|file| self.known.get(file)).filter(|it| it.is_used).collect()
    }

    /// The strings and macros of a compile that has the assembler include a file, as paths that it might try.
    pub fn embedded_names(&mut self, graph: &Graph, edge: &Edge, words: &[String]) -> Vec<String> {
        const LONGEST_PATH: usize = 1024;
        let texts =
            Vec::from_iter(self.assembly(graph, edge).into_iter().filter_map(|it| it.including.as_ref()));
        if texts.is_empty() {
            return Vec::new();
        }
        let strings = texts.iter().flat_map(|text| text.split('"')).map(|it| it.trim_end_matches('\\'));
        let macros =
            || words.iter().filter(|word| word.starts_with("-D")).flat_map(|word| possible_paths(word));
        let names = strings.chain(macros()).filter(|name| name.len() < LONGEST_PATH && !name.contains('\n'));
        let assemblers = words.iter().filter_map(|it| it.strip_prefix("-Wa,-I"));
        let folders = Vec::from_iter(include_folders(words).chain(assemblers).chain(macros()).chain(["."]));
        names
            .flat_map(|name| folders.iter().map(move |it| format!("{it}/{name}")).chain([name.to_owned()]))
            .collect()
    }

    /// Whether a compile may have read something that has changed and that it does not list.
    pub fn may_have_read(&mut self, changes: &Changes, graph: &Graph, edge: &Edge) -> bool {
        let words = expanded_words(edge, graph);
        let is_wrapped = is_wrapped(&words, self.compiler_at(&words));
        let named = files_in(&words, &graph.folder);
        let uses_built_tool =
            named.iter().filter_map(|path| graph.find(path)).any(|file| graph.made_by(file) == Kind::Link);
        let lists_nothing =
            edge.kind == Kind::Scan || hides_own_headers(self.cell, edge, &words) || uses_built_tool;
        let has_unknown_option =
            words.iter().any(|word| word.starts_with('-') && !KNOWN_OPTION.is_match(word.as_bytes()));
        let assembly = self.assembly(graph, edge);
        let is_c = edge.inputs.first().is_some_and(|source| is_c_family(graph.path(*source)));
        if is_c && !is_wrapped && !lists_nothing && !has_unknown_option && assembly.is_empty() {
            return false;
        }

        let scripts = named.iter().filter(|_| is_wrapped).filter_map(|file| script(file));
        let scripts = String::from_utf8_lossy(&scripts.collect::<Vec<_>>().concat()).into_owned();
        let mut including = Vec::from_iter(assembly.iter().filter_map(|it| it.including.as_ref()));
        if !including.is_empty() {
            including.extend(words.iter().filter(|word| word.starts_with("-D")));
        }
        let reaches = |path: &Path| {
            // A macro may add the suffix.
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            // The assembler includes files of any suffix, and does not list them.
            let is_listed = graph.find(path).is_some() || is_c_family(path) && including.is_empty();
            including.iter().any(|text| text.contains(&*stem))
                || !is_c_family(path) && scripts.contains(&name_of(path))
                || if is_listed { lists_nothing } else { !changes.is_not_for_compilers(path) }
        };
        is_wrapped && changes.has_new_variables
            || changes.has_new_commit && scripts.contains("git ")
            || changes.files.keys().any(|path| reaches(path))
    }
}

/// Whether a program runs that is not the compiler itself. Such a one may read any variable.
fn is_wrapped(words: &[String], compiler_at: Option<usize>) -> bool {
    let is_plain = |word: &String| {
        Path::new(word).file_stem().is_some_and(|it| LAUNCHERS.iter().any(|name| it == *name))
    };
    let is_program = |word: &String| Path::new(word).is_file() && !start_of(word.as_ref()).starts_with("#!");
    !compiler_at.is_some_and(|at| words[..at].iter().all(is_plain) && is_program(&words[at]))
        || words.iter().any(|word| word == "&&")
}

/// FindCUDA's and FindHIP's scripts tell CMake their headers. `-MMD` leaves out those that `-isystem` reaches.
fn hides_own_headers(cell: &CmakeBuild, edge: &Edge, words: &[String]) -> bool {
    let is_own = |folder: &Path| cell.owns(folder) && !folder.starts_with(cell.tree.slot());
    match edge.headers.is_empty() {
        true => !edge.command.contains(" generated_file:STRING="),
        false => {
            edge.hides_headers() && words.windows(2).any(|it| it[0] == "-isystem" && is_own(it[1].as_ref()))
        }
    }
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
