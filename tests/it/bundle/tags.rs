//! Platform tags, with auditwheel as the judge.

use std::path::Path;

use whlfactory::bundle;
use whlfactory::contents::Contents;
use whlfactory::platform::Os;

use crate::harness::Process;
use crate::harness::auditwheel_tag;
use crate::harness::bundling::{Bench, SITE, assert_says, library, words};

const CPP: &str = r#"
#include <condition_variable>
#include <filesystem>
extern "C" int core() { std::condition_variable c; c.notify_all(); return std::filesystem::exists("/"); }
extern "C" void wait(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }
"#;

fn auditwheel(bench: &Bench, contents: &Contents) -> String {
    auditwheel_tag(&bench.wheel(contents, "cp36-abi3-linux_x86_64"))
}

fn agreed_tag(bench: &Bench) -> String {
    let (contents, outcome) = bench.repair().unwrap();
    let judged = auditwheel(bench, &contents);
    assert_eq!(outcome.platform_tag.as_ref(), Some(&judged));
    judged
}

mod needs_cxx {
    use super::*;

    #[test]
    fn a_bundled_library_counts_and_a_missed_demand_names_its_symbols() {
        let mut bench = Bench::new();
        bench.compile("g++", "build/libcore.so", CPP, "-std=c++17 -shared -Wl,-soname,libcore.so");
        bench.module("demo", "int core(void);", "core()", "@/build/libcore.so");
        let mut demand = |tag: &str| {
            bench.settings.platform_tag = Some(tag.to_owned());
            bench.repair().map(|(_, outcome)| outcome.platform_tag.unwrap())
        };
        let error = demand("manylinux_2_28").unwrap_err();
        assert_says(
            &error,
            &["manylinux_2_28_x86_64", "my_demo.libs/libcore-", ".so needs GLIBCXX_3.4.26", "filesystem"],
        );
        assert!(!error.to_string().contains("native.abi3.so"), "{error}");
        assert_eq!(demand("manylinux_2_41_x86_64").unwrap(), "manylinux_2_41_x86_64");
        assert_eq!(demand("linux").unwrap(), "linux_x86_64");
        bench.settings.platform_tag = None;
        assert_ne!(agreed_tag(&bench), "manylinux_2_5_x86_64");
    }
}

mod needs_musl {
    use super::*;

    #[test]
    fn musl_binaries_get_a_musllinux_tag() {
        let mut bench = Bench::new();
        bench.musl = true;
        bench.compile(
            "musl-gcc",
            "opt/libleaf.so",
            "int leaf(void) { return 0; }",
            "-shared -Wl,-soname,libleaf.so",
        );
        let main = "int leaf(void); int main() { return leaf(); }";
        bench.stage(
            "demo/tool",
            &bench.compile("musl-gcc", "build/tool", main, "@/opt/libleaf.so -Wl,-rpath,@/opt"),
        );
        bench.stage("demo/sample-for-glibc.so", &bench.shared("build/sample.so", "", "-fopenmp"));
        let (contents, outcome) = bench.repair().unwrap();
        assert_eq!(outcome.platform_tag.unwrap(), "musllinux_1_2_x86_64");
        assert_eq!(outcome.bundled.len(), 1);
        bench.install(&contents);
        Process::new(bench.root.join(SITE).join("demo/tool")).output().unwrap();
    }
}

mod needs_qemu {
    use super::*;

    #[test]
    fn another_architecture_takes_libraries_from_its_compiler_and_is_not_taken_for_musl() {
        const GCC: &str = "aarch64-linux-gnu-gcc";
        let mut bench = Bench::for_target(Os::Linux, "aarch64");
        let code = "int omp_get_num_procs(void); int core(void) { return omp_get_num_procs(); }";
        let core = bench.compile(GCC, "opt/libcore.so", code, "-shared -fopenmp -lstdc++");
        (bench.settings.search, bench.settings.bundle) = (vec![bench.root.join("opt")], words("libcore.so"));
        let known = bundle::survey(&bench.settings, &bench.platform).remove(0).files.unwrap();
        assert!(matches!(&known[..], [(file, _)] if *file == core));
        let error = bench.repair().unwrap_err().to_string();
        assert!(error.contains("cannot find libgomp.so.1") && !error.contains("/usr/"), "{error}");

        let gomp = Process::new(GCC).arg("-print-file-name=libgomp.so.1").output().unwrap();
        bench.compiler_folders = vec![Path::new(gomp.trim()).with_file_name("")];
        let (contents, outcome) = bench.repair().unwrap();
        assert_eq!(library(&contents, &outcome.bundled[1].path).architecture, "aarch64");
        assert_says(outcome.platform_tag.unwrap(), &["manylinux_2_", "_aarch64"]);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn tags_agree_with_auditwheel() {
        let mut tags = Vec::new();
        for (declarations, call, flags) in [
            ("", "1", ""),
            ("char a[9], b[9]; int n;", "(long)memcpy(a, b, n)", ""),
            ("#include <sys/random.h>", "getrandom(0, 0, 0)", ""),
            ("#include <dlfcn.h>", "(long)dlopen(0, 0)", ""),
            ("int omp_get_num_procs(void);", "omp_get_num_procs()", "-fopenmp"),
            ("", "1", "-l:libmvec.so.1"),
            ("int uncompress2();", "uncompress2()", "-l:libz.so.1"),
            ("", "1", "-Wl,-z,x86-64-v3"),
        ] {
            let bench = Bench::new();
            bench.module("demo", declarations, call, flags);
            tags.push(agreed_tag(&bench).replace("_x86_64", ""));
        }
        assert_eq!(tags[..4], ["manylinux_2_5", "manylinux_2_17", "manylinux_2_26", "manylinux_2_34"]);
        assert_eq!(tags[5..], ["manylinux_2_24", "manylinux_2_34", "linux"]);
    }
}
