//! Sources and headers that commands write, or that appear between runs.

use super::{PLAIN, WITH_MODULE, ask, plain, sample};
use crate::harness::write;

#[test]
fn globs_see_what_commands_wrote_and_what_appeared_outside_the_project() {
    let project = plain(PLAIN, "int a(void), b(void); int sum(void) { return a() + b(); }");
    project.replace("whlfactory.yaml", "'core/*.c'", "'**/*.c', '../more/*.c', '${build}/generated/*.c'");
    project.append(
        "whlfactory.yaml",
        "  generate: [{command: 'cp ${source}/b.txt b.c', inputs: []}]\nprepare: [cp a.txt a.c]",
    );
    project.write("a.txt", "int a(void) { return 1; }").write("b.txt", "int b(void) { return 2; }");
    fs_err::remove_dir_all(project.root.join("binding")).unwrap();
    project.run("--python 3.11").exits(2).says("`../more/*.c` matches no file");
    project.write("../more/c.c", "int c(void) { return 3; }");
    assert_eq!(ask(&project.build("--python 3.11"), "core.sum(), core.c()"), "3 3");
    project.write("../more/d.c", "int d(void) { return 4; }");
    assert_eq!(ask(&project.build("--python 3.11 --resume"), "core.d()"), "4");
}

#[test]
fn a_generator_dirties_the_core_only_when_its_output_changes() {
    let mut project =
        sample(&format!("  generate: [{{command: 'python ${{source}}/gen.py'}}]\n{WITH_MODULE}"));
    let number = project.home.path().join("number");
    write(&number, "1");
    project.write(
        "gen.py",
        &format!("open('extra.h', 'w').write('#define EXTRA ' + open({number:?}, 'rb').read().decode())"),
    );
    project.use_lean_binding().replace("core/second.c", "#ifndef", "#include \"extra.h\"\n#ifndef");
    let resume = "--python 3.11,3.12 --resume --no-test";
    assert_eq!(project.build(resume).has_no_warning().column("compiled"), [3, 1]);
    // Nothing says what it reads, so it runs again.
    assert_eq!(project.build(resume).has_no_warning().column("status"), ["built", "built"]);
    write(&number, "2");
    let run = project.build(resume).has_no_warning();
    assert_eq!((run.column("compiled"), ask(&run, "answer")), (vec![1.into(), 0.into()], "44".to_owned()));

    project.set("NUMBER", &number).replace(
        "whlfactory.yaml",
        "gen.py'",
        "gen.py', inputs: ['${env.NUMBER}']",
    );
    project.build(resume);
    assert_eq!(project.build(resume).column("status"), ["skipped", "skipped"]);
    write(&number, "3");
    assert_eq!(ask(&project.build(resume), "answer"), "45");

    project
        .write("gen.py", "import sys; open('extra.h', 'w').write('#define EXTRA %d' % sys.version_info[1])");
    project.run(resume).exits(3).says("core/second.c").says("extra.h");
    project.write("gen.py", "open('other.h', 'w')").run(resume).exits(1).says("extra.h");
    project.write("gen.py", "").run(resume).exits(1).says("left no file");
}
