//! What the command puts in a Windows wheel, and what it leaves out.

use crate::harness::{Project, payload, tool};

const CMAKE: &str = r#"
cmake_minimum_required(VERSION 3.18)
project(sample CXX)
add_library(core SHARED core.cpp)
target_link_options(core PRIVATE -Wl,--pdb=libcore.pdb)
install(TARGETS core RUNTIME DESTINATION sample ARCHIVE DESTINATION sample/lib)
install(FILES ${CMAKE_BINARY_DIR}/libcore.pdb DESTINATION sample)
"#;
const RECIPE: &str = r#"
stage: [{from: "${build}/libcore.*", to: sample/all/}, {from: "${build}/*.pdb", to: sample/debug/}]
runtime: {copy-to: ["${source}/copies"]}
test: {command: 'python -c "import sample; assert sample.core.size() == 20"'}
"#;

#[test]
fn import_libraries_ship_and_debug_databases_only_when_named() {
    let mut project = Project::sample(RECIPE);
    project
        .write("CMakeLists.txt", CMAKE)
        .write(
            "core.cpp",
            "#include <string>\nextern \"C\" int size() { return std::string(20, 'x').size(); }",
        )
        .write("src/sample/__init__.py", "import ctypes\ncore = ctypes.CDLL(__path__[0] + '/libcore.dll')")
        .write("src/sample/protein.pdb", "HEADER    HYDROLASE");
    project.append("whlfactory.yaml", &format!("python-search: ['{}']", tool("windows").display()));
    project.use_wine();
    let run = project.build("--platform win_amd64 --python 3.12");
    assert_eq!(run.column("test"), ["passed"]);
    let own = Vec::from_iter(payload(&run.wheels()[0]).into_iter().filter(|path| !path.contains(".libs/")));
    let expected = "__init__.py _whlfactory_loader.py all/libcore.dll all/libcore.dll.a debug/libcore.pdb \
        lib/libcore.dll.a libcore.dll protein.pdb";
    assert_eq!(own, Vec::from_iter(expected.split(' ').map(|name| format!("sample/{name}"))));
    assert!(project.root.join("copies/libstdc++-6.dll").is_file());
}
