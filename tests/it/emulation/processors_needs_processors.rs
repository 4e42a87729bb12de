//! The processors that zig compiles for, with Debian's Pythons. Two of them have 32 bits, and one is big-endian.

use super::probing::setuptools_project;
use super::with_pythons;
use crate::harness::{auditwheel_tag, file_names, glibc_in};
use crate::manylinux::{CPP_ANSWER, cpp_sample};

/// `facts` are what a C program sees there.
fn builds_c_and_cpp(platform: &str, folder: &str, python: &str, tag: &str, facts: &str) {
    let arguments = format!("--platform {platform} --python {python}");
    let folder = format!("foreign/{folder}");
    let in_c = setuptools_project(&[&folder]);
    in_c.append("check.py", &format!("assert _native.seen == {facts:?}"));
    let in_cpp = with_pythons(cpp_sample(""), &[&folder], "test: {command: 'python ${source}/check.py'}");
    in_cpp
        .write("check.py", &format!("import sample; assert sample.answer == {CPP_ANSWER:?}, sample.answer"));
    for project in [in_c, in_cpp] {
        let run = project.build(&arguments).has_no_warning();
        assert_eq!(run.column("ran_test_command"), [true]);
        assert!(file_names(&run.wheels())[0].ends_with(&format!("-{tag}.whl")), "{}", run.stdout);
        let judged = auditwheel_tag(&run.wheels()[0]);
        if tag.starts_with("musllinux") {
            assert!(judged.starts_with("musllinux"), "{judged}");
        } else {
            assert!(glibc_in(&judged) <= glibc_in(tag), "{judged}");
        }
        project.run("verify dist").exits(0);
    }
}

macro_rules! heavy {
    ($($platform:ident: $folder:expr, $python:expr, $tag:expr, $facts:expr;)*) => {$(
        #[test]
        #[ignore = "heavy: tests/run --heavy"]
        fn $platform() {
            builds_c_and_cpp(stringify!($platform), $folder, $python, $tag, $facts);
        }
    )*};
}

heavy! {
    manylinux_i686: "i386", "3.11", "manylinux_2_28_i686", "i686 32 little";
    manylinux_armv7l: "armhf", "3.11", "manylinux_2_28_armv7l", "armv7l 32 little";
    manylinux_ppc64le: "ppc64el", "3.11", "manylinux_2_28_ppc64le", "ppc64le 64 little";
    manylinux_s390x: "s390x", "3.11", "manylinux_2_28_s390x", "s390x 64 big";
    manylinux_riscv64: "riscv64", "3.13", "manylinux_2_31_riscv64", "riscv64 64 little";
    musllinux_aarch64: "musl-aarch64", "3.11", "musllinux_1_2_aarch64", "aarch64 64 little";
}
