//! What a wheel's file name says.

use pep440_rs::Version;
use regex::regex;

use crate::error::{Error, Result};

const SDIST: &str = ".tar.gz";

/// A wheel's file name, taken apart.
pub struct FileName {
    pub text: String,
    /// With the name and the version normalised.
    pub normal: String,
    /// As an index spells it: `my-package`.
    pub project: String,
    pub version: Version,
    pub pythons: Vec<String>,
    pub abis: Vec<String>,
    pub platforms: Vec<String>,
}

impl FileName {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid =
            || Error::step("this is not a wheel's name").hint("name it NAME-VERSION-PYTHON-ABI-PLATFORM.whl");
        let stem = text.strip_suffix(".whl").filter(|stem| !stem.contains(char::is_whitespace));
        let parts: Vec<&str> = stem.ok_or_else(invalid)?.split('-').collect();
        let [name, version, ref build @ .., python, abi, platform] = parts[..] else { return Err(invalid()) };
        if build.len() > 1 {
            return Err(invalid());
        }
        let tag = [python, abi, platform].join("-");
        let normal = super::name::file_name(name, version, build.first().copied(), &tag)
            .map_err(|error| invalid().detail(error.message))?;
        let each = |set: &str| set.split('.').map(str::to_owned).collect();
        Ok(Self {
            text: text.to_owned(),
            project: normal.split('-').next().unwrap_or_default().replace('_', "-"),
            normal,
            version: version.parse().map_err(|_| invalid())?,
            pythons: each(python),
            abis: each(abi),
            platforms: each(platform),
        })
    }

    /// An sdist's, whose tags are all `source`.
    pub(crate) fn of_sdist(text: &str) -> Result<Self> {
        let invalid = || Error::step("this is not an sdist's name").hint("name it NAME-VERSION.tar.gz");
        let (name, version) =
            text.strip_suffix(SDIST).and_then(|stem| stem.rsplit_once('-')).ok_or_else(invalid)?;
        let stem = super::name::stem(name, version).map_err(|error| invalid().detail(error.message))?;
        let wheel = Self::parse(&format!("{stem}-source-source-source.whl"))?;
        Ok(Self { text: text.to_owned(), normal: stem + SDIST, ..wheel })
    }

    /// A wheel's or an sdist's.
    pub(crate) fn of_distribution(text: &str) -> Result<Self> {
        if text.ends_with(SDIST) { Self::of_sdist(text) } else { Self::parse(text) }
    }

    pub(crate) fn is_sdist(&self) -> bool {
        self.text.ends_with(SDIST)
    }

    /// What follows the `+` of the version.
    pub fn label(&self) -> Option<String> {
        self.version.to_string().split_once('+').map(|(_, label)| label.to_owned())
    }

    /// Whether these are its name and version, in any spelling.
    pub fn is(&self, name: &str, version: &str) -> bool {
        name.parse::<pep508_rs::PackageName>().is_ok_and(|name| name.to_string() == self.project)
            && version.parse::<Version>().is_ok_and(|version| version == self.version)
    }

    /// The interpreters that it is tied to, as `cp313t` or `pypy39`. None, if later ones install it too.
    pub fn interpreters(&self) -> Vec<String> {
        let tags = if self.abis == ["none"] { &self.pythons } else { &self.abis };
        tags.iter().filter_map(|tag| interpreter_in(tag)).collect()
    }

    /// Whether it is for this interpreter, spelled as `interpreters` does.
    pub fn serves(&self, interpreter: &str) -> bool {
        let minor = interpreter.split_once('3').map_or("", |(_, minor)| minor);
        let is_from = |prefix: &str| {
            let mut floors = self.pythons.iter().filter_map(|tag| tag.strip_prefix(prefix));
            floors.any(|floor| floor.parse().unwrap_or(0) <= minor.trim_end_matches('t').parse().unwrap_or(0))
        };
        let has_abi = |abi: &str| self.abis.iter().any(|own| own == abi);
        (has_abi("none") && is_from("py3"))
            || (has_abi("abi3") && is_from("cp3") && interpreter.starts_with("cp") && !minor.ends_with('t'))
            || self.interpreters().iter().any(|own| own == interpreter)
    }

    /// Whether an installer could take either of the two files.
    pub fn rivals(&self, other: &Self) -> bool {
        let takes_from =
            |one: &Self, other: &Self| other.interpreters().iter().any(|interpreter| one.serves(interpreter));
        let are_untied = self.interpreters().is_empty() && other.interpreters().is_empty();
        self.text != other.text
            && self.project == other.project
            && self.version == other.version
            && self.system() == other.system()
            && (are_untied || takes_from(self, other) || takes_from(other, self))
    }

    /// Its platform, whatever the age of glibc, musl or macOS.
    fn system(&self) -> String {
        let age = regex!(r"^(?:many)?(linux|musllinux|macosx)(?:\d+|_\d+_\d+)?_");
        age.replace(&self.platforms[0], "$1 ").into_owned()
    }
}

/// One spelling for the interpreter in a tag or in a module's suffix.
pub fn interpreter_in(text: &str) -> Option<String> {
    let spellings = [("cpython-3", "cp3"), ("cp3", "cp3"), ("pypy3", "pypy3"), ("pp3", "pypy3")];
    let (rest, start) = spellings.iter().find_map(|(old, new)| Some((text.strip_prefix(old)?, new)))?;
    // On Windows, suffixes leave out the ABI flags of 3.7 and before.
    let minor = rest.split(['-', '_', '.']).next()?.trim_end_matches(['d', 'm']);
    (!minor.is_empty()).then(|| format!("{start}{minor}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_comes_apart() {
        let name = FileName::parse("My.Pkg-1.0RC1+CU129-2-py2.py3-none-a.b.whl").unwrap();
        assert_eq!(name.normal, "my_pkg-1.0rc1+cu129-2-py2.py3-none-a.b.whl");
        assert_eq!((&*name.project, name.label().as_deref()), ("my-pkg", Some("cu129")));
        assert!(name.is("my_PKG", "1.0.rc1+cu129") && !name.is("my-pkg", "1.0rc1"));
        for text in ["a-1-py3-none.whl", "a-b-py3-none-any.whl", "a- 1-py3-none-any.whl", "a-1-2-3-a-b-c.whl"]
        {
            assert!(FileName::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rivals_share_an_interpreter_and_a_system() {
        let name = |tag: &str| FileName::parse(&format!("a-1-{tag}.whl")).unwrap();
        for (other, expected) in [
            ("cp312-cp312-manylinux2014_x86_64", true),
            ("cp312-cp312-linux_x86_64", true),
            ("cp39-abi3-manylinux_2_28_x86_64", true),
            ("py3-none-manylinux_2_28_x86_64", true),
            ("cp313-abi3-manylinux_2_28_x86_64", false),
            ("cp312-cp312-manylinux_2_28_x86_64", false),
            ("cp312-cp312-musllinux_1_2_x86_64", false),
            ("cp312-cp312-manylinux_2_28_aarch64", false),
            ("cp313-cp313t-manylinux_2_28_x86_64", false),
        ] {
            assert_eq!(name("cp312-cp312-manylinux_2_28_x86_64").rivals(&name(other)), expected, "{other}");
        }
    }

    #[test]
    fn tags_and_suffixes_name_the_same_interpreters() {
        for (tag, suffix) in [
            ("cp36-cp36m", Some("cp36-win_amd64.pyd")),
            ("cp313-cp313t", Some("cpython-313t-darwin.so")),
            ("cp312-none", Some("cpython-312.so")),
            ("pp310-pypy310_pp73", Some("pypy310-pp73-x86_64-linux-gnu.so")),
            ("cp39-abi3", None),
            ("py3-none", None),
        ] {
            let name = FileName::parse(&format!("a-1-{tag}-any.whl")).unwrap();
            assert_eq!(
                name.interpreters(),
                Vec::from_iter(suffix.map(|it| interpreter_in(it).unwrap())),
                "{tag}"
            );
        }
    }
}
