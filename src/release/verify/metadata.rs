//! METADATA, WHEEL and the members' places, against the wheel format and the file's name.

use std::collections::{BTreeSet, HashMap};

use pep440_rs::VersionSpecifiers;

use super::report::{Findings, Report};
use crate::contents::DATA_FOLDERS;
use crate::python::allows_series;
use crate::release::wheel::Wheel;
use crate::wheel::{FileName, Metadata, Requirement};

pub fn check(wheel: &Wheel, wheel_file: &str, report: &mut Report) {
    let cure = "correct the project's metadata, and build again";
    let format = values(wheel_file, "Wheel-Version").next().unwrap_or("missing");
    let mut faults = Vec::new();
    if !format.starts_with("1.") {
        faults.push(format!("Wheel-Version is {format}"));
    }
    faults.extend(invalid_fields(&wheel.metadata, &wheel.name));
    report.errors.add("its metadata is not valid", faults, cure);
    let cure = "give them other places, or leave them out with `wheel.exclude`";
    report.errors.add("installers cannot place some files", misplaced(wheel), cure);
    check_tags(wheel, wheel_file, report);
}

/// Compares the tags in WHEEL with those in the file's name.
fn check_tags(wheel: &Wheel, wheel_file: &str, report: &mut Report) {
    let tags: Vec<&str> = values(wheel_file, "Tag").collect();
    let stated = |part: usize| {
        BTreeSet::from_iter(
            tags.iter().filter_map(|tag| tag.split('-').nth(part)).flat_map(|set| set.split('.')),
        )
    };
    let named = [&wheel.name.pythons, &wheel.name.abis, &wheel.name.platforms]
        .map(|set| BTreeSet::from_iter(set.iter().map(String::as_str)));
    if (0..3).any(|part| stated(part) != named[part]) {
        // A name that narrows `any` to a platform promises nothing more than WHEEL does.
        let clashes =
            (0..3).any(|part| stated(part).is_disjoint(&named[part]) && !stated(part).contains("any"));
        let stated = [format!("WHEEL has: {}", tags.join(", "))];
        let cure = "change tags with `wheel tags`, and never by renaming the file";
        let list = if clashes { &mut report.errors } else { &mut report.errors_if_ours };
        list.add("the tags in its name are not those in WHEEL", stated, cure);
    }
}

/// The values of one field of WHEEL.
pub fn values<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.filter(|(field, _)| field.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
}

pub fn requirements(metadata: &Metadata) -> impl Iterator<Item = pep508_rs::Requirement> {
    metadata.all("Requires-Dist").filter_map(|text| Some(Requirement::parse(text).ok()?.unmarked))
}

pub fn invalid_fields(metadata: &Metadata, name: &FileName) -> Vec<String> {
    let format = metadata.get("Metadata-Version").unwrap_or("missing");
    let is_known = ["1.", "2."].iter().any(|major| format.starts_with(major));
    let mut faults = Vec::new();
    if !is_known {
        faults.push(format!("Metadata-Version is {format}"));
    }
    let invalid = metadata.all("Requires-Dist").filter(|text| Requirement::parse(text).is_err());
    faults.extend(invalid.map(|text| format!("Requires-Dist: {text} is not a requirement")));
    let Some(text) = metadata.requires_python() else { return faults };
    let Ok(allowed) = text.trim_end_matches(',').parse::<VersionSpecifiers>() else {
        faults.push(format!("Requires-Python: {text} is not a version specifier"));
        return faults;
    };
    for interpreter in name.interpreters() {
        let minor =
            interpreter.split_once('3').and_then(|(_, minor)| minor.trim_end_matches('t').parse().ok());
        if minor.is_some_and(|minor| !allows_series(&allowed, minor)) {
            faults.push(format!("Requires-Python: {text} shuts out {interpreter}, which the wheel is for"));
        }
    }
    faults
}

fn misplaced(wheel: &Wheel) -> Vec<String> {
    let ignores_case = wheel.name.platforms.iter().any(|platform| !platform.contains("linux"));
    let fold = |name: &str| if ignores_case { name.to_lowercase() } else { name.to_owned() };
    let names = || wheel.archive.members.iter().map(|member| member.name.as_str());
    let files: HashMap<String, &str> = names().map(|name| (fold(name), name)).collect();
    let mut faults = Vec::new();
    for name in names() {
        let places = name.match_indices('/').map(|(end, _)| &name[..end]).chain([name]);
        if let Some(rival) = places.filter_map(|place| files.get(&fold(place))).find(|rival| **rival != name)
        {
            faults.push(format!("{name} and {rival} need the same name, or differ only in case"));
        }
        let steps: Vec<&str> = name.splitn(3, '/').collect();
        if steps[0].ends_with(".data") && !matches!(steps[..], [_, key, _] if DATA_FOLDERS.contains(&key)) {
            faults.push(format!("{name} is in none of {}", DATA_FOLDERS.join(", ")));
        }
    }
    faults
}
