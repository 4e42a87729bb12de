//! `build.third-party` under the backends other than `sources`, from archives, and with Meson and `configure`.

use super::{answer, license_files, shell, use_tiny};
use crate::backend::pep517::scripted;
use crate::harness::{Project, member, script};

/// Writes `../tiny`, which builds as autoconf's projects do. Its function returns the variable VALUE.
fn write_tiny(project: &Project) {
    project.write("../tiny/tiny.h", "int tiny(void);").write("../tiny/COPYING", "The terms of tiny");
    project.write("../tiny/tiny.c", "int tiny(void) { return VALUE; }");
    project.write(
        "../tiny/Makefile",
        "include settings
libtiny.so: ; $(CC) $(CFLAGS) -DVALUE=$(VALUE) -shared -Wl,-soname,$@ tiny.c -o $@
install: ; mkdir -p $(libdir) $(prefix)/include && cp libtiny.so $(libdir) && cp tiny.h $(prefix)/include\n",
    );
    script(&project.root.join("../tiny/configure"), "for it; do echo \"${it#--}\"; done > settings");
}

#[test]
fn a_folder_that_nothing_can_build_is_refused_by_the_plan() {
    let project = Project::lean("build: {third-party: {tiny: {path: ../tiny, system: meson}}}");
    write_tiny(&project);
    project.run("plan --python 3.11").exits(2).says("there is no meson.build in");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_pinned_archive_is_built_once_for_the_projects_own_backend() {
        let project = scripted("module(more='$LDFLAGS -ltiny')");
        use_tiny(&project);
        write_tiny(&project);
        let digest = shell(&project, "cd .. && tar czf tiny.tgz tiny && sha256sum tiny.tgz | cut -c-64");
        let archive = project.home.path().join("tiny.tgz");
        let url = url::Url::from_file_path(&archive).unwrap();
        let pin = |digest: &str| {
            let entry = format!("{{archive: '{url}', sha256: '{digest}', define: {{VALUE: 1}}}}");
            project.write("whlfactory.yaml", &format!("build: {{third-party: {{tiny: {entry}}}}}"))
        };
        pin("abc").run("plan --python 3.11").exits(2).says("needs a `sha256` of 64 digits");
        pin(&"0".repeat(64)).run("--python 3.11").exits(2).says(&format!("its SHA-256 is {digest}"));

        let run = pin(&digest).build("--python 3.11,3.12 --no-test").has_no_warning();
        assert_eq!(run.stderr.matches("building the third party").count(), 1);
        assert_eq!(answer(&run), "43");
        assert_eq!(license_files(&run.wheels()[1]), ["bundled/tiny/COPYING"]);

        fs_err::remove_file(archive).unwrap();
        project.replace("whlfactory.yaml", "VALUE: 1", "VALUE: 2");
        assert_eq!(answer(&project.build("--python 3.11 --no-test --offline --resume")), "44");
    }

    /// Only a variable leads to its header, so no command line shows that another has taken its place.
    #[test]
    fn a_resumed_tree_keeps_nothing_of_an_earlier_build_of_mesons() {
        let entry = "{path: ../tiny, define: {value: 1}, license-files: [doc/terms]}";
        let project = Project::lean(&format!("build: {{third-party: {{tiny: {entry}}}}}"));
        use_tiny(&project);
        project.write("../tiny/tiny.h.in", "#define tiny() @VALUE@").write("../tiny/doc/terms", "Free");
        project.write("../tiny/meson.options", "option('value', type: 'integer', value: 0)");
        project.write(
            "../tiny/meson.build",
            "project('tiny', 'c')
configure_file(input: 'tiny.h.in', output: 'tiny.h', configuration: {'VALUE': get_option('value')}, install_dir: 'include')",
        );
        let resume = "--python 3.11 --no-test --resume";
        let run = project.build(resume).has_no_warning();
        assert_eq!(answer(&run), "43");
        assert_eq!(member(&run.wheels()[0], "licenses/bundled/tiny/doc/terms"), "Free");
        assert_eq!(project.build(resume).column("status"), ["skipped"]);
        project.replace("whlfactory.yaml", "value: 1", "value: 2");
        assert_eq!(answer(&project.build(resume)), "44");
    }
}
