//! The licences of bundled libraries.

use super::{license_files, shell, use_tiny};
use crate::backend::pep517::scripted;
use crate::harness::{member, members};

#[test]
fn debians_is_found_a_missing_one_is_told_and_a_recipe_can_name_it() {
    // As setuptools did before it knew version 2.4 of the metadata.
    let project = scripted(
        "module(flags='-I\"$TINY\"', more='-Wl,--no-as-needed -fopenmp -L\"$TINY\" -ltiny')
write('out/sample-1.0.dist-info/OURS', 'Our terms')
metadata = 'License-File: legal/OURS\\n'",
    );
    use_tiny(&project);
    project
        .write("../tiny/tiny.h", "int tiny(void);")
        .write("../tiny/tiny.c", "int tiny(void) { return 1; }");
    shell(&project, "cd ../tiny && cc -shared -fPIC -Wl,-soname,libtiny.so.1 tiny.c -o libtiny.so.1");
    shell(&project, "ln -s libtiny.so.1 ../tiny/libtiny.so");
    let recipe = |licenses: &str| {
        let build = "build: {env: {TINY: '${source}/../tiny'}}";
        let runtime = format!("runtime: {{search: [../tiny], licenses: {{{licenses}}}}}");
        project
            .write("whlfactory.yaml", &format!("{build}\n{runtime}\nwheel: {{library-wheel: sample-libs}}"))
    };
    recipe("libtiny: terms").run("plan --python 3.11").exits(2).says("terms does not exist");
    let run = recipe("").build("--python 3.11 --no-test");
    run.says("no licence was found for the bundled libtiny.so.1\n");

    fs_err::write(project.root.join("terms"), b"Fr\xe9e").unwrap();
    let run = recipe("libtiny: terms").build("--python 3.11 --no-test --resume").has_no_warning();
    assert_eq!(run.wheels().len(), 2);
    for wheel in run.wheels() {
        let named = license_files(&wheel);
        for file in ["legal/OURS", "bundled/libgomp1/copyright", "bundled/libgomp1/GPL-3"] {
            assert!(named.contains(&file.to_owned()), "{file} is not in {named:?}");
        }
        assert_eq!(members(&wheel).keys().filter(|path| path.contains("/licenses/")).count(), named.len());
        assert_eq!(member(&wheel, "licenses/bundled/libtiny/terms"), "Frée");
        assert!(member(&wheel, "/METADATA").starts_with("Metadata-Version: 2.4\n"));
    }
    project.build("verify dist --for pypi").has_no_warning();
}
