//! whlfactory.exe under Wine, with Windows' own Python, CMake, Ninja, uv and nvcc.

mod builds;
mod finding;
mod studio;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::harness::wine::{windows_path, wine};
use crate::harness::{Project, Run, tool};

const TARGET: &str = "x86_64-pc-windows-msvc";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/windows/cargo"));
    assert!(cargo.args(["build", "--locked", "--quiet", "--target", TARGET]).status().unwrap().success());
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(TARGET).join("debug/whlfactory.exe")
});

/// A project on a Windows machine.
struct Host {
    project: Project,
    /// What is on PATH besides Windows' own folders.
    path: Vec<PathBuf>,
    variables: Vec<(&'static str, String)>,
}

fn host_tool(relative: &str) -> PathBuf {
    tool(&format!("windows-host/{relative}"))
}

impl Host {
    /// `tests/sample`, with CMake, Ninja and uv, and no compiler.
    fn bare(recipe: &str) -> Self {
        let search = format!("python-search: ['{}']\n", windows_path(&tool("windows")));
        let path = ["lib", "tools/bin", "tools/cmake/data/bin"].map(host_tool).to_vec();
        let project = Project::copy_of("tests/sample");
        project.write("whlfactory.yaml", &(search + recipe));
        Self { project, path, variables: Vec::new() }
    }

    fn with_mingw(recipe: &str) -> Self {
        let mut host = Self::bare(recipe);
        host.path.push(host_tool("bridges/mingw"));
        host
    }

    /// Writes a file outside the project, with Windows' line ends.
    fn install(&self, name: &str, text: &str) -> PathBuf {
        let path = self.project.home.path().join(name);
        crate::harness::write(&path, &text.replace('\n', "\r\n"));
        path
    }

    fn command(&self, arguments: &str) -> Command {
        let own = |name: &str| windows_path(&self.project.home.path().join(name));
        let mut command = wine(&*PROGRAM);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.project.root)
            .env("LC_ALL", "C.UTF-8");
        for name in ["CC", "CXX", "CMAKE_ARGS", "CUDA_HOME", "CUDA_PATH", "PYENV_ROOT", "CONDA_PREFIX"] {
            command.env_remove(name);
        }
        command
            .env("WINEPATH", Vec::from_iter(self.path.iter().map(|folder| windows_path(folder))).join(";"));
        command.env("WHLFACTORY_CACHE_DIR", own("cache")).env("UV_CACHE_DIR", own("uv"));
        // Everything comes from the folder of wheels.
        command.env("UV_OFFLINE", "1").env("UV_PYTHON_DOWNLOADS", "never");
        command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", windows_path(&host_tool("tools/wheels")));
        command.env("WHLFACTORY_REPORT", own("report.json")).envs(self.variables.iter().cloned());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let report = std::fs::read(self.project.home.path().join("report.json"));
        let report = report.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr, report }
    }
}
