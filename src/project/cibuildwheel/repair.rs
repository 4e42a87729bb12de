//! What `repair-wheel-command` asks of bundling. whlfactory bundles by itself, so the command does not run, and each
//! part of it must have a counterpart or leave the wheel as it is.

use regex::regex;

use super::commands::{is_among, simple_commands};
use super::config::words;
use crate::error::Result;
use crate::platform::Os;

const BUNDLERS: [&str; 3] = ["auditwheel", "delocate-wheel", "delvewheel"];

/// Programs that judge a wheel, and write nothing.
const CHECKERS: [&str; 3] = ["abi3audit", "twine", "check-wheel-contents"];

/// Programs that only print, or that install the others.
const BYSTANDERS: &str = "cat delocate-listdeps dir echo grep ldd ls mkdir otool pip pip3 pwd set tee true";

/// Words that start the program after them, as in `python -m` and `pipx run`.
const STARTERS: &str = "env export set python python3 -m pipx uv uvx tool run";

/// The bundlers' options for what whlfactory does anyway, or that change only messages, checks and compression.
const NEEDLESS_OPTIONS: &str = "-w --wheel-dir -v -vv -vvv --verbose -z --zip-compression-level --only-plat --strip \
    --patcher --disable-isa-ext-check --allow-pure-python-wheel -k --check-archs --require-archs -d --dylibs-only \
    --require-target-macos-version --sanitize-rpaths --ignore-missing-dependencies --ignore-existing \
    --ignore-in-wheel --analyze-existing --analyze-existing-exes --with-mangle --no-diagnostic";

/// The command in the terms of `runtime`. The values may still have `$NAME` and `{project}`.
#[derive(Debug, Default, PartialEq)]
pub struct Repair {
    /// Names or globs of the libraries to leave out.
    pub external: Vec<String>,
    /// The libraries to ship even if nothing links them.
    pub bundle: Vec<String>,
    /// Each may be a list of folders, as in `PATH`.
    pub search: Vec<String>,
    pub platform_tag: Option<String>,
    /// The parts that would only check the wheel.
    pub checks: Vec<String>,
    /// The parts and the options that may change the wheel, and have no counterpart.
    pub unsupported: Vec<String>,
}

impl Repair {
    pub(super) fn parse(command: &str, os: Os) -> Result<Self> {
        let mut command = command.replace("\\\n", " ");
        if os == Os::Windows {
            // There a backslash is part of a path.
            command = command.replace('\\', "/");
        }
        let mut repair = Self::default();
        for part in simple_commands(&command, os) {
            repair.add_part(command[part].trim())?;
        }
        Ok(repair)
    }

    fn add_part(&mut self, part: &str) -> Result<()> {
        let words = words("repair-wheel-command", part)?;
        let mut rest = &words[..];
        while let [word, after @ ..] = rest {
            if let Some(assignment) = regex!(r"^(\w+)=(.*)").captures(word) {
                self.add_variable(&assignment[1], &assignment[2]);
            } else if !is_among(STARTERS, word)
                || after.first().is_some_and(|next| next.starts_with('-') && next != "-m")
            {
                break;
            }
            rest = after;
        }
        let program = rest.first().map_or("", |path| path.rsplit('/').next().unwrap_or(path));
        let arguments = rest.get(1..).unwrap_or_default();
        let is_bundler = BUNDLERS.contains(&program);
        let only_delivers =
            is_among("cp mv copy move", program) && arguments.first().is_some_and(|first| first == "{wheel}");
        let only_prints = is_among(BYSTANDERS, program)
            || is_bundler && arguments.iter().any(|argument| argument == "show");
        if regex!(r"\$\(|`").is_match(part) && !only_prints {
            self.unsupported.push(part.to_owned());
        } else if rest.is_empty() || only_prints || only_delivers {
            // There is nothing to carry over.
        } else if is_bundler {
            self.add_options(program, arguments);
        } else if CHECKERS.contains(&program) {
            self.checks.push(part.to_owned());
        } else {
            self.unsupported.push(part.to_owned());
        }
        Ok(())
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        if name.ends_with("LIBRARY_PATH") {
            self.search.push(value.to_owned());
        } else if name == "AUDITWHEEL_PLAT" {
            self.platform_tag = Some(value.to_owned());
        }
    }

    fn add_options(&mut self, bundler: &str, arguments: &[String]) {
        for (at, argument) in arguments.iter().enumerate().filter(|(_, argument)| argument.starts_with('-')) {
            let next = arguments.get(at + 1).map_or("", String::as_str);
            let (option, value) = argument.split_once('=').unwrap_or((argument, next));
            let items = value.split(';').filter(|item| !item.is_empty()).map(str::to_owned);
            match option {
                // delocate takes any part of a path.
                "--exclude" | "-e" if bundler == "delocate-wheel" => {
                    self.external.push(format!("*{}*", value.rsplit('/').next().unwrap_or_default()));
                }
                "--exclude" | "--no-dll" => self.external.extend(items),
                "--include" | "--add-dll" => self.bundle.extend(items),
                "--add-path" | "--ldpaths" => self.search.push(value.to_owned()),
                "--plat" => self.platform_tag = Some(value.to_owned()),
                _ if is_among(NEEDLESS_OPTIONS, option) => {}
                _ => self.unsupported.push(format!("{bundler} {option}")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bundlers_options_are_read() {
        let command = "set -ex; export LD_LIBRARY_PATH=/a:$X # it's there\n\
            python -m auditwheel repair --exclude libx.so.1 --exclude='liby*' \\\n --plat manylinux2014_x86_64 \
            -w {dest_dir} {wheel} 2>&1 | tee log && pipx run abi3audit {wheel} && delocate-wheel -e z";
        let expected = Repair {
            external: vec!["libx.so.1".into(), "liby*".into(), "*z*".into()],
            search: vec!["/a:$X".into()],
            platform_tag: Some("manylinux2014_x86_64".into()),
            checks: vec!["pipx run abi3audit {wheel}".into()],
            ..Repair::default()
        };
        assert_eq!(Repair::parse(command, Os::Linux).unwrap(), expected);

        let command = r#"delvewheel repair --no-dll a.dll;b.dll --add-path C:\b --include "c.dll;d.dll" --add-dll e.dll"#;
        let repair = Repair::parse(command, Os::Windows).unwrap();
        assert_eq!(repair.external, ["a.dll", "b.dll"]);
        assert_eq!(repair.search, ["C:/b"]);
        assert_eq!(repair.bundle, ["c.dll", "d.dll", "e.dll"]);
    }

    #[test]
    fn nothing_that_may_change_the_wheel_is_passed_over() {
        for (command, unsupported) in [
            ("auditwheel repair {wheel}; python fix.py {dest_dir}", "python fix.py {dest_dir}"),
            ("auditwheel repair {wheel} | sh -", "sh -"),
            ("bash repair.sh auditwheel", "bash repair.sh auditwheel"),
            ("python -c 'a; b'", "python -c 'a; b'"),
            ("env -i sh fix.sh", "env -i sh fix.sh"),
            ("auditwheel repair $(cat excludes) {wheel}", "auditwheel repair $(cat excludes) {wheel}"),
            ("auditwheel repair -L /lib {wheel}", "auditwheel -L"),
            ("delvewheel repair --no-mangle a.dll {wheel}", "delvewheel --no-mangle"),
        ] {
            assert_eq!(Repair::parse(command, Os::Linux).unwrap().unsupported, [unsupported]);
        }
    }
}
