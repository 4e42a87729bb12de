//! Tests a wheel that another run has built, perhaps on another machine.

use std::path::Path;

use regex::regex;

use super::test::{TestStep, WheelUnderTest, dist_info_text};
use crate::bundle;
use crate::contents::{Contents, DATA, Entry};
use crate::error::Result;
use crate::event::Observer;
use crate::plan::FlavourTests;
use crate::platform::Platform;
use crate::python::{Interpreter, Request};
use crate::stage::importable;
use crate::system::process::{Log, check_interrupt};
use crate::toolchain::Tools;
use crate::toolchain::compilers::glibc;
use crate::wheel::{FileName, Metadata, ZipReader, interpreter_in};

/// A wheel to test, and what the recipe says of it.
pub struct Finished<'a> {
    pub path: &'a Path,
    pub name: &'a FileName,
    pub library_wheel: Option<&'a Path>,
    pub tests: &'a FlavourTests<'a>,
    /// The interpreters that the user has named. Empty means any.
    pub pythons: &'a [Request],
}

/// How the test of a finished wheel has ended, short of failing.
pub enum Verdict {
    Passed {
        pythons: Vec<String>,
        ran_command: bool,
    },
    /// With the reason.
    NotRun(String),
}

/// The services of such tests.
pub struct FinishedTester<'a> {
    pub tools: &'a Tools<'a>,
    pub cache_dir: &'a Path,
    pub offline: bool,
    pub observer: &'a dyn Observer,
}

/// Why this machine cannot install a wheel, whichever Python it has.
pub fn platform_lack(name: &FileName) -> Option<String> {
    let host = Platform::host();
    let own_glibc = glibc().and_then(|version| version.split('.').nth(1)?.parse::<u32>().ok());
    let fits_libc = |tag: &str| match regex!(r"^manylinux_2_(\d+)_").captures(tag) {
        Some(level) => level[1].parse().ok() <= own_glibc,
        None => !tag.starts_with("musllinux") || own_glibc.is_none(),
    };
    if name.platforms.iter().any(|tag| host.takes(tag) && fits_libc(tag)) {
        return None;
    }
    Some(format!("this machine is not {}", name.platforms.join(" or ")))
}

impl FinishedTester<'_> {
    pub fn run(&self, finished: &Finished) -> Result<Verdict> {
        let Finished { path, name, library_wheel, tests, .. } = *finished;
        let log = &Log::without_file(self.observer);
        let interpreters = match self.interpreters(finished, log)? {
            Ok(found) => found,
            Err(lack) => return Ok(Verdict::NotRun(lack)),
        };
        let mut planned = interpreters.iter().map(|python| tests.on(python)).collect::<Result<Vec<_>>>()?;
        planned.retain(|test| !test.is_skipped);
        if planned.is_empty() {
            return Ok(Verdict::NotRun("the project skips its test".to_owned()));
        }
        let subject = WheelUnderTest {
            id: &name.text,
            flavour: &tests.flavour,
            wheel: path,
            library_wheel,
            metadata: &Metadata::parse(&dist_info_text(path, "METADATA")?)?,
            modules: &modules_in(path)?,
            libraries: &bundle::Outcome::default(),
            may_import_undeclared: tests.may_import_undeclared(),
            log,
        };
        let step = TestStep { uv: &self.tools.uv()?, cache_dir: self.cache_dir };
        let pythons = step.test(&subject, planned.iter())?;
        if pythons.is_empty() {
            return Ok(Verdict::NotRun(
                "it needs a GPU driver, or a package that it does not declare".to_owned(),
            ));
        }
        let ran_command = planned.iter().any(|test| test.command.is_some() || test.shell.is_some());
        Ok(Verdict::Passed { pythons, ran_command })
    }

    /// The interpreters that a wheel is tested on. The inner error says why there is none.
    fn interpreters(&self, finished: &Finished, log: &Log) -> Result<Result<Vec<Interpreter>, String>> {
        let Finished { name, tests, pythons, .. } = *finished;
        let finder = &tests.finder;
        let mut requests = pythons.to_vec();
        if requests.is_empty() {
            requests.extend(name.interpreters().iter().filter_map(|tag| Request::of_tag(tag)));
        }
        requests.retain(|request| request.tag().is_none_or(|tag| name.serves(&tag)));
        let mut found = if pythons.is_empty() && requests.is_empty() { finder.all() } else { Vec::new() };
        let mut lack = "none of the chosen Pythons can install it".to_owned();
        for request in &requests {
            match finder.find(request)? {
                Some(installed) => found.push(installed),
                None if self.offline => lack = format!("Python {request} is not installed"),
                None => match finder.fetch(request, || self.tools.uv(), log) {
                    Ok(fetched) => found.push(fetched),
                    Err(error) => lack = error.message,
                },
            }
        }
        check_interrupt()?;
        found.retain(|python| interpreter_in(&python.abi_tag).is_some_and(|tag| name.serves(&tag)));
        Ok(if found.is_empty() { Err(lack) } else { Ok(found) })
    }
}

/// What a build would import. Only the files that may be modules are unpacked, and not the bundled libraries.
fn modules_in(wheel: &Path) -> Result<Vec<String>> {
    let scratch = tempfile::tempdir()?;
    let mut archive = ZipReader::open(wheel)?;
    let mut contents = Contents::default();
    for (number, member) in archive.members.clone().iter().enumerate() {
        let path = regex!(r"^[^/]+\.data/").replace(&member.name, format!("{DATA}/"));
        if path.ends_with("/__init__.py") {
            contents.replace(&path, Entry::bytes("", "the wheel"))?;
        } else if regex!(r"\.(so|pyd)$").is_match(&path) && !path.contains(".libs/") {
            let file = scratch.path().join(number.to_string());
            std::io::copy(&mut archive.reader(member)?, &mut fs_err::File::create(&file)?)?;
            contents.replace(&path, Entry::file(&file, "the wheel")?)?;
        }
    }
    Ok(importable(&contents, Platform::host().os))
}
