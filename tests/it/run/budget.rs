//! One budget of jobs and of memory for all that a run starts.

use std::path::PathBuf;

use crate::harness::{CHECKED, Compiler, Process, Project, script};

/// Notes `+` and `-` around each command.
const COUNTING: &str = r#"echo + >>"$here/running"; cc "$@"; code=$?; echo - >>"$here/running"; exit $code"#;

fn most_at_once(compiler: &Compiler) -> i32 {
    let changes = compiler.take("running").into_iter().map(|sign| if sign == "+" { 1 } else { -1 });
    let counts = changes.scan(0, |count, change| {
        *count += change;
        Some(*count)
    });
    counts.max().unwrap()
}

/// The sample, with more files in its core.
fn sample(recipe: &str, files: usize) -> Project {
    let project = Project::lean(recipe);
    (0..files).for_each(|at| _ = project.write(&format!("core/more{at}.c"), &format!("int more{at};")));
    project
}

#[test]
fn compiles_that_would_not_fit_in_memory_take_turns() {
    let mut project = sample("", 6);
    let compiler = Compiler::new(&mut project, COUNTING);
    project.build("--python 3.11 --no-test -j 8 --memory 2MB");
    assert_eq!(most_at_once(&compiler), 1);
}

#[test]
fn after_a_failure_the_commands_that_wait_neither_start_nor_fill_the_log() {
    let mut project = sample("", 30);
    let compiler =
        Compiler::new(&mut project, r#"[ $file = link ] || { echo "$file is broken" >&2; exit 1; }"#);
    project.run("--python 3.11 -j 2").exits(1).says(".c is broken");
    let (started, log) =
        (compiler.take("compiled").len(), project.read("build/whlfactory/default/logs/3.11.log"));
    assert!(started <= 2 && log.matches("\nFAILED: ").count() == started, "{log}");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_killed_compile_runs_again_until_it_has_been_alone() {
        let mut project = Project::guarded();
        let kills = r#"if [ $file = first.c ] && { mkdir "$here/1" || mkdir "$here/2" || [ "$ALWAYS" ]; }; then kill -9 $$; fi"#;
        let compiler = Compiler::new(&mut project, kills);
        assert_eq!(project.build("--python 3.11").says("first.c was killed").column("compiled"), [3]);
        assert_eq!(compiler.compiled(), "first.c first.c first.c module.c second.c");
        project.set("ALWAYS", "1").run("--python 3.11").exits(1).says("for want of memory");
    }

    #[test]
    fn the_longest_compile_of_the_last_run_starts_first() {
        let mut project = sample("", 4);
        let compiler = Compiler::new(&mut project, "");
        project.build("--python 3.11 --no-test -j 1");
        let place = "build/whlfactory/default/costs.json";
        let mut costs: serde_json::Value = serde_json::from_str(&project.read(place)).unwrap();
        costs[project.root.join("core/more2.c").to_str().unwrap()]["took"]["secs"] = 1000.into();
        compiler.take("compiled");
        project.write(place, &costs.to_string()).build("--python 3.11 --no-test -j 1");
        assert_eq!(compiler.take("compiled")[0], "more2.c");
    }

    #[test]
    fn compiles_links_nested_builds_and_tests_never_exceed_the_jobs() {
        let work = r#"echo + >>"${0%/*}/running"; python -c 'import sample'; echo - >>"${0%/*}/running""#;
        for jobs in [1, 2] {
            let mut project = sample(
                "flavours: {a: , b: {build: {define: {CMAKE_C_FLAGS: -O1}}}}\ntest: {command: work}",
                4,
            );
            let compiler = Compiler::new(&mut project, COUNTING);
            script(&compiler.folder.join("work"), work);
            let lists = "cmake_minimum_required(VERSION 3.18)\nproject(sub C)\nfile(GLOB all ../core/*.c)
                add_library(sub ${all})\ntarget_compile_options(sub PRIVATE -g3)";
            project.write_lists("sub/CMakeLists.txt", lists).cmake(
                "include(ExternalProject)\nadd_custom_target(custom ALL COMMAND work)
                ExternalProject_Add(sub SOURCE_DIR ${CMAKE_SOURCE_DIR}/sub INSTALL_COMMAND \"\")",
            );
            project.build(&format!("--python 3.11,3.12 --lanes 4 -j {jobs}"));
            assert!(most_at_once(&compiler) <= jobs);
        }
    }

    #[test]
    fn cargo_takes_its_jobs_from_the_budget_in_every_lane() {
        let mut project = Project::empty();
        let compiler = Compiler::new(&mut project, "");
        let counting = r#"here=${0%/*}; case "$*" in *--emit*) ;; *) exec "$@";; esac"#;
        script(&compiler.folder.join("wrapper"), &format!("{counting}\n{}", COUNTING.replace("cc ", "")));
        let manifest =
            |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
        let mut own = manifest("sample") + "[lib]\ncrate-type = ['cdylib']\n[dependencies]\n";
        for name in ["a", "b", "c", "d"] {
            project
                .write(&format!("{name}/Cargo.toml"), &manifest(name))
                .write(&format!("{name}/src/lib.rs"), "");
            own += &format!("{name}.path = '{name}'\n");
        }
        project.write("Cargo.toml", &own).write("src/lib.rs", "");
        project.write("whlfactory.yaml", "build: {backend: cargo}\nflavours: {one: , two: }");
        project.set("RUSTC_WRAPPER", compiler.folder.join("wrapper"));
        for jobs in [1, 3] {
            project.build(&format!("--python 3.11 --no-test --lanes 2 -j {jobs}"));
            assert!(most_at_once(&compiler) <= jobs);
        }
    }

    #[test]
    fn link_time_optimisation_gets_only_the_jobs_that_are_free() {
        let mut project = Project::lean("");
        let noting = r#"[ $file != link ] || printf '%s\n' "$@" | grep -e -flto >>"$here/links""#;
        let compiler = Compiler::new(&mut project, noting);
        project.cmake("target_link_options(_native PRIVATE -flto=auto)\nadd_custom_command(TARGET _native PRE_LINK COMMAND true)");
        for jobs in [1, 3] {
            project.build(&format!("--python 3.11 --no-test -j {jobs}"));
            assert_eq!(compiler.take("links"), [format!("-flto={jobs}")]);
        }
    }
}

/// A memory cgroup inside this process's own.
struct Limit(PathBuf);

impl Limit {
    fn new(bytes: u64) -> Self {
        let groups = fs_err::read_to_string("/proc/self/cgroup").unwrap();
        let own = |controller: &str| groups.lines().find_map(|line| Some(line.split_once(controller)?.1));
        let (parent, limit) = match own(":memory:") {
            Some(own) => (format!("/sys/fs/cgroup/memory{own}"), "memory.limit_in_bytes"),
            None => (format!("/sys/fs/cgroup{}", own("0::").unwrap()), "memory.max"),
        };
        let group = Self(PathBuf::from(parent).join(format!("whlfactory-test-{}", std::process::id())));
        fs_err::create_dir(&group.0).unwrap();
        fs_err::write(group.0.join(limit), bytes.to_string()).unwrap();
        group
    }

    /// Returns what a successful run said.
    fn build(&self, project: &Project, arguments: &str) -> String {
        let command = project.command(arguments);
        let entering = Process::new("sh")
            .args(["-c", "echo $$ >\"$0\"; exec \"$@\" 2>&1"])
            .arg(self.0.join("cgroup.procs"));
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let run = entering.arg(command.get_program()).args(command.get_args()).envs(variables);
        run.current_dir(&project.root).output().unwrap()
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn under_a_real_limit_the_default_fits_and_too_much_is_survived() {
    let (mut project, limit) = (sample(CHECKED, 6), Limit::new(700_000_000));
    let hunger = "case $file in more*) python -c 'held = b\"x\" * 400_000_000; [held.count(b\"y\") for _ in range(8)]' || exit;; esac";
    Compiler::new(&mut project, hunger);
    let fitting = limit.build(&project, "--python 3.11,3.12 -j 8");
    assert!(!fitting.contains("was killed"), "{fitting}");
    let squeezed = limit.build(&project, "--python 3.11,3.12 -j 8 --memory 100GB");
    assert!(squeezed.contains("was killed") && project.dist().len() == 2, "{squeezed}");
}
