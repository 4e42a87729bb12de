//! cargo's command lines and environment.

use std::path::PathBuf;

use super::Options;
use super::watch::Heard;
use crate::backend::{CommandLine, Job};
use crate::error::Result;
use crate::platform::Os;
use crate::system::files::{self, children, empty_folder, name_of};
use crate::system::process::Process;

/// Build scripts watch PATH, so it must be the same for every interpreter. This folder is on it in place of the
/// build environment.
fn programs(job: &Job) -> PathBuf {
    job.tree.slot().join("programs")
}

/// Copies the programs of the build requirements. Python itself runs only from its own folder.
pub fn offer_programs(job: &Job) -> Result<()> {
    empty_folder(&programs(job))?;
    for program in children(&job.environment.bin).into_iter().filter(|path| path.is_file()) {
        let name = name_of(&program);
        if !["python", "pypy", "activate"].iter().any(|start| name.starts_with(start)) {
            fs_err::copy(&program, programs(job).join(&*name))?;
        }
    }
    Ok(())
}

/// A subcommand, with all that decides which crates take part.
pub fn cargo(subcommand: &str, options: &Options, job: &Job) -> Process {
    let variables = job.variables.iter().filter(|(name, _)| name != "VIRTUAL_ENV").map(|(name, value)| {
        let steady = |folder: PathBuf| if folder == job.environment.bin { programs(job) } else { folder };
        let path = (name == "PATH").then(|| std::env::join_paths(std::env::split_paths(value).map(steady)));
        (name, path.and_then(Result::ok).unwrap_or(value.clone()))
    });
    let mut cargo = Process::new("cargo").envs(variables).current_dir(job.source);
    for (name, value) in &options.variables {
        cargo = match value {
            Some(value) => cargo.env(name, value),
            None => cargo.env_remove(name),
        };
    }
    (cargo.args([subcommand, "--color", "never", "--manifest-path"]).arg(&options.manifest))
        .args(["--no-default-features", "--features", &options.features.join(",")])
        .args(options.rust.target.iter().flat_map(|target| ["--target", target]))
        .args(options.locked.then_some("--locked"))
        .args((options.offline || job.offline).then_some("--offline"))
        .envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, job.tree.build())))
        .env("CARGO_TERM_PROGRESS_WHEN", "never")
}

pub fn build(options: &Options, job: &Job) -> Result<Process> {
    let profile = |setting: &str| ["--config".to_owned(), format!("profile.{}.{setting}", options.profile)];
    let target: &[&str] = match &options.placing.program {
        Some(name) => &["--bin", name],
        None => &["--lib", "--crate-type", &options.crate_types],
    };
    let mut cargo = cargo("rustc", options, job)
        .args(target)
        .args(["--profile", &options.profile])
        .args(["--verbose", "--message-format", "json-render-diagnostics", "--jobs", &job.jobs.to_string()])
        .args(["debug=true", "strip=false"].into_iter().filter(|_| options.debug_info).flat_map(profile))
        .env("CARGO_INCREMENTAL", "0")
        .env("PYO3_PYTHON", &job.environment.python);
    if let Some(binding) = &options.binding {
        cargo =
            cargo.env("PYO3_CONFIG_FILE", binding.configure(job)?).env("PYO3_BUILD_EXTENSION_MODULE", "1");
    }
    if let Some((target, cross)) = options.rust.target.as_ref().zip(job.cross) {
        let target = target.replace('-', "_");
        let linker = format!("CARGO_TARGET_{}_LINKER", target.to_uppercase());
        let ours =
            [(linker, &cross.c), (format!("CC_{target}"), &cross.c), (format!("CXX_{target}"), &cross.cxx)];
        let is_set =
            |name: &str| std::env::var_os(name).is_some() || job.variables.iter().any(|it| it.0 == name);
        let unset = ours.into_iter().filter(|(name, _)| !is_set(name));
        cargo = cargo.envs(unset.filter_map(|(name, compiler)| Some((name, compiler.as_ref()?))));
    }

    let mut flags = Vec::from_iter(options.strip.then(|| "-Cstrip=symbols".to_owned()));
    if job.platform.os == Os::Macos && options.placing.program.is_none() {
        let file = options.placing.library.rsplit('/').next().unwrap_or_default();
        flags.push(format!("-Clink-arg=-Wl,-install_name,@rpath/{file}"));
        flags.extend(options.binding.as_ref().map(|_| "-Clink-arg=-Wl,-undefined,dynamic_lookup".to_owned()));
    }
    Ok(cargo.arg("--").args(flags))
}

/// rustc's command for the project's crate, which has the options that cargo gives every crate, from any of its sources.
pub fn lines(options: &Options, job: &Job, heard: &Heard) -> Vec<CommandLine> {
    // cargo prints no command for a fresh crate, and no crate is fresh once those options have changed.
    let kept = job.tree.state("rustc-command");
    let command = heard.last_command.clone().or_else(|| files::load(&kept)).unwrap_or_default();
    // Without the file, a resumed run lacks only a warning that this run gives.
    _ = files::save(&kept, &command);
    let rustc = (options.manifest.clone(), command);
    // cc-rs prints each variable that it reads, such as `CFLAGS = Some(-O3)`, wherever that was set.
    let scripts = heard.scripts.iter().filter_map(|script| {
        let places = ["output", "run/stdout"].map(|name| script.out_dir.with_file_name(name));
        let text = places.iter().find_map(|place| std::fs::read_to_string(place).ok())?;
        let settings =
            text.lines().filter_map(|line| line.split_once(" = Some(").filter(|it| it.0.contains("FLAGS")));
        let flags = Vec::from_iter(settings.map(|(_, value)| value.trim_end_matches(')'))).join(" ");
        Some((PathBuf::from(script.package()), flags))
    });
    let line = |(file, text): (PathBuf, String)| {
        let words = text.split_whitespace().map(|word| word.trim_matches(['`', '"', '\'']).to_owned());
        CommandLine { file, is_link: false, words: words.collect() }
    };
    [rustc].into_iter().chain(scripts).map(line).collect()
}
