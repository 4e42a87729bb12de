//! Signals stop a run and all that it started, unless they were ignored at its start.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Project, judge};

/// Holds the named pipe `$PIPE` open until it is stopped. With `stubborn`, it leaves a child in a session of its own
/// that ignores SIGTERM.
const HANG: &str = "
import os, signal, sys, time
pipe = open(os.environ['PIPE'], 'w')
if 'stubborn' not in sys.argv or os.fork() == 0:
    if 'stubborn' in sys.argv:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print('started', file=pipe, flush=True)
time.sleep(60)
print('survived', file=pipe, flush=True)
";

/// A run, and a named pipe that ends when the run and every program that opened it have.
struct Watched {
    child: Child,
    pipe: BufReader<File>,
}

fn named_pipe(project: &Project, name: &str) -> PathBuf {
    let path = project.home.path().join(name);
    let _ = std::fs::remove_file(&path);
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    path
}

/// The shell command that hangs.
fn hang(project: &Project) -> String {
    project.write("hang.py", HANG);
    format!("{} '{}'", judge("python").display(), project.root.join("hang.py").display())
}

impl Watched {
    /// Returns when a program has written its first line to `$PIPE`.
    fn start(project: &Project, arguments: &str, ignored: &'static [i32]) -> Self {
        let path = named_pipe(project, "pipe");
        let writer = File::options().read(true).write(true).open(&path).unwrap();
        let mut pipe = BufReader::new(File::open(&path).unwrap());
        let mut command = project.command(arguments);
        let set_signals = move || {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                let action = if ignored.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL };
                // SAFETY: no handler is set.
                unsafe { libc::signal(signal, action) };
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(set_signals) };
        let child =
            command.env("PIPE", path).stdin(writer).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        drop(command);
        let (child, mut line) = (child.unwrap(), String::new());
        pipe.read_line(&mut line).unwrap();
        assert!(line == "started\n", "{:?}", child.wait_with_output());
        Self { child, pipe }
    }

    fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The exit code, standard output and standard error, once nothing is left running.
    fn end(mut self) -> (Option<i32>, String, String) {
        let (output, mut rest) = (self.child.wait_with_output().unwrap(), String::new());
        self.pipe.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code(), stdout, stderr)
    }
}

#[test]
fn the_signal_that_ended_a_program_is_reported() {
    let project = Project::lean("prepare: [sh -c 'kill -SEGV $$']");
    project.run("--python 3.11").exits(1).says("SIGSEGV");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_signal_that_was_ignored_at_the_start_stops_nothing() {
        let mut project = Project::lean("prepare: [sh wait.sh]");
        let go = named_pipe(&project, "go");
        project.write(
            "wait.sh",
            "exec 3<>\"$GO\"; echo started >\"$PIPE\"; read line <&3; kill -HUP $$; kill -INT $$",
        );
        let run =
            Watched::start(project.set("GO", &go), "--python 3.11 --no-test", &[libc::SIGHUP, libc::SIGINT]);
        run.send(Signal::HUP);
        run.send(Signal::INT);
        writeln!(File::options().read(true).write(true).open(go).unwrap()).unwrap();
        let (code, _, stderr) = run.end();
        assert!(code == Some(0) && project.dist().len() == 1, "{stderr}");
    }

    #[test]
    fn no_child_of_a_test_or_of_prepare_outlives_a_signal() {
        for (signal, code, recipe) in [
            (Signal::KILL, None, "test: {command: \"sh '${source}/hang.sh'\"}"),
            (Signal::HUP, Some(130), "prepare: [sh hang.sh]"),
        ] {
            let project = Project::lean(recipe);
            project.write("hang.sh", &format!("{} stubborn & wait", hang(&project)));
            let run = Watched::start(&project, "--python 3.11", &[]);
            run.send(signal);
            assert_eq!(run.end().0, code);
            assert_eq!(project.dist(), [""; 0]);
        }
    }

    #[test]
    fn a_run_that_is_blocked_still_ends() {
        let project = Project::lean("prepare: [sh -c 'echo started >\"$PIPE\"; exit 1']");
        // Nobody reads it, so the report can never be written.
        let report = named_pipe(&project, "unread");
        let run = Watched::start(&project, &format!("--python 3.11 --report '{}'", report.display()), &[]);
        run.send(Signal::TERM);
        assert_eq!(run.end().0, Some(130));
    }

    #[test]
    fn an_interrupted_probe_is_not_taken_for_a_missing_toolkit() {
        let project = Project::lean("flavours: {cpu: {}, cuda: {optional: true, gpu: {path: toolkit}}}");
        project.write("toolkit/bin/nvcc", &format!("#!/bin/sh\nexec {}", hang(&project)));
        fs_err::set_permissions(project.root.join("toolkit/bin/nvcc"), PermissionsExt::from_mode(0o755))
            .unwrap();
        for command in ["", "plan", "doctor"] {
            let run = Watched::start(&project, &format!("{command} --python 3.11"), &[]);
            run.send(Signal::TERM);
            assert_eq!(run.end(), (Some(130), String::new(), "error: interrupted\n".to_owned()), "{command}");
        }
    }

    #[test]
    fn a_signal_leaves_no_compiler_and_no_partial_wheel_and_the_run_can_go_on() {
        for (signal, code, lanes) in [
            (Signal::INT, Some(130), 2),
            (Signal::TERM, Some(130), 1),
            (Signal::KILL, None, 1),
            (Signal::KILL, None, 2),
        ] {
            let mut project = Project::guarded();
            let is_second_cell = "grep -q 'PY_MINOR_VERSION *12' ../slot/include/patchlevel.h";
            let script = format!(
                "if {is_second_cell} && test -p \"$PIPE\"; then exec {}; fi\nexec \"$@\"",
                hang(&project)
            );
            project.write("hang.sh", &script).cmake(
                "set_target_properties(_native PROPERTIES C_COMPILER_LAUNCHER \"sh;${CMAKE_SOURCE_DIR}/hang.sh\")",
            );
            let mut run = Watched::start(&project, &format!("--python 3.11,3.12 -j 3 --lanes {lanes}"), &[]);
            let mut first_wheel = String::new();
            BufReader::new(run.child.stdout.as_mut().unwrap()).read_line(&mut first_wheel).unwrap();
            run.send(signal);
            assert_eq!(run.end().0, code);
            assert_eq!(project.dist().len(), 1);
            // Without the variable, the first wheel would be out of date.
            let pipe = project.home.path().join("pipe");
            fs_err::remove_file(&pipe).unwrap();
            let run = project.set("PIPE", pipe).build("--python 3.11,3.12 --resume").has_no_warning();
            assert_eq!(run.column("compiled"), [0, 1]);
            assert!(!project.root.join("build/whlfactory/_lane2-default").exists());
        }
    }
}
