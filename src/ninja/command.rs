//! Puts a command that CMake wrote for Windows in the words that it would use elsewhere.
//!
//! Commands are only read here, never run, so all that reads them needs to know one spelling.

use regex::regex;

use crate::system::process::windows_words;

/// `cmd.exe /C "cd /D "C:\a b" && x.exe"` becomes `cd 'C:/a b' && x.exe`.
pub fn as_posix(command: &str) -> String {
    let shell = regex!(r#"(?i)^(\S*cmd(\.exe)?"? /C ")+"#);
    // The shell's closing quotes stay at the end of a part, where they change no word.
    let part = |text: &str| {
        let mut words = windows_words(&shell.replace(text, ""));
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["cd", "."] => return ":".to_owned(),
            ["cd", "/D", ..] => {
                words.remove(1);
            }
            _ => {}
        }
        let words: Vec<String> = words.iter().map(|word| word.replace('\\', "/")).collect();
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    };
    command.split(" && ").map(part).collect::<Vec<_>>().join(" && ")
}

/// Paths as Ninja gives them to a command on Windows.
pub fn quoted_for_windows(paths: &[String]) -> String {
    paths.iter().map(|path| format!("\"{path}\"")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::ninja::{Graph, Kind, Manifest};

    /// In the shape that CMake gives MSVC's.
    const TEXT: &str = r#"rule CXX_COMPILER__core_unscanned_Release
  deps = msvc
  command = C:\PROGRA~1\cl.exe /nologo /TP $INCLUDES /showIncludes /Fo$out /FdCMakeFiles\core.dir\ /FS -c $in
rule CXX_SHARED_LIBRARY_LINKER__core_Release
  command = C:\Windows\system32\cmd.exe /C "$PRE_LINK && link.exe @$RSP_FILE /out:$out && $POST_BUILD"
  rspfile_content = $in_newline $LINK_LIBRARIES
rule CUSTOM_COMMAND
  command = $COMMAND
build CMakeFiles\core.dir\a.cpp.obj: CXX_COMPILER__core_unscanned_Release D$:\my$ src\a.cpp || GEN.h
  INCLUDES = -external:I"C:\my tree\slot\include"
build core.dll: CXX_SHARED_LIBRARY_LINKER__core_Release CMakeFiles\core.dir\a.cpp.obj
  LINK_LIBRARIES = C:\Python312\libs\python312.lib
  PRE_LINK = cd .
  POST_BUILD = cmd.exe /C "cd /D "C:\my tree" && cmake.exe -E copy core.dll "D:/my src""
build gen.h | c$:/My$ Tree/gen.h: CUSTOM_COMMAND
  COMMAND = cmd.exe /C "cd /D "C:\my tree" && C:\env\Scripts\python.exe gen.py"
"#;

    fn graph() -> Graph {
        Manifest::parse(Graph::of_windows("C:/my tree"), TEXT.replace('\n', "\r\n")).unwrap().graph
    }

    #[test]
    fn a_file_is_one_in_any_case_and_with_either_slash() {
        let graph = graph();
        assert_eq!(graph.source(0), Path::new("D:/my src/a.cpp"));
        // Ninja's log has this spelling.
        assert_eq!(graph.edges[0].name, "CMakeFiles/core.dir/a.cpp.obj");
        assert_eq!(graph.edges[2].outputs[0], graph.edges[2].outputs[1]);
        assert_eq!(graph.needed_for(&[graph.find(r"c:\MY TREE\Core.dll").unwrap()]), [0, 1, 2]);
    }

    #[test]
    fn commands_read_as_on_any_host() {
        let edges = graph().edges;
        assert_eq!(
            Vec::from_iter(edges.iter().map(|edge| edge.kind)),
            [Kind::Compile, Kind::Link, Kind::Generator]
        );
        assert!(edges[0].words().contains(&"-external:IC:/my tree/slot/include".to_owned()));
        assert_eq!(edges[0].words().last().unwrap(), "D:/my src/a.cpp");
        assert_eq!(edges[1].words().last().unwrap(), "C:/Python312/libs/python312.lib");
        assert!(
            edges[1]
                .joined_commands()
                .starts_with("&& cd 'C:/my tree' && cmake.exe -E copy core.dll 'D:/my src'")
        );
        assert_eq!(edges[2].joined_commands(), "cd 'C:/my tree' && C:/env/Scripts/python.exe gen.py");
    }
}
