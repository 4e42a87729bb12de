//! `whlfactory doctor`.

use std::path::Path;

use super::print::print_text;
use super::select::Select;
use super::table;
use crate::error::{Error, Result, counted};
use crate::plan::{Diagnosis, diagnose};

/// With `check`, it returns an error if the project lacks something.
pub fn run(select: &Select, check: bool) -> Result<Vec<Error>> {
    let selection = select.selection()?;
    let sdists = tempfile::tempdir()?;
    let in_project = select.path.is_some()
        || ["whlfactory.yaml", "CMakeLists.txt", "pyproject.toml", "setup.py"]
            .iter()
            .any(|name| Path::new(name).exists());
    let project = in_project.then(|| select.project(&selection, sdists.path(), &())).transpose()?;
    let Diagnosis { tools, compilers, glibc, interpreters, toolkits, msvc, libraries, lacks, fetched } =
        diagnose(project.as_ref(), &selection)?;
    // An interrupted search has not found all there is.
    crate::system::process::check_interrupt()?;

    let place = |path: &Path| path.display().to_string();
    section(
        "tool",
        tools.into_iter().map(|(name, tool)| match tool {
            Some(tool) => [name.to_owned(), tool.version.to_string(), place(&tool.path)],
            None => [
                name.to_owned(),
                "-".to_owned(),
                "not installed; a build that needs it fetches it".to_owned(),
            ],
        }),
    );
    let compilers = compilers.into_iter().map(|(language, tried)| match tried {
        Ok(compiler) => [language.to_owned(), compiler.version, place(&compiler.path)],
        Err(error) => [language.to_owned(), "-".to_owned(), error.message],
    });
    let library = match glibc {
        Some(version) => Some(["glibc".to_owned(), version, "this machine's C library".to_owned()]),
        None => interpreters
            .iter()
            .any(|it| it.musl)
            .then(|| ["musl", "?", "this machine's C library"].map(str::to_owned)),
    };
    section("compiler", compilers.chain(library));
    section(
        "interpreter",
        interpreters.iter().map(|it| [it.name(), it.version.to_string(), place(&it.executable)]),
    );
    section(
        "toolkit",
        toolkits
            .iter()
            .map(|it| [it.vendor.to_string(), format!("{}.{}", it.version.0, it.version.1), place(&it.root)])
            .chain(msvc.map(|it| ["MSVC".to_owned(), it.version, place(&it.folder)])),
    );
    if !libraries.is_empty() {
        let rows = libraries.into_iter().map(|(flavour, known)| {
            let files = known.files.unwrap_or_default();
            let folder = files.first().and_then(|(file, _)| file.parent()).map_or(String::new(), place);
            [
                known.name,
                flavour,
                counted(files.len(), "file"),
                table::size(files.iter().map(|(_, size)| size).sum()),
                folder,
            ]
        });
        print_text(&(table::render(["library", "flavour", ">files", ">size", "place"], rows) + "\n"));
    }
    project.and_then(|project| selection.unused_settings(&project)).inspect(|note| print_text(note));
    match &lacks {
        None => print_text("There is no project in this folder to check."),
        Some(lacks) if lacks.is_empty() => print_text("The project lacks nothing."),
        Some(lacks) => lacks.iter().for_each(|lack| print_text(&format!("lacking: {lack}"))),
    }
    if check && lacks.is_none() {
        return Err(Error::input("there is no project to check").hint("name its folder"));
    }
    let count = lacks.iter().flatten().filter(|lack| select.offline || !fetched.contains(lack)).count();
    let failure = Error::step(format!("the project lacks {}", counted(count, "thing")));
    Ok(Vec::from_iter((check && count > 0).then_some(failure)))
}

fn section(kind: &str, rows: impl Iterator<Item = [String; 3]>) {
    let rows: Vec<_> = rows.collect();
    let text = if rows.is_empty() {
        format!("No {kind} was found.")
    } else {
        table::render([kind, "version", "place"], rows)
    };
    print_text(&(text + "\n"));
}
