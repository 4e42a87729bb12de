//! Checks a cell's contents for what would fail on its users' machines.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use walkdir::WalkDir;

use super::run::{Run, Task};
use crate::audit::{self, Binary, Promise, Report, limited_api, options, paths};
use crate::backend::{Built, CommandLine};
use crate::bundle::{self, system};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::ninja::{Graph, Kind, Manifest};
use crate::platform::Os;
use crate::system::files::{name_of, slashed};
use crate::system::process::check_interrupt;
use crate::wheel::{FileName, Metadata};

impl Run<'_> {
    pub fn audit(&self, task: &Task, contents: &Contents, metadata: &Metadata, built: &Built) -> Result<()> {
        let (cell, tree) = (task.cell, &task.workplace.flavour.tree);
        let name = FileName::parse(&format!("any-0-{}-any.whl", cell.tag.text))?;
        let promise = Promise::of(&name, metadata.requires_python());
        let mut report = Report::default();
        self.audit_files(task, contents, &promise, &mut report)?;

        let lines = shipped_lines(&built.command_lines, contents);
        self.audit_options(task, &lines, &mut report);
        if cell.backend.as_ref().is_some_and(|backend| backend.cmake().is_some()) {
            let graph = Manifest::read(&tree.build())?.graph;
            self.audit_custom_commands(&graph, &mut report);
            let sources: HashSet<&Path> = lines.iter().map(|line| &*line.file).collect();
            let compiles = (0..graph.edges.len())
                .filter(|edge| graph.is_compile(*edge) && sources.contains(graph.source(*edge)));
            for (edge, tagged) in compiles.filter_map(|edge| Some((edge, cell.tag.stable_abi?))) {
                let (source, compile) = (graph.source(edge), &graph.edges[edge]);
                let headers = compile.headers.iter().map(|file| graph.path(*file));
                let read = Vec::from_iter([source].into_iter().chain(headers));
                limited_api::check(
                    &self.place(source),
                    &compile.command,
                    &read,
                    &tree.slot(),
                    tagged,
                    &mut report,
                );
            }
        }

        report.warnings().for_each(|warning| self.journal.warn(&warning));
        let error = report.errors().reduce(|all, next| all.detail(next.message).details(next.details));
        error.map_or(Ok(()), |error: Error| {
            Err(error.context(format!("the wheel cannot be tagged {}", cell.tag.text)))
        })
    }

    fn audit_files(
        &self,
        task: &Task,
        contents: &Contents,
        promise: &Promise,
        report: &mut Report,
    ) -> Result<()> {
        let search = paths::Search::new(&[&task.workplace.flavour.tree.root, &self.project.source])?;
        let mut binaries = Vec::new();
        for (path, entry) in contents.iter() {
            check_interrupt()?;
            match &entry.source {
                Source::Bytes(bytes) => search.check(path, &bytes[..], report)?,
                Source::File(file) => {
                    search.check(path, fs_err::File::open(file)?, report)?;
                    // Bundling has warned of a binary that cannot be read.
                    binaries.extend(Binary::read(path, file, self.platform.os).unwrap_or_default());
                }
            }
        }
        for architecture in system::architectures(self.platform) {
            let native = binaries.iter().filter(|binary| binary.library.architecture == architecture);
            audit::check_binaries(&Vec::from_iter(native), promise, true, report);
        }
        Ok(())
    }

    fn audit_options(&self, task: &Task, lines: &[&CommandLine], report: &mut Report) {
        let folder = task.workplace.flavour.tree.build();
        for CommandLine { file, is_link, words } in lines {
            options::check_command(words, &folder, &self.place(file), report);
            if *is_link && self.platform.os == Os::Windows && !is_program(file) {
                options::check_library_link(words, &folder, &name_of(file), report);
            }
        }
        let mut variables = BTreeMap::from_iter(&self.selection.variables);
        variables.extend(&task.cell.variables);
        for (name, value) in variables.into_iter().filter(|(name, _)| options::is_read_by_compilers(name)) {
            // On a command line it has been judged already, with whatever overrides it.
            if !lines.is_empty() && !lines.iter().any(|line| line.words.join(" ").contains(value.trim())) {
                options::check_text(value, &format!("all that reads {name}"), report);
            }
        }
    }

    /// Custom commands may run a compiler, or the build of an ExternalProject, which has command lines of its own.
    fn audit_custom_commands(&self, graph: &Graph, report: &mut Report) {
        let has_run =
            |edge: &usize| graph.edges[*edge].kind == Kind::Generator && graph.output(*edge).exists();
        let mut has_inner_builds = false;
        for edge in (0..graph.edges.len()).filter(has_run) {
            let command = &graph.edges[edge].command;
            options::check_text(command, &self.place(graph.output(edge)), report);
            has_inner_builds |= command.contains("-configure") || command.contains("--build");
        }
        let files =
            WalkDir::new(&graph.folder).min_depth(2).into_iter().take_while(|_| has_inner_builds).flatten();
        for file in
            files.filter(|file| ["build.ninja", "flags.make"].iter().any(|it| file.file_name() == *it))
        {
            let text = std::fs::read_to_string(file.path()).unwrap_or_default();
            for line in text.lines().filter(|line| line.contains("FLAGS = ")) {
                options::check_text(line, &self.place(file.path()), report);
            }
        }
    }

    fn place(&self, file: &Path) -> String {
        slashed(file.strip_prefix(&self.project.source).unwrap_or(file))
    }
}

/// Without those that only make programs which stay behind, such as benchmarks and generators.
fn shipped_lines<'a>(lines: &'a [CommandLine], contents: &Contents) -> Vec<&'a CommandLine> {
    let names: HashSet<&str> = contents.iter().map(|(path, _)| bundle::name::base(path)).collect();
    let stays =
        |line: &CommandLine| line.is_link && is_program(&line.file) && !names.contains(&*name_of(&line.file));
    let words_of_links = |staying: bool| -> HashSet<&String> {
        lines
            .iter()
            .filter(|line| line.is_link && stays(line) == staying)
            .flat_map(|line| &line.words)
            .collect()
    };
    let (staying, shipped) = (words_of_links(true), words_of_links(false));
    let is_for_staying = |line: &CommandLine| {
        let object = line.words.iter().skip_while(|word| *word != "-o").nth(1);
        object.is_some_and(|object| staying.contains(object) && !shipped.contains(object))
    };
    lines.iter().filter(|line| !stays(line) && !is_for_staying(line)).collect()
}

fn is_program(output: &Path) -> bool {
    output.extension().is_none_or(|extension| extension == "exe")
}
