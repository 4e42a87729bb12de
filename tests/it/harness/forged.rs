//! Wheels that are made or spoilt by hand, and servers that end with their test.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use super::project::{Project, Run};
use super::server::Server;
use super::tools::tool;
use super::wheels::members;

#[derive(Clone)]
pub struct Forged {
    /// The name and the version.
    stem: String,
    tag: String,
    pub members: BTreeMap<String, Vec<u8>>,
}

impl Forged {
    pub fn new(stem: &str, tag: &str) -> Self {
        let (name, version) = stem.split_once('-').unwrap();
        Self { stem: stem.to_owned(), tag: String::new(), members: BTreeMap::new() }
            .with(&format!("{name}/__init__.py"), format!("VERSION = '{version}'"))
            .with("@METADATA", format!("Metadata-Version: 2.4\nName: {name}\nVersion: {version}\n"))
            .tagged(tag)
    }

    pub fn pure(stem: &str) -> Self {
        Self::new(stem, "py3-none-any")
    }

    pub fn copy_of(wheel: &Path) -> Self {
        let parts: Vec<&str> = wheel.file_stem().unwrap().to_str().unwrap().split('-').collect();
        Self { stem: parts[..2].join("-"), tag: parts[2..].join("-"), members: members(wheel) }
    }

    /// One of the downloaded wheels.
    pub fn popular(name: &str, platform: &str) -> Self {
        let files = fs_err::read_dir(tool("popular")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut files = files.map(|file| file.into_string().unwrap());
        let file = files.find(|file| file.starts_with(name) && file.contains(platform)).unwrap();
        Self::copy_of(&tool("popular").join(file))
    }

    /// `@` stands for the dist-info folder.
    pub fn with(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.members.insert(name.replace('@', &format!("{}.dist-info/", self.stem)), bytes.into());
        self
    }

    pub fn without(mut self, part_of_name: &str) -> Self {
        let count = self.members.len();
        self.members.retain(|name, _| !name.contains(part_of_name));
        assert!(self.members.len() < count, "no member is like {part_of_name}");
        self
    }

    pub fn field(self, line: &str) -> Self {
        let rest = self.members[&format!("{}.dist-info/METADATA", self.stem)].clone();
        self.with("@METADATA", [format!("{line}\n").into_bytes(), rest].concat())
    }

    pub fn tagged(self, tag: &str) -> Self {
        let text = format!("Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: {tag}\n");
        Self { tag: tag.to_owned(), ..self }.with("@WHEEL", text)
    }

    pub fn recorded(self) -> Self {
        let line = |(name, bytes): (&String, &Vec<u8>)| {
            if name.ends_with(".dist-info/RECORD") {
                return format!("{name},,\r\n");
            }
            let hash = URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
            format!("\"{}\",sha256={hash},{}\r\n", name.replace('"', "\"\""), bytes.len())
        };
        let wheel = self.with("@RECORD", "");
        let record: String = wheel.members.iter().map(line).collect();
        wheel.with("@RECORD", record)
    }

    pub fn write(self, folder: &Path) -> PathBuf {
        self.recorded().write_as_it_is(folder)
    }

    pub fn write_as_it_is(self, folder: &Path) -> PathBuf {
        fs_err::create_dir_all(folder).unwrap();
        let path = folder.join(format!("{}-{}.whl", self.stem, self.tag));
        let mut zip = zip::ZipWriter::new(fs_err::File::create(&path).unwrap());
        for (name, bytes) in &self.members {
            let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            zip.start_file(name, stored).unwrap();
            zip.write_all(bytes).unwrap();
        }
        zip.finish().unwrap();
        path
    }

    pub fn verify(self, flags: &str) -> Run {
        let project = Project::empty();
        self.write(&project.root);
        project.run(&format!("verify . {flags}"))
    }
}

/// `server.py`, in `folder`.
pub struct Site {
    _server: Server,
    pub url: String,
}

impl Site {
    pub fn start(folder: &Path, arguments: &str) -> Self {
        fs_err::create_dir_all(folder).unwrap();
        let server = Server::start("ready", |port| {
            let mut python = Command::new(tool("pypiserver/bin/python"));
            python.args(["-I", "-c", include_str!("server.py")]).args(arguments.split_whitespace());
            python.env("PORT", port.to_string()).current_dir(folder);
            python
        });
        Self { url: format!("http://127.0.0.1:{}/", server.port), _server: server }
    }
}
