//! What a compile depends on though its preprocessed text does not show it.

use super::{BOTH, scripted};
use crate::harness::{member, script, tool};

const NO_GUARD: &str = "guard: {on-core: ignore}";

const BEHIND_PRAGMAS: &str = r##"
write('target.h', '#pragma GCC target("sse4.2")\n')
write('minor.h', f'#define VALUE {MINOR}\n')
write(f'folder/{MINOR}.h', '')
cases = [
    ('#pragma GCC target("sse4.2")\n#ifdef __SSE4_2__', f'-DVALUE={MINOR}'),
    ('_Pragma("GCC optimize(\\"O2\\")")\n#ifdef __OPTIMIZE__', f'-DVALUE={MINOR}'),
    ('#include <target.h>\n#ifdef __SSE4_2__', f'-isystem . -DVALUE={MINOR}'),
    ('#include "target.h"\n#ifdef __SSE4_2__\n#include "minor.h"', ''),
    ('#include "target.h"\n#ifdef __SSE4_2__\n#if __has_include(<11.h>)\n#define VALUE 11\n#else\n#define VALUE 12\n#endif', '-Ifolder'),
]
values = []
for at, (opening, options) in enumerate(cases):
    write(f'{at}.c', opening + '\nint main(void) { return VALUE; }\n#else\nint main(void) { return 0; }\n#endif\n')
    values.append(sh(f'cc {options} -c {at}.c && cc {at}.o && ./a.out; echo $?'))
write('out/values.txt', ' '.join(values))
"##;

#[test]
fn two_names_of_one_compiler_share() {
    let project = scripted(
        "write('out/a.c', 'int a;')
sh(('gcc' if MINOR == 11 else sh('gcc -dumpmachine') + '-gcc') + ' -c out/a.c')",
    );
    assert_eq!(project.build(&format!("{BOTH} --no-test")).has_no_warning().column("compiled"), [1, 0]);
}

/// `odd.c` gets an option from a file that only the script reads.
fn check_script_around(compiler: &str) {
    let mut project = scripted(
        "write('sign', 'signed' if MINOR == 11 else 'unsigned')
for name in ('odd', 'same'):
    write(f'{name}.c', 'int main(void) { return (char)-1 > 0; }')
    sh(f'$CC -g -DIDLE={MINOR} -I/python{MINOR} -MD -c \"$PWD\"/{name}.c -o {name}{MINOR}.o')
write('out/a.txt', sh(f'cc odd{MINOR}.o && ./a.out; echo $?'))",
    );
    let wrapper = project.home.path().join("wrapper");
    script(
        &wrapper,
        &format!("case $* in *odd.c*) set -- -f$(cat sign)-char \"$@\";; esac\nexec {compiler} \"$@\""),
    );
    project.set("CC", wrapper).write("whlfactory.yaml", NO_GUARD);
    let run = project.build(&format!("{BOTH} --no-test"));
    assert_eq!(Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "a.txt"))), ["0", "1"]);
    assert_eq!(run.column("compiled"), [2, 1]);
}

#[test]
fn an_option_that_a_script_adds_for_one_file_counts_for_that_file() {
    check_script_around("gcc");
}

#[test]
fn the_assembler_lists_the_files_that_it_reads_and_makes_the_same_object() {
    let project = scripted(
        r#"write('blob.bin', 'a')
write('a.c', '__asm__(".incbin \\"blob.bin\\"");')
sh('cc -c a.c && PATH=${PATH#*:} cc -c a.c -o plain.o && cmp a.o plain.o && mkdir out && mv a.o.as.d out')"#,
    );
    assert!(member(&project.build("--python 3.11 --no-test").wheels()[0], "a.o.as.d").contains("blob.bin"));
}

mod needs_clang {
    use super::*;

    #[test]
    fn an_option_that_a_script_adds_for_one_file_counts_for_that_file() {
        check_script_around("clang");
    }

    #[test]
    fn the_name_for_cxx_is_another_compiler() {
        let project = scripted(
            r#"write('a.c', 'int size = sizeof \'a\'; int main(void) { return size; }')
compiler = 'clang' if MINOR == 11 else 'clang++'
write('out/a.txt', sh(f'{compiler} -w -c a.c && clang a.o && ./a.out; echo $?'))"#,
        );
        let run = project.build(&format!("{BOTH} --no-test"));
        assert_eq!(Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "a.txt"))), ["4", "1"]);
    }
}

mod needs_clang_and_zig {
    use super::*;

    #[test]
    fn an_object_for_two_processors_is_shared_unless_its_text_differs_for_either() {
        let mut project = scripted(
            r##"for name, condition in [('same', '0'), ('intel', '__x86_64__'), ('arm', '__aarch64__')]:
    write(f'out/{name}.c', f'#if {condition}\nconst char value[] = "minor " MINOR;\n#endif\nint a;\n')
    sh(f'clang --target=x86_64-apple-macos11 -arch arm64 -arch x86_64 -DMINOR=\\"{MINOR}\\" -c out/{name}.c')
write('out/found.txt', sh('lipo -archs same.o; grep -aoh "minor [0-9]*" intel.o arm.o'))"##,
        );
        let run = project.prefer(&tool("apple")).build(&format!("{BOTH} --no-test"));
        assert_eq!(run.column("compiled"), [3, 2]);
        let found = member(&run.wheels()[1], "found.txt");
        assert_eq!(Vec::from_iter(found.lines().map(str::trim)), ["x86_64 arm64", "minor 12", "minor 12"]);
    }
}

mod needs_cuda {
    use super::*;

    const STEPS: &str = r##"
write('a.cu', '#ifdef __CUDACC_RDC__\nconst char *value = "minor " MINOR;\n#endif\n')
sh(f'whlfactory-launcher "$NVCC" -DMINOR=\\"{MINOR}\\" -dc a.cu')
write('out/relocatable.txt', sh('grep -ao "minor [0-9]*" a.o'))
write('b.cu', '__global__ void kernel(int *a) { *a = 1; }')
said = sh(f'PTXAS_FLAGS={"-O3" if MINOR == 11 else "-v"} whlfactory-launcher "$NVCC" -c b.cu')
write('out/verbose.txt', 'ptxas info' in said)
"##;

    #[test]
    fn relocatable_code_and_the_variables_of_nvccs_stages_count() {
        let mut project = scripted(STEPS);
        project.set("NVCC", tool("cu12/bin/nvcc")).write("whlfactory.yaml", NO_GUARD);
        let run = project.build(&format!("{BOTH} --no-test"));
        assert_eq!(member(&run.wheels()[1], "relocatable.txt"), "minor 12");
        assert_eq!(member(&run.wheels()[1], "verbose.txt"), "True");
    }
}

mod needs_embed {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn a_reused_dependency_file_names_the_embedded_files() {
        let mut project = scripted(
            r##"write('short data', 'a')
write('long.bin', 'a' * 1000)
write('a.c', 'char a[] = {\n#embed "short data"\n}, b[] = {\n#embed "long.bin"\n};\n')
sh('mkdir out && $CC -MD -MF out/a.d -c a.c')"##,
        );
        project.set("CC", tool("gcc15/bin/x86_64-conda-linux-gnu-gcc"));
        let run = project.build(&format!("{BOTH} --no-test"));
        assert_eq!(run.column("compiled"), [1, 0]);
        let dependencies = member(&run.wheels()[1], "a.d");
        assert!(dependencies.contains("short\\ data") && dependencies.contains("long.bin"), "{dependencies}");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn code_that_only_a_pragma_brings_to_life_is_each_interpreters_own() {
        let project = scripted(BEHIND_PRAGMAS);
        let run = project.build(&format!("{BOTH} --no-test"));
        for (wheel, minor) in run.wheels().iter().zip(["11", "12"]) {
            assert_eq!(member(wheel, "values.txt"), [minor; 5].join(" "));
        }
    }

    #[test]
    fn pragmas_cost_no_sharing_where_the_input_is_the_same() {
        let project = scripted(
            r##"write('intrinsics.c', '#include <immintrin.h>\nint a;\n')
sh(f'cc -DIDLE={MINOR} -c intrinsics.c')
write('behind.h', 'int b;\n')
write('own.c', '#pragma GCC target("avx")\n#ifdef __AVX__\n#include "behind.h"\n#endif\n')
sh(f'mkdir -p out && cc -I/python{MINOR} -MD -MF out/own.d -c own.c')"##,
        );
        let run = project.build(&format!("{BOTH} --no-test")).has_no_warning();
        assert_eq!(run.column("compiled"), [2, 0]);
        assert!(member(&run.wheels()[1], "own.d").contains("behind.h"));
    }
}
