//! A workbench for the library tests: builds real binaries, makes them self-contained, and installs them.

use std::cell::{Cell, RefCell};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use walkdir::WalkDir;
use whlfactory::binary::Library;
use whlfactory::bundle::{self, BundleInputs, LibrarySettings, Outcome};
use whlfactory::contents::{Contents, DATA, Entry, Source};
use whlfactory::error::Result;
use whlfactory::event::{Event, Observer};
use whlfactory::platform::{Os, Platform};
use whlfactory::process::{Log, Process};

use super::forged::Forged;
use super::programs::printed;
use super::tools::{judge, tool};

/// `answer()` returns what the C expression `CALL` gives. The stable ABI lets every CPython import it.
pub const MODULE: &str = r#"
#include <stddef.h>
/* Python.h takes long to parse, so this declares the little that it needs. */
#ifdef __cplusplus
extern "C" {
#endif
void *PyLong_FromLong(long value);
void *PyModuleDef_Init(void *definition);
void *PyInit_native(void);
#ifdef __cplusplus
}
#endif
DECLARATIONS
static void *answer(void *self, void *none) { return PyLong_FromLong(CALL); }
/* A list of PyMethodDef, and a PyModuleDef. */
static void *methods[8] = {(void *)"answer", (void *)answer, (void *)4};
static void *definition[13] = {(void *)1, 0, 0, 0, 0, (void *)"native", 0, 0, methods};
#ifdef _WIN32
__declspec(dllexport)
#endif
void *PyInit_native(void) { return PyModuleDef_Init(definition); }
"#;

pub const SITE: &str = "env/lib/python3/site-packages";

/// `build` is the project's build tree, `opt` is for other people's libraries, and `env` is the installation.
pub struct Bench {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub settings: LibrarySettings,
    pub platform: Platform,
    pub musl: bool,
    pub distribution: &'static str,
    pub compiler_folders: Vec<PathBuf>,
    pub python_library: &'static str,
    pub python_minor: u32,
    pub warnings: Warnings,
    pub staged: RefCell<Contents>,
    pub patchelf_fetches: Cell<u32>,
}

#[derive(Default)]
pub struct Warnings(pub Mutex<String>);

impl Observer for Warnings {
    fn event(&self, event: Event) {
        if let Event::Warning(warning) = event {
            self.0.lock().unwrap().push_str(&warning.to_string());
        }
    }
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

pub fn paths(contents: &Contents) -> Vec<&str> {
    contents.iter().map(|(path, _)| path).collect()
}

pub fn source<'a>(contents: &'a Contents, path: &str) -> &'a Path {
    contents.get(path).and_then(Entry::path).unwrap_or_else(|| panic!("no {path} in {:?}", paths(contents)))
}

pub fn library(contents: &Contents, path: &str) -> Library {
    Library::read(source(contents, path)).unwrap().unwrap()
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

/// A hard link where possible: the memory map shows its path, and a gigabyte costs nothing.
pub fn link_or_copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)).unwrap();
}

impl Bench {
    pub fn new() -> Self {
        let folder =
            tempfile::Builder::new().prefix("é lib ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (settings, compiler_folders, warnings, staged, patchelf_fetches) = Default::default();
        Self {
            _folder: folder,
            root,
            settings,
            platform: Platform::host(),
            musl: false,
            distribution: "My.-Demo",
            compiler_folders,
            python_library: "python3.dll",
            python_minor: 7,
            warnings,
            staged,
            patchelf_fetches,
        }
    }

    pub fn for_target(os: Os, arch: &str) -> Self {
        Self { platform: Platform::new(os, arch), ..Self::new() }
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// In `flags`, `@` is the bench's folder. `code` is C unless the compiler is a C++ one.
    pub fn compile(&self, compiler: impl AsRef<Path>, output: &str, code: &str, flags: &str) -> PathBuf {
        let file = self.write("source.c", code);
        let output = self.write(output, "");
        let flags = flags.split_whitespace().map(|flag| flag.replace('@', self.root.to_str().unwrap()));
        let mut command = Command::new(compiler.as_ref());
        command.arg(file).arg("-o").arg(&output);
        let for_elf = ["-fPIC", "-Wl,--no-as-needed"]
            .into_iter()
            .filter(|_| output.extension().is_none_or(|it| it != "pyd"));
        printed(command.args(for_elf).args(flags));
        output
    }

    /// A shared library whose SONAME is its file name.
    pub fn shared(&self, output: &str, code: &str, flags: &str) -> PathBuf {
        let soname = output.rsplit('/').next().unwrap();
        self.compile("gcc", output, code, &format!("-shared -Wl,-soname,{soname} {flags}"))
    }

    /// Builds the module `native`, and stages it in the folder `package`.
    pub fn module(&self, package: &str, declarations: &str, call: &str, flags: &str) -> PathBuf {
        let code = MODULE.replace("DECLARATIONS", declarations).replace("CALL", call);
        let file = self.compile("gcc", "build/native.abi3.so", &code, &format!("-shared {flags}"));
        self.stage(format!("{package}/native.abi3.so").trim_start_matches('/'), &file);
        file
    }

    pub fn stage(&self, path: &str, file: &Path) {
        self.staged.borrow_mut().replace(path, Entry::file(file, "the test").unwrap()).unwrap();
    }

    pub fn stage_text(&self, path: &str, text: impl AsRef<[u8]>) {
        self.stage(path, &self.write(&format!("build/python/{path}"), text));
    }

    pub fn repair(&self) -> Result<(Contents, Outcome)> {
        let mut contents = self.staged.borrow().clone();
        let patchelf = || {
            self.patchelf_fetches.set(self.patchelf_fetches.get() + 1);
            Ok(judge("patchelf"))
        };
        let job = BundleInputs {
            settings: &self.settings,
            platform: &self.platform,
            musl: self.musl,
            distribution: self.distribution,
            own_folders: &[self.root.join("build")],
            built_folders: &[self.root.join("build")],
            scratch: &tempfile::tempdir_in(&self.root).unwrap().keep(),
            compiler_folders: &self.compiler_folders,
            python_library: Some(self.python_library),
            python_minor: self.python_minor,
            patchelf: &patchelf,
            delocate: &|| Ok(Process::new(tool("macos/bin/python")).env("PATH", tool("apple"))),
            log: &Log::without_file(&self.warnings),
        };
        self.settings.check(job.platform)?;
        bundle::make_self_contained(&mut contents, &job).map(|outcome| (contents, outcome))
    }

    pub fn is_unchanged(&self, contents: &Contents) -> bool {
        let staged = self.staged.borrow();
        Vec::from_iter(contents.iter()) == Vec::from_iter(staged.iter())
    }

    /// Lays the files out as an installer would, and deletes all that the test built.
    pub fn install(&self, contents: &Contents) {
        for (path, entry) in contents.iter() {
            let in_prefix =
                path.replace(&format!("{DATA}/scripts"), "bin").replace(&format!("{DATA}/data/"), "");
            let target = format!("{}/{in_prefix}", if path.starts_with(DATA) { "env" } else { SITE });
            match &entry.source {
                Source::File(file) => link_or_copy(file, &self.root.join(target)),
                Source::Bytes(bytes) => {
                    let mode = if entry.executable { 0o755 } else { 0o644 };
                    fs::set_permissions(self.write(&target, bytes), fs::Permissions::from_mode(mode))
                        .unwrap();
                }
            }
        }
        for folder in ["build", "opt"].map(|folder| self.root.join(folder)).iter().filter(|it| it.exists()) {
            fs::remove_dir_all(folder).unwrap();
        }
    }

    /// Installs the files, and zips them for a judge.
    pub fn wheel(&self, contents: &Contents, tag: &str) -> PathBuf {
        self.install(contents);
        let record: String = paths(contents).iter().map(|path| format!("{path},,\n")).collect();
        self.write(&format!("{SITE}/demo-1.dist-info/RECORD"), record);
        let site = self.root.join(SITE);
        let mut wheel = Forged::new("demo-1", tag);
        wheel.members.clear();
        for entry in WalkDir::new(&site) {
            let file = entry.unwrap().into_path();
            if file.is_file() {
                let name = file.strip_prefix(&site).unwrap().to_str().unwrap();
                wheel = wheel.with(name, fs::read(&file).unwrap());
            }
        }
        wheel.write_as_it_is(&self.root)
    }

    /// An interpreter that sees the installation, and the folder `other` as a second site-packages.
    pub fn interpreter(&self, python: &Path) -> Process {
        let path = std::env::join_paths([SITE, "other"].map(|folder| self.root.join(folder))).unwrap();
        let process = Process::new(python).args(["-B", "-S"]).env("PYTHONPATH", path);
        process.env("LC_ALL", "C.UTF-8").env_remove("LD_LIBRARY_PATH")
    }

    pub fn python(&self, code: &str) -> Result<String> {
        Ok(self.interpreter(&judge("python")).args(["-c", code]).output()?.trim().to_owned())
    }

    /// What the module answers, and the files from under the bench's folder that are then in memory.
    pub fn answer(&self, module: &str) -> (i64, Vec<String>) {
        let code = format!("import {module} as m; print(m.answer()); print(open('/proc/self/maps').read())");
        let output = self.python(&code).unwrap_or_else(|error| panic!("{error}"));
        let root = format!("{}/", self.root.display());
        let mut files: Vec<String> = (output.lines())
            .filter_map(|line| {
                Some(line.split_once(&root)?.1.trim_start_matches(&format!("{SITE}/")).to_owned())
            })
            .collect();
        files.sort();
        files.dedup();
        (output.lines().next().unwrap().parse().unwrap(), files)
    }
}
