//! distcc and sccache as launchers, with real servers on loopback that each test starts and stops.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::{Project, Server, tool};

const BOTH: &str = "--python 3.11,3.12";

/// The guard's three verdicts: the core stays, an edit is compiled, and a needless compile stops the run.
fn check_verdicts(project: &Project, launcher: &str) {
    let arguments = format!("{BOTH} --launcher {launcher} --no-test --resume");
    project.replace("core/first.c", "return", "return 0 +");
    assert_eq!(project.build(&arguments).has_no_warning().column("compiled"), [1, 0]);
    project.append("core/first.c", "int first_tag = TAG;").append("core/second.c", "int second_tag = TAG;");
    project.cmake("target_compile_definitions(core PRIVATE TAG=${Python_VERSION_MINOR})");
    project.run(&arguments).exits(3).says("would recompile 2 core files").says("-DTAG=11 became -DTAG=12");
}

#[test]
fn distccd_compiles_each_file_and_the_guards_verdicts_stay() {
    let mut project = Project::guarded();
    // The daemon gives up root.
    let shared = tempfile::tempdir().unwrap();
    fs_err::set_permissions(shared.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
    let server = Server::start("listening on", |port| {
        let mut distccd = Command::new("distccd");
        distccd.args(["--daemon", "--no-detach", "--listen=127.0.0.1", "--allow=127.0.0.1", "--jobs=2"]);
        distccd.args(["--log-level=info", &format!("--port={port}"), "--log-stderr"]);
        distccd.env("TMPDIR", shared.path()).env("DISTCC_CMDLIST", shared.path().join("allowed"));
        fs_err::write(shared.path().join("allowed"), "/usr/bin/cc\n").unwrap();
        distccd
    });
    let home = project.home.path().to_owned();
    project
        .set("DISTCC_HOSTS", format!("127.0.0.1:{}/2", server.port))
        .set("DISTCC_DIR", home)
        .set("DISTCC_FALLBACK", "0");
    let run = project.build(&format!("{BOTH} --launcher distcc")).has_no_warning();
    assert_eq!(run.column("compiled"), [3, 1]);
    let served = server.log().join("\n");
    let count = |name: &str| {
        served.lines().filter(|line| line.contains("COMPILE_OK") && line.ends_with(name)).count()
    };
    assert_eq!(["first.c", "second.c", "module.c"].map(count), [1, 1, 2], "{served}");
    check_verdicts(&project, "distcc");
}

#[test]
fn an_empty_tree_gets_its_core_from_sccache_and_redis() {
    let mut project = Project::guarded();
    let home = project.home.path().to_owned();
    let redis = Server::start("Ready to accept connections", |port| {
        let mut redis = Command::new(tool("redis/bin/redis-server"));
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]).current_dir(&home);
        redis
    });
    project.prefer(&tool("launchers/bin"));
    let mut hashes = Vec::new();
    // Each is another machine: a new sccache with nothing on its disk, and no tree.
    for machine in ["first", "second"] {
        let sccache = Server::start("server started", |port| {
            let mut sccache = Command::new(tool("launchers/bin/sccache"));
            sccache
                .env("SCCACHE_START_SERVER", "1")
                .env("SCCACHE_NO_DAEMON", "1")
                .env("SCCACHE_LOG", "info")
                .env("SCCACHE_DIR", home.join(machine));
            sccache.env("SCCACHE_REDIS_ENDPOINT", format!("redis://127.0.0.1:{}", redis.port));
            sccache.env("SCCACHE_SERVER_PORT", port.to_string());
            sccache
        });
        let _ = fs_err::remove_dir_all(project.root.join("build"));
        project.set("SCCACHE_SERVER_PORT", sccache.port.to_string());
        let run = project.build(&format!("{BOTH} --launcher sccache")).has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1]);
        hashes.push(run.column("sha256"));
        let mut show = Command::new(tool("launchers/bin/sccache"));
        show.args(["--show-stats", "--stats-format=json"])
            .env("SCCACHE_SERVER_PORT", sccache.port.to_string());
        let shown: serde_json::Value = serde_json::from_slice(&show.output().unwrap().stdout).unwrap();
        assert!(shown["cache_location"].as_str().unwrap().contains("redis"), "{shown}");
        let counted = if machine == "first" { "cache_misses" } else { "cache_hits" };
        assert_eq!(shown["stats"][counted]["counts"]["C/C++"], 4, "{shown}");
        if machine == "second" {
            check_verdicts(&project, "sccache");
        }
    }
    assert_eq!(hashes[0], hashes[1]);
}
