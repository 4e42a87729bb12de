//! What the tests of packing and of metadata share.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use whlfactory::contents::{Contents, Entry};
use whlfactory::error::Result;
use whlfactory::jobs::Jobs;
use whlfactory::wheel::{Compression, Draft, Identity, Metadata, Packer, file_name};

use super::Process;
use super::tools::judge;

pub const MIB: usize = 1 << 20;
pub const TAG: &str = "py2.py3-none-any";

/// A folder for sources, a cache and wheels.
pub struct Yard(TempDir);

impl Yard {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("yard é ").unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn file(&self, relative: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, bytes).unwrap();
        path
    }

    pub fn packer<'a>(&self, limit: usize, jobs: &'a Jobs) -> Packer<'a> {
        Packer::new(&self.path("cache"), limit as u64, Compression::Fast, None, jobs).unwrap()
    }

    pub fn write_as(&self, draft: Draft, metadata: &Metadata) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.path("")).unwrap().keep();
        let wheel = folder.join(file_name(metadata.name(), &metadata.version(), Some("7"), TAG)?);
        let identity = Identity { metadata, tag: TAG, build_tag: Some("7"), purelib: false };
        let outcome = draft.write(&identity, &wheel, |_, _| {});
        assert_eq!(fs_err::read_dir(folder).unwrap().count(), usize::from(outcome.is_ok()));
        outcome.map(|()| wheel)
    }

    pub fn write(&self, draft: Draft) -> Result<PathBuf> {
        self.write_as(draft, &self.metadata())
    }

    pub fn metadata(&self) -> Metadata {
        let project = "name = 'My.Pkg--x'\nversion = '1.0-RC1'\nscripts.hello = 'pkg:main'\n\
            readme = { text = 'Hello', content-type = 'text/markdown' }";
        Metadata::from_project(&project.parse().unwrap(), &self.path(""), None).unwrap()
    }

    /// A whole run, to the wheel's bytes.
    pub fn pack(&self, contents: &Contents, limit: usize, threads: usize) -> Vec<u8> {
        let jobs = Jobs::new(threads);
        let _slot = jobs.take();
        fs_err::read(self.write(self.packer(limit, &jobs).draft(contents.clone())).unwrap()).unwrap()
    }

    /// Installs with both pip and uv, and returns their target folders.
    pub fn install(&self, wheel: &Path) -> [PathBuf; 2] {
        [("pip", &["install"][..]), ("uv", &["pip", "install", "--no-cache"])].map(|(installer, command)| {
            let target = self.path(installer);
            let install =
                Process::new(judge(installer)).args(command).args(["--no-index", "--no-deps", "--target"]);
            install.arg(&target).arg(wheel).env("UV_PYTHON", judge("python")).output().unwrap();
            target
        })
    }
}

/// Each file at the top of the wheel, under its own name.
pub fn contents_of(files: &[&Path]) -> Contents {
    let mut contents = Contents::default();
    for file in files {
        contents
            .insert(file.file_name().unwrap().to_str().unwrap(), Entry::file(file, "test").unwrap())
            .unwrap();
    }
    contents
}

/// Seeded bytes that compress to about half: noise, and repeats of what came shortly before.
pub fn sample(seed: u64, size: usize) -> Vec<u8> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut bytes = Vec::with_capacity(size + 16);
    while bytes.len() < size {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        bytes.extend(state.to_le_bytes());
        let start = bytes.len().saturating_sub(16 + (state >> 50) as usize);
        bytes.extend_from_within(start..bytes.len().min(start + 16));
    }
    bytes.truncate(size);
    bytes
}

pub fn members(wheel: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap();
    let count = archive.len();
    let read = |index| {
        let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        (String::from_utf8(member.name_raw().to_vec()).unwrap(), bytes)
    };
    (0..count).map(read).collect()
}

pub fn python(script: &str, argument: impl AsRef<OsStr>) -> String {
    Process::new(judge("python")).args(["-X", "utf8", "-c", script]).arg(argument).output().unwrap()
}
