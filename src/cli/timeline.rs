//! `--timings`: one HTML page with each lane's cells, each cell's steps, the slowest compiles and the idle cores.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::event::Step;
use crate::html::escape;
use crate::run::{LaneSpan, Report};
use crate::system::process::secrets::mask;

const SLOWEST: usize = 20;
/// By this, an earlier page is told from a file of the user's.
pub const TITLE: &str = "<title>whlfactory timings</title>";
const PAGE: &str = include_str!("timeline.html");

pub fn page(report: &Report, source: &Path) -> String {
    let busy = busy_jobs(report);
    let summary = format!(
        "{:.1} s with {} jobs; {} of their time was idle.",
        report.seconds,
        report.jobs,
        idle(report, &busy, 0.0, report.seconds)
    );
    let parts = [
        summary,
        lane_rows(report) + &step_rows(report),
        busy_lane(report, &busy),
        cell_rows(report, &busy),
        slowest_rows(report, source),
    ];
    // One pass, so that a file's name is never taken for a slot of the page.
    PAGE.split("{}")
        .zip(parts.iter().map(String::as_str).chain([""]))
        .flat_map(|(fixed, part)| [fixed, part])
        .collect()
}

/// How many jobs are at work from each moment on.
fn busy_jobs(report: &Report) -> Vec<(f64, f64)> {
    let level = |pair: &[(Duration, Duration)]| {
        let (span, worked) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
        (
            pair[0].0.as_secs_f64(),
            (worked.as_secs_f64() / span.as_secs_f64().max(f64::EPSILON)).min(report.jobs as f64),
        )
    };
    report.timeline.worked.windows(2).map(level).chain([(report.seconds, 0.0)]).collect()
}

fn idle(report: &Report, busy: &[(f64, f64)], from: f64, to: f64) -> String {
    let worked: f64 =
        busy.windows(2).map(|pair| (pair[1].0.min(to) - pair[0].0.max(from)).max(0.0) * pair[0].1).sum();
    format!("{:.0}%", 100.0 * (1.0 - worked / ((to - from) * report.jobs as f64).max(f64::EPSILON)))
}

/// A row for what comes before the cells, and one for each lane.
fn lane_rows(report: &Report) -> String {
    let mut rows: BTreeMap<(Option<&str>, usize), String> = BTreeMap::new();
    for LaneSpan { name, lane, start, took } in &report.timeline.lanes {
        let flavour = (*lane > 0).then(|| name.rsplit_once('/').map_or("", |(flavour, _)| flavour));
        let class = if *lane > 0 { "cell" } else { "environment" };
        *rows.entry((flavour, *lane)).or_default() += &bar(report, class, name, *start, *took, name);
    }
    let title =
        |flavour: Option<&str>, lane| flavour.map_or("start".to_owned(), |it| format!("{it} lane {lane}"));
    rows.into_iter().map(|((flavour, lane), bars)| row(title(flavour, lane).trim(), &bars)).collect()
}

fn step_rows(report: &Report) -> String {
    let of_cell = |id: &String| {
        let spans = report.timeline.steps.iter().filter(|span| span.cell == *id);
        let bars = spans.map(|it| bar(report, it.step.name(), it.step.name(), it.start, it.took, ""));
        row(id, &String::from_iter(bars))
    };
    report.cells.iter().map(|cell| of_cell(&cell.id)).collect()
}

fn row(title: &str, bars: &str) -> String {
    format!("<b>{}</b><div>{bars}</div>\n", escape(title))
}

fn bar(report: &Report, class: &str, name: &str, start: Duration, took: Duration, label: &str) -> String {
    let [start, took] = [start, took].map(|time| time.as_secs_f64());
    let [left, width] = [start, took].map(|seconds| 100.0 * seconds / report.seconds.max(f64::EPSILON));
    let (name, label) = (escape(name), escape(label));
    format!(
        r#"<i class="{class}" style="left:{left:.2}%;width:{width:.2}%" title="{name}: {took:.2} s, from {start:.2} s">{label}</i>"#
    )
}

fn busy_lane(report: &Report, busy: &[(f64, f64)]) -> String {
    let outline = String::from_iter(
        busy.iter().map(|(time, jobs)| format!("H{time:.3}V{:.2}", report.jobs as f64 - jobs)),
    );
    let (jobs, seconds) = (report.jobs, report.seconds);
    format!(
        r#"<svg viewBox="0 0 {seconds} {jobs}" preserveAspectRatio="none"><path d="M0 {jobs}{outline}Z"/></svg><b></b><p><span>0 s</span><span>{:.1} s</span><span>{seconds:.1} s</span></p>"#,
        seconds / 2.0
    )
}

fn cell_rows(report: &Report, busy: &[(f64, f64)]) -> String {
    let steps =
        [Step::Environment, Step::Configure, Step::Guard, Step::Build, Step::Stage, Step::Pack, Step::Test];
    let row = |cell: &crate::run::CellReport| {
        let span = |step| report.timeline.steps.iter().find(|span| span.cell == cell.id && span.step == step);
        let times = steps.map(|step| {
            cell.steps.get(&step).map_or("<td>".to_owned(), |seconds| format!("<td>{seconds:.2}"))
        });
        let in_tree = span(Step::Configure).zip(span(Step::Build));
        let idle = in_tree.map_or(String::new(), |(first, last)| {
            idle(report, busy, first.start.as_secs_f64(), (last.start + last.took).as_secs_f64())
        });
        format!("<tr><th>{}{}<td>{}<td>{idle}\n", escape(&cell.id), times.concat(), cell.build.compiled)
    };
    report.cells.iter().map(row).collect()
}

fn slowest_rows(report: &Report, source: &Path) -> String {
    let mut commands: Vec<_> = report.timeline.commands.iter().collect();
    commands.sort_by_key(|command| std::cmp::Reverse(command.took));
    let rows = commands.into_iter().take(SLOWEST).map(|command| {
        let file = command.file.strip_prefix(source).unwrap_or(&command.file).to_string_lossy();
        let kind = if command.is_compile { "compile" } else { "link or generate" };
        format!(
            "<tr><th>{}<td>{kind}<td>{}<td>{:.2}\n",
            escape(&mask(&file)),
            escape(&command.cell),
            command.took.as_secs_f64()
        )
    });
    rows.collect()
}
