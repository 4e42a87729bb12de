//! Follows a page of the docs as a reader does: writes its files, runs its commands, and compares what they print.

use std::path::Path;

use regex::{Regex, regex};

use super::interpreters::python;
use super::project::Project;

/// Hides what differs between machines: times, sizes, the platform tag, a cache's hits, and so the width of columns.
fn portable(text: &str) -> String {
    let text = regex!(r"[\d.]+ (s|kB)\b|manylinux_\w+").replace_all(text, "_");
    let text = regex!(r" \(\d+ cached\)").replace_all(&text, "");
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// The lines that the page shows must be printed in their order. `...` stands for any text.
fn check(project: &Project, command: &str, shown: &str) {
    let output = project.shell(&format!("exec 2>&1; {command}")).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.success(), !shown.contains("error:"), "$ {command}\n{printed}");
    assert!(!printed.contains("warning:"), "$ {command}\n{printed}");

    let printed_lines = portable(&printed);
    let mut printed_lines = printed_lines.lines();
    for line in portable(shown).lines().filter(|line| *line != "...") {
        let pattern = Regex::new(&format!("^{}$", regex::escape(line).replace(r"\.\.\.", ".*"))).unwrap();
        assert!(printed_lines.any(|line| pattern.is_match(line)), "$ {command}\nlacks {line:?}:\n{printed}");
    }
}

pub fn follow(project: &mut Project, page: &str) {
    project.prefer(python("3.12").executable.parent().unwrap());
    project.prefer(Path::new(env!("CARGO_BIN_EXE_whlfactory")).parent().unwrap());

    // Every block is a session, or a file or an edit that follows the file's name.
    let blocks = Regex::new(r"(?ms)(?:^`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```").unwrap();
    for block in blocks.captures_iter(page) {
        let text = &block[3];
        let marked = |sign| text.lines().filter_map(|line| line.strip_prefix(sign)).collect::<String>();
        match (block.get(1).map(|name| name.as_str()), &block[2]) {
            (Some(name), "diff") => _ = project.replace(name, &marked('-'), &marked('+')),
            (Some(name), _) => _ = project.write(name, text),
            (None, "console") => {
                for step in format!("\n{text}").split("\n$ ").skip(1) {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    check(project, command, shown);
                }
            }
            (None, _) => panic!("this block has no file name:\n{text}"),
        }
    }
}
