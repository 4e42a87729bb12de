//! Has the audit check a cell's contents and commands for what would fail on its users' machines.

use std::collections::HashSet;
use std::path::Path;

use super::abi3;
use super::identity::Identity;
use super::task::Task;
use crate::audit::{self, Binary, Promise, Report, limited_api, options, paths};
use crate::bundle::{self, system};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::guard::{Command, Role};
use crate::plan::Cell;
use crate::platform::Os;
use crate::system::files::{name_of, slashed};
use crate::system::process::check_interrupt;
use crate::wheel::FileName;

pub fn check(
    task: &Task,
    identity: &Identity,
    source: &Path,
    contents: &Contents,
    commands: &[Command],
) -> Result<()> {
    let cell = task.cell;
    let name = FileName::parse(&format!("any-0-{}-any.whl", identity.tag.text))?;
    let promise = Promise::of(&name, identity.metadata.requires_python());
    let mut report = Report::default();
    check_files(cell, source, contents, &promise, &mut report)?;
    check_commands(cell, source, contents, commands, identity.tag.stable_abi, &mut report);
    // A project that has not chosen the stable ABI itself gets no benefit of the doubt.
    if identity.tag.forced_abi().is_some() {
        limited_api::insist(&mut report);
    }
    for warning in report.warnings() {
        task.warn(&warning);
    }
    let joined = report.errors().reduce(|all: Error, next| all.detail(next.message).details(next.details));
    let Some(mut error) = joined else { return Ok(()) };
    if identity.tag.forced_abi().is_some() {
        error = error.hint(abi3::CURE);
    }
    Err(error.context(format!("the wheel cannot be tagged {}", identity.tag.text)))
}

fn check_files(
    cell: &Cell,
    source: &Path,
    contents: &Contents,
    promise: &Promise,
    report: &mut Report,
) -> Result<()> {
    let tree = &cell.flavour.tree;
    let search = paths::Search::new(&[&tree.root, &tree.work, source])?;
    let platform = &cell.flavour.platform;
    let mut binaries = Vec::new();
    for (path, entry) in contents.iter() {
        check_interrupt()?;
        match &entry.source {
            Source::Bytes(bytes) => search.check(path, &bytes[..], report)?,
            Source::File(file) => {
                search.check(path, fs_err::File::open(file)?, report)?;
                // Bundling has warned of a binary that cannot be read.
                binaries.extend(Binary::read(path, file, platform.os).unwrap_or_default());
            }
        }
    }
    for architecture in system::architectures(platform) {
        let native = binaries.iter().filter(|binary| binary.library.architecture == architecture);
        let native = Vec::from_iter(native);
        audit::check_binaries(&native, promise, cell.build.controls_links(), report);
        audit::check_suffixes(&native, cell.interpreter.musl, report);
    }
    Ok(())
}

fn check_commands(
    cell: &Cell,
    source: &Path,
    contents: &Contents,
    commands: &[Command],
    stable_abi: Option<u32>,
    report: &mut Report,
) {
    let tree = &cell.flavour.tree;
    let shipped = shipped_commands(commands, contents);
    let place = |file: &Path| slashed(file.strip_prefix(source).unwrap_or(file));
    for Command { file, role, words, headers } in shipped.iter().copied() {
        options::check_command(words, &tree.build(), &place(file), report);
        if *role == Role::Link && cell.flavour.platform.os == Os::Windows && !is_program(file) {
            options::check_library_link(words, &tree.build(), &name_of(file), report);
        }
        if let Some(tagged) = stable_abi {
            let read = Vec::from_iter([file].into_iter().chain(headers).map(|path| path.as_path()));
            limited_api::check(&place(file), &words.join(" "), &read, &tree.slot(), tagged, report);
        }
    }
    for (name, value) in cell.build.variables.texts() {
        if !options::is_read_by_compilers(name) || shipped.is_empty() {
            continue;
        }
        // A value that is on a command line has been judged there, with whatever overrides it.
        if !shipped.iter().any(|command| command.words.join(" ").contains(value.trim())) {
            options::check_text(value, &format!("all that reads {name}"), report);
        }
    }
    // A custom command may run a compiler.
    for command in commands.iter().filter(|command| command.role == Role::Custom) {
        options::check_text(&command.words.join(" "), &place(&command.file), report);
    }
}

/// The compiles and links, but for those that only make programs which the wheel does not ship, such as benchmarks.
fn shipped_commands<'a>(commands: &'a [Command], contents: &Contents) -> Vec<&'a Command> {
    let names: HashSet<&str> = contents.iter().map(|(path, _)| bundle::name::base(path)).collect();
    let links_unshipped = |command: &Command| {
        command.role == Role::Link && is_program(&command.file) && !names.contains(&*name_of(&command.file))
    };
    let mut unshipped_inputs = HashSet::new();
    let mut shipped_inputs = HashSet::new();
    for link in commands.iter().filter(|command| command.role == Role::Link) {
        if links_unshipped(link) {
            unshipped_inputs.extend(&link.words);
        } else {
            shipped_inputs.extend(&link.words);
        }
    }
    let compiles_unshipped = |command: &Command| {
        let object = command.words.iter().skip_while(|word| *word != "-o").nth(1);
        object.is_some_and(|object| unshipped_inputs.contains(object) && !shipped_inputs.contains(object))
    };
    let is_shipped = |command: &&Command| {
        command.role != Role::Custom && !links_unshipped(command) && !compiles_unshipped(command)
    };
    commands.iter().filter(is_shipped).collect()
}

fn is_program(output: &Path) -> bool {
    output.extension().is_none_or(|extension| extension == "exe")
}
