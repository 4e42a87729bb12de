//! Libraries behave in a wheel as they did where they were built.

use whlfactory::bundle::LibraryWheel;

use crate::harness::bundling::{Bench, library, paths};

const MODULE: &str = "demo/native.abi3.so";

#[test]
fn a_library_gets_a_hashed_name_although_an_outside_library_that_links_it_holds_its_name() {
    let label = r#"const char *label = "libdeep.so.1"; int mid(void) { return 1; }"#;
    for (mid_links, is_kept) in [("@/opt/libdeep.so.1", false), ("", true)] {
        let bench = Bench::new();
        bench.shared("opt/libdeep.so.1", "int deep(void) { return 7; }", "");
        bench.shared("opt/libmid.so.1", label, mid_links);
        bench.module(
            "demo",
            "int deep(void);",
            "deep()",
            "@/opt/libmid.so.1 @/opt/libdeep.so.1 -Wl,-rpath,@/opt",
        );
        let (contents, _) = bench.repair().unwrap();
        assert_eq!(contents.get("my_demo.libs/libdeep.so.1").is_some(), is_kept, "{:?}", paths(&contents));
    }
}

#[test]
fn a_library_of_the_system_gets_a_hashed_name_whichever_outside_library_holds_its_name() {
    let bench = Bench::new();
    bench.shared("opt/libmid.so.1", r#"const char *optional = "libgomp.so.1";"#, "");
    bench.module("demo", "", "1", "@/opt/libmid.so.1 -lgomp -Wl,-rpath,@/opt");
    let (contents, _) = bench.repair().unwrap();
    assert!(library(&contents, MODULE).needed.iter().any(|needed| needed.starts_with("libgomp-")));
}

#[test]
fn a_library_that_can_look_beside_itself_stays_with_its_neighbours() {
    let locates =
        "#define _GNU_SOURCE\n#include <dlfcn.h>\nint host(void) { Dl_info me; return dladdr(host, &me); }";
    let plain = "int host(void) { return 1; }";
    for (code, neighbour, moves) in [
        (locates, "demo/share/table.bin", false),
        (locates, "demo/more.py", true),
        (locates, "other/table.bin", true),
        (plain, "demo/share/table.bin", true),
    ] {
        let mut bench = Bench::new();
        bench.settings.library_wheel = Some(LibraryWheel {
            requirement: "demo-libs==1".to_owned(),
            dist_info: "demo_libs-1.dist-info".to_owned(),
            folder: "demo_libs".to_owned(),
        });
        bench.stage("demo/lib/libhost.so", &bench.shared("build/libhost.so", code, ""));
        bench.module("demo", "int host(void);", "host()", "@/build/libhost.so");
        bench.stage_text(neighbour, "");
        let (_, outcome) = bench.repair().unwrap();
        assert_eq!(outcome.shareable.contains_key("demo/lib/libhost.so"), moves, "{code} {neighbour}");
    }
}

#[test]
fn an_executable_stack_is_given_up_unless_code_runs_on_it() {
    let apply = "__attribute__((noipa)) static int apply(int (*function)(void)) { return function(); }";
    let nested =
        format!("{apply} static int outer(int n) {{ int inner(void) {{ return n; }} return apply(inner); }}");
    let plain = "static int outer(int n) { return n; }";
    for (code, flags, is_kept) in
        [(plain, "-Wa,--execstack", false), (&nested, "-O0", true), (&nested, "-O3", true)]
    {
        let bench = Bench::new();
        bench.module("demo", code, "outer(7)", flags);
        assert!(library(&bench.staged.borrow(), MODULE).has_executable_stack);
        let (contents, _) = bench.repair().unwrap();
        assert_eq!(library(&contents, MODULE).has_executable_stack, is_kept, "{flags}");
        if !is_kept {
            bench.install(&contents);
            assert_eq!(bench.answer("demo.native").0, 7);
        }
    }
}

#[test]
fn a_function_of_libm_counts_against_the_tag_although_libm_is_not_linked() {
    let bench = Bench::new();
    let tag = |function: &str| {
        let declaration = format!("double {function}(double, double); volatile double x;");
        bench.module("demo", &declaration, &format!("{function}(x, 1)"), "-fno-builtin");
        bench.repair().unwrap().1.platform_tag.unwrap()
    };
    assert!(tag("fmaximum_mag").starts_with("manylinux_2_35_"));
    // A link would get the version of glibc 2.29, but every libm has one.
    assert_eq!(tag("pow"), tag("no_library_has_this"));
}
