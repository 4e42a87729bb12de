//! Reads `entry_points.txt`, and looks for its modules among a wheel's files.

use std::collections::HashSet;

use super::report::{Fault, Report};
use crate::python::EntryPoint;
use crate::wheel;

const INVALID: Fault = Fault {
    message: "entry_points.txt is not valid",
    cure: "write each entry like `tool = \"package.module:function\"`",
};
const ABSENT: Fault = Fault {
    message: "the modules of some entry points are not in the wheel",
    cure: "correct the entry, or ship its package with `wheel.packages`",
};

/// The valid entries. The others are reported.
pub fn parse(text: &str, report: &mut Report) -> Vec<EntryPoint> {
    let mut entries = Vec::new();
    let mut group = "";
    let mut heading = "";
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            group = name.trim();
            heading = line;
        }
        let is_script = ["console_scripts", "gui_scripts"].contains(&group);
        let checked = wheel::entry_points::check(&format!("{heading}\n{line}"));
        match (checked.map_err(|error| format!("[{group}] {}", error.message)), line.split_once('=')) {
            (Ok(()), Some((_, target))) => {
                let (reference, extras) = target.split_once('[').unwrap_or((target, ""));
                let (module, object) = reference.split_once(':').unwrap_or((reference, ""));
                let [module, object] = [module, object].map(|name| name.trim().to_owned());
                let line = format!("[{group}] {line}");
                let needs_extras = !extras.is_empty();
                entries.push(EntryPoint { line, module, object, is_script, needs_extras });
            }
            (Ok(()), None) => {}
            (Err(fault), _) if is_script => report.fail(INVALID, fault),
            // Some hosts keep other text than an object's name in their group.
            (Err(fault), _) => report.warn(INVALID, fault),
        }
    }
    entries
}

/// `files` are the wheel's members. With `has_requirements`, a package that it lacks may be another distribution's.
/// `is_ours` says that whlfactory built the wheel.
pub fn check<'a>(
    text: &str,
    files: impl Iterator<Item = &'a str>,
    has_requirements: bool,
    is_ours: bool,
    report: &mut Report,
) {
    let mut modules = HashSet::new();
    let mut folders = HashSet::new();
    let entries = parse(text, report);
    // whlfactory writes no invalid entry of any kind, so such a wheel was changed afterwards.
    if is_ours {
        report.make_error(INVALID);
    }
    for file in files {
        let in_data = [".data/purelib/", ".data/platlib/"].iter().find_map(|folder| file.split_once(folder));
        let file = in_data.map_or(file, |(_, inside)| inside);
        let start = file.rfind('/').map_or(0, |slash| slash + 1);
        match file.rsplit_once('.') {
            // A .pth file can put any folder on Python's path.
            Some((_, "pth")) if start == 0 => return,
            Some((_, "py" | "pyc" | "so" | "pyd")) => {
                modules.insert(&file[..start + file[start..].find('.').unwrap_or_default()]);
            }
            _ => {}
        }
        folders.extend(file.match_indices('/').map(|(end, _)| &file[..end]));
    }
    for entry in entries {
        let path = entry.module.replace('.', "/");
        let mut steps = path.match_indices('/').map(|(end, _)| &path[..end]).chain([&*path]);
        let Some(step) = steps.find(|step| !folders.contains(step)) else { continue };
        // A module that is no package may still make submodules when it is imported.
        if modules.contains(step) {
            continue;
        }
        let is_in_own_package =
            step.rsplit_once('/').is_some_and(|(parent, _)| modules.contains(&*format!("{parent}/__init__")));
        if is_in_own_package || (!has_requirements && entry.is_script) {
            report.warn(ABSENT, entry.line);
        }
    }
}
