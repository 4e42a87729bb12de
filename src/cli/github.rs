//! What GitHub Actions reads: a matrix, folded logs, annotations and the step's summary.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use regex::{Captures, regex};

use super::print::print_message;
use crate::error::{Error, Result};
use crate::plan::Release;
use crate::run::Report;
use crate::system::process::secrets::mask;

/// GitHub shows no more of one step's errors.
const MOST_ANNOTATIONS: usize = 10;

/// How GCC and Clang, MSVC and nvcc, CMake, and rustc and our own excerpts name a place.
fn place_in(line: &str) -> Option<Captures<'_>> {
    let patterns = [
        regex!(r"^(?<file>.+?):(?<line>\d+)(:\d+)?: (fatal )?error: (?<text>.+)"),
        regex!(r"^(?<file>.+?)\((?<line>\d+)(,\d+)?\) ?: (fatal |catastrophic )?error:? (?<text>.+)"),
        regex!(r"^CMake Error at (?<file>.+?):(?<line>\d+)"),
        regex!(r"^\s*--> (?<file>.+?):(?<line>\d+):\d+$"),
    ];
    patterns.iter().find_map(|pattern| pattern.captures(line))
}

pub fn matrix(matrix: &Release) -> Result<String> {
    let mut include = Vec::new();
    for job in matrix.merged_jobs() {
        let runner = job.runner.as_ref().ok_or_else(|| {
            Error::input(format!("GitHub has no runner for {}", job.platform))
                .hint("name one in the recipe's `runners`")
        })?;
        let python: Vec<String> = job.python.iter().map(ToString::to_string).collect();
        include.push(serde_json::json!({
            "name": job.name,
            "platform": job.platform,
            "flavour": job.flavour.as_deref().unwrap_or_default(),
            "python": python.join(","),
            "runner": runner,
            "test_runner": job.test_runner.unwrap_or_default(),
            "optional": job.optional,
            "manylinux": job.manylinux.unwrap_or_default(),
        }));
    }
    // One line, as GITHUB_OUTPUT takes it.
    Ok(serde_json::json!({ "include": include }).to_string())
}

pub fn is_in_actions() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// Prints each cell's log as a folded group. Cells run at the same time, so this waits for the end.
pub fn fold_logs(report: &Report) {
    for cell in report.cells.iter().filter(|cell| cell.seconds > 0.0) {
        let Ok(log) = std::fs::File::open(&cell.log) else { continue };
        // A random token, so that nothing that a tool printed can pass for a workflow command.
        let token = format!("{:016x}", RandomState::new().hash_one(&cell.id));
        let title = escape(&format!("the log of {}", cell.id));
        print_message(&format!("::group::{title}\n::stop-commands::{token}"));
        for line in BufReader::new(log).lines().map_while(std::io::Result::ok) {
            print_message(&line);
        }
        print_message(&format!("::{token}::\n::endgroup::"));
    }
}

/// `level` is `error` or `warning`. Relative paths start at `source`.
pub fn annotate(level: &str, error: &Error, source: &Path) {
    let workspace = std::env::var_os("GITHUB_WORKSPACE").unwrap_or_default();
    let whole = error.to_string();
    let property = |text: &str| escape(text).replace(':', "%3A").replace(',', "%2C");
    let title = property(&error.message);
    let lines = error.details.iter().flat_map(|detail| detail.lines());
    let places = Vec::from_iter(lines.filter_map(place_in).take(MOST_ANNOTATIONS));
    if places.is_empty() {
        print_message(&format!("::{level} title={title}::{}", escape(&whole)));
    }
    for place in places {
        let file = crate::system::files::normalize(&source.join(&place["file"]));
        let file = file.strip_prefix(&workspace).unwrap_or(&file).to_string_lossy().replace('\\', "/");
        let text = place.name("text").map_or(whole.as_str(), |text| text.as_str());
        print_message(&format!(
            "::{level} file={},line={},title={title}::{}",
            property(&file),
            &place["line"],
            escape(text)
        ));
    }
}

/// Adds a table in Markdown to the step's summary.
pub fn summarise<const N: usize>(headings: [&str; N], rows: &[[String; N]], closing: &str) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let mut text = line(headings.map(|heading| heading.trim_start_matches('>').to_owned()));
    text += &line(headings.map(|heading| if heading.starts_with('>') { "---:" } else { "---" }.to_owned()));
    text.extend(rows.iter().map(|row| line(row.each_ref().map(|cell| cell.replace('_', "\\_")))));
    let mut summary = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
    Ok(writeln!(summary, "\n{text}\n{closing}")?)
}

/// Secrets are masked first, since escaping changes their spelling.
fn escape(text: &str) -> String {
    mask(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
