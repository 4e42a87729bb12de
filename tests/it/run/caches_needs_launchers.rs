//! A checkout at another path finds its objects in ccache or sccache.

use crate::backend::pep517::scripted;
use crate::harness::{Project, tool};

/// Builds two checkouts with one cache. The second has had one file changed.
fn serves_another_checkout(checkout: impl Fn() -> Project, arguments: &str) {
    let home = tempfile::tempdir().unwrap();
    let with_cache = || {
        let mut project = checkout();
        project.append("core/first.c", "const char *place = __FILE__;");
        project.prefer(&tool("launchers/bin"));
        project.set("CCACHE_DIR", home.path().join("cache")).set("SCCACHE_DIR", home.path().join("cache"));
        // Its own server, which ends by itself.
        project.set("SCCACHE_SERVER_UDS", home.path().join("socket")).set("SCCACHE_IDLE_TIMEOUT", "10");
        project
    };
    let arguments = format!("--python 3.11 --no-test {arguments}");
    let first = with_cache().build(&arguments).has_no_warning();
    assert_eq!(first.column("cached"), [0]);

    let project = with_cache();
    let second = project.build(&arguments).has_no_warning().says("3 (3 cached)");
    assert_eq!(second.column("sha256"), first.column("sha256"));
    project.append("core/second.c", "int more;");
    assert_eq!(project.build(&arguments).column("cached"), [2]);
}

#[test]
fn ccache_under_cmake() {
    serves_another_checkout(|| Project::lean(""), "--launcher ccache --mode debug");
}

#[test]
fn sccache_under_the_projects_own_backend() {
    serves_another_checkout(|| scripted("module()"), "--launcher sccache");
}

#[test]
fn a_cache_inside_the_project_is_not_taken_for_what_the_build_wrote() {
    let mut project = Project::lean("");
    let cache = project.root.join("ccache");
    project.prefer(&tool("launchers/bin")).set("CCACHE_DIR", cache);
    project.cmake("execute_process(COMMAND ccache --zero-stats)");
    let arguments = "--python 3.11 --no-test --launcher ccache";
    let first = project.build(arguments);
    assert!(!first.stderr.contains("building again"), "{}", first.stderr);
    assert_eq!(project.build(arguments).column("cached"), [3]);
}

mod needs_cuda {
    use super::*;

    #[test]
    fn kernels_hit_too() {
        let cache = tempfile::tempdir().unwrap();
        let build = || {
            let mut project = Project::lean("flavours: {cuda: {gpu: {toolkit: cuda}}}");
            project.write("core/kernel.cu", "__global__ void kernel() {}\nconst char *place = __FILE__;");
            project.cmake("enable_language(CUDA)\ntarget_sources(core PRIVATE core/kernel.cu)");
            project.prefer(&tool("launchers/bin")).set("CCACHE_DIR", cache.path()).know_cuda();
            project.build("--python 3.11 --archs 75 --launcher ccache --no-test --compression none")
        };
        assert_eq!(build().column("compiled"), [4]);
        assert_eq!(build().column("cached"), [4]);
    }
}
