//! `whlfactory test`.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::BoolishValueParser;

use super::select::everything;
use super::summary::passed;
use super::{cache, table};
use crate::error::{Error, Kind, Result, counted};
use crate::event::Observer;
use crate::plan::{FlavourTests, Release, Selection};
use crate::platform::Platform;
use crate::project::Project;
use crate::python::Request;
use crate::release::{distributions_under, job_of};
use crate::run::{Finished, FinishedTester, Verdict, platform_lack};
use crate::system::files::name_of;
use crate::toolchain::Tools;
use crate::wheel::FileName;

/// The flags of `test`.
#[derive(Args)]
pub struct TestArguments {
    /// Wheels, or their folders. A folder with no wheel stands for its subfolders too
    #[arg(value_name = "DIR", required = true)]
    paths: Vec<PathBuf>,
    /// The project's folder, recipe or sdist, which has the tests
    #[arg(long, value_name = "PATH", default_value = ".")]
    recipe: PathBuf,
    /// Run the tests of the project's [tool.cibuildwheel]
    #[arg(long, env = "WHLFACTORY_CIBUILDWHEEL", value_parser = BoolishValueParser::new())]
    cibuildwheel: bool,
    /// The Pythons to test on [default: the recipe's, or those that each wheel is for]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    python: Vec<String>,
    /// Download nothing; use only what is installed or cached
    #[arg(long, env = "WHLFACTORY_OFFLINE", value_parser = BoolishValueParser::new())]
    offline: bool,
}

/// The wheels that were named, and the project that they are tested with.
struct Session<'a> {
    wheels: Vec<(PathBuf, FileName)>,
    project: &'a Project,
    selection: &'a Selection,
    release: Release,
    tester: FinishedTester<'a>,
}

/// Returns the tests that have failed.
pub fn run(arguments: &TestArguments, terminal: &dyn Observer) -> Result<Vec<Error>> {
    let scratch = tempfile::tempdir()?;
    let selection = &Selection {
        python: arguments.python.iter().map(|text| text.parse()).collect::<Result<Vec<Request>>>()?,
        platforms: vec![Platform::host().name()],
        cibuildwheel: arguments.cibuildwheel,
        build_dir: Some(scratch.path().join("build")),
        ..everything()?
    };
    let cache_dir = &selection.cache_dir;
    let _in_use = cache::use_parts(cache_dir)?;
    let mut wheels = Vec::new();
    for file in distributions_under(&arguments.paths, terminal)? {
        if file.extension().is_some_and(|extension| extension == "whl") {
            wheels.push((std::path::absolute(&file)?, FileName::parse(&name_of(&file))?));
        }
    }
    let project = &selection.open(&arguments.recipe, scratch.path(), terminal).map_err(Error::into_input)?;
    let tools = &Tools::new(cache_dir, arguments.offline, terminal);
    let tester = FinishedTester { tools, cache_dir, offline: arguments.offline, observer: terminal };
    Session { wheels, project, selection, release: Release::new(project, selection)?, tester }
        .test_all(terminal)
}

impl Session<'_> {
    fn test_all(&self, terminal: &dyn Observer) -> Result<Vec<Error>> {
        let mut rows = Vec::new();
        let mut failures = Vec::new();
        let mut passes = 0;
        for (path, name) in self.wheels.iter().filter(|(_, name)| !self.is_library_wheel(name)) {
            let result = match self.test(path, name) {
                Ok(Ok(result)) => {
                    passes += 1;
                    result
                }
                Ok(Err(reason)) => format!("not run: {reason}"),
                Err(error) if error.kind == Kind::Step => {
                    failures.push(error);
                    "failed".to_owned()
                }
                Err(error) => return Err(error),
            };
            rows.push([name.text.clone(), result]);
        }
        let closing = format!("{passes} of {} passed", counted(rows.len(), "wheel"));
        terminal.note(&format!("\n{}\n{closing}", table::render(["wheel", "result"], rows)));
        if passes == 0 && failures.is_empty() {
            return Err(Error::input("this machine could test none of the wheels")
                .hint("the table says why; run it on a machine that the wheels are for"));
        }
        Ok(failures)
    }

    /// What the table says of a wheel that has passed. The inner error is why it was not run.
    fn test(&self, path: &Path, name: &FileName) -> Result<Result<String, String>> {
        if let Some(lack) = platform_lack(name) {
            return Ok(Err(lack));
        }
        let Some(job) = job_of(&self.release, name) else {
            return Ok(Err("the recipe makes no such wheel".to_owned()));
        };
        let is_its_library = |other: &FileName| {
            job.library_wheel.as_ref().is_some_and(|library| other.is(library, &name.version.to_string()))
                && platform_lack(other).is_none()
        };
        let library_wheel =
            self.wheels.iter().find(|(_, other)| is_its_library(other)).map(|(file, _)| &**file);
        let tests = &FlavourTests::new(self.project, self.selection, job)?;
        Ok(match self.tester.run(&Finished { path, name, library_wheel, tests, pythons: &job.python })? {
            Verdict::NotRun(reason) => Err(reason),
            Verdict::Passed { pythons, ran_command } => {
                let had_device = tests.vendor.map(|vendor| vendor.has_device(&self.selection.variables));
                Ok(passed(&pythons, ran_command, had_device))
            }
        })
    }

    fn is_library_wheel(&self, name: &FileName) -> bool {
        let mut libraries = self.release.jobs.iter().flat_map(|job| &job.library_wheel);
        libraries.any(|library| name.is(library, &name.version.to_string()))
    }
}
