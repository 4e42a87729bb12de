//! Looks into finished wheels, and runs their code.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use whlfactory::python::Environment;

use super::files::scratch;
use super::interpreters::{log, python, uv};
use super::programs::printed;

pub fn file_names(files: &[PathBuf]) -> Vec<&str> {
    files.iter().map(|file| file.file_name().unwrap().to_str().unwrap()).collect()
}

pub fn members(wheel: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap();
    let member = |at| {
        let mut file = archive.by_index(at).unwrap();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).unwrap();
        (String::from_utf8(file.name_raw().to_vec()).unwrap(), bytes)
    };
    let count = zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap().len();
    (0..count).map(member).collect()
}

/// The paths in a wheel, less its dist-info.
pub fn payload(wheel: &Path) -> Vec<String> {
    members(wheel).into_keys().filter(|name| !name.contains(".dist-info/")).collect()
}

/// The text of the one member whose path ends so.
pub fn member(wheel: &Path, end: &str) -> String {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap();
    let names = archive.file_names().map(|name| name.unwrap().into_owned());
    let name = names.filter(|name| name.ends_with(end)).min();
    let name = name.unwrap_or_else(|| panic!("no {end} in {}", wheel.display()));
    std::io::read_to_string(archive.by_name(&name).unwrap()).unwrap()
}

/// What `code` prints where the wheel is installed.
#[track_caller]
pub fn evaluate(wheel: &Path, version: &str, code: &str) -> String {
    let folder = scratch();
    let place = folder.path().join("env");
    let mut command;
    if needs_installer(wheel) {
        let wheel = wheel.to_str().unwrap().to_owned();
        let environment = Environment::create(&uv(), &python(version), &place, &[wheel], &log()).unwrap();
        command = Command::new(&environment.python);
        command.envs(environment.variables());
    } else {
        zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap().extract(&place).unwrap();
        command = Command::new(python(version).executable);
        command.args(["-B", "-S"]).env("PYTHONPATH", place);
    }
    printed(command.args(["-c", code]).current_dir(folder.path()))
}

/// Whether installing the wheel takes more than unpacking it, which is much quicker.
fn needs_installer(wheel: &Path) -> bool {
    let archive = zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap();
    let is_special =
        |name: &str| name.contains(".data/") || name.ends_with(".pth") || name.ends_with("/entry_points.txt");
    archive.file_names().any(|name| is_special(&name.unwrap()))
        || member(wheel, "/METADATA").contains("Requires-Dist")
}
