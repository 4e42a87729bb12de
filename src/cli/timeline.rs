//! `--timings`: one HTML page with each cell's steps, the slowest compiles and the idle cores.

use std::path::Path;

use crate::event::Step;
use crate::html::escape;
use crate::run::Report;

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
        cell_lanes(report),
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

/// How many jobs are at work from each moment on. A step that is not Ninja's counts as one.
fn busy_jobs(report: &Report) -> Vec<(f64, usize)> {
    let steps = report
        .timeline
        .steps
        .iter()
        .filter(|span| span.step != Step::Build)
        .map(|span| (span.start, span.took));
    let spans = steps.chain(report.timeline.commands.iter().map(|command| (command.start, command.took)));
    let mut changes: Vec<_> = spans.flat_map(|(start, took)| [(start, 1), (start + took, -1)]).collect();
    changes.sort();
    let mut busy = 0_i64;
    let level = |(time, change): (std::time::Duration, i64)| {
        busy += change;
        (time.as_secs_f64(), busy.clamp(0, report.jobs as i64) as usize)
    };
    changes.into_iter().map(level).collect()
}

fn idle(report: &Report, busy: &[(f64, usize)], from: f64, to: f64) -> String {
    let worked: f64 = busy
        .windows(2)
        .map(|pair| (pair[1].0.min(to) - pair[0].0.max(from)).max(0.0) * pair[0].1 as f64)
        .sum();
    format!("{:.0}%", 100.0 * (1.0 - worked / ((to - from) * report.jobs as f64).max(f64::EPSILON)))
}

fn cell_lanes(report: &Report) -> String {
    let percent = |seconds: f64| 100.0 * seconds / report.seconds.max(f64::EPSILON);
    let lane = |id: &String| {
        let bars = report.timeline.steps.iter().filter(|span| span.cell == *id).map(|span| {
            let (name, start, took) = (span.step.name(), span.start.as_secs_f64(), span.took.as_secs_f64());
            format!(r#"<i class="{name}" style="left:{:.2}%;width:{:.2}%" title="{name}: {took:.2} s, from {start:.2} s"></i>"#, percent(start), percent(took))
        });
        format!("<b>{}</b><div>{}</div>\n", escape(id), String::from_iter(bars))
    };
    report.cells.iter().map(|cell| lane(&cell.id)).collect()
}

fn busy_lane(report: &Report, busy: &[(f64, usize)]) -> String {
    let outline =
        String::from_iter(busy.iter().map(|(time, jobs)| format!("H{time:.3}V{}", report.jobs - jobs)));
    let (jobs, seconds) = (report.jobs, report.seconds);
    format!(
        r#"<svg viewBox="0 0 {seconds} {jobs}" preserveAspectRatio="none"><path d="M0 {jobs}{outline}Z"/></svg><b></b><p><span>0 s</span><span>{:.1} s</span><span>{seconds:.1} s</span></p>"#,
        seconds / 2.0
    )
}

fn cell_rows(report: &Report, busy: &[(f64, usize)]) -> String {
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
            escape(&file),
            escape(&command.cell),
            command.took.as_secs_f64()
        )
    });
    rows.collect()
}
