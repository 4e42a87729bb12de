//! Says which common systems cannot install a run's wheels, if the user has not chosen a tag.

use regex::regex;

use crate::run::Report;
use crate::system::files::name_of;

/// Each with the N of its glibc 2.N, oldest first.
const SYSTEMS: [(&str, u32); 9] = [
    ("CentOS 7", 17),
    ("Amazon Linux 2", 26),
    ("RHEL 8", 28),
    ("Ubuntu 20.04", 31),
    ("Debian 11", 31),
    ("RHEL 9", 34),
    ("Ubuntu 22.04", 35),
    ("Debian 12", 36),
    ("Ubuntu 24.04", 39),
];

pub fn note(report: &Report) -> Option<String> {
    let wheels = report.cells.iter().filter(|cell| !cell.is_tag_chosen).flat_map(|cell| &cell.wheel);
    let glibc = |name: String| regex!(r"manylinux_2_(\d+)_\w+\.whl$").captures(&name)?[1].parse::<u32>().ok();
    for_glibc(wheels.filter_map(|wheel| glibc(name_of(&wheel.path))).max()?)
}

fn for_glibc(needed: u32) -> Option<String> {
    let cure = if needed > 28 { 28 } else { 17 };
    let lost = SYSTEMS.iter().filter(|(_, glibc)| (cure..needed).contains(glibc));
    let names = Vec::from_iter(lost.map(|(name, _)| *name)).join(", ");
    (!names.is_empty())
        .then(|| format!("too new to install on {names}: to build for those, pass --manylinux 2_{cure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_systems_that_its_flag_would_win() {
        let line = |needed| for_glibc(needed).unwrap_or_default();
        assert!(line(34).contains("on RHEL 8, Ubuntu 20.04, Debian 11: ") && line(34).ends_with("2_28"));
        assert!(line(24).contains("on CentOS 7: ") && line(24).ends_with("2_17"));
        assert_eq!(line(17), "");
    }
}
