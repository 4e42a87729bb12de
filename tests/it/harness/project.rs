//! A copy of a project in a folder of its own, and the command run in it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::files::{scratch, write};
use super::interpreters::python;
use super::tools::{check_python, tool};
use super::wheels::evaluate;

/// Has the wheel's own test check that the module was compiled from the right headers.
pub const CHECKED: &str = "
guard: {core: [core/**]}
test: {command: 'python -c \"import sample, sys; assert sample.minor == sys.version_info[1]\"'}
";

thread_local! {
    /// The default number of jobs for this test's runs. With two, there is one lane.
    static JOBS: Cell<u32> = const { Cell::new(2) };
}

/// Runs a test with its cells in one lane, and again with them side by side.
pub fn at_each_width(test: impl Fn()) {
    for jobs in [2, 8] {
        println!("with {jobs} jobs");
        JOBS.set(jobs);
        test();
    }
}

pub struct Project {
    /// Its path has a space and an accent.
    pub root: PathBuf,
    pub home: tempfile::TempDir,
    variables: BTreeMap<String, String>,
    /// Whether `run` imports the wheels, in place of whlfactory's test.
    imports_wheels: bool,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
}

impl Project {
    pub fn copy_of(folder: &str) -> Self {
        let project = Self::empty();
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        for entry in
            walkdir::WalkDir::new(&original).into_iter().filter_entry(|entry| entry.file_name() != "build")
        {
            let entry = entry.unwrap();
            let copy = project.root.join(entry.path().strip_prefix(&original).unwrap());
            if entry.file_type().is_dir() {
                fs_err::create_dir_all(copy)
            } else {
                fs_err::copy(entry.path(), copy).map(drop)
            }
            .unwrap();
        }
        project
    }

    pub fn empty() -> Self {
        let home = scratch();
        let root = home.path().canonicalize().unwrap().join("project");
        fs_err::create_dir(&root).unwrap();
        let project = Self { root, home, variables: BTreeMap::new(), imports_wheels: false };
        project.share_bytecode();
        project
    }

    /// `tests/sample`, with this recipe. Its CMake knows the usual C compiler.
    pub fn sample(recipe: &str) -> Self {
        let project = Self::copy_of("tests/sample");
        project.write("whlfactory.yaml", recipe);
        project.write_lists("CMakeLists.txt", &project.read("CMakeLists.txt"));
        project
    }

    /// Spares a variant of the sample whlfactory's test, whose installer takes a third of a small cell's time. `run` then
    /// unpacks each new wheel, imports it, and checks that it was compiled from the right headers.
    pub fn uninstalled(mut self) -> Self {
        self.set("WHLFACTORY_NO_TEST", "1").imports_wheels = true;
        self
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        write(&self.root.join(name), text);
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, &format!("{}\n{text}\n", self.read(name)))
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, &self.read(name).replace(old, new))
    }

    pub fn cmake(&self, text: &str) -> &Self {
        self.append("CMakeLists.txt", text)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
        self
    }

    /// Puts a folder first on PATH.
    pub fn prefer(&mut self, folder: &Path) -> &mut Self {
        let path = format!(
            "{}:{}",
            folder.display(),
            self.variables.get("PATH").cloned().unwrap_or_else(search_path)
        );
        self.set("PATH", path)
    }

    /// Has its cache keep bytecode where other tests do, which saves a second for each cell that imports setuptools.
    fn share_bytecode(&self) {
        let shared = tool("judges").with_file_name("bytecode");
        let cache = self.home.path().join("cache");
        fs_err::create_dir_all(&shared).unwrap();
        fs_err::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(shared, cache.join("bytecode-v1")).unwrap();
    }

    /// Takes the cache folder away, for the tests of what goes into it.
    pub fn remove_cache(&self) -> &Self {
        fs_err::remove_dir_all(self.home.path().join("cache")).unwrap();
        self
    }

    /// Leaves on PATH these build tools, two Pythons, and the system's programs but for those whose names start so.
    pub fn hide_programs(&mut self, absent: &[&str], tools: &Path) {
        let bin = self.home.path().join("bin");
        fs_err::create_dir(&bin).unwrap();
        for program in fs_err::read_dir("/usr/bin").unwrap().map(Result::unwrap) {
            if !absent.iter().any(|name| program.file_name().to_string_lossy().starts_with(name)) {
                std::os::unix::fs::symlink(program.path(), bin.join(program.file_name())).unwrap();
            }
        }
        self.set("PATH", &bin).prefer(tools);
        for version in ["3.9", "3.12"] {
            let installed = python(version).executable;
            std::os::unix::fs::symlink(installed, bin.join(format!("python{version}"))).unwrap_or_default();
        }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whlfactory"));
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.root).env("PATH", search_path());
        for name in [
            "CARGO_TARGET_DIR",
            "CARGO_INCREMENTAL",
            "CUDA_HOME",
            "CUDA_PATH",
            "CUDAARCHS",
            "CMAKE_ARGS",
            "MAX_JOBS",
            "CC",
            "CXX",
            "SOURCE_DATE_EPOCH",
            "GITHUB_ACTIONS",
            "GITHUB_STEP_SUMMARY",
        ] {
            command.env_remove(name);
        }
        command
            .env("WHLFACTORY_CACHE_DIR", self.home.path().join("cache"))
            .env("WHLFACTORY_REPORT", self.report_path());
        if JOBS.get() == 2 && !arguments.contains("-j") {
            command.env("WHLFACTORY_LANES", "1");
        }
        // The number of lanes follows the jobs, and is to be the same on every machine.
        command.env("CMAKE_BUILD_PARALLEL_LEVEL", JOBS.get().to_string()).envs(&self.variables);
        command
    }

    /// A shell command, in the project's folder and with the variables that whlfactory would get.
    pub fn shell(&self, command: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.root);
        for (name, value) in self.command("").get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell
    }

    pub fn run(&self, arguments: &str) -> Run {
        let _ = fs_err::remove_file(self.report_path());
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let report = fs_err::read(self.report_path())
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap());
        let cells = report["cells"].as_array().into_iter().flatten();
        for cell in cells.filter(|cell| cell["status"] == "built") {
            let python = cell["python"].as_str().unwrap();
            check_python(python);
            if self.imports_wheels && !arguments.contains("--no-test") {
                let check = "import sample, sys; assert sample.minor == sys.version_info[1]";
                evaluate(cell["wheel"].as_str().unwrap().as_ref(), python, check);
            }
        }
        Run { code: output.status.code().unwrap(), stdout, stderr, report }
    }

    #[track_caller]
    pub fn build(&self, arguments: &str) -> Run {
        self.run(arguments).exits(0)
    }

    /// The names in the output folder, less its `.gitignore`.
    pub fn dist(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join("dist")).into_iter().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name != ".gitignore");
        names.sort();
        names
    }

    pub fn objects(&self) -> usize {
        let files = walkdir::WalkDir::new(&self.root).into_iter().flatten();
        files.filter(|file| file.file_name().to_string_lossy().ends_with(".c.o")).count()
    }

    fn report_path(&self) -> PathBuf {
        self.home.path().join("report.json")
    }
}

fn search_path() -> String {
    let pythons = std::fs::read_dir(tool("pythons")).unwrap().map(|entry| entry.unwrap().path().join("bin"));
    // micromamba may add a folder of its own at any time, and another PATH would make `--resume` build again.
    let pythons = pythons.filter(|folder| folder.is_dir());
    let inherited = std::env::var_os("PATH").unwrap();
    let folders = [tool("judges/bin")].into_iter().chain(std::env::split_paths(&inherited)).chain(pythons);
    std::env::join_paths(folders).unwrap().into_string().unwrap()
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn has_no_warning(self) -> Self {
        assert!(!self.stderr.contains("warning:"), "{}", self.stderr);
        self
    }

    pub fn wheels(&self) -> Vec<PathBuf> {
        self.stdout.lines().map(PathBuf::from).collect()
    }

    /// The wheels' file names, less their platform.
    pub fn names(&self) -> Vec<String> {
        let name = |wheel: &PathBuf| {
            wheel.file_name().unwrap().to_str().unwrap().rsplit_once('-').unwrap().0.to_owned()
        };
        self.wheels().iter().map(name).collect()
    }

    /// One field of each cell of the report.
    pub fn column(&self, field: &str) -> Vec<Value> {
        self.report["cells"].as_array().unwrap().iter().map(|cell| cell[field].clone()).collect()
    }
}
