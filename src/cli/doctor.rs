//! `whlfactory doctor`.

use std::path::Path;

use super::print::print_data;
use super::select::Select;
use super::table;
use crate::error::{Result, counted};
use crate::plan::{Diagnosis, diagnose};

pub fn run(select: &Select) -> Result<()> {
    let selection = select.selection()?;
    let sdists = tempfile::tempdir()?;
    let in_project = select.path.is_some()
        || ["whlfactory.yaml", "CMakeLists.txt", "pyproject.toml", "setup.py"]
            .iter()
            .any(|name| Path::new(name).exists());
    let project = in_project.then(|| select.project(&selection, sdists.path(), &())).transpose()?;
    let Diagnosis { tools, interpreters, toolkits, msvc, libraries, lacks } =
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
        print_data(&(table::render(["library", "flavour", ">files", ">size", "place"], rows) + "\n"));
    }
    project.and_then(|project| selection.unused_settings(&project)).inspect(|note| print_data(note));
    match lacks {
        None => print_data("There is no project in this folder to check."),
        Some(lacks) if lacks.is_empty() => print_data("The project lacks nothing."),
        Some(lacks) => lacks.iter().for_each(|lack| print_data(&format!("lacking: {lack}"))),
    }
    Ok(())
}

fn section(kind: &str, rows: impl Iterator<Item = [String; 3]>) {
    let rows: Vec<_> = rows.collect();
    let text = if rows.is_empty() {
        format!("No {kind} was found.")
    } else {
        table::render([kind, "version", "place"], rows)
    };
    print_data(&(text + "\n"));
}
