//! Uploads through the real twine to a real pypiserver.

use std::net::TcpListener;

use super::sdists;
use crate::harness::forged::{Forged, Site};
use crate::harness::{Process, Project, Run, judge, script};

const PASSWORD: &str = "right-s3cret";
const IMMORTAL: &str = "pypiserver 99 --disable-fallback";

/// Three wheels in `dist`, and a home with no settings for twine.
fn release() -> Project {
    let mut project = Project::empty();
    for stem in ["demo-1.0", "demo-1.0+cpu", "demo-1.0+cu129"] {
        Forged::pure(stem).write(&project.root.join("dist"));
    }
    let home = project.root.clone();
    project.set("HOME", home).set("no_proxy", "127.0.0.1");
    project.set("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring");
    project
}

fn with_password(password: &str) -> Project {
    let mut project = release();
    project.set("TWINE_USERNAME", "maria").set("TWINE_PASSWORD", password);
    project
}

fn serve(project: &Project, arguments: &str) -> Site {
    Site::start(&project.root.join("packages"), arguments)
}

fn held(project: &Project) -> usize {
    fs_err::read_dir(project.root.join("packages")).unwrap().count()
}

fn discreet(run: Run) -> Run {
    assert!(!format!("{}{}", run.stdout, run.stderr).contains("s3cret"), "{}", run.stderr);
    run
}

fn publish(project: &Project, url: &str, flags: &str) -> Run {
    discreet(project.run(&format!("publish dist --repository-url '{url}' {flags}")))
}

/// Calls two functions of text; nothing is contacted.
#[test]
fn pypi_is_known_by_twines_own_constants() {
    let checks = "from drive_twine import *\n\
        assert listing_address(utils.DEFAULT_REPOSITORY) == repository.WAREHOUSE_WEB + 'simple/'\n\
        assert listing_address(utils.TEST_REPOSITORY.rstrip('/')) == repository.TEST_WAREHOUSE + 'simple/'\n\
        assert not pypi_site('https://a.test/' + utils.DEFAULT_REPOSITORY)\n\
        for end in ['', '/', '/legacy/', '/simple', '/upload']:\n \
        assert listing_address('https://a.test/b' + end) == 'https://a.test/b/simple/'";
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/release/publish");
    Process::new(judge("python")).args(["-B", "-c", checks]).current_dir(folder).output().unwrap();
}

#[test]
fn an_empty_address_does_not_mean_pypi() {
    let mut project = Project::empty();
    // No wheel at all, so that nothing could be sent anyway.
    project.write("dist/a-1-py3-none-any.whl", "");
    project.run("publish dist --repository-url ''").exits(2).says("is empty");
    project.set("TWINE_REPOSITORY_URL", "").run("publish dist").exits(2).says("is empty");
}

mod needs_time {
    use super::*;

    #[test]
    fn after_the_server_dies_only_the_rest_is_sent() {
        let project = with_password(PASSWORD);
        let server = serve(&project, "pypiserver 1 --disable-fallback");
        assert_eq!(publish(&project, &server.url, "--dry-run").exits(0).wheels().len(), 3);
        assert_eq!(held(&project), 0);
        let first =
            publish(&project, &server.url, "").exits(1).says("1 of 3 wheels").says("run the same command");
        assert_eq!((first.wheels().len(), held(&project)), (1, 1));
        publish(&project, &server.url, "").exits(1).says("the connection to the index failed");

        let server = serve(&project, "pypiserver 2 --disable-fallback -a update,list");
        let second = publish(&project, &server.url, "").exits(0).says("is already there");
        assert!(second.wheels().len() == 2 && !second.wheels().contains(&first.wheels()[0]));
        assert_eq!(held(&project), 3);
        assert!(publish(&project, &server.url, "").exits(0).says("sent 0 wheels").stdout.is_empty());
    }

    #[test]
    fn nothing_is_sent_unless_all_can_be() {
        let project = with_password(PASSWORD);
        let wheel = Forged::pure("demo-1.0+cu129").write(&project.root.join("packages"));
        for hashes in ["sha256", "md5", "off"] {
            let server = serve(&project, &format!("{IMMORTAL} --hash-algo {hashes}"));
            Forged::pure("demo-1.0+cu129").write(&project.root.join("dist"));
            assert_eq!(publish(&project, &server.url, "--dry-run").exits(0).wheels().len(), 2);
            Forged::copy_of(&wheel).with("more", "").write(&project.root.join("dist"));
            publish(&project, &server.url, "").exits(1).says("with other bytes").says("demo-1.0+cu129");
        }
        let server = serve(&project, IMMORTAL);
        Forged::pure("demo-1.0+cu129").field("Surprise: 1").write(&project.root.join("dist"));
        publish(&project, &server.url, "").exits(1).says("twine refuses").says("surprise");
        Forged::pure("demo-1.0+cu129").recorded().with("late", "").write_as_it_is(&project.root.join("dist"));
        publish(&project, &server.url, "").exits(1).says("nothing was sent").says("not in RECORD");
        assert_eq!(held(&project), 1);
    }

    #[test]
    fn credentials_that_are_wrong_or_missing_are_explained_and_never_shown() {
        let project = release();
        let server = serve(&project, IMMORTAL);
        let login = |password: &str| server.url.replace("//", &format!("//maria:{password}@"));
        publish(&project, &server.url, "").exits(2).says("no credentials").says("TWINE_PASSWORD");
        publish(&with_password("wrong-s3cret"), &server.url, "").exits(1).says("403").says("TWINE_PASSWORD");
        publish(&project, &login("wrong-s3cret"), "").exits(1).says("403");
        publish(&project, &login(PASSWORD).replace("http://", ""), "").exits(2).says("must start with");
        // twine leaves the password of this file's address in its messages.
        let settings = format!(
            "[distutils]\nindex-servers = own\n[own]\nusername = maria\nrepository = {}",
            login("s3cret")
        );
        project.write(".pypirc", &format!("{settings}\npassword = wrong-s3cret"));
        discreet(project.run("publish dist --repository own")).exits(1).says("403").says(&server.url);
        assert_eq!(held(&project), 0);
        project.replace(".pypirc", "wrong-s3cret", PASSWORD);
        discreet(project.build("publish dist --repository own"));
        assert_eq!(held(&project), 3);
    }

    #[test]
    fn the_listing_is_read_where_it_is_and_never_from_a_fallback() {
        let project = with_password(PASSWORD);
        let fallback = TcpListener::bind("127.0.0.1:0").unwrap();
        fallback.set_nonblocking(true).unwrap();
        let server = serve(
            &project,
            &format!("pypiserver 3 --fallback-url http://{}/", fallback.local_addr().unwrap()),
        );
        assert_eq!(publish(&project, &server.url, "--dry-run").exits(0).wheels().len(), 3);
        assert!(fallback.accept().is_err());

        project.build("index dist -o site");
        let listing = Site::start(&project.root.join("site"), "static index.html");
        let run = publish(&project, &server.url, &format!("--index-url {}cpu", listing.url)).exits(0);
        assert_eq!(run.names(), ["demo-1.0+cu129-py3-none", "demo-1.0-py3-none"]);
    }

    /// Sigstore cannot be reached from a test, so a script stands for the signer. twine is real.
    #[test]
    fn the_library_wheel_goes_first_and_each_file_with_its_attestation() {
        let mut project = sdists::release("demo-1.0", &sdists::SOUND);
        let (dist, bin) = (project.root.join("dist"), project.root.join("bin"));
        fs_err::remove_file(dist.join("demo-1.0-py3-none-any.whl")).unwrap();
        Forged::new("demo-1.0", "cp312-cp312-win_amd64").write(&dist);
        Forged::new("demo_libs-1.0", "py3-none-win_amd64").write(&dist);
        let sign = r#"[ "$1" = sign ] && shift && for file; do
            echo "{\"of\": \"${file##*/}\"}" >"$file.publish.attestation"; done"#;
        script(&bin.join("pypi-attestations"), sign);
        project
            .prefer(&bin)
            .set("TWINE_USERNAME", "maria")
            .set("TWINE_PASSWORD", PASSWORD)
            .set("no_proxy", "127.0.0.1");
        project.set("ACTIONS_ID_TOKEN_REQUEST_URL", "");
        let server = serve(&project, IMMORTAL);
        publish(&project, &server.url, "--attestations").exits(2).says("no identity");
        publish(project.set("SIGSTORE_ID_TOKEN", "s3cret"), &server.url, "--attestations").exits(0);
        let names =
            ["demo_libs-1.0-py3-none-win_amd64.whl", "demo-1.0-cp312-cp312-win_amd64.whl", "demo-1.0.tar.gz"];
        assert_eq!(
            project.read("attestations.log"),
            names.map(|it| format!("[{{\"of\": \"{it}\"}}]\n")).concat()
        );
        assert_eq!(project.dist().len(), 3);
    }

    #[test]
    fn the_servers_reason_for_a_refusal_is_shown() {
        let project = with_password(PASSWORD);
        let server = serve(&project, IMMORTAL);
        Forged::pure("demo-1.0+cpu").write(&project.root.join("packages"));
        project.write("empty/demo/index.html", "");
        let listing = Site::start(&project.root.join("empty"), "static index.html");
        publish(&project, &server.url, &format!("--index-url {}", listing.url))
            .exits(1)
            .says("400")
            .says("already exists");
    }

    #[test]
    fn twine_is_fetched_if_absent() {
        let mut project = with_password(PASSWORD);
        let (server, bin) = (serve(&project, IMMORTAL), project.root.join("bin"));
        fs_err::create_dir(&bin).unwrap();
        for program in ["uv", "python3"] {
            std::os::unix::fs::symlink(judge(program).canonicalize().unwrap(), bin.join(program)).unwrap();
        }
        // pip's settings tell where twine comes from.
        project.set("PATH", bin).set("HOME", dirs::home_dir().unwrap());
        publish(&project, &server.url, "").exits(0).says("fetching twine");
        assert_eq!(held(&project), 3);
        assert!(!publish(&project, &server.url, "").exits(0).stderr.contains("fetching"));
    }
}
