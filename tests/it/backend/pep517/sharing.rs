//! What the launcher shares and what it must not, and the guard's verdicts on that.

use super::{BOTH, scripted};
use crate::harness::{CHECKED, member, named_pipe, script, wheel};

/// For each, the source of a `value` that is the minor version, and the options that make it so.
const LOOK_ALIKES: &str = r#"
write('minor.h', f'#define MINOR {MINOR}')
write('minor.bin', chr(MINOR))
write('minor.s', f'.byte {MINOR}\n')
write('plain.rsp', f'-DMINOR={MINOR}')
write('odd.rsp', f'-DUNUSED=\\# -Wa,--defsym,MINOR={MINOR}')
write('compiled.h', f'#define MINOR {MINOR}')
sh('cc -x c-header compiled.h -o compiled.h.gch')
write('compiled.h', '#define MINOR 0')
in_assembly = lambda text: '__asm__(".data\\n.globl value\\nvalue: " %s "\\n.text");' % text
cases = [
    ('char value = MINOR;', f'-DMINOR={MINOR}'),
    ('char value = MINOR;', f'-Wp,-DMINOR={MINOR}'),
    ('#include "minor.h"\nchar value = MINOR;', ''),
    ('#include "compiled.h"\nchar value = MINOR;', ''),
    ('char value = MINOR;', '-include compiled.h'),
    ('char value = MINOR;', '@plain.rsp'),
    (in_assembly(r'".incbin \"minor.bin\""'), ''),
    (in_assembly(r'".inc" "bin \"minor.bin\""'), ''),
    (in_assembly(r'".include \"minor.s\""'), ''),
    (in_assembly('".byte MINOR"'), f'-Wa,--defsym,MINOR={MINOR}'),
    (in_assembly('".byte MINOR"'), f'-Xassembler --defsym -Xassembler MINOR={MINOR}'),
    (in_assembly('".byte MINOR"'), '@odd.rsp'),
    ('char value = 11 + ((char)-1 > 0);', '-funsigned-char' if MINOR == 12 else '-fsigned-char'),
]
write('main.c', 'extern char value; int printf(const char *, ...); int main(void) { printf("%d", value); }')
values = []
for at, (code, options) in enumerate(cases):
    write(f'{at}.c', code + '\n')
    values.append(sh(f'cc {options} -c {at}.c && cc main.c {at}.o && ./a.out'))
write('out/values.txt', ' '.join(values))
"#;

#[test]
fn a_wrapper_that_adds_options_by_the_environment_is_another_compiler() {
    let mut project = scripted(
        "os.environ['SIGN'] = 'unsigned' if MINOR == 12 else 'signed'
write('a.c', 'int main(void) { return (char)-1 > 0; }')
write('out/a.txt', sh('$CC -c a.c && $CC a.o && ./a.out; echo $?'))",
    );
    let wrapper = project.home.path().join("my compiler");
    script(&wrapper, "exec cc -f$SIGN-char \"$@\"");
    let run = project.set("CC", wrapper).build(&format!("{BOTH} --no-test")).says("their compiler changed");
    assert_eq!(Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "a.txt"))), ["0", "1"]);
}

#[test]
fn a_stored_object_comes_with_its_warnings_and_dependency_file_and_the_same_bytes() {
    let project = scripted(
        "folder = f'build/temp.linux-x86_64-cpython-3{MINOR}'
write(f'{folder}/a b.h', 'const char *place = __FILE__;')
write('a.c', '#include <a b.h>\\nstatic int idle;')
said = sh(f'cc -g -Wall -DUNUSED={MINOR} -I/python{MINOR} -I\"$PWD\"/{folder} -MD -MP -c a.c -o {folder}/a.o')
write('out/a.txt', 'idle' in said)
sh(f'sed \"s|.*{folder}/||\" {folder}/a.d | grep b.h > out/a.d; cp {folder}/a.o out')",
    );
    let run = project.build(&format!("{BOTH} --no-test")).has_no_warning();
    assert_eq!(run.column("compiled"), [1, 0]);
    assert_eq!(member(&run.wheels()[1], "a.txt"), "True");
    assert_eq!(member(&run.wheels()[1], "a.d"), "a\\ b.h\na\\ b.h:\n");
    let alone = project.build("--python 3.12 --no-test --build-dir ../elsewhere");
    assert_eq!(alone.column("sha256")[0], run.column("sha256")[1]);
}

#[test]
fn one_of_many_who_ask_at_once_compiles_and_its_death_leaves_nobody_waiting() {
    let mut project = scripted(
        "sh('''$CC -c core/first.c -o killed.o & read line < \"$HOME_OF_TEST/started\"
for name in a b c; do $CC -c core/first.c -o $name.o & done
echo > \"$HOME_OF_TEST/go\"; wait; mkdir out; cp a.o b.o c.o out''')",
    );
    let home = project.home.path().to_owned();
    let _pipes = ["started", "go"].map(|name| named_pipe(&home.join(name)));
    let dying = "case \"$*\" in *killed.o*) cd \"$HOME_OF_TEST\"; echo > started; read line < go; kill -9 $PPID; exit;; esac";
    script(&home.join("wrapper"), &format!("{dying}\nexec cc \"$@\""));
    let run = project
        .set("CC", home.join("wrapper"))
        .set("HOME_OF_TEST", home)
        .build("--python 3.11 -j 2 --no-test");
    assert_eq!([run.column("compiled"), run.column("reused")], [[1], [2]]);
}

#[test]
fn an_object_is_not_stored_if_its_header_changed_during_the_compile() {
    let mut project = scripted(
        "write('a.h', '#define N 1')
write('a.c', '#include \"a.h\"\\nint main(void) { return N; }')
write('out/a.txt', sh(f'$CC -c a.c -o a{MINOR}.o && cc a{MINOR}.o && ./a.out; echo $?'))",
    );
    let wrapper = project.home.path().join("wrapper");
    script(&wrapper, "case \"$*\" in *a11.o*) echo '#define N 2' > a.h;; esac\nexec cc \"$@\"");
    let run = project.set("CC", wrapper).build(&format!("{BOTH} --no-test"));
    assert_eq!(Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "a.txt"))), ["2", "1"]);
}

#[test]
fn an_object_is_stored_though_another_environment_links_its_header_during_the_compile() {
    let mut project = scripted(
        "write('a.c', '#include <early.h>\\n#include <late>')
site = sysconfig.get_path('purelib')
sh(f'mkdir out && $CC -I\"{site}/early\" -I\"{site}/late/include\" -c a.c -o out/a.o')",
    );
    let home = project.home.path().to_owned();
    wheel(&home.join("wheels"), "early", "", &[("early/early.h", "int early;")]);
    wheel(&home.join("wheels"), "late", "", &[("late/include/late", "int late;")]);
    let links = url::Url::from_file_path(home.join("wheels")).unwrap();
    project.set("PIP_NO_INDEX", "1").set("PIP_FIND_LINKS", links.as_str());
    project.set("UV_CACHE_DIR", home.join("uv")).set("UV_LINK_MODE", "hardlink");
    project.write("whlfactory.yaml", "build: {requires: [early], config-settings: {needs: late}}");
    let install = r#"uv pip install -q --no-index -f "$PIP_FIND_LINKS" --target "${0%/*}/$$" early late"#;
    script(
        &home.join("wrapper"),
        &format!("case \"$*\" in *out/a.o*) {install} || exit;; esac\nexec cc \"$@\""),
    );
    let run = project.set("CC", home.join("wrapper")).build(&format!("{BOTH} --no-test"));
    assert_eq!(run.column("compiled"), [1, 0]);
}

#[test]
fn a_wrapper_in_the_project_and_a_folder_named_for_the_interpreter_cost_no_sharing() {
    let project = scripted(
        "os.environ['CC'] = 'whlfactory-launcher ../../wrapper'
sh(f'mkdir -p out/py3{MINOR} && cd out/py3{MINOR} && $CC -g -c ../../core/first.c')
sh(f'mkdir odd{MINOR} && cd odd{MINOR} && cc -g -c ../core/second.c')",
    );
    script(&project.root.join("wrapper"), "exec cc \"$@\"");
    let run = project.build(&format!("{BOTH} --no-test")).says("would recompile 1 file");
    assert_eq!(
        run.says("  core/second.c\n  cause: their build folder has another name").column("compiled"),
        [2, 1]
    );
}

mod needs_clang {
    use super::*;

    #[test]
    fn pythons_overflow_options_come_to_a_form_that_it_takes_in_silence() {
        let project = scripted(
            "os.environ['CC'] = 'clang'
module(('-fwrapv' if MINOR == 11 else '-fno-strict-overflow') + ' -Wall -Werror -Wno-unused-result')",
        );
        project.append(
            "core/first.c",
            "__attribute__((warn_unused_result)) int must(void) { must(); return 0; }",
        );
        project
            .replace("steps.py", "-Wall", "-Wall -Wno-infinite-recursion")
            .write("whlfactory.yaml", CHECKED);
        assert_eq!(project.build(BOTH).has_no_warning().column("compiled"), [3, 1]);
    }

    #[test]
    fn a_macro_in_a_pragma_counts_though_the_text_lacks_it() {
        let project = scripted(
            "write('a.c', '#define PACKING ALIGN\\n#pragma pack(push, PACKING)\\nstruct { char a; double b; } s;\\n#pragma pack(pop)\\nint main(void) { return sizeof s; }')
sh(f'clang -DALIGN=2 -DIDLE={MINOR} -c a.c -o same.o')
write('out/a.txt', sh(f'clang -DALIGN={1 if MINOR == 11 else 8} -c a.c && clang a.o && ./a.out; echo $?'))",
        );
        let run = project.build(&format!("{BOTH} --no-test"));
        assert_eq!(Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "a.txt"))), ["9", "16"]);
        assert_eq!(run.column("reused"), [0, 1]);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn sources_that_only_look_the_same_are_compiled_for_each_interpreter() {
        let project = scripted(LOOK_ALIKES);
        let run = project.build(&format!("{BOTH} --no-test"));
        for (wheel, minor) in run.wheels().iter().zip(["11", "12"]) {
            assert_eq!(member(wheel, "values.txt"), [minor; 13].join(" "));
        }
    }

    #[test]
    fn a_resumed_run_compiles_an_edited_file_once_and_mends_a_damaged_store() {
        let project = scripted("module()");
        project.write("whlfactory.yaml", CHECKED);
        let resume = || project.build(&format!("{BOTH} --resume --no-test")).has_no_warning();
        assert_eq!(resume().column("compiled"), [3, 1]);
        assert_eq!(resume().column("status"), ["skipped"; 2]);
        // Only the columns in its debug information change.
        project.replace("core/first.c", "return", "  return");
        let edited = resume();
        assert_eq!(edited.column("compiled"), [1, 0]);
        project.append("core/second.c", "// A comment.");
        assert_eq!(resume().column("compiled"), [0, 0]);

        let store = || {
            Vec::from_iter(fs_err::read_dir(project.root.join("build/whlfactory/default/objects")).unwrap())
        };
        assert_eq!(store().len(), 4);
        for file in store().into_iter().map(|entry| entry.unwrap().path()) {
            let bytes = fs_err::read(&file).unwrap();
            fs_err::write(file, &bytes[..bytes.len() - 1]).unwrap();
        }
        project.write("README.md", "");
        let mended = resume();
        assert_eq!(
            (mended.column("compiled"), mended.column("sha256")),
            (vec![3.into(), 1.into()], edited.column("sha256"))
        );
    }

    #[test]
    fn the_guard_stops_at_the_first_core_file_and_names_the_cause() {
        let project =
            scripted("try:\n    module('-O1' if MINOR == 11 else '-O2')\nexcept Exception:\n    pass");
        let run = project.build(BOTH).says("warning: switching to Python 3.12 would recompile 2 files");
        run.says("their command line changed: -O1 became -O2");

        project.write("whlfactory.yaml", CHECKED);
        let stopped = |cause: &str| {
            let run = project.run(&format!("{BOTH} --no-test")).exits(3).says("would recompile 1 core file");
            assert_eq!(run.says("  core/first.c\n").says(cause).column("status"), ["built", "failed"]);
        };
        stopped("-O1 became -O2");
        project.write("steps.py", "module('-fsanitize=undefined', '-fsanitize=undefined')");
        stopped("the option -fsanitize=undefined is not known");
        script(&project.root.join("picky"), "case \"$*\" in *first.c*-E*) exit 1;; esac\nexec cc \"$@\"");
        project.write("steps.py", "os.environ['CC'] = 'whlfactory-launcher ./picky'\nmodule()");
        stopped("cannot be preprocessed");
        project.append("core/first.c", "#include \"made.h\"");
        project.write("steps.py", "write('core/made.h', f'int made = {MINOR};')\nmodule()");
        stopped("a file that they include changed: core/made.h");
        project.write("steps.py", "write('core/made.h', 'int made = N;')\nmodule(f'-DN={MINOR}')");
        stopped("-DN=11 became -DN=12");
        project.write(
            "steps.py",
            "write('core/made.h', '#include <Python.h>')\nmodule('-I' + sysconfig.get_path('include'))",
        );
        stopped("they include made.h, which includes Python.h");
    }
}
