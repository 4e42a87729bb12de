//! Which of a wheel's libraries could live in another wheel, perhaps under another prefix.
//!
//! There they keep their paths, under one folder, and so find each other. Search paths or the loader lead to them.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{Graph, Node};
use super::inputs::BundleInputs;
use super::naming::named_in_python;
use super::{data, name, system};
use crate::binary;
use crate::contents::{Contents, DATA};
use crate::error::Result;
use crate::platform::Os;

/// What the loader and the run must know of those libraries.
#[derive(Default)]
pub struct Shareable<'a> {
    /// As in `Outcome`.
    pub needs: BTreeMap<String, BTreeSet<String>>,
    /// Those that the wheel's own code loads, each after those that it links.
    pub in_load_order: Vec<&'a str>,
}

/// `paths` has each node's place in `contents`. It finds none unless a library wheel is asked for.
pub fn find<'a>(
    graph: &Graph,
    paths: &'a [String],
    contents: &Contents,
    inputs: &BundleInputs,
) -> Result<Shareable<'a>> {
    if inputs.settings.library_wheel.is_none() {
        return Ok(Shareable::default());
    }
    let (nodes, all) = (&graph.nodes, 0..graph.nodes.len());
    let is_movable = |&index: &usize| {
        let (node, path) = (&nodes[index], &paths[index]);
        // A loaded library serves another by this name. What nothing links is found by its path, if at all.
        let answers =
            inputs.platform.os == Os::Windows || node.library.soname.as_deref() == Some(name::base(path));
        let is_linked = nodes.iter().any(|other| other.targets().any(|target| target == index));
        contents.get(path).is_some()
            && !path.starts_with(DATA)
            && !uses_python(node)
            && (node.staged.is_none() || answers && is_linked)
    };
    let mut movable = BTreeSet::from_iter(all.clone().filter(is_movable));
    // Python code may load one by a path from its own file.
    let own = Vec::from_iter(movable.iter().copied().filter(|index| nodes[*index].family.is_none()));
    let patterns =
        own.iter().map(|index| regex::escape(name::split(name::base(&paths[*index])).0) + r"[.*\x22']");
    named_in_python(contents, patterns)?.into_iter().for_each(|at| _ = movable.remove(&own[at]));
    // NVIDIA's binaries get no search path, and on Windows a program finds only what is beside it.
    let is_helpless = |index: &usize| match inputs.platform.os {
        Os::Windows => nodes[*index].library.is_program,
        _ => nodes[*index].unpatchable && !movable.contains(index),
    };
    let kept = graph.in_load_order(Vec::from_iter(all.clone().filter(is_helpless)));
    movable.retain(|index| !kept.contains(index));

    let needed = |index: usize| nodes[index].targets().map(|target| paths[target].clone()).collect();
    let mut needs = BTreeMap::from_iter(movable.iter().map(|index| (paths[*index].clone(), needed(*index))));
    // A library and its data go together, or stay together.
    for (folder, path) in
        movable.iter().filter_map(|it| Some((data::folder_of(&nodes[*it], &paths[*it])?, &paths[*it])))
    {
        for (file, _) in contents.iter().filter(|(file, _)| file.starts_with(&folder)) {
            needs.insert(file.to_owned(), BTreeSet::from([path.clone()]));
            needs.entry(path.clone()).or_default().insert(file.to_owned());
        }
    }
    let licences = format!("{}.libs/licenses/", inputs.package());
    let licences = contents.iter().filter(|(path, _)| path.starts_with(&licences) && !movable.is_empty());
    needs.extend(licences.map(|(path, _)| (path.to_owned(), BTreeSet::new())));

    let roots = all.filter(|index| !movable.contains(index) || nodes[*index].needer.is_none());
    let loaded = graph.in_load_order(roots).into_iter().filter(|index| movable.contains(index));
    Ok(Shareable { needs, in_load_order: loaded.map(|index| &*paths[index]).collect() })
}

fn uses_python(Node { library, source, staged, .. }: &Node) -> bool {
    library.is_program
        || library.needed.iter().any(|needed| system::is_python(needed))
        || library
            .imports
            .iter()
            .any(|import| import.name.starts_with("Py") || import.name.starts_with("_Py"))
        || staged.is_some() && binary::modules(source).is_ok_and(|modules| !modules.is_empty())
}
