//! Random changes, interruptions and edits during builds. After each, resumed wheels must have a clean build's bytes.

mod edits;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use edits::Editor;
use rustix::process::{Pid, Signal, kill_process};

const PYTHONS: [&str; 5] = ["3.11", "3.12", "3.11", "3.11,3.12", "3.12,3.11"];
const WIDTHS: [&str; 4] = ["--lanes 1", "--lanes 1 -j 1", "--lanes 2", "--lanes 2 -j 6"];
const SIGNALS: [Signal; 5] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::KILL];

/// Starts a run, and at a random line of its output stops it or edits the project.
fn disturb(editor: &mut Editor, arguments: &str) {
    let mut command = editor.project.command(&format!("{arguments} --verbose"));
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
    let mut pass = |count: usize| _ = lines.by_ref().take(count).count();
    pass(editor.below(70));
    match editor.below(4) {
        0 => editor.change_a_file(),
        1 => {
            let undo = editor.change_for_a_while();
            pass(editor.below(40));
            editor.undo(undo);
        }
        _ => {
            let signal = SIGNALS[editor.below(SIGNALS.len())];
            editor.diary.push(format!("{signal:?}"));
            kill_process(Pid::from_child(&run), signal).unwrap();
        }
    }
    pass(usize::MAX);
    // It may fail, with its files changing under it.
    assert_ne!(run.wait().unwrap().code(), Some(101), "{:#?}", editor.diary);
}

fn take_steps(seed: u8, steps: usize) {
    let mut editor = Editor::new(seed);
    for step in 0..steps {
        editor.diary.push(format!("seed {seed}, step {step}"));
        (0..=editor.below(3)).for_each(|_| editor.change());
        let width = WIDTHS[editor.below(WIDTHS.len())];
        editor.diary.push(width.to_owned());
        let arguments = |pythons| format!("--python {pythons} --resume --no-test {width}");
        let mut pythons = PYTHONS[editor.below(PYTHONS.len())];
        if editor.below(3) == 0 {
            disturb(&mut editor, &arguments(pythons));
            if editor.below(2) == 0 {
                editor.change();
                pythons = PYTHONS[editor.below(PYTHONS.len())];
            }
        }

        let judged = editor.below(pythons.split(',').count());
        let (project, story) =
            (&editor.project, editor.diary[editor.diary.len().saturating_sub(30)..].join("\n"));
        let resumed = project.run(&arguments(pythons));
        assert!(resumed.code == 0 && !resumed.stderr.contains("warning:"), "{story}\n{}", resumed.stderr);
        let python = pythons.split(',').nth(judged).unwrap();
        let clean =
            project.build(&format!("--python {python} --no-test --build-dir ../clean -o ../clean-dist"));
        let [ours, right] =
            [&resumed.wheels()[judged], &clean.wheels()[0]].map(|it| crate::harness::members(it));
        let differing =
            Vec::from_iter(ours.keys().chain(right.keys()).filter(|it| ours.get(*it) != right.get(*it)));
        assert_eq!(resumed.column("sha256")[judged], clean.column("sha256")[0], "{differing:?}\n{story}");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_few_steps() {
        take_steps(0, 4);
    }

    #[test]
    fn more_steps() {
        take_steps(1, 16);
    }
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn a_thousand_steps() {
    std::thread::scope(|scope| {
        for seeds in [2..7, 7..12] {
            scope.spawn(|| seeds.for_each(|seed| take_steps(seed, 100)));
        }
    });
}
