//! The launcher's own process: it reads one command of a build, and sees what kind it is.

use std::ffi::OsString;
use std::path::Path;

use super::command::Command;
use super::compile::Compile;
use super::compiler::{Compiler, NVCC_VARIABLES};
use super::invocation::Invocation;
use super::launch::{Ended, Launch};
use super::option::Effect;
use super::protocol::PARENT;
use super::record::Sharing;
use super::rustc;
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::process::{Captured, Foreground};

/// `arguments` are the socket, the shims' folder and an `Invocation`.
pub fn launch(arguments: &[OsString]) -> Result<Ended> {
    let wrong = || Error::input("the launcher needs a socket, a folder and a command");
    let [socket, shims, rest @ ..] = arguments else { return Err(wrong()) };
    match Invocation::parse(rest).ok_or_else(wrong)? {
        Invocation::Compiler { program, arguments, .. } if name_of(program.as_ref()).starts_with("rustc") => {
            rustc::launch(socket, program, arguments)
        }
        Invocation::Compiler { beneath, program, arguments } => {
            launch_compiler(socket, Compiler::new(program, beneath, Path::new(shims))?, arguments)
        }
        Invocation::Shell { output, source, command } => launch_shell(socket, output, source, command),
    }
}

/// Runs a custom command within the budget. With a `source`, which may be empty, it counts as a compile.
fn launch_shell(
    socket: &OsString,
    output: &OsString,
    source: &OsString,
    command: &OsString,
) -> Result<Ended> {
    let shell = || Foreground::new("/bin/sh").args(["-c"]).args([command]);
    let Some(mut launch) = Launch::connect(socket)? else { return Err(shell().exec()) };
    let is_compile = !source.is_empty();
    let sources = if is_compile { vec![source.to_string_lossy().into_owned()] } else { Vec::new() };
    launch.name(&sources, &output.to_string_lossy());
    launch.record.sharing = Sharing::Unshared("a script or a custom command compiles them".to_owned());
    let number = launch.take_job()?.to_string();
    let ended = launch.run(1, |_| {
        let shell = shell().envs([(PARENT, &number)]);
        if is_compile {
            shell.capture_errors()
        } else {
            Ok(Captured { code: shell.run()?, ..Captured::default() })
        }
    })?;
    launch.end(ended)
}

fn launch_compiler(socket: &OsString, compiler: Compiler, arguments: &[OsString]) -> Result<Ended> {
    let words: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let mut words = words.unwrap_or_default();
    let mut command = Command::parse(&compiler.program, &words);
    let launch = if command.builds_nothing() { None } else { Launch::connect(socket)? };
    let is_real_work =
        |launch: &Launch| !is_probe(&command, &launch.record.folder, &launch.context.places.temporary);
    let Some(mut launch) = launch.filter(is_real_work) else {
        return Err(compiler.as_given().args(arguments).exec());
    };
    if command.is_nvcc {
        words = whole_nvcc_command(&compiler.program, words, &launch.context.architectures);
        command = Command::parse(&compiler.program, &words);
    }
    if let Some(definition) = &launch.context.limited_api
        && !command.sources.is_empty()
        && !command.with(&[Effect::Macro]).any(|setting| setting.value.starts_with("Py_LIMITED_API"))
    {
        words.push(format!("-D{definition}"));
        command = Command::parse(&compiler.program, &words);
    }
    // It would hide the warning that a function is not in the limited API.
    if launch.context.limited_api.is_some() && words.iter().any(|word| word == "-w") {
        words.retain(|word| word != "-w");
        command = Command::parse(&compiler.program, &words);
    }
    if launch.context.has_debug_symbols && !words.is_empty() {
        words = with_debug_information(words, &command);
        command = Command::parse(&compiler.program, &words);
    }
    launch.name(&command.sources, &command.output());
    launch.record.words = words;
    launch.record.links = !command.has(Effect::Compile);
    Compile { launch, compiler, command }.run()
}

/// A compile then gives debug information. A link keeps it, and gets the id by which debuggers find it.
fn with_debug_information(mut words: Vec<String>, command: &Command) -> Vec<String> {
    const STRIPPING: [&str; 6] = ["-g0", "-s", "-Wl,-s", "-Wl,-S", "-Wl,--strip-all", "-Wl,--strip-debug"];
    while let Some(at) = words.iter().position(|word| STRIPPING.contains(&word.as_str())) {
        let is_for_linker = at > 0 && words[at - 1] == "-Xlinker";
        words.drain(at - usize::from(is_for_linker)..=at);
    }
    if !command.sources.is_empty() {
        words.insert(0, "-g".to_owned());
    }
    if !command.has(Effect::Compile) {
        words.extend(["-Xlinker", "--build-id"].map(str::to_owned));
    }
    words
}

/// With the options from nvcc's variables, and with these `architectures` unless it has its own.
fn whole_nvcc_command(nvcc: &Path, words: Vec<String>, architectures: &[String]) -> Vec<String> {
    let split =
        |name| Vec::from_iter(std::env::var(name).unwrap_or_default().split_whitespace().map(str::to_owned));
    let [before, after] = NVCC_VARIABLES.map(split);
    let words = [before, words, after].concat();
    let command = Command::parse(nvcc, &words);
    let names_gpu = command.has(Effect::Architecture) || command.words().any(|word| word.ends_with("native"));
    [&words[..], if names_gpu { &[] } else { architectures }].concat()
}

/// Whether a command only tries the compiler out. Such a one is neither shared nor counted.
fn is_probe(command: &Command, folder: &Path, temporary: &Path) -> bool {
    // Some backends do the real build in a temporary folder.
    let signs = ["build.ninja", "Makefile", "pyproject.toml", "setup.py"];
    let is_build_folder =
        || folder.starts_with(temporary) && signs.iter().any(|sign| folder.join(sign).exists());
    let is_trial = |file: &String| {
        name_of(Path::new(file)).starts_with("conftest")
            || file.contains("meson-private/")
            || folder.join(file).starts_with(temporary) && !is_build_folder()
    };
    let files = if command.sources.is_empty() { &vec![command.output()] } else { &command.sources };
    // CMake makes its trials under `CMakeFiles`. FindCUDA compiles there too, but in a target's own folder.
    let is_of_target =
        folder.ancestors().any(|above| above.extension().is_some_and(|suffix| suffix == "dir"));
    let is_trial_folder = folder.iter().any(|name| name == "CMakeFiles" || name == "meson-private");
    is_trial_folder && !is_of_target || files.iter().any(is_trial)
}
