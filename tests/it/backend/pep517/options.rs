//! A seeded property test: whatever the options, the launcher gives the compiler's own bytes, or its failure.

use super::{BOTH, scripted};

fn check(compiler: &str, cases: u64) {
    let project =
        scripted(&format!("import options\noptions.main('{compiler}', {cases})\nwrite('out/a', '')"));
    let run =
        project.write("tools/options.py", include_str!("options.py")).build(&format!("{BOTH} --no-test"));
    // It would also pass if nothing, or everything, were shared.
    let counts = ["compiled", "reused"].map(|name| run.column(name)[1].as_u64().unwrap());
    assert!(counts.iter().all(|count| *count > cases / 8), "{counts:?}");
}

mod needs_time {
    #[test]
    fn gcc() {
        super::check("gcc", 40);
    }
}

mod needs_clang {
    #[test]
    fn clang() {
        super::check("clang", 25);
    }

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn many_cases() {
        for compiler in ["gcc", "clang"] {
            super::check(compiler, 400);
        }
    }
}
