//! Reads `.ninja_deps`, where Ninja keeps the headers that each compile included.
//!
//! `ninja -t deps` prints the same, but spells out every path each time: a gigabyte for a large project.

use super::graph::{EdgeId, FileId, Graph};
use crate::error::{Error, Result};
use crate::system::limits::NINJA_FILE;

/// The signature and version 4, which Ninja has written since 1.10.
const HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";
const IS_HEADER_LIST: u32 = 1 << 31;

impl Graph {
    /// Gives each edge the headers that the dependency log has for it now.
    pub fn read_headers(&mut self) -> Result<()> {
        let path = self.folder.join(".ninja_deps");
        if !path.exists() {
            return Ok(());
        }
        let bytes = NINJA_FILE.read(&path)?;
        self.parse_headers(&bytes).ok_or_else(|| {
            Error::guard(format!("cannot read Ninja's dependency log, {}", path.display()))
                .hint("run without --resume; if that fails too, use a Ninja from 1.10 to 1.13")
        })
    }

    fn parse_headers(&mut self, bytes: &[u8]) -> Option<()> {
        let mut rest = bytes.strip_prefix(HEADER)?;
        // The log numbers its files in the order in which it names them.
        let mut files: Vec<FileId> = Vec::new();
        let mut of_msvc = Vec::new();
        // A kill can leave half a record at the end. Ninja drops it too.
        while let Some((size, after)) = rest.split_first_chunk() {
            let size = u32::from_le_bytes(*size);
            let Some((record, after)) = after.split_at_checked((size & !IS_HEADER_LIST) as usize) else {
                break;
            };
            rest = after;
            if size & IS_HEADER_LIST == 0 {
                let (padded, _checksum) = record.split_last_chunk::<4>()?;
                files.push(self.intern_header(String::from_utf8_lossy(padded).trim_end_matches('\0')));
                continue;
            }
            let file = |id: &[u8; 4]| files.get(u32::from_le_bytes(*id) as usize).copied();
            let [output, _time, _, headers @ ..] = record.as_chunks().0 else { return None };
            if let Some(edge) = self.producer(file(output)?) {
                self.edges[edge].headers = headers.iter().map(file).collect::<Option<_>>()?;
                if self.edges[edge].command.contains("showIncludes") {
                    of_msvc.push(edge);
                }
            }
        }
        self.believe_empty_lists(&of_msvc);
        Some(())
    }

    /// MSVC's lists lack the source and Visual Studio's headers, so one may be empty. Such an edge gets its source, to
    /// show that its headers are known. If all are empty, Ninja may have failed to read the compiler's language, and
    /// they stay unknown.
    fn believe_empty_lists(&mut self, of_msvc: &[EdgeId]) {
        if of_msvc.iter().all(|id| self.edges[*id].headers.is_empty()) {
            return;
        }
        for id in of_msvc {
            let edge = &mut self.edges[*id];
            if edge.headers.is_empty() {
                edge.headers.extend(edge.inputs.first());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ninja::Edge;

    /// A log that gives `a.obj` no header, and `b.obj` these of its files: 0, 1 or 2, which is `Python.h`.
    fn msvc_graph(headers: &[u32]) -> Graph {
        let mut graph = Graph::of_windows("C:/tree");
        for name in ["a", "b"] {
            let [outputs, inputs] =
                ["obj", "c"].map(|suffix| vec![graph.intern(&format!("{name}.{suffix}"))]);
            graph.add(Edge { command: "cl /showIncludes".to_owned(), outputs, inputs, ..Edge::default() });
        }
        let record =
            |mark: u32, bytes: &[u8]| [&(bytes.len() as u32 | mark).to_le_bytes()[..], bytes].concat();
        let list =
            |ids: &[u32]| record(IS_HEADER_LIST, &Vec::from_iter(ids.iter().flat_map(|id| id.to_le_bytes())));
        let names =
            ["a.obj", "b.obj", "../Slot/Python.h"].map(|name| record(0, format!("{name}\0sum.").as_bytes()));
        let log =
            [HEADER, &names.concat(), &list(&[0, 0, 0]), &list(&[&[1, 0, 0], headers].concat())].concat();
        graph.parse_headers(&log).unwrap();
        graph
    }

    #[test]
    fn an_empty_list_of_msvcs_is_believed_once_another_has_a_header() {
        let graph = msvc_graph(&[2]);
        assert_eq!(graph.edges[1].headers, [graph.find(r"c:\slot\python.h").unwrap()]);
        assert!(!graph.edges[0].hides_headers());
        assert!(msvc_graph(&[]).edges.iter().all(Edge::hides_headers));
    }

    #[test]
    fn another_version_is_not_taken_for_an_empty_log() {
        assert!(Graph::default().parse_headers(b"# ninjadeps\n\x05\0\0\0").is_none());
        assert!(Graph::default().parse_headers(&[HEADER, b"\x10\0\0\0half"].concat()).is_some());
    }

    #[test]
    fn fuzz_every_header_is_a_file_of_the_graph() {
        let records: &[u8] = b"\x08\0\0\0a.o\0sum.\x08\0\0\0a.h\0sum.\x10\0\0\x80\0\0\0\0time....\x01\0\0\0";
        let words: [&[u8]; 5] = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x0c\0\0\x80", b"\x04\0\0\0", b"../"];
        crate::fuzz::mutate_bytes(&[records], &words, |bytes| {
            let mut graph = Graph::new(std::path::Path::new("/tree"));
            let outputs = vec![graph.intern("a.o")];
            graph.add(Edge { outputs, ..Edge::default() });
            let is_read = graph.parse_headers(&[HEADER, bytes].concat()).is_some();
            assert!(graph.edges[0].headers.iter().all(|file| *file < graph.file_count()));
            // What a kill leaves is read.
            assert!(is_read || !records.starts_with(bytes));
            assert!(bytes != records || graph.edges[0].headers == [graph.find("a.h").unwrap()]);
        });
    }
}
