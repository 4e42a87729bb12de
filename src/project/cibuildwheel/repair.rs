//! What `repair-wheel-command` asks of bundling. whlfactory bundles by itself, so the command does not run.

use super::config::words;
use crate::error::Result;

const BUNDLERS: [&str; 3] = ["auditwheel", "delocate-wheel", "delvewheel"];

/// The options of auditwheel, delocate and delvewheel that have a counterpart in `runtime`.
#[derive(Debug, Default, PartialEq)]
pub struct Repair {
    /// Names or globs of the libraries to leave out.
    pub external: Vec<String>,
    pub search: Vec<String>,
    /// The parts of the command that run something else.
    pub others: Vec<String>,
}

impl Repair {
    pub(super) fn parse(command: &str) -> Result<Self> {
        let mut repair = Self::default();
        for part in command.replace("\\\n", " ").split("&&").flat_map(str::lines).map(str::trim) {
            // On Windows a backslash is part of a path.
            let words = words("repair-wheel-command", &part.replace('\\', "/"))?;
            let Some(tool) = BUNDLERS.into_iter().find(|tool| words.iter().any(|word| word == tool)) else {
                repair.others.extend((!words.is_empty()).then(|| part.to_owned()));
                continue;
            };
            let words = Vec::from_iter(words.iter().flat_map(|word| word.splitn(2, '=')));
            for pair in words.windows(2) {
                let items = pair[1].split(';').map(str::to_owned);
                match (tool, pair[0]) {
                    // delocate takes any part of a path.
                    ("delocate-wheel", "--exclude" | "-e") => {
                        repair.external.push(format!("*{}*", pair[1].rsplit('/').next().unwrap_or_default()))
                    }
                    (_, "--exclude" | "--no-dll") => repair.external.extend(items),
                    (_, "--add-path") => repair.search.extend(items),
                    (_, "LD_LIBRARY_PATH" | "DYLD_LIBRARY_PATH" | "--ldpaths") => repair
                        .search
                        .extend(pair[1].split(':').filter(|it| !it.contains('$')).map(str::to_owned)),
                    _ => {}
                }
            }
        }
        Ok(repair)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bundlers_options_are_read() {
        let command = "LD_LIBRARY_PATH=/a:$X auditwheel repair --exclude libx.so.1 --exclude='liby*' -w {dest_dir} {wheel} \
            && pipx run abi3audit {wheel} && delvewheel repair --no-dll \"a.dll;b.dll\" --add-path C:\\b && delocate-wheel -e z";
        let Repair { external, search, others } = Repair::parse(command).unwrap();
        assert_eq!(external, ["libx.so.1", "liby*", "a.dll", "b.dll", "*z*"]);
        assert_eq!(
            (search, others),
            (vec!["/a".into(), "C:/b".into()], vec!["pipx run abi3audit {wheel}".into()])
        );
    }
}
