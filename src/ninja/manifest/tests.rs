//! Manifests that are sound, damaged, and without end.

use super::*;

const TEXT: &str = "\
# A comment that ends in $
work = /my$ tree/
rule CXX_COMPILER__core_Release
  command = c++ $FLAGS -o $out -c $in
rule CUSTOM_COMMAND
  command = $COMMAND
rule RERUN_CMAKE
  command = cmake .
build a.o: CXX_COMPILER__core_Release /src/é$ a$:b.cpp | ../x.h || gen.h
  FLAGS = -DPRICE=$$5 $
     -O2

build gen.h | ${work}gen.h: CUSTOM_COMMAND
  COMMAND = python gen.py
build k.o: CUSTOM_COMMAND /src/k.h /src/k.cu
  COMMAND = cmake -P nvcc.cmake
build build.ninja: RERUN_CMAKE | /src/CMakeLists.txt
  pool = console
build all: phony a.o k.o
default all
";

fn parse(text: &str) -> Result<Manifest> {
    Manifest::parse(Graph::new(Path::new("/my tree")), text.to_owned())
}

#[test]
fn reads_edges_as_ninja_does() {
    let graph = parse(TEXT).unwrap().graph;
    let kinds: Vec<Kind> = graph.edges.iter().map(|edge| edge.kind).collect();
    assert_eq!(kinds, [Kind::Compile, Kind::Generator, Kind::Compile, Kind::Regenerate, Kind::Phony]);
    assert_eq!(graph.edges[0].words(), ["c++", "-DPRICE=$5", "-O2", "-o", "a.o", "-c", "/src/é a:b.cpp"]);
    assert_eq!(graph.path(graph.edges[0].inputs[1]), Path::new("/x.h"));
    assert_eq!(graph.edges[1].outputs[0], graph.edges[1].outputs[1]);
    assert_eq!(graph.source(2), Path::new("/src/k.cu"));
    assert_eq!(graph.needed_for(&[graph.find("all").unwrap()]), [0, 1, 2]);
}

#[test]
fn the_copy_numbers_edges_and_never_regenerates() {
    let copy = parse(TEXT).unwrap().copy(&HashSet::from([1]), |_| None, |_, _| None);
    assert!(
        copy.contains(
            "     -O2\n  description = 0\n\nbuild gen.h: phony\nbuild ${work}gen.h: phony\nbuild k.o"
        ),
        "{copy}"
    );
    assert!(copy.contains("build build.ninja: phony\nbuild all"), "{copy}");
}

#[test]
fn the_copy_puts_the_slowest_compile_first() {
    let manifest = parse(TEXT).unwrap();
    let copy = manifest.copy(&HashSet::new(), |edge| Some(Duration::from_secs(edge as u64)), |_, _| None);
    let names: Vec<String> = parse(&copy).unwrap().graph.edges.into_iter().map(|edge| edge.name).collect();
    assert_eq!(names, ["k.o", "gen.h", "a.o", "build.ninja", "all"]);
}

#[test]
fn a_line_that_is_not_understood_is_an_error() {
    for text in ["build a.o\n", "build a.o: unknown_rule a.c\n", "nonsense\n"] {
        assert!(parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_manifest_that_grows_without_end_is_refused() {
    let tree = tempfile::tempdir().unwrap();
    for (text, complaint) in [
        ("include build.ninja\n".to_owned(), "100 included files"),
        (format!("a = x\n{}", "a = $a$a\n".repeat(64)), "100 times its size"),
        (format!("rule r\n  command = {}\nbuild a: r\n", "$command".repeat(50)), "100 times its size"),
    ] {
        fs_err::write(tree.path().join("build.ninja"), text).unwrap();
        assert!(Manifest::read(tree.path()).err().unwrap().message.contains(complaint));
    }
}

#[test]
fn fuzz_a_manifest_that_is_read_can_be_walked_and_copied() {
    let words =
        ["$", "$\n", "${", "$:", ":", " ", "|", "||", "\n", "\r\n", "\n  ", "#", "=", "é", "build ", "\""];
    crate::fuzz::mutate(&[TEXT], &words, |text| {
        for graph in [Graph::new(Path::new("/no tree")), Graph::of_windows("C:/no tree")] {
            let Ok(manifest) = Manifest::parse(graph, text.to_owned()) else { continue };
            let graph = &manifest.graph;
            let copy = manifest.copy(&HashSet::new(), |_| None, |_, _| None);
            for id in graph.needed_for(&Vec::from_iter(0..graph.file_count())) {
                assert_eq!(graph.find(graph.output(id)), Some(graph.edges[id].outputs[0]));
                assert!(copy.contains(&format!("  description = {id}\n")));
            }
        }
    });
}
