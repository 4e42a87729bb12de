//! The tutorial and the how-to do what they say.

use crate::harness::page::follow;
use crate::harness::{Project, tool};

mod needs_cxx {
    use super::*;

    #[test]
    fn the_tutorial() {
        let mut project = Project::empty();
        // Optimising the binding would take most of the time.
        project.set("CMAKE_ARGS", "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF");
        project.cache_objects();
        follow(&mut project, include_str!("../../../docs/tutorial.md"));
        assert_eq!(project.dist().len(), 2);
    }
}

mod needs_manylinux {
    use super::*;
    use crate::harness::forged::Site;

    #[test]
    fn from_a_tag_to_an_index() {
        let mut project = Project::copy_of("tests/sample");
        let packages = project.home.path().join("packages");
        let index = Site::start(&packages, "pypiserver 99 --disable-fallback");
        project.set("INDEX", index.url.trim_end_matches('/')).set("WHLFACTORY_CACHE_DIR", tool("manylinux"));
        project.set("TWINE_USERNAME", "maria").set("TWINE_PASSWORD", "right-s3cret");
        project.set("no_proxy", "127.0.0.1").write(".gitignore", "/build");
        let git = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm first";
        assert!(project.shell(git).status().unwrap().success());
        follow(&mut project, include_str!("../../../docs/tag-to-pypi.md"));
        assert_eq!(fs_err::read_dir(packages).unwrap().count(), 3);
    }
}
