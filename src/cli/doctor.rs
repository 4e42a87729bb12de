//! `whlfactory doctor`.

use std::fmt::Display;
use std::path::Path;

use super::print::print_text;
use super::select::Select;
use super::table;
use crate::error::{Error, Result, counted};
use crate::plan::{Diagnosis, diagnose};

/// A name, a version and a place.
type Row = [String; 3];

/// With `check`, it returns an error if the project lacks something.
pub fn run(select: &Select, check: bool) -> Result<Vec<Error>> {
    let selection = select.selection()?;
    let sdists = tempfile::tempdir()?;
    let marks = ["whlfactory.yaml", "CMakeLists.txt", "pyproject.toml", "setup.py"];
    let mut project = None;
    if select.path.is_some() || marks.iter().any(|name| Path::new(name).exists()) {
        project = Some(select.project(&selection, sdists.path(), &())?);
    }
    let diagnosis = diagnose(project.as_ref(), &selection)?;
    // An interrupted search has not found all there is.
    crate::system::process::check_interrupt()?;

    print_section("tool", tool_rows(&diagnosis));
    print_section("compiler", compiler_rows(&diagnosis));
    print_section("interpreter", interpreter_rows(&diagnosis));
    print_section("toolkit", toolkit_rows(&diagnosis));
    print_libraries(&diagnosis);
    if let Some(note) = project.and_then(|project| selection.unused_settings(&project)) {
        print_text(note);
    }

    let Some(lacks) = &diagnosis.lacks else {
        print_text("There is no project in this folder to check.");
        if check {
            return Err(Error::input("there is no project to check").hint("name its folder"));
        }
        return Ok(Vec::new());
    };
    if lacks.is_empty() {
        print_text("Nothing is lacking among the tools, Pythons, compilers and libraries that were checked.");
    }
    for lack in lacks {
        print_text(&format!("lacking: {lack}"));
    }
    for subject in &diagnosis.unchecked {
        print_text(&format!("not checked: {subject}"));
    }
    let count = lacks.iter().filter(|lack| select.offline || !diagnosis.fetched.contains(lack)).count();
    if check && count > 0 {
        return Ok(vec![Error::step(format!("the project lacks {}", counted(count, "thing")))]);
    }
    Ok(Vec::new())
}

fn tool_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, tool) in &diagnosis.tools {
        rows.push(match tool {
            Some(tool) => row(name, &tool.version, tool.path.display()),
            None => row(name, "-", "not installed; a build that needs it fetches it"),
        });
    }
    rows
}

/// The compilers, and the C library.
fn compiler_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let mut rows = Vec::new();
    for (language, tried) in &diagnosis.compilers {
        rows.push(match tried {
            Ok(compiler) => row(language, &compiler.version, compiler.path.display()),
            Err(error) => row(language, "-", &error.message),
        });
    }
    if let Some(version) = &diagnosis.glibc {
        rows.push(row("glibc", version, "this machine's C library"));
    } else if diagnosis.interpreters.iter().any(|interpreter| interpreter.musl) {
        rows.push(row("musl", "?", "this machine's C library"));
    }
    rows
}

fn interpreter_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let interpreters = diagnosis.interpreters.iter();
    interpreters.map(|python| row(python.name(), &python.version, python.executable.display())).collect()
}

fn toolkit_rows(diagnosis: &Diagnosis) -> Vec<Row> {
    let mut rows = Vec::new();
    for toolkit in &diagnosis.toolkits {
        let version = format!("{}.{}", toolkit.version.0, toolkit.version.1);
        rows.push(row(toolkit.vendor, version, toolkit.root.display()));
    }
    if let Some(msvc) = &diagnosis.msvc {
        rows.push(row("MSVC", &msvc.version, msvc.folder.display()));
    }
    rows
}

fn row(name: impl Display, version: impl Display, place: impl Display) -> Row {
    [name.to_string(), version.to_string(), place.to_string()]
}

fn print_section(kind: &str, rows: Vec<Row>) {
    let text = if rows.is_empty() {
        format!("No {kind} was found.")
    } else {
        table::render([kind, "version", "place"], rows)
    };
    print_text(&(text + "\n"));
}

fn print_libraries(diagnosis: &Diagnosis) {
    let mut rows = Vec::new();
    for (flavour, known) in &diagnosis.libraries {
        let files = known.files.as_deref().unwrap_or_default();
        let folder = files.first().and_then(|(file, _)| file.parent());
        rows.push([
            known.name.clone(),
            flavour.clone(),
            counted(files.len(), "file"),
            table::size(files.iter().map(|(_, size)| size).sum()),
            folder.map_or(String::new(), |folder| folder.display().to_string()),
        ]);
    }
    if !rows.is_empty() {
        print_text(&(table::render(["library", "flavour", ">files", ">size", "place"], rows) + "\n"));
    }
}
