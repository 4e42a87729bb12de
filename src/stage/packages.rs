//! Finds the Python packages of a project that does not list them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::system::files::children;

/// Each name's package or module. The first name is the project's, which is looked for as scikit-build-core does.
/// A setup.py has declared the others, and its `package_dir` may be any folder at the top.
pub fn discover(source: &Path, names: &[String]) -> BTreeMap<String, PathBuf> {
    let find = |(at, name): (usize, &String)| {
        let name = name.replace('-', "_");
        let is_declared = at > 0;
        let mut spellings =
            vec![name.replace('.', "_"), name.replace('.', "/"), name.replace('.', "_").to_lowercase()];
        spellings.extend(is_declared.then(|| format!("{name}.py")));
        let is_there = |(name, path): &(String, PathBuf)| {
            if name.ends_with(".py") {
                path.is_file()
            } else {
                ["__init__.py", "__init__.pyi"].iter().any(|init| path.join(init).is_file())
            }
        };
        let under =
            |base: PathBuf| spellings.iter().map(|name| (name.clone(), base.join(name))).find(is_there);
        ["src", "python", ""].into_iter().find_map(|base| under(source.join(base))).or_else(|| {
            // Of two, one may be an example or an old build.
            let mut others = children(source).into_iter().filter(|_| is_declared).filter_map(under);
            others.next().filter(|_| others.next().is_none())
        })
    };
    names.iter().enumerate().filter_map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_package_is_not_guessed_among_two_folders() {
        let source = tempfile::tempdir().unwrap();
        let found = |file: &str| {
            crate::system::files::write_whole(&source.path().join(file), "").unwrap();
            discover(source.path(), &["project".into(), "demo".into()]).len()
        };
        assert_eq!([found("lib/demo/__init__.py"), found("examples/demo.py")], [1, 0]);
    }
}
