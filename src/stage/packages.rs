//! Finds the Python packages of a project that does not list them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::system::files::children;

/// Each name's package or module. The first name is the project's, which is looked for as scikit-build-core does.
/// A setup.py has declared the others, and its `package_dir` may be any folder at the top.
pub fn discover(source: &Path, names: &[String]) -> BTreeMap<String, PathBuf> {
    let found = names.iter().enumerate().filter_map(|(at, name)| find(source, name, at > 0));
    found.collect()
}

/// One package or module: its place in the wheel, and its folder or file.
fn find(source: &Path, name: &str, is_declared: bool) -> Option<(String, PathBuf)> {
    let name = name.replace('-', "_");
    let mut spellings =
        vec![name.replace('.', "_"), name.replace('.', "/"), name.replace('.', "_").to_lowercase()];
    if is_declared {
        spellings.push(format!("{name}.py"));
    }
    let under = |base: PathBuf| {
        let mut places = spellings.iter().map(|name| (name.clone(), base.join(name)));
        places.find(|(name, path)| is_importable(name, path))
    };
    let usual = ["src", "python", ""].into_iter().find_map(|base| under(source.join(base)));
    if usual.is_some() || !is_declared {
        return usual;
    }
    let mut others = children(source).into_iter().filter_map(under);
    let first = others.next()?;
    // Of two, one may be an example or an old build.
    if others.next().is_some() { None } else { Some(first) }
}

fn is_importable(name: &str, path: &Path) -> bool {
    if name.ends_with(".py") {
        path.is_file()
    } else {
        ["__init__.py", "__init__.pyi"].iter().any(|init| path.join(init).is_file())
    }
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
