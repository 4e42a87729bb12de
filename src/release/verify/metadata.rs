//! METADATA, WHEEL and the members' places, against the wheel format and the file's name.

use std::collections::{BTreeSet, HashMap};

use pep440_rs::VersionSpecifiers;

use super::report::{Findings, Report};
use crate::contents::DATA_FOLDERS;
use crate::python::allows_series;
use crate::release::wheel::Wheel;
use crate::wheel::Requirement;

pub fn check(wheel: &Wheel, wheel_file: &str, report: &mut Report) {
    let cure = "correct the project's metadata, and build again";
    report.errors.add("its metadata is not valid", invalid_fields(wheel, wheel_file), cure);
    let cure = "give them other places, or leave them out with `wheel.exclude`";
    report.errors.add("installers cannot place some files", misplaced(wheel), cure);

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

pub fn requirements(wheel: &Wheel) -> impl Iterator<Item = pep508_rs::Requirement> {
    wheel.metadata.all("Requires-Dist").filter_map(|text| Some(Requirement::parse(text).ok()?.unmarked))
}

fn invalid_fields(wheel: &Wheel, wheel_file: &str) -> Vec<String> {
    let mut faults = Vec::new();
    for (field, value, majors) in [
        ("Metadata-Version", wheel.metadata.get("Metadata-Version"), &["1.", "2."][..]),
        ("Wheel-Version", values(wheel_file, "Wheel-Version").next(), &["1."]),
    ] {
        if !value.is_some_and(|value| majors.iter().any(|major| value.starts_with(major))) {
            faults.push(format!("{field} is {}", value.unwrap_or("missing")));
        }
    }
    let invalid = wheel.metadata.all("Requires-Dist").filter(|text| Requirement::parse(text).is_err());
    faults.extend(invalid.map(|text| format!("Requires-Dist: {text} is not a requirement")));
    let Some(text) = wheel.metadata.requires_python() else { return faults };
    let Ok(allowed) = text.trim_end_matches(',').parse::<VersionSpecifiers>() else {
        faults.push(format!("Requires-Python: {text} is not a version specifier"));
        return faults;
    };
    for interpreter in wheel.name.interpreters() {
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
