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

/// How many jobs are at work from a moment on, until the next `Load`.
struct Load {
    /// In seconds from the start of the run.
    since: f64,
    jobs: f64,
}

fn busy_jobs(report: &Report) -> Vec<Load> {
    let mut loads = Vec::new();
    for [(start, worked_before), (end, worked_after)] in report.timeline.worked.array_windows() {
        let span = (*end - *start).as_secs_f64().max(f64::EPSILON);
        let worked = (*worked_after - *worked_before).as_secs_f64();
        loads.push(Load { since: start.as_secs_f64(), jobs: (worked / span).min(report.jobs as f64) });
    }
    // `prepare` holds one job, but nothing else may run, and its commands use as many cores as they like.
    if let Some(span) = report.timeline.prepare() {
        let start = span.start.as_secs_f64();
        let end = (span.start + span.took).as_secs_f64();
        let afterwards = loads.iter().rfind(|load| load.since <= end).map_or(0.0, |load| load.jobs);
        loads.retain(|load| !(start..=end).contains(&load.since));
        loads
            .extend([Load { since: start, jobs: report.jobs as f64 }, Load { since: end, jobs: afterwards }]);
        loads.sort_by(|one, other| one.since.total_cmp(&other.since));
    }
    loads.push(Load { since: report.seconds, jobs: 0.0 });
    loads
}

/// The share of the jobs' time that was idle between two moments, as a percentage.
fn idle(report: &Report, busy: &[Load], from: f64, to: f64) -> String {
    let mut worked = 0.0;
    for [load, next] in busy.array_windows() {
        let overlap = (next.since.min(to) - load.since.max(from)).max(0.0);
        worked += overlap * load.jobs;
    }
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
    let title = |flavour: Option<&str>, lane| {
        flavour.map_or("start".to_owned(), |name| format!("{name} lane {lane}"))
    };
    rows.into_iter().map(|((flavour, lane), bars)| row(title(flavour, lane).trim(), &bars)).collect()
}

fn step_rows(report: &Report) -> String {
    let of_cell = |id: &String| {
        let spans = report.timeline.steps.iter().filter(|span| span.cell == *id);
        let bars =
            spans.map(|span| bar(report, span.step.name(), span.step.name(), span.start, span.took, ""));
        row(id, &String::from_iter(bars))
    };
    report.cells.iter().map(|cell| of_cell(&cell.id)).collect()
}

fn row(title: &str, bars: &str) -> String {
    format!("<b>{}</b><div>{bars}</div>\n", escape(title))
}

fn bar(report: &Report, class: &str, name: &str, start: Duration, took: Duration, label: &str) -> String {
    let start = start.as_secs_f64();
    let took = took.as_secs_f64();
    let percent = |seconds: f64| 100.0 * seconds / report.seconds.max(f64::EPSILON);
    let left = percent(start);
    let width = percent(took);
    let name = escape(name);
    let label = escape(label);
    format!(
        r#"<i class="{class}" style="left:{left:.2}%;width:{width:.2}%" title="{name}: {took:.2} s, from {start:.2} s">{label}</i>"#
    )
}

fn busy_lane(report: &Report, busy: &[Load]) -> String {
    let Report { jobs, seconds, .. } = *report;
    let outline = String::from_iter(
        busy.iter().map(|load| format!("H{:.3}V{:.2}", load.since, jobs as f64 - load.jobs)),
    );
    format!(
        r#"<svg viewBox="0 0 {seconds} {jobs}" preserveAspectRatio="none"><path d="M0 {jobs}{outline}Z"/></svg><b></b><p><span>0 s</span><span>{:.1} s</span><span>{seconds:.1} s</span></p>"#,
        seconds / 2.0
    )
}

fn cell_rows(report: &Report, busy: &[Load]) -> String {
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
