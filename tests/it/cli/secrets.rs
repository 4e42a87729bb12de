//! Tokens and passwords stay out of what a CI system publishes.

use crate::harness::{Project, members};

const RECIPE: &str = r#"
prepare: ["sh -c 'echo $0 $UPLOAD_PASSWORD' ${env.LICENCE}"]
build: {define: {LICENCE: "${env.LICENCE}", DATA: "https://maria:opensesame@example.org/data"}}
stage: [{template: build-info, to: sample/}]
"#;

#[test]
fn no_secret_is_in_the_terminal_the_logs_the_report_the_timeline_the_plan_or_the_wheel() {
    let mut project = Project::lean(RECIPE);
    project.cmake(r#"message(STATUS "got ${LICENCE} and ${DATA}")"#);
    project.set("LICENCE", "hunter2hunter2").set("UPLOAD_PASSWORD", "50%it's-mine");
    let built = project.build("--python 3.12 -v --timings ../timeline.html");
    let built = built.says("got *** and https://***@example.org/data");
    let mut texts = vec![built.stderr.clone(), built.report.to_string(), project.read("../timeline.html")];
    texts.extend(members(&built.wheels()[0]).values().map(|bytes| String::from_utf8_lossy(bytes).into()));
    for log in ["prepare", "3.12"] {
        texts.push(project.read(&format!("build/whlfactory/default/logs/{log}.log")));
    }
    texts.push(project.build("plan --python 3.12 --format json").stdout);

    project.write("whlfactory.yaml", "prepare: [\"sh -c 'echo $UPLOAD_PASSWORD && false'\"]");
    let failed = project.set("GITHUB_ACTIONS", "true").run("--python 3.12").exits(1).says("\n  ***\n");
    texts.extend([failed.stderr, failed.report.to_string()]);
    for text in texts {
        for secret in ["hunter2", "opensesame", "s-mine"] {
            assert!(!text.contains(secret), "{secret} is in:\n{text}");
        }
    }
}

#[test]
fn a_requirement_that_would_publish_a_password_is_refused() {
    let project = Project::lean("wheel: {requires: ['a @ https://maria:opensesame@example.org/a.zip']}");
    let run = project.run("--python 3.12").exits(2).says("would publish the credentials");
    assert!(!run.stderr.contains("opensesame"), "{}", run.stderr);
}
