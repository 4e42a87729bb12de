//! A project that takes input in many ways, and the changes that users make to it.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::Project;

/// Each file with its text, in which `%` stands for a number. All but the README and the test reach the wheel.
const FILES: [(&str, &str); 16] = [
    ("core/first.c", "#include \"core.h\"\nint first(void) { return BASE + %; }"),
    ("core/core.h", "#define BASE %\nint first(void);\nint second(void);"),
    ("binding/bound.h", "int bound = %;"),
    ("far/hidden.h", "int hidden = %;"),
    ("plain/config.h", "int configured = %;"),
    ("config.h.in", "int configured = -%;"),
    ("../outside/far/outside.h", "int outside = %;"),
    ("flags.txt", "-DFLAGGED=%"),
    ("blob.bin", "%"),
    ("read.txt", "%"),
    ("undeclared.txt", "int made = %;"),
    ("prepare.txt", "%"),
    ("link.txt", "--defsym=linked=%"),
    ("extra.py", "number = %"),
    ("README.md", "%"),
    ("tests/test_it.py", "number = %"),
];

/// These come and go. Those of one folder also take each other's names.
const OPTIONAL: [(&str, &str); 13] = [
    ("core/a.c", "__attribute__((used)) static int number = %;"),
    ("core/b.c", "__attribute__((used)) static int number = %;"),
    ("near/hidden.h", "int hidden = -%;"),
    ("near/optional.h", "/* % */"),
    ("../outside/near/outside.h", "int outside = -%;"),
    ("defs/a.txt", "%"),
    ("defs/b.txt", "%"),
    ("data/a.txt", "%"),
    ("data/b.txt", "%"),
    ("src/sample/a.py", "number = %"),
    ("src/sample/b.py", "number = %"),
    ("../outside/data/a.txt", "%"),
    ("../outside/data/b.txt", "%"),
];

const VARIABLES: [&str; 5] = ["FOR_CMAKE", "FOR_GENERATOR", "FOR_PREPARE", "CFLAGS", "CMAKE_ARGS"];

const LISTS: &str = r#"
file(READ read.txt read)
set(name FOR_CMAKE)
set_source_files_properties(core/all.c PROPERTIES COMPILE_DEFINITIONS TEXT="${read}-$ENV{${name}}-${DEFINED}")
set_source_files_properties(core/blob.c PROPERTIES COMPILE_DEFINITIONS FOLDER="${CMAKE_SOURCE_DIR}")
set_source_files_properties(core/flagged.c PROPERTIES COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/flags.txt)
target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR} near far plain ../outside/near ../outside/far)
target_link_options(core PRIVATE LINKER:@${CMAKE_SOURCE_DIR}/link.txt)
add_custom_command(OUTPUT made.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh ${CMAKE_SOURCE_DIR} VERBATIM)
target_sources(core PRIVATE made.h)
install(DIRECTORY ${CMAKE_BINARY_DIR}/out ../outside/data DESTINATION sample)
"#;

/// These are switched on and off.
const RULES: [&str; 13] = [
    "configure_file(config.h.in config.h)",
    "file(COPY data DESTINATION out)",
    "install(FILES extra.py DESTINATION sample)",
    "target_compile_options(core PRIVATE -O1)",
    "file(WRITE ${CMAKE_BINARY_DIR}/out/configured/for${Python_VERSION_MINOR}.txt x)",
    "if(NOT EXISTS ${CMAKE_BINARY_DIR}/once)\nfile(WRITE ${CMAKE_BINARY_DIR}/once x)\nfile(WRITE ${CMAKE_BINARY_DIR}/out/configured/once.txt ${read})\nendif()",
    "add_custom_command(TARGET _native POST_BUILD COMMAND touch out/linked${Python_VERSION_MINOR}.txt VERBATIM)",
    "include(ExternalProject)\nExternalProject_Add(sub SOURCE_DIR ${CMAKE_SOURCE_DIR}/defs BINARY_DIR out/sub CONFIGURE_COMMAND cp -R <SOURCE_DIR> . BUILD_COMMAND \"\" INSTALL_COMMAND \"\")",
    // These follow the interpreter in ways that no command line shows.
    "include(ExternalProject)\nExternalProject_Add(asking SOURCE_DIR ${CMAKE_SOURCE_DIR}/steps BINARY_DIR out/asking CONFIGURE_COMMAND cp <SOURCE_DIR>/Makefile . BUILD_COMMAND make INSTALL_COMMAND \"\")",
    "add_executable(asker steps/asker.c)\nadd_custom_command(OUTPUT asked.txt COMMAND asker >asked.txt DEPENDS asker)\nadd_custom_target(ask ALL DEPENDS asked.txt)\ninstall(FILES ${CMAKE_BINARY_DIR}/asked.txt DESTINATION sample)",
    "if(Python_VERSION_MINOR LESS 12)\nfile(WRITE ${CMAKE_BINARY_DIR}/out/older/backport.py x)\nendif()",
    "add_custom_target(pass ALL COMMAND sh ${CMAKE_SOURCE_DIR}/steps/pass.sh VERBATIM)",
    "set_source_files_properties(binding/module.c PROPERTIES COMPILE_OPTIONS -MMD)",
];

const GENERATOR: &str = r#"
cp "$1/undeclared.txt" made.h
mkdir -p out
echo "$FOR_GENERATOR" >out/variable.txt
for file in "$1"/defs/*; do cp "$file" "out/made_${file##*/}"; done
"#;

/// What the rules that follow the interpreter run.
const STEPS: [(&str, &str); 3] = [
    ("steps/Makefile", "version.txt:\n\tpython --version >$@\n"),
    ("steps/asker.c", "#include <stdlib.h>\nint main(void) { return system(\"python --version\"); }"),
    ("steps/pass.sh", "python --version >>\"$TMPDIR/passed\"; mkdir -p out; cp \"$TMPDIR/passed\" out"),
];

const ALL: &str = r#"
#include "hidden.h"
#include "config.h"
#include "made.h"
#include "prepared.h"
#include <outside.h>
#if __has_include("optional.h")
int optional = 1;
#endif
const char *text = TEXT;
"#;

const BLOB: &str = r#"__asm__(".data\n.inc" "bin \"" FOLDER "/blob.bin\"\n.text");"#;

pub struct Editor {
    pub project: Project,
    /// What has been done, for a failure's message.
    pub diary: Vec<String>,
    random: TestRng,
    /// The sample's own `CMakeLists.txt`.
    lists: String,
    rules: BTreeSet<usize>,
    /// Earlier versions of files: path, text and time.
    backups: Vec<(PathBuf, String, SystemTime)>,
}

/// A file's path, and its text if it had one.
pub struct Undo(PathBuf, Option<String>);

impl Editor {
    pub fn new(seed: u8) -> Self {
        let recipe = "guard: {core: [core/**]}\nprepare: [sh prepare.sh]";
        let project = if seed % 4 == 3 { Project::sample(recipe) } else { Project::lean(recipe) };
        for (name, text) in FILES.into_iter().chain(STEPS) {
            project.write(name, &text.replace('%', "1000"));
        }
        for name in [
            "near/.keep",
            "defs/always.txt",
            "data/always.txt",
            "../outside/near/.keep",
            "../outside/data/.keep",
        ] {
            project.write(name, "");
        }
        project
            .write("core/all.c", ALL)
            .write("core/flagged.c", "int flagged = FLAGGED;")
            // Lanes cannot share such a file, so half of the seeds do without it.
            .write("core/blob.c", if seed.is_multiple_of(2) { BLOB } else { "" })
            .append("binding/module.c", "#include \"bound.h\"")
            .write("gen.sh", GENERATOR)
            .write(
                "prepare.sh",
                "echo \"int prepared = $(cat prepare.txt) + ${FOR_PREPARE:-0};\" >core/prepared.h",
            );
        let (lists, random) =
            (project.read("CMakeLists.txt"), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let mut editor =
            Self { project, diary: Vec::new(), random, lists, rules: BTreeSet::new(), backups: Vec::new() };
        (0..RULES.len()).for_each(|_| editor.switch_a_rule());
        editor
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }

    pub fn change(&mut self) {
        match self.below(10) {
            0 => self.switch_a_rule(),
            1 => self.set_a_variable(),
            _ => self.change_a_file(),
        }
    }

    pub fn change_a_file(&mut self) {
        match self.below(10) {
            0 => self.restore(),
            1 => self.rename(),
            2 => {
                let mode = [0o644, 0o755][self.below(2)];
                self.diary.push(format!("chmod {mode:o} extra.py"));
                fs_err::set_permissions(self.project.root.join("extra.py"), PermissionsExt::from_mode(mode))
                    .unwrap();
            }
            _ => _ = self.change_for_a_while(),
        }
    }

    /// Edits, adds or deletes a file.
    pub fn change_for_a_while(&mut self) -> Undo {
        let chosen = self.below(FILES.len() + OPTIONAL.len());
        let (name, text) = *FILES.iter().chain(&OPTIONAL).nth(chosen).unwrap();
        let path = self.project.root.join(name);
        let before = std::fs::read_to_string(&path).ok();
        let time = path.metadata().and_then(|file| file.modified()).ok();
        self.backups.extend(before.clone().zip(time).map(|(text, time)| (path.clone(), text, time)));
        if before.is_some() && chosen >= FILES.len() && self.below(3) > 0 {
            self.diary.push(format!("delete {name}"));
            fs_err::remove_file(&path).unwrap();
        } else {
            // Every number has four digits, so a file keeps its size.
            let text = text.replace('%', &(1000 + self.below(9000)).to_string());
            let time =
                [None, time, Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))][self.below(3)];
            self.write(path.clone(), &text, time);
        }
        Undo(path, before)
    }

    pub fn undo(&mut self, Undo(path, text): Undo) {
        self.diary.push("undo".to_owned());
        match text {
            Some(text) => self.write(path, &text, None),
            // The run may have set it aside.
            None => _ = fs_err::remove_file(path),
        }
    }

    fn write(&mut self, path: PathBuf, text: &str, time: Option<SystemTime>) {
        self.diary.push(format!("write {text:?} to {path:?} at {time:?}"));
        fs_err::write(&path, text).unwrap();
        if let Some(time) = time {
            std::fs::File::open(&path).unwrap().set_modified(time).unwrap();
        }
    }

    fn restore(&mut self) {
        if let Some((path, text, time)) = {
            let at = self.below(self.backups.len().max(1));
            self.backups.get(at).cloned()
        } {
            self.write(path, &text, Some(time));
        }
    }

    fn rename(&mut self) {
        let pair = ["core/@.c", "defs/@.txt", "data/@.txt", "src/sample/@.py"][self.below(4)];
        let [a, b] = ["a", "b"].map(|name| self.project.root.join(pair.replace('@', name)));
        self.diary.push(format!("rename {pair}"));
        let _ = std::fs::rename(&a, &b).or_else(|_| std::fs::rename(&b, &a));
    }

    fn switch_a_rule(&mut self) {
        let rule = self.below(RULES.len());
        if !self.rules.remove(&rule) {
            self.rules.insert(rule);
        }
        self.diary.push(format!("rules {:?}", self.rules));
        let rules = Vec::from_iter(self.rules.iter().map(|rule| RULES[*rule])).join("\n");
        self.project.write("CMakeLists.txt", &format!("{}{LISTS}{rules}\n", self.lists));
    }

    fn set_a_variable(&mut self) {
        let (name, number) = (VARIABLES[self.below(VARIABLES.len())], self.below(3));
        let value = match name {
            "CFLAGS" => format!("-DEXTRA={number}"),
            "CMAKE_ARGS" => format!("-DDEFINED={number}"),
            _ => number.to_string(),
        };
        self.diary.push(format!("{name}={value}"));
        self.project.set(name, value);
    }
}
