//! The characters in a folder's path that CMake or Ninja gets wrong. docs/reference.md has the table.
//!
//! A path is refused only where the build would fail, lose files or compile the core again.

use std::path::Path;

use pep440_rs::{Version, VersionSpecifier};
use regex::{Regex, regex};

use super::options::Options;
use crate::backend::Request;
use crate::backend::requirements::Requirements;
use crate::backend::tag::Tag;
use crate::error::{Error, Result};
use crate::fingerprint::is_tool_folder;
use crate::system::files::{name_of, slashed};
use crate::system::limits::TEXT_FILE;
use crate::system::walk::Walk;
use crate::toolchain::Tools;

/// Ninja ends a header's path at these in a compiler's dependency file, and then finds the object out of date for ever.
const SPLITTING: [char; 6] = ['*', '<', '>', '^', '`', '|'];
const SPLITTING_BEFORE_1_13: [char; 3] = ['?', '&', '\''];

/// CMake takes these for a generator expression and for Make's variable, wherever they stand.
const EXPANDED: &str = r"\$<[^>]*>|\$\([A-Za-z_]*\)";
/// It expands these in the scripts that it writes, such as the one that installs.
const VARIABLE: &str = r"\$\w*\{[^}]*\}";
/// A glob takes this for a class of characters.
const CLASS: &str = r"\[[^/]+\]";

/// One of the folders that a build works in.
struct Folder {
    path: String,
    role: &'static str,
    cure: &'static str,
}

/// Refuses the paths, asks for a Ninja that can cope with them, or returns a warning.
pub fn check(
    request: &Request,
    options: &Options,
    tag: &Tag,
    requirements: &mut Requirements,
) -> Result<Option<Error>> {
    let Request { project, cache_dir: cache, .. } = *request;
    let folder = |path: &Path, role, cure| Folder { path: slashed(path), role, cure };
    let move_it = "move the project, or for an sdist set WHLFACTORY_CACHE_DIR";
    let source = folder(&project.source, "the project's folder", move_it);
    let build = folder(&project.build_root, "the build folder", "choose another with --build-dir");
    source.refuse(source.one_of(&['|']), "Ninja cannot name a source there")?;
    source.refuse(source.matching(EXPANDED), "CMake would expand that")?;
    build.refuse(build.matching(EXPANDED).or(build.matching(VARIABLE)), "CMake would expand that")?;
    build.refuse(build.lone_bracket(), "CMake cannot keep such a path in a list")?;
    let has_own_lists = !options.lists.starts_with(&project.build_root);
    let unglobbable = source.unglobbable();
    if unglobbable.is_some()
        && has_own_lists
        && let Some(file) = globbing_file(&project.source)
    {
        source.refuse(unglobbable, &format!("the file(GLOB) in {file} would miss its files"))?;
    }
    let cache_folder = folder(cache, "the cache", "set WHLFACTORY_CACHE_DIR, or put CMake on PATH");
    if let Some(found) = cache_folder.unglobbable().or(cache_folder.one_of(&['|'])) {
        let installed = Tools::new(cache, true, &()).cmake(&requirements.cmake.iter().cloned().collect());
        let is_fetched = !installed.is_ok_and(|tool| !tool.path.starts_with(cache));
        if is_fetched {
            cache_folder.refuse(Some(found), "a CMake fetched there cannot use its own modules")?;
        }
    }

    // Unless another cell shares the tree, nothing could compile twice.
    let shares_tree = request.has_siblings && !tag.is_shared;
    let again = "Ninja compiles every file that includes a header from there again for each build";
    if shares_tree {
        source.refuse(source.one_of(&SPLITTING), again)?;
    }
    let warnings = [
        source.fault(source.one_of(&SPLITTING), again),
        build.fault(build.one_of(&SPLITTING), again),
        source.fault(source.matching(VARIABLE), "CMake cannot install a file from there"),
        source.fault(source.lone_bracket(), "CMake cannot keep such a path in a list"),
    ];
    if shares_tree && source.one_of(&SPLITTING_BEFORE_1_13).is_some() {
        requirements.ninja.push(VersionSpecifier::greater_than_equal_version(Version::new([1, 13])));
    }
    Ok(warnings.into_iter().flatten().next())
}

impl Folder {
    fn one_of(&self, characters: &[char]) -> Option<&str> {
        self.path.matches(characters).next()
    }

    fn matching(&self, pattern: &str) -> Option<&str> {
        // Few paths have these, and a pattern takes time to compile.
        if !self.path.contains(['$', '[']) {
            return None;
        }
        let pattern = Regex::new(pattern).expect("a valid pattern");
        Some(pattern.find(&self.path)?.as_str())
    }

    fn unglobbable(&self) -> Option<&str> {
        self.matching(CLASS).or(self.lone_bracket())
    }

    /// CMake does not split a list between brackets, and only counts them.
    fn lone_bracket(&self) -> Option<&str> {
        let [open, close] = ['[', ']'].map(|bracket| self.path.matches(bracket).count());
        (open != close).then_some(if open > close { "[" } else { "]" })
    }

    fn fault(&self, found: Option<&str>, effect: &str) -> Option<Error> {
        let error = Error::input(format!("the path of {} has {:?}", self.role, found?));
        Some(error.detail(&self.path).detail(effect).hint(self.cure))
    }

    fn refuse(&self, found: Option<&str>, effect: &str) -> Result<()> {
        self.fault(found, effect).map_or(Ok(()), Err)
    }
}

/// The first of the project's CMake files that globs, by its path from `source`.
fn globbing_file(source: &Path) -> Option<String> {
    let glob = regex!(r"(?im)^\s*file\s*\(\s*GLOB");
    let paths = Walk::new(source).sorted().skipping(is_tool_folder).paths();
    let is_cmake = |name: String| name == "CMakeLists.txt" || name.ends_with(".cmake");
    let mut files = paths.filter(|path| is_cmake(name_of(path)));
    let file = files.find(|path| TEXT_FILE.read_lossy(path).is_ok_and(|text| glob.is_match(&text)))?;
    Some(slashed(file.strip_prefix(source).ok()?))
}
