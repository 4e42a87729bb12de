//! Has the audit check a cell's contents and commands for what would fail on its users' machines.

use std::collections::HashSet;
use std::path::Path;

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
    let (cell, mut report) = (task.cell, Report::default());
    let name = FileName::parse(&format!("any-0-{}-any.whl", identity.tag.text))?;
    check_files(
        cell,
        source,
        contents,
        &Promise::of(&name, identity.metadata.requires_python()),
        &mut report,
    )?;
    check_commands(cell, source, contents, commands, identity.tag.stable_abi, &mut report);
    report.warnings().for_each(|warning| task.warn(&warning));
    let error = report.errors().reduce(|all, next| all.detail(next.message).details(next.details));
    error.map_or(Ok(()), |error: Error| {
        Err(error.context(format!("the wheel cannot be tagged {}", identity.tag.text)))
    })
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
        audit::check_binaries(&Vec::from_iter(native), promise, !cell.build.makes_wheel, report);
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
    let (tree, shipped) = (&cell.flavour.tree, shipped_lines(commands, contents));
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
    for (name, value) in cell.build.variables.texts().filter(|(name, _)| options::is_read_by_compilers(name))
    {
        // On a command line it has been judged already, with whatever overrides it.
        if !shipped.is_empty() && !shipped.iter().any(|line| line.words.join(" ").contains(value.trim())) {
            options::check_text(value, &format!("all that reads {name}"), report);
        }
    }
    // A custom command may run a compiler.
    for command in commands.iter().filter(|command| command.role == Role::Custom) {
        options::check_text(&command.words.join(" "), &place(&command.file), report);
    }
}

/// Without those that only make programs which stay behind, such as benchmarks and generators.
fn shipped_lines<'a>(lines: &'a [Command], contents: &Contents) -> Vec<&'a Command> {
    let names: HashSet<&str> = contents.iter().map(|(path, _)| bundle::name::base(path)).collect();
    let stays = |line: &Command| {
        line.role == Role::Link && is_program(&line.file) && !names.contains(&*name_of(&line.file))
    };
    let words_of_links = |staying: bool| -> HashSet<&String> {
        lines
            .iter()
            .filter(|line| line.role == Role::Link && stays(line) == staying)
            .flat_map(|line| &line.words)
            .collect()
    };
    let (staying, shipped) = (words_of_links(true), words_of_links(false));
    let is_for_staying = |line: &Command| {
        let object = line.words.iter().skip_while(|word| *word != "-o").nth(1);
        object.is_some_and(|object| staying.contains(object) && !shipped.contains(object))
    };
    lines.iter().filter(|line| line.role != Role::Custom && !stays(line) && !is_for_staying(line)).collect()
}

fn is_program(output: &Path) -> bool {
    output.extension().is_none_or(|extension| extension == "exe")
}
