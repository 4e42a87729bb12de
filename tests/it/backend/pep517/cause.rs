//! What a failed build shows.

use super::scripted;

/// A trial that fails, as many a setup.py has, and the lines that bury a cause.
const NOISE: &str = "write('trial.c', '#include <absent_trial.h>')
subprocess.run('cc -c trial.c; rm trial.c', shell=True)
def bury():
    for number in range(40): print(f'copying {number}.py -> build')
import atexit; atexit.register(bury)
";

#[test]
fn the_first_failed_compile_and_the_backends_warnings_come_first() {
    let project = scripted(&format!("{NOISE}print('Could not find geos-config executable.')\nmodule()"));
    project.append("core/second.c", "#include <numpy/absent.h>");
    let run = project.run("--python 3.11").exits(1).says("failed (exit status: 1)\n  core/second.c:");
    let run = run.says("the backend warned: Could not find geos-config").says("--with geos");
    assert!(!run.stderr.contains("copying") && !run.stderr.contains("absent_trial"), "{}", run.stderr);

    let link = scripted(&format!("{NOISE}module(more='-lnowhere')"));
    link.run("--python 3.11").exits(1).says("cannot find -lnowhere").says("--with nowhere");
}

#[test]
fn a_backend_that_goes_on_without_its_extension_shows_the_compilers_message() {
    let project = scripted("try: module()\nexcept Exception: print('falling back to pure Python')");
    project.append("core/second.c", "#include <yaml_absent.h>");
    let run = project.run("--python 3.11").exits(1).says("an extension failed to compile");
    run.says("yaml_absent.h: No such file").says("warned: falling back").says("--with yaml");

    project.write("whlfactory.yaml", "build: {accept: [failed-extension]}");
    project.build("--python 3.11 --no-test").says("went on after this failure:\n  core/second.c:");
}
