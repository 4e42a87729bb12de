//! Which projects go to their own backend when nothing chooses one, and what `init` writes for them.

use std::path::Path;

use regex::regex;

use crate::backend::{Draft, Survey};
use crate::fingerprint::is_tool_folder;
use crate::platform::Platform;
use crate::project::recipe::{Flavour, Layer};
use crate::project::{Project, Pyproject};
use crate::system::files::name_of;
use crate::system::limits::TEXT_FILE;
use crate::system::walk::Walk;

/// Whether it is the default, for all flavours alike.
pub fn suits(project: &Project) -> bool {
    let Project { source, pyproject, .. } = project;
    if names_scikit_build_core(source, pyproject) {
        false
    } else if source.join("CMakeLists.txt").exists() {
        compiles(source, pyproject) && !(project.has_recipe_for_folder() && is_written_for_cmake(project))
    } else if project.prepares() {
        compiles(source, pyproject)
    } else {
        has_backend(source, pyproject) && project.file.recipe.project.get().is_none()
    }
}

/// Whether a recipe that names no backend can give a whole wheel through CMake alone.
fn is_written_for_cmake(project: &Project) -> bool {
    let speaks_of_cmake = |Layer { build, stage, wheel, .. }: Layer| {
        let wheel = wheel.or_default();
        build.or_default().define.get().is_some()
            || stage.get().is_some()
            || wheel.py_api.get().is_some()
            || wheel.install_dir.get().is_some()
    };
    let installs_module = || {
        let files = Walk::new(&project.source).max_depth(4).skipping(is_tool_folder).paths();
        let lists = files.filter(|file| regex!(r"CMakeLists\.txt$|\.cmake$").is_match(&name_of(file)));
        let code: String = lists.flat_map(|file| TEXT_FILE.read_lossy(&file)).collect();
        regex!(r"(?i)python|pybind|nanobind").is_match(&code) && regex!(r"(?i)\binstall\s*\(").is_match(&code)
    };
    let recipe = &project.file.recipe;
    let mut flavours =
        recipe.named_flavours().into_iter().map(|(_, flavour)| flavour).chain([Flavour::default()]);
    flavours.any(|flavour| speaks_of_cmake(recipe.layer_for(&flavour, Platform::host().os)))
        || installs_module()
}

/// Whether `init` should choose it. A project that compiles nothing by itself may want a list of its sources.
pub fn recognises(survey: &Survey) -> bool {
    !names_scikit_build_core(&survey.folder, &survey.pyproject) && compiles(&survey.folder, &survey.pyproject)
}

pub fn draft(survey: &Survey) -> Draft {
    let mut build = vec!["backend: pep517".to_owned()];
    let is_declared = survey.pyproject.build_system.requires.iter().any(|text| text.starts_with("torch"));
    if survey.text("setup.py").contains("torch.utils") && !is_declared {
        build.push("requires: [torch]  # setup.py imports it; pin the release to build against".to_owned());
    }
    Draft { has_metadata: true, finds_packages: true, build, ..Draft::default() }
}

/// Whether scikit-build-core does the whole build. As a plugin of setuptools or hatchling it does only a part, and a
/// backend that wraps it may add steps or change the wheel.
fn names_scikit_build_core(source: &Path, pyproject: &Pyproject) -> bool {
    let backend = pyproject.build_system.build_backend.as_deref().unwrap_or("setuptools");
    let mut requires = pyproject.build_system.requires.iter();
    let is_named = requires.any(|text| text.replace('_', "-").starts_with("scikit-build-core"))
        || backend.starts_with("scikit_build_core")
        || !pyproject.tool("scikit-build").is_empty();
    is_named && (backend == "scikit_build_core.build" || !compiles(source, pyproject))
}

fn has_backend(source: &Path, pyproject: &Pyproject) -> bool {
    pyproject.build_system.build_backend.is_some()
        || ["setup.py", "setup.cfg"].iter().any(|name| source.join(name).exists())
}

/// Whether `setup.py`, or a file of the project that it imports, shows signs of native code.
fn setup_py_compiles(source: &Path) -> bool {
    let read = |name: &str| TEXT_FILE.read_lossy(&source.join(name)).unwrap_or_default();
    let setup_py = read("setup.py");
    let mut script = setup_py.clone();
    for import in regex!(r"(?m)^\s*(?:from|import) +([\w.]+)").captures_iter(&setup_py) {
        // versioneer has a `build_ext`, only to write the version.
        if &import[1] != "versioneer" {
            script.push('\n');
            script.push_str(&read(&(import[1].replace('.', "/") + ".py")));
        }
    }
    let code = regex!(r"#.*|ext_modules\s*=\s*\[\s*\]\s*[,)]").replace_all(&script, "");
    let signs = regex!(
        r#"ext_modules|cffi_modules|rust_extensions|skbuild|cmake_source_dir|build_ext|build_clib|["']build(_py)?["']\s*:"#
    );
    signs.is_match(&code)
}

/// Whether its backend does more than give the metadata and the Python files.
fn compiles(source: &Path, pyproject: &Pyproject) -> bool {
    let has_key = |tool: &str, keys: &[&str]| keys.iter().any(|key| pyproject.tool(tool).contains_key(*key));
    let backend = pyproject.build_system.build_backend.as_deref().unwrap_or("setuptools");
    match backend.split(['.', ':']).next().unwrap_or_default() {
        "setuptools" => {
            setup_py_compiles(source)
                || has_key("setuptools", &["ext-modules", "cmdclass"])
                || has_key("setuptools-rust", &["ext-modules", "bins"])
        }
        "hatchling" => pyproject.tool("hatch").get("build").is_some_and(|build| {
            // These hooks only write the version.
            let harmless = regex!(r"hooks = \{ (?:vcs|version) = \{[^}]*\} \}");
            harmless.replace_all(&build.to_string(), "").contains("hooks")
        }),
        "poetry" => has_key("poetry", &["build"]),
        "pdm" => source.join("pdm_build.py").exists(),
        "flit_core" | "uv_build" => false,
        _ => true,
    }
}
