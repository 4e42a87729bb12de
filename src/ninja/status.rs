//! Reads the status lines that Ninja prints.

use super::graph::{EdgeId, Graph};
use crate::error::{Error, Result};

/// The value of `NINJA_STATUS` that `Status` reads.
pub const STATUS_FORMAT: &str = "[%f of %t] ";

/// The line that Ninja prints for each command.
pub struct Status<'a> {
    pub done: u64,
    pub total: u64,
    description: &'a str,
}

impl<'a> Status<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (counts, description) = line.strip_prefix('[')?.split_once("] ")?;
        let (done, total) = counts.split_once(" of ")?;
        Some(Self { done: done.parse().ok()?, total: total.parse().ok()?, description })
    }
}

/// The edges that a dry run of `Manifest::copy` lists. Every line must be understood and every edge be there.
pub fn parse_dry_run(output: &str, graph: &Graph) -> Result<Vec<EdgeId>> {
    let unreadable = |evidence: String| {
        Error::guard("cannot read Ninja's dry run, so the build cannot be judged")
            .detail(evidence)
            .hint("use a plain Ninja, 1.10 or later, with no wrapper that changes its output")
    };
    if output.trim() == "ninja: no work to do." {
        return Ok(Vec::new());
    }
    let mut edges = Vec::new();
    let mut total = None;
    for line in output.lines() {
        let not_understood = || unreadable(format!("it printed: {line}"));
        let status = Status::parse(line).ok_or_else(not_understood)?;
        let edge = status.description.parse().ok().filter(|edge: &EdgeId| *edge < graph.edges.len());
        edges.push(edge.ok_or_else(not_understood)?);
        total = Some(status.total);
    }
    edges.sort_unstable();
    edges.dedup();
    match total {
        Some(total) if total == edges.len() as u64 => Ok(edges),
        Some(total) => Err(unreadable(format!("it listed {} of {total} commands", edges.len()))),
        None => Err(unreadable("it printed nothing".to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ninja::Edge;

    fn three_edges() -> Graph {
        let mut graph = Graph::default();
        for _ in 0..3 {
            graph.add(Edge::default());
        }
        graph
    }

    #[test]
    fn only_a_whole_dry_run_is_believed() {
        let graph = three_edges();
        assert_eq!(parse_dry_run("[1 of 2] 2\n[2 of 2] 0\n", &graph).unwrap(), [0, 2]);
        assert_eq!(parse_dry_run("ninja: no work to do.\n", &graph).unwrap(), [0; 0]);
        for output in
            ["", "[1 of 2] 2\n", "[0 of 1] Re-running CMake...\n", "[1 of 1] 7\n", "[1 of 1] 1\nhello\n"]
        {
            assert!(parse_dry_run(output, &graph).is_err(), "{output:?}");
        }
    }

    #[test]
    fn fuzz_a_dry_run_that_is_believed_lists_real_edges_to_its_total() {
        let graph = three_edges();
        let words = ["[", "] ", " of ", "\n", "\r", "1", "99999999999999999999", "é"];
        crate::fuzz::mutate(&["[1 of 3] 2\n[2 of 3] 0\n[3 of 3] 1\n"], &words, |output| {
            if let Ok(edges) = parse_dry_run(output, &graph) {
                assert!(edges.iter().all(|edge| *edge < 3));
                assert_eq!(Status::parse(output.lines().last().unwrap()).unwrap().total, edges.len() as u64);
            }
        });
    }
}
