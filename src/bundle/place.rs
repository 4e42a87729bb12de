//! Where a file of the wheel lies once installed, and the search paths that lead from one folder to another.

use crate::contents::DATA;

/// Stands for site-packages, which is three folders below the prefix under a name that varies.
const SITE: [&str; 3] = ["lib", "<python>", "site-packages"];

/// A folder, as its steps from the installation's prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder(Vec<String>);

impl Folder {
    /// The folder that holds this path of the wheel.
    pub fn of(path: &str) -> Self {
        let steps: Vec<&str> = path.split('/').collect();
        let (root, rest): (&[&str], _) = match &steps[..steps.len() - 1] {
            [DATA, "platlib" | "purelib", rest @ ..] => (&SITE, rest),
            [DATA, "scripts", rest @ ..] => (&["bin"], rest),
            [DATA, "data", rest @ ..] => (&[], rest),
            [DATA, rest @ ..] => (&["include", "<python>"], rest),
            rest => (&SITE, rest),
        };
        Self(root.iter().chain(rest).map(|step| step.to_string()).collect())
    }

    pub fn is_in_site(&self) -> bool {
        self.0.iter().take(SITE.len()).eq(&SITE)
    }

    /// The folder at the top of site-packages that it is in.
    pub fn package(&self) -> Option<&str> {
        if self.is_in_site() { self.0.get(SITE.len()).map(String::as_str) } else { None }
    }

    /// From the prefix.
    pub fn path(&self) -> std::path::PathBuf {
        self.0.iter().collect()
    }

    pub fn is_scripts(&self) -> bool {
        self.0 == ["bin"]
    }

    /// The steps from here to there. `None` if they would have to spell the way into site-packages.
    pub fn steps_to<'a>(&self, other: &'a Self) -> Option<Vec<&'a str>> {
        let shared = self.0.iter().zip(&other.0).take_while(|(ours, theirs)| ours == theirs).count();
        let down = other.0[shared..].iter().map(String::as_str);
        let steps: Vec<&str> = std::iter::repeat_n("..", self.0.len() - shared).chain(down).collect();
        (!steps.contains(&SITE[1])).then_some(steps)
    }

    pub fn search_path_to(&self, other: &Self) -> Option<String> {
        Some([vec!["$ORIGIN"], self.steps_to(other)?].concat().join("/"))
    }

    /// Whether one of the search paths of a binary in this folder leads to `other`.
    pub fn reaches(&self, other: &Self, search_paths: &[String]) -> bool {
        search_paths.iter().any(|path| self.follow(path).as_ref() == Some(other))
    }

    /// Where a search path of a binary in this folder leads. `None` unless it is relative and stays in the prefix.
    pub fn follow(&self, search_path: &str) -> Option<Self> {
        let mut steps = self.0.clone();
        for step in after_origin(search_path)?.split('/') {
            match step {
                "" | "." => {}
                ".." => {
                    steps.pop()?;
                }
                step => steps.push(step.to_owned()),
            }
        }
        Some(Self(steps))
    }
}

/// The rest of a search path that starts at the binary's own folder.
pub fn after_origin(search_path: &str) -> Option<&str> {
    let rest =
        ["$ORIGIN", "${ORIGIN}", "@loader_path"].iter().find_map(|start| search_path.strip_prefix(start))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_paths_follow_the_installed_layout() {
        for (from, to, expected) in [
            ("m.so", "a.libs/l.so", Some("$ORIGIN/a.libs")),
            ("a/b/m.so", "a.libs/l.so", Some("$ORIGIN/../../a.libs")),
            ("${data}/platlib/a/m.so", "a/l.so", Some("$ORIGIN")),
            ("${data}/scripts/tool", "${data}/data/lib/l.so", Some("$ORIGIN/../lib")),
            ("a/m.so", "${data}/data/lib/l.so", Some("$ORIGIN/../../..")),
            ("${data}/scripts/tool", "a/l.so", None),
        ] {
            let from = Folder::of(from);
            let to = Folder::of(to);
            let path = from.search_path_to(&to);
            assert_eq!(path.as_deref(), expected);
            assert!(path.is_none_or(|path| from.reaches(&to, &[path])));
        }
        assert!(Folder::of("a/m.so").reaches(&Folder::of("a/lib/l.so"), &["${ORIGIN}/../a/./lib/".into()]));
    }
}
