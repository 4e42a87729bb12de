//! Gives neutral names to the folders that differ from cell to cell.
//!
//! The compiler is told the same names as the key has, so any rule here is sound. A poor one only shares less.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The folders of one cell's build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    /// Folders, each with the name that objects are to know it by.
    pub renamed: Vec<(PathBuf, PathBuf)>,
    /// The build's TMPDIR. What is directly in it has a random name.
    pub temporary: PathBuf,
}

/// The starts of paths, each with what replaces it. The longest that fits applies.
#[derive(Debug, Default)]
pub struct Maps(BTreeMap<String, String>);

impl Places {
    /// The maps for a command that names these paths.
    pub fn maps<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Maps {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let fixed = Maps(self.renamed.iter().map(|(old, new)| (text(old), text(new))).collect());
        let mut maps = fixed.0.clone();
        for path in paths {
            let mut old = Vec::new();
            let mut new = Vec::new();
            for name in path.split('/') {
                let parent = old.join("/");
                let is_ours =
                    !path.starts_with('/') || fixed.0.keys().any(|renamed| parent.starts_with(renamed));
                old.push(name);
                let folder = old.join("/");
                // The folders above one that is renamed as a whole do not show.
                let is_above = fixed.0.keys().any(|renamed| renamed.starts_with(&folder));
                if is_ours
                    && !is_above
                    && let Some(neutral) = self.neutral(Path::new(&parent), name)
                {
                    new.push(neutral);
                    maps.insert(folder, fixed.apply(&new.join("/")));
                } else {
                    new.push(name);
                }
            }
        }
        // Compilers split the option at different equals signs, and nvcc hands it to a shell.
        maps.retain(|old, new| [old, new].iter().all(|path| !path.contains(['=', ',', '"', '$', '`', '\\'])));
        Maps(maps)
    }

    /// The fixed name of a folder that a backend names at random, or after the interpreter.
    fn neutral(&self, parent: &Path, name: &str) -> Option<&'static str> {
        let is_for_platform = name.contains(".linux-") || name.contains(".macosx-");
        // setuptools names its folders as in `temp.linux-x86_64-cpython-311`.
        if is_for_platform
            && let Some(start) = ["temp", "lib", "src"].into_iter().find(|start| name.starts_with(start))
        {
            return Some(start);
        }
        let is_varying = names_python(name)
            || name.starts_with(".mesonpy-")
            || parent == self.temporary
            || parent.ends_with("_skbuild");
        is_varying.then_some("build")
    }
}

/// Such as `3.12`, `py312`, `cp312-abi3` or `build-python3.12`.
fn names_python(name: &str) -> bool {
    let is_release = |text: &str| {
        let minor = text.strip_prefix('3').map(|rest| rest.trim_start_matches(['.', '_']));
        minor.is_some_and(|minor| minor.starts_with(|c: char| c.is_ascii_digit()))
    };
    let follows =
        |start: &&str| name.split(*start).skip(1).any(|rest| is_release(rest.trim_start_matches('-')));
    is_release(name) && name.len() <= "3.13t".len() || ["py", "cp", "python"].iter().any(follows)
}

impl Maps {
    pub fn apply(&self, path: &str) -> String {
        let mapped =
            self.0.iter().rev().find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?)));
        mapped.unwrap_or_else(|| path.to_owned())
    }

    /// Leaves the innermost folders, and none that overlaps one of the `others`.
    pub fn without_overlaps(self, others: &[&str]) -> Self {
        let is_alone = |old: &String| {
            self.0.keys().all(|inner| inner == old || !inner.starts_with(old))
                && others.iter().all(|other| !other.starts_with(old) && !old.starts_with(other))
        };
        Self(self.0.clone().into_iter().filter(|(old, _)| is_alone(old)).collect())
    }

    /// GCC takes the last that fits, so a folder comes before those in it.
    pub fn options(&self, option: &str) -> impl Iterator<Item = String> {
        self.0.iter().map(move |(old, new)| format!("{option}={old}={new}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backends_folders_get_one_name() {
        let renamed = vec![("/t/copy".into(), "/p".into()), ("/t/tmp".into(), "/tmp".into())];
        let places = Places { renamed, temporary: "/t/tmp".into() };
        for (path, expected) in [
            ("/t/copy/build/temp.linux-x86_64-cpython-311/a.h", "/p/build/temp/a.h"),
            ("build/temp.linux-x86_64-3.6/a.h", "build/temp/a.h"),
            ("/t/copy/_skbuild/linux-x86_64-3.11/cmake-build", "/p/_skbuild/build/cmake-build"),
            ("/t/copy/.mesonpy-x1/../a.c", "/p/build/../a.c"),
            ("/t/tmp/tmpx1/build/cp311-cp311-linux_x86_64", "/tmp/build/build/build"),
            ("/t/copy/out/py312/3.12/cpython-312/a.h", "/p/out/build/build/build/a.h"),
            ("/t/copy/zlib-1.3.11/a.c", "/p/zlib-1.3.11/a.c"),
            ("/opt/python/cp311-cp311/include", "/opt/python/cp311-cp311/include"),
        ] {
            assert_eq!(places.maps([path].into_iter()).apply(path), expected);
        }
    }
}
