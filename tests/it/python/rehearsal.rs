//! The rehearsal of setuptools' compiles is only a short cut: it never hangs, and leaves no trace.

use crate::backend::pep517::with_setup_py;
use crate::harness::{Process, judge, scratch};

/// Runs `code` with the rehearsal's functions in scope.
fn with_rehearsal(code: &str) -> String {
    let folder = scratch();
    let script = format!("{}\n{code}", include_str!("../../../src/python/ahead.py"));
    let python = Process::new(judge("python")).args(["-c", &script]).current_dir(folder.path());
    python.output().unwrap().trim().to_owned()
}

#[test]
fn one_that_runs_out_of_time_is_ended_and_the_work_is_done_without_it() {
    let said = with_rehearsal(
        "PATIENCE = 0
def work():
    if rehearsal:
        threading.Event().wait()
    return 'done'
print(ahead_of(work, False), can_rehearse(True))
try:
    os.wait()
except ChildProcessError:
    print('no child')",
    );
    assert_eq!(said, "done False\nno child");
}

#[test]
fn it_neither_reads_nor_writes_a_file_that_was_open_before() {
    let said = with_rehearsal(
        "with open('input', 'w') as file:
    file.write('ab')
source, log = open('input', 'rb', buffering=0), open('log', 'wb', buffering=0)
ahead_of(lambda: log.write(source.read(1) + b'!'), False)
print(open('log').read())",
    );
    assert_eq!(said, "a!");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_setup_py_may_wait_for_threads_of_its_own() {
        let pooled = "import os
from multiprocessing.pool import ThreadPool
from setuptools.command.build_ext import build_ext
pool = ThreadPool(2)
class Pooled(build_ext):
    def build_extension(self, extension):
        extension.sources = pool.map(os.path.normpath, extension.sources)
        super().build_extension(extension)";
        let project = with_setup_py(pooled, "cmdclass={'build_ext': Pooled}");
        assert_eq!(project.build("--python 3.11 --no-test").column("compiled"), [3]);
    }
}
