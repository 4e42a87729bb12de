//! Libraries that belong to a distribution on which the wheel depends, as torch's do.

use crate::backend::pep517::scripted;
use crate::harness::{Process, Project, Run, judge, payload, write};

const LINKED: &str = "int engine(void);\nint start(void) { return engine(); }";

/// Offers `framework`, which requires `engine` through an extra. That has `engine/lib/libengine.so.1`.
fn offer_framework(project: &mut Project) {
    let home = project.home.path().to_owned();
    let (tree, wheels) = (home.join("engine"), home.join("wheels"));
    crate::harness::wheel(
        &wheels,
        "framework",
        "Provides-Extra: fast\nRequires-Dist: framework[fast]\nRequires-Dist: engine; extra == 'fast'\n",
        &[("framework/__init__.py", "")],
    );
    write(&tree.join("engine-1.0.dist-info/METADATA"), "Metadata-Version: 2.1\nName: engine\nVersion: 1.0\n");
    write(
        &tree.join("engine-1.0.dist-info/WHEEL"),
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    write(&tree.join("engine/lib/engine.c"), "int engine(void) { return 1; }");
    let words = "-shared -fPIC engine.c -Wl,-soname,libengine.so.1 -o libengine.so.1".split(' ');
    Process::new("cc").args(words).current_dir(tree.join("engine/lib")).output().unwrap();
    Process::new(judge("wheel")).arg("pack").arg(tree).arg("-d").arg(&wheels).output().unwrap();
    project
        .set("PIP_FIND_LINKS", format!("file://{}", wheels.display()).replace(' ', "%20"))
        .set("PIP_NO_INDEX", "1");
    project.append("core/first.c", LINKED);
}

fn is_bundled(run: &Run) -> bool {
    assert_eq!(run.column("test"), ["passed"]);
    payload(&run.wheels()[0]).iter().any(|path| path.contains("libengine"))
}

mod needs_cuda {
    use super::*;
    use crate::harness::tool;

    #[test]
    fn a_requirement_on_nvidias_wheel_takes_the_place_of_the_toolkits_library() {
        let mut project =
            scripted("metadata = 'Requires-Dist: nvidia-cuda-runtime-cu12\\n'\nmodule(more='-lcudart')");
        project.append("core/first.c", &LINKED.replace("engine", "cudaDeviceReset"));
        project
            .set("CUDA_HOME", tool("cu12"))
            .write("whlfactory.yaml", "flavours: {cuda: {gpu: {archs: [80]}}}");
        let run = project.build("--python 3.11").says("depends on nvidia-cuda-runtime-cu12: libcudart.so.12");
        assert_eq!((run.column("test"), payload(&run.wheels()[0]).len()), (vec!["passed".into()], 2));
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn an_import_of_the_distribution_counts_for_the_projects_own_backend_with_a_warning() {
        let mut project =
            scripted("module(more='\"%s/engine/lib/libengine.so.1\"' % sysconfig.get_path('purelib'))");
        offer_framework(&mut project);
        project.write("whlfactory.yaml", "build: {requires: [framework]}");
        project.run("--python 3.11").exits(1).says("cannot find libengine.so.1");
        let run = project.append("src/sample/__init__.py", "import framework").build("--python 3.11");
        assert!(!is_bundled(
            &run.says("needs the libraries of framework, and does not say so").says("`wheel.requires`")
        ));
        project.append("whlfactory.yaml", "wheel: {requires: [framework==1.*]}");
        assert!(!is_bundled(&project.build("--python 3.11").has_no_warning()));
        project.build("verify dist").says("unless a required distribution has them");
    }

    #[test]
    fn under_cmake_it_is_left_out_only_if_the_wheel_depends_on_it() {
        let mut project = Project::lean("build: {requires: [framework]}");
        offer_framework(&mut project);
        project.cmake("find_library(ENGINE libengine.so.1 PATH_SUFFIXES engine/lib)\ntarget_link_libraries(core PRIVATE ${ENGINE})");
        assert!(is_bundled(&project.build("--python 3.11")));
        let run = project.append("pyproject.toml", "dependencies = ['framework']").build("--python 3.11");
        assert!(!is_bundled(
            &run.says("not bundled, since the wheel depends on framework: libengine.so.1").has_no_warning()
        ));
        project.append(
            "whlfactory.yaml",
            "runtime: {bundle: [libengine.so.1], search: ['${build}/../slot/site/engine']}",
        );
        assert!(is_bundled(&project.build("--python 3.11")));
    }
}
