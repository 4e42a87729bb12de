//! Shows a run's events: bars on a terminal, plain lines anywhere else.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, Weak};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::github;
use super::print::{print_message, print_path};
use crate::error::Error;
use crate::event::{Event, Observer, Step};
use crate::system::process::secrets::mask;

/// How often a long step prints a line when there are no bars. CI systems stop a job that is silent for long.
const HEARTBEAT: Duration = Duration::from_secs(15);

static SOURCE: OnceLock<PathBuf> = OnceLock::new();

/// How much a run prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// The observer that prints a run's events.
pub struct Terminal {
    verbosity: Verbosity,
    bars: Option<MultiProgress>,
    running: Arc<Steps>,
    heartbeat: Once,
}

/// The steps that are running, by their cell.
type Steps = Mutex<HashMap<(String, Step), Running>>;

struct Running {
    bar: Option<ProgressBar>,
    started: Instant,
    last_line: Instant,
    /// How far it has come: a count, or the last line of `prepare`.
    progress: String,
}

impl Terminal {
    pub fn new(verbosity: Verbosity) -> Self {
        let plain =
            std::env::var_os("CI").is_some() || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let has_bars = verbosity == Verbosity::Normal && std::io::stderr().is_terminal() && !plain;
        let bars = has_bars.then(MultiProgress::new);
        Self { verbosity, bars, running: Arc::default(), heartbeat: Once::new() }
    }

    fn above_bars(&self, print: impl FnOnce()) {
        match &self.bars {
            Some(bars) => bars.suspend(print),
            None => print(),
        }
    }

    fn say(&self, line: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.above_bars(|| print_message(line));
        }
    }

    fn running(&self) -> MutexGuard<'_, HashMap<(String, Step), Running>> {
        self.running.lock().expect("the map is whole")
    }

    fn start(&self, cell: &str, step: Step) {
        let bar = self.bars.as_ref().map(|bars| {
            let bar = ProgressBar::no_length().with_style(bar_style("{spinner} {elapsed} {wide_msg}"));
            let bar = bars.add(bar.with_prefix(format!("{cell} {}", step.name())));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        if bar.is_none() && step == Step::Build {
            self.say(&format!("{cell}: building"));
        }
        if bar.is_none() && self.verbosity != Verbosity::Quiet {
            let steps = Arc::downgrade(&self.running);
            self.heartbeat.call_once(|| drop(std::thread::spawn(move || beat(&steps))));
        }
        let now = Instant::now();
        let running = Running { bar, started: now, last_line: now, progress: String::new() };
        self.running().insert((cell.to_owned(), step), running);
    }

    fn advance(&self, cell: &str, step: Step, done: u64, total: u64) {
        let mut running = self.running();
        let Some(running) = running.get_mut(&(cell.to_owned(), step)) else { return };
        if let Some(bar) = &running.bar {
            if bar.length().is_none() {
                let counts =
                    if step == Step::Pack { "{decimal_bytes}/{decimal_total_bytes}" } else { "{pos}/{len}" };
                bar.set_style(bar_style(&format!("[{{wide_bar}}] {counts} {{elapsed}}")));
            }
            bar.set_length(total);
            bar.set_position(done);
        } else {
            let amount =
                |count| if step == Step::Pack { super::table::size(count) } else { count.to_string() };
            running.progress = format!("{} of {}", amount(done), amount(total));
        }
    }

    /// Nothing else runs during `prepare`, so a line of output is its own, and is all that tells of its progress.
    fn note_output(&self, line: &str) {
        for ((_, step), running) in self.running().iter_mut() {
            if *step != Step::Prepare || line.is_empty() || line.starts_with("$ ") {
                continue;
            }
            // A progress meter writes many versions of its line.
            let shown = console::strip_ansi_codes(line.rsplit('\r').next().unwrap_or(line));
            running.progress = mask(&shown).replace(char::is_control, " ");
            if let Some(bar) = &running.bar {
                bar.set_message(running.progress.clone());
            }
        }
    }

    fn finish(&self, cell: &str, step: Step, took: Duration, ok: bool) {
        let bar = self.running().remove(&(cell.to_owned(), step)).and_then(|running| running.bar);
        if let Some(bar) = &bar {
            bar.finish_and_clear();
        }
        if self.verbosity == Verbosity::Verbose || !ok {
            self.say(&format!(
                "{cell}: {} {} {:.1} s",
                step.name(),
                if ok { "done in" } else { "stopped after" },
                took.as_secs_f64()
            ));
        }
    }
}

impl Observer for Terminal {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Note(note) => self.say(note),
            // After a signal no program starts, so whatever was looked for seems to be missing.
            Event::Warning(_) if super::signals::was_received() => {}
            Event::Warning(warning) => self.above_bars(|| {
                print_message(&format!("{} {warning}", style("warning:").for_stderr().yellow().bold()));
                annotate("warning", warning);
            }),
            Event::Output(line) if self.verbosity == Verbosity::Verbose => self.say(line),
            Event::Output(line) => self.note_output(line),
            Event::Started { cell, step } => self.start(cell, step),
            Event::Progress { cell, step, done, total } => self.advance(cell, step, done, total),
            Event::Finished { cell, step, took, ok } => self.finish(cell, step, took, ok),
            Event::Wheel(path) => self.above_bars(|| print_path(path)),
        }
    }
}

/// Prints a line now and then for each long step, until the terminal is gone.
fn beat(steps: &Weak<Steps>) {
    loop {
        std::thread::sleep(HEARTBEAT / 10);
        let Some(steps) = steps.upgrade() else { return };
        for ((cell, step), running) in steps.lock().expect("the map is whole").iter_mut() {
            if running.last_line.elapsed() >= HEARTBEAT {
                running.last_line = Instant::now();
                let seconds = running.started.elapsed().as_secs();
                let line = format!("{cell}: {}, {seconds} s so far: {}", step.name(), running.progress);
                print_message(line.trim_end_matches(": "));
            }
        }
    }
}

fn bar_style(rest: &str) -> ProgressStyle {
    ProgressStyle::with_template(&format!("{{prefix:24}} {rest}"))
        .expect("a valid template")
        .progress_chars("=> ")
}

pub fn show_error(error: &Error) {
    print_message(&format!("{} {error}", style("error:").for_stderr().red().bold()));
    annotate("error", error);
}

/// Says where the relative paths in tools' messages start.
pub fn set_source(folder: &Path) {
    SOURCE.get_or_init(|| folder.to_owned());
}

fn annotate(level: &str, error: &Error) {
    if github::is_in_actions() {
        github::annotate(level, error, SOURCE.get().map_or(Path::new(""), PathBuf::as_path));
    }
}

/// A path from the current folder, if it is under it.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
