//! Real setuptools.

use super::{BOTH, with_setup_py, with_setup_py_and_python_h};
use crate::harness::{CHECKED, evaluate, member, named_pipe, payload, script};
use crate::project::scikit_build::{assert_same_wheel, peer_build};

#[test]
fn a_setup_py_gives_its_own_wheel_and_compiles_the_core_once_for_all_releases() {
    let project = with_setup_py_and_python_h("", "python_requires='>=3.6'");
    let peers = project.home.path().join("peer");
    let theirs = peer_build(&project.root, "3.12", "--wheel", &peers);
    // That build has left its folders behind, and pip would now ship this file.
    let lib = format!("build/lib.linux-{}-cpython-312", std::env::consts::ARCH);
    assert!(project.root.join(&lib).is_dir());
    project.write(&format!("{lib}/sample/stale.py"), "").write("whlfactory.yaml", CHECKED);

    let run = project.build("--python 3.6,3.10,3.12").has_no_warning();
    assert_eq!(run.column("compiled"), [3, 1, 1]);
    assert_same_wheel(&run.wheels()[2], &theirs);
    assert_eq!(member(&run.wheels()[2], "METADATA"), member(&theirs, "METADATA"));
    assert_eq!(project.build("--python 3.12").column("sha256")[0], run.column("sha256")[2]);
}

#[test]
fn with_no_list_of_interpreters_it_is_asked_which_it_allows() {
    let project =
        with_setup_py("import os\nos.environ['PATH'] = '/usr/bin:/bin'", "python_requires='==3.11.*'");
    // The compiles are seen on another PATH too.
    assert_eq!(project.build("").has_no_warning().names(), ["sample-1.0-cp311-cp311"]);
    assert!(!project.root.join("src/sample.egg-info").exists());
}

/// The project's own `_compile` writes a header before each file.
const OWN_COMPILE: &str = "
from setuptools.command.build_ext import build_ext
class Own(build_ext):
    def build_extensions(self):
        usual = self.compiler._compile
        def compile(obj, source, *rest):
            open('core/turn.h', 'w').write('#define TURN %d\\n' % len(source))
            usual(obj, source, *rest)
        self.compiler._compile = compile
        super().build_extensions()";

#[test]
fn files_compile_side_by_side() {
    let own = OWN_COMPILE.replace("open('core/turn.h', 'w').write", "str");
    let apart = "extensions = [Extension('sample.' + it[5:-2], [it]) for it in sources[1:]]";
    for (before, more) in [("", ""), (apart, ""), (&own, "cmdclass={'build_ext': Own}")] {
        let mut project = with_setup_py(before, more);
        let home = project.home.path().to_owned();
        let _pipes = ["first", "second"].map(|name| named_pipe(&home.join(name)));
        // Each of the two waits until the other has started.
        let meet = |own: &str, other: &str| {
            format!(
                "*' -c '*{own}.c*) echo > \"${{0%/*}}/{other}\"; timeout 60 head -n 1 \"${{0%/*}}/{own}\" || exit;;"
            )
        };
        let cases = [meet("first", "second"), meet("second", "first")].join("\n");
        script(&home.join("wrapper"), &format!("case \"$*\" in\n{cases}\nesac\nexec gcc \"$@\""));
        let run = project.set("CC", home.join("wrapper")).build("--python 3.11 -j 2 --no-test");
        assert_eq!(run.column("compiled"), [if before == apart { 2 } else { 3 }]);
    }
}

#[test]
fn two_extensions_with_one_source_keep_their_own_code() {
    let extensions = "extensions = [Extension(f'sample.{it}', ['./value.c' if it == 'a' else 'value.c', 'core/first.c'], define_macros=[('VALUE', str(ord(it)))]) for it in 'ab']";
    let read = "import ctypes, glob, sample; print(*[ctypes.c_int.in_dll(ctypes.CDLL(it), 'value').value for it in sorted(glob.glob(sample.__path__[0] + '/*.so'))])";
    for (before, more, values) in [("", "", "97 98"), (OWN_COMPILE, "cmdclass={'build_ext': Own}", "106 105")]
    {
        let project = with_setup_py(&format!("{extensions}{before}"), more);
        project.write("value.c", "#include \"core/turn.h\"\nint value = VALUE + TURN;");
        project.write("core/turn.h", "#define TURN 0").write("src/sample/__init__.py", "");
        let run = project.build("--python 3.8,3.12 --no-test");
        assert_eq!(
            [evaluate(&run.wheels()[0], "3.8", read), evaluate(&run.wheels()[1], "3.12", read)],
            [values; 2]
        );
    }
}

#[test]
fn a_core_from_cmake_or_make_is_shared() {
    let own = |commands: &str| {
        format!(
            "import os, subprocess
from setuptools.command.build_ext import build_ext
class Own(build_ext):
    def run(self):
        os.makedirs(self.build_temp)
        subprocess.run('{commands}', shell=True, check=True, cwd=self.build_temp)
        extensions[0].extra_objects = [self.build_temp + '/libcore.a']
        super().run()
del extensions[0].sources[1:]"
        )
    };
    let lists =
        "cmake_minimum_required(VERSION 3.18)\nproject(core C)\nadd_library(core STATIC first.c second.c)
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON)\ntarget_compile_options(core PRIVATE -g)
include(CheckIncludeFile)\ncheck_include_file(stdio.h HAS_STDIO)";
    let makefile = "VPATH = ../../core\nCFLAGS = -fPIC -g\nlibcore.a: first.o second.o\n\tar rcs $@ $^";
    for commands in ["cmake -G Ninja ../../core && cmake --build .", "make -f ../../core/Makefile"] {
        let project = with_setup_py(&own(commands), "cmdclass={'build_ext': Own}").uninstalled();
        project
            .write("core/CMakeLists.txt", lists)
            .write("core/Makefile", makefile)
            .write("whlfactory.yaml", CHECKED);
        let run = project.build(BOTH).has_no_warning();
        assert_eq!([run.column("compiled"), run.column("reused")], [[3, 1], [0, 2]], "{commands}");
        assert_eq!(payload(&run.wheels()[1]).len(), 2);
    }
}

#[test]
fn the_projects_own_code_leaves_its_traces_once() {
    let logging =
        OWN_COMPILE.replace("open('core/turn.h', 'w').write('#define TURN %d\\n' % len(source))", "TRACE");
    let traces = [
        "open('src/sample/log.py', 'a').write('#')",
        "__import__('os').system('printf \"#\" >> src/sample/log.py')",
    ];
    for trace in traces {
        let before = logging.replace("TRACE", trace)
            + "\n        self.copy_file('src/sample/log.py', self.build_lib)
import io, sys\nsys.stdout = io.StringIO()";
        let project = with_setup_py(&before, "cmdclass={'build_ext': Own}");
        assert_eq!(member(&project.build("--python 3.12").wheels()[0], "log.py"), "###");
    }
}

#[test]
fn an_optional_extension_that_fails_beside_one_that_builds_is_refused() {
    let project =
        with_setup_py("extensions.append(Extension('sample._fast', ['fast.c'], optional=True))", "");
    project.write("fast.c", "#include <absent.h>");
    project.run("--python 3.12").exits(1).says("sample._fast").says("accept: [failed-extension]");
}

#[test]
fn a_second_setup_without_the_extensions_that_failed_is_refused() {
    let first_try = "from setuptools.command.build_ext import build_ext
class WithCMake(build_ext):
    def build_extension(self, extension):
        raise RuntimeError('CMake is missing')
try:
    setup(name='sample', packages=[], ext_modules=extensions, cmdclass={'build_ext': WithCMake})
except RuntimeError:
    extensions = []";
    let run = with_setup_py(first_try, "").run("--python 3.12").exits(1);
    run.says("an extension failed to compile").says("sample._native");
}
