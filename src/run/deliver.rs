//! `Packed → Delivered`: puts a tested wheel in the output folder, and records what it was made from.

use std::path::{Path, PathBuf};

use super::pack::Packed;
use super::record::{CoverableCell, Delivered};
use super::report::{Tested, Wheel};
use super::stage::Origin;
use super::symbols::archive_of;
use super::task::Task;
use crate::error::{Error, Result};
use crate::fingerprint::{Reading, Seen};
use crate::system::files::{children, name_of, remove_folder, write_whole};
use crate::system::process::check_interrupt;
use crate::wheel::FileName;

/// The services of delivery.
pub struct DeliverStep<'a> {
    pub out_dir: &'a Path,
    /// The key of the project's metadata.
    pub metadata: &'a str,
}

impl DeliverStep<'_> {
    /// `tested_on` are the interpreters on which the wheel has passed its test.
    pub fn run(
        &self,
        task: &Task,
        Packed { file, sha256, sdk, origin }: Packed,
        tested_on: Vec<String>,
        library_wheel: Option<PathBuf>,
    ) -> Result<Delivered> {
        let Origin { identity, libraries, symbols, mut built, sources, revision, .. } = origin;
        let mut debug_symbols = None;
        if symbols.is_some() {
            debug_symbols = Some(deliver(&archive_of(&file), self.out_dir)?);
        }
        let path = deliver(&file, self.out_dir)?;
        if let Some(warning) = rivals_warning(&path) {
            task.warn(&warning);
        }
        let sdk = match (sdk, task.sdk) {
            (Some(archive), Some((folder, _))) => Some(deliver(&archive, folder)?),
            _ => None,
        };
        remove_folder(&task.scratch())?;
        remove_folder(&task.lane.tree.scratch(&task.cell.python()))?;

        for file in library_wheel.iter().chain(&debug_symbols).chain([&path]) {
            built.inputs.add_file(file, Reading::Small);
        }
        let wanted = identity.tests.iter().filter(|test| !test.is_skipped).count();
        let test = if tested_on.len() == wanted.max(1) { Tested::Passed } else { Tested::No };
        let platform = &task.cell.flavour.platform;
        let has_shell = platform.runs_here() || platform.is_emulated();
        let mut passed = identity.tests.iter().filter(|test| tested_on.contains(&test.interpreter.name()));
        let ran_test_command = passed.any(|test| test.command.is_some() || test.shell.is_some() && has_shell);
        let had_device =
            task.cell.flavour.vendor().map(|vendor| vendor.has_device(&task.cell.build.variables));
        let bundled = libraries.bundled.into_iter().map(|library| library.path).collect();
        let delivered = Delivered {
            settings: task.settings.clone(),
            sources,
            metadata: self.metadata.to_owned(),
            inputs: built.inputs,
            revision,
            sdk: sdk.as_deref().and_then(|path| Seen::of(path, Reading::Small)),
            covered: CoverableCell::keys(&identity.covered),
            tag: identity.tag,
            wheel: Wheel {
                size: fs_err::metadata(&path)?.len(),
                path,
                sha256,
                test,
                tested_on,
                bundled,
                sdk,
                ran_test_command,
                had_device,
                debug_symbols,
                library_wheel,
            },
            summary: built.summary,
        };
        delivered.save(task.own)?;
        Ok(delivered)
    }
}

/// An edit can change a wheel's tag, and then its last build is not replaced.
fn rivals_warning(wheel: &Path) -> Option<Error> {
    let own = FileName::parse(&name_of(wheel)).ok()?;
    let others = children(wheel.parent()?).into_iter().flat_map(|path| FileName::parse(&name_of(&path)));
    let rivals = Vec::from_iter(others.filter(|other| other.rivals(&own)).map(|other| other.text));
    if rivals.is_empty() {
        return None;
    }
    let problem = format!("installers may prefer an older wheel in the output folder to {}", own.text);
    Some(Error::input(problem).details(rivals).hint("delete it, unless it is meant for other systems"))
}

/// The file appears in the folder whole or not at all.
pub fn deliver(file: &Path, out_dir: &Path) -> Result<PathBuf> {
    check_interrupt()?;
    if !out_dir.exists() {
        // Backends choose an sdist's files by what git ignores, and would pack the wheels.
        write_whole(&out_dir.join(".gitignore"), "*\n")?;
    }
    let destination = out_dir.join(file.file_name().expect("a file has a name"));
    if destination.exists() && !destination.is_file() {
        return Err(Error::step(format!("{} is not an ordinary file", destination.display()))
            .hint("move it away, or choose another output folder"));
    }
    match fs_err::rename(file, &destination) {
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => {
            crate::system::files::copy_whole(file, &destination)?
        }
        // On Windows the old file may be in use for a moment.
        Err(_) => crate::system::files::rename(file, &destination)?,
        Ok(()) => {}
    }
    Ok(destination)
}
