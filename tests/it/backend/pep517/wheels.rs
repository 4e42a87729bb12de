//! How the backend is called, and what becomes of its wheel.

use super::{BOTH, scripted};
use crate::harness::{CHECKED, evaluate, member, members, payload, wheel, write};

#[test]
fn the_hooks_get_their_settings_and_requirements() {
    let mut project =
        scripted("import helper\nwrite('out/got.txt', [helper.NAME, settings, os.environ['FROM']])");
    let wheels = project.home.path().join("wheels");
    wheel(&wheels, "helper", "", &[("helper.py", "NAME = 'helper'")]);
    let recipe =
        "build:\n  env: {FROM: recipe}\n  config-settings: {needs: helper, a: old, on: true, l: [3.10, b]}";
    project
        .set("PIP_NO_INDEX", "1")
        .set("PIP_FIND_LINKS", format!("file://{}", wheels.display()).replace(' ', "%20"));
    let run = project.write("whlfactory.yaml", recipe).build("--python 3.11 -C a=1 -C 'a=$2 é=' -C --o=-x");
    let settings = "{'--o': '-x', 'a': ['1', '$2 é='], 'l': ['3.10', 'b'], 'needs': 'helper', 'on': 'true'}";
    assert_eq!(member(&run.wheels()[0], "got.txt"), format!("['helper', {settings}, 'recipe']"));

    project.run("-C novalue --python 3.11").exits(2).says("-C KEY=VALUE");
    project
        .write("whlfactory.yaml", "build: {config-settings: {v: 3.10}}")
        .run("plan")
        .exits(2)
        .says("in quotes");
}

#[test]
fn a_library_from_its_build_folder_is_bundled() {
    let project = scripted(
        "write('deps/extra.c', 'int extra(void) { return 1; }')
sh('cc -shared -fPIC deps/extra.c -o deps/libextra.so')
module(more='-Wl,--no-as-needed -Ldeps -lextra')",
    );
    let run = project.build("--python 3.11");
    assert!(run.column("bundled")[0][0].as_str().unwrap().starts_with("sample.libs/libextra"));
    assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "42");
}

#[test]
fn a_module_that_was_built_in_the_project_beforehand_is_not_dropped_unsaid() {
    let project = scripted("module()");
    let wheel = project.build("--python 3.11 --no-test").wheels().remove(0);
    let (name, bytes) = members(&wheel).into_iter().find(|(name, _)| name.ends_with(".so")).unwrap();
    fs_err::write(project.root.join("src").join(&name), bytes).unwrap();
    project.write("steps.py", "sh('cp -r src out')");
    project.run("--python 3.11").exits(1).says("built beforehand").says(&name);

    project.write("whlfactory.yaml", "build: {accept: [prebuilt-module]}");
    assert!(payload(&project.build("--python 3.11 --no-test").wheels()[0]).contains(&name));
}

#[test]
fn a_failed_trial_and_a_compiler_that_the_launcher_misses_are_no_faults() {
    let project = scripted("os.system('cc -c trial.c')\nos.environ['CC'] = '/usr/bin/cc'\nmodule()");
    project
        .write("trial.c", "#error this machine lacks it")
        .build("--python 3.11 --no-test")
        .has_no_warning();
}

#[test]
fn a_part_that_needs_an_undeclared_package_is_not_tested_but_the_whole_must_import() {
    let project = scripted(
        "module()
sh('mkdir out/sample/tests && mv out/sample/_native* out/sample/tests')
write('out/sample/tests/__init__.py', 'import absent')
write('out/sample/__init__.py', '')",
    );
    project.build("--python 3.11").says("sample.tests._native was not tested, since it needs absent");
    project.append("steps.py", "write('out/sample/__init__.py', 'import absent')");
    project.run("--python 3.11").exits(1).says("No module named 'absent'");
}

mod needs_conda {
    use super::*;

    #[test]
    fn a_wheel_from_pypy_is_not_taken_for_cpython() {
        let steps = "write('out/sample/__init__.py', repr(sys.implementation.name))\ntag = 'py3-none-any'";
        let project = scripted(steps);
        let run = project.build("--python pypy3.9,3.12");
        assert_eq!(run.column("tested_on"), [serde_json::json!(["3.12", "pypy3.9"])]);
        assert_eq!(member(&run.wheels()[0], "__init__.py"), "'cpython'");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn its_files_and_metadata_are_kept_and_the_recipe_adds_to_them() {
        let project = scripted(
            "module()
metadata = 'Summary: Kept\\nRequires-Dist: absent; python_version < \"3\"\\n\\nText\\n'
for path in ['sample/a.pyc', 'sample/v-1.dist-info/METADATA', 'sample/a.tmp', 'sample-1.0.data/data/share/a',
             'sample-1.0.dist-info/top_level.txt']:
    write('out/' + path, 'sample')",
        );
        let recipe = "stage: [{from: core/core.h, to: sample/}, {template: version, to: sample/}]
flavours: {fast: {wheel: {exclude: ['*.tmp'], requires: ['other; os_name == \"nt\"']}}}";
        let run =
            project.write("whlfactory.yaml", &format!("{CHECKED}{recipe}")).build(BOTH).has_no_warning();
        assert_eq!(run.names(), ["sample-1.0+fast-cp311-cp311", "sample-1.0+fast-cp312-cp312"]);
        assert_eq!([run.column("compiled"), run.column("reused")], [[3, 1], [0, 2]]);
        assert_eq!(run.report["cells"][1]["compilers"]["C"]["id"], "GNU");
        let wheel = &run.wheels()[1];
        assert!(wheel.to_str().unwrap().contains("manylinux"));
        let files = "sample-1.0+fast.data/data/share/a sample/__init__.py sample/_native.cpython-312-x86_64-linux-gnu.so \
        sample/a.pyc sample/core.h sample/version.py";
        assert_eq!(payload(wheel).join(" "), files.replace("x86_64", std::env::consts::ARCH));
        let metadata = "Metadata-Version: 2.1\nName: sample\nVersion: 1.0+fast\nSummary: Kept\n\
        Requires-Dist: absent; python_version < \"3\"\nRequires-Dist: other; os_name == \"nt\"\n\nText\n";
        assert_eq!(member(wheel, "fast.dist-info/METADATA"), metadata);
        assert_eq!(member(wheel, "top_level.txt"), "sample");
        assert_eq!(member(wheel, "sample/v-1.dist-info/METADATA"), "sample");
        assert!(member(wheel, "version.py").contains("1.0+fast"));
    }

    #[test]
    fn a_module_that_no_compile_made_is_refused_unless_the_recipe_accepts_it() {
        let mut project = scripted("module()");
        let published = project.build("--python 3.11").wheels().remove(0);
        let target = project.home.path().join("target");
        write(&target.join("debug/deps/earlier.o"), "PyInit__native");
        project.set("CARGO_TARGET_DIR", &target);
        let steps = format!(
            "write('trial.c', 'int main(void) {{ return 0; }}')
sh('cc trial.c')
zipfile.ZipFile({published:?}).extract('sample/_native' + SUFFIX, 'out')
tag = 'cp311-cp311-any'"
        );
        let run = project.write("steps.py", &steps).run("--python 3.11 -o other").exits(1);
        run.says("no compile of this build made").says("_FORCE_BUILD").says("accept: [prebuilt-module]");

        project.write("whlfactory.yaml", "build: {accept: [prebuilt-module]}");
        assert!(project.build("--python 3.11 -o other").stdout.contains("cp311-cp311-manylinux"));
    }

    #[test]
    fn a_wheel_for_several_interpreters_is_built_once_and_tested_on_each() {
        let project = scripted(
            "write('out/sample/__init__.py', '')
if MINOR > 9:
    tag = 'cp310-abi3-linux_x86_64'",
        );
        let run = project.build("--python 3.9,3.10,3.12");
        assert_eq!(run.names(), ["sample-1.0-cp39-cp39", "sample-1.0-cp310-abi3"]);
        assert_eq!(
            run.column("tested_on"),
            [serde_json::json!(["3.9"]), serde_json::json!(["3.10", "3.12"])]
        );
        assert_eq!(project.build("--python 3.9,3.10,3.12 --resume").column("status"), ["skipped"; 2]);
        let run = project.build("--python 3.9,3.10,3.11 --resume").says("the list of interpreters changed");
        assert_eq!(run.column("tested_on")[1], serde_json::json!(["3.10", "3.11"]));

        let run = project.append("steps.py", "tag = 'py2.py3-none-any'").build("--python 3.11,3.9");
        assert!(run.stdout.ends_with("sample-1.0-py2.py3-none-any.whl\n") && run.wheels().len() == 1);
        assert_eq!(run.column("tested_on"), [serde_json::json!(["3.11", "3.9"])]);
    }

    #[test]
    fn a_failure_shows_the_backends_words_and_a_swallowed_one_is_refused() {
        let project = scripted("import torch");
        project.run("--python 3.11").exits(1).says("No module named 'torch'").says("`build.requires`");
        project.write("steps.py", "try:\n    module()\nexcept Exception:\n    tag = 'py3-none-any'");
        project.write("src/sample/__init__.py", "").append("core/second.c", "#error broken");
        project.run("--python 3.11").exits(1).says("an extension failed to compile").says("core/second.c");
        project
            .write("whlfactory.yaml", "build: {accept: [failed-extension]}")
            .build("--python 3.11")
            .has_no_warning();
    }
}
