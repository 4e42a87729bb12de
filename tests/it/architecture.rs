//! The rules of ARCHITECTURE.md: a module imports only from lower layers, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use syn::visit::Visit;
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// A path from the crate's root, such as `["run", "start"]`.
type Name = Vec<String>;

/// What one source file says, apart from its tests.
#[derive(Default)]
struct Source {
    /// What each `use` brings in, by the name that it gets here.
    imported: BTreeMap<String, Name>,
    /// The paths that it uses. To pass a name on with `pub use` is no use of it.
    used: Vec<Name>,
}

impl Source {
    fn import(&mut self, tree: &UseTree, start: &[String], is_used: bool) {
        let longer = |part: &syn::Ident| [start, &[part.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.import(&path.tree, &longer(&path.ident), is_used),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.import(it, start, is_used));
            }
            UseTree::Name(it) if it.ident == "self" => (start.last().unwrap().clone(), start.to_vec()),
            UseTree::Name(it) => (it.ident.to_string(), longer(&it.ident)),
            UseTree::Rename(it) => (it.rename.to_string(), longer(&it.ident)),
            UseTree::Glob(_) => ("*".to_owned(), start.to_vec()),
        };
        self.used.extend(is_used.then(|| path.clone()));
        self.imported.insert(name, path);
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&item.tree, &[], matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            syn::visit::visit_item_mod(self, item);
        }
    }
}

/// The file that defines what `file` calls `path`. `None` for a module, a local name or another crate's.
fn definer(sources: &BTreeMap<Name, Source>, file: &[String], path: &[String]) -> Option<Name> {
    let (first, rest) = path.split_first()?;
    let child = [file, &path[..1]].concat();
    let within = |module: &[String]| {
        definer(sources, module, rest).or_else(|| {
            let item = rest.first()?;
            let is_passed_on = sources[module].imported.contains_key(item) || item == "super";
            (!is_passed_on && !sources.contains_key(&[module, &rest[..1]].concat())).then(|| module.to_vec())
        })
    };
    match (first.as_str(), sources[file].imported.get(first)) {
        ("crate", _) => within(&[]),
        ("super", _) => within(&file[..file.len() - 1]),
        _ if sources.contains_key(&child) && !rest.is_empty() => within(&child),
        (_, Some(full)) if full.len() > 1 && (full[0] != *first || sources.contains_key(&child)) => {
            definer(sources, file, &[full, rest].concat())
        }
        _ => None,
    }
}

/// For each file, the other files whose items it uses.
fn imports(files: impl Iterator<Item = (String, String)>) -> BTreeMap<Name, BTreeSet<Name>> {
    let read = |(path, text): (String, String)| {
        let parts = path.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib"].contains(part));
        let mut source = Source::default();
        source.visit_file(&syn::parse_file(&text).unwrap());
        (Name::from_iter(parts.map(str::to_owned)), source)
    };
    let sources = BTreeMap::from_iter(files.map(read));
    let of_file = |(file, source): (&Name, &Source)| {
        let definers = source.used.iter().filter_map(|path| definer(&sources, file, path));
        (file.clone(), definers.filter(|other| other != file).collect())
    };
    sources.iter().map(of_file).collect()
}

/// The files that are in a circle, or between two.
fn circles(mut imports: BTreeMap<Name, BTreeSet<Name>>) -> Vec<String> {
    for _ in 0..imports.len() {
        let used = BTreeSet::from_iter(imports.values().flatten().cloned());
        let left = BTreeSet::from_iter(imports.keys().cloned());
        imports.retain(|file, others| used.contains(file) && !others.is_disjoint(&left));
        if imports.len() == left.len() {
            break;
        }
    }
    imports.into_keys().map(|file| file.join("/")).collect()
}

static OUR_IMPORTS: LazyLock<BTreeMap<Name, BTreeSet<Name>>> = LazyLock::new(our_imports);

fn our_imports() -> BTreeMap<Name, BTreeSet<Name>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let names = paths.map(|path| path.strip_prefix(&root).unwrap().display().to_string());
    let is_product = |name: &String| {
        name.ends_with(".rs") && !["main.rs", "fuzz.rs"].contains(&&**name) && !name.ends_with("tests.rs")
    };
    imports(
        names.filter(is_product).map(|name| (name.clone(), fs_err::read_to_string(root.join(name)).unwrap())),
    )
}

#[test]
fn a_circle_is_found_through_a_name_that_is_passed_on() {
    let files = |last: &'static str| {
        let files = [
            ("lib.rs", ""),
            ("a.rs", "use crate::b::{self}; type A = b::C;"),
            ("b/mod.rs", "pub use c::C;"),
            ("b/c.rs", last),
        ];
        circles(imports(files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned()))))
    };
    assert_eq!(files("fn f(_: super::super::a::A) {}"), ["a", "b/c"]);
    assert_eq!(files("fn f(_: std::a::A) {}"), [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(circles(OUR_IMPORTS.clone()), [""; 0]);
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let rows = include_str!("../../ARCHITECTURE.md").lines().map(|line| Vec::from_iter(line.split('|')));
    let rows = rows.filter_map(|row| Some((row.get(1)?.trim().parse::<u8>().ok()?, row[2])));
    let layers = BTreeMap::from_iter(
        rows.flat_map(|(layer, names)| names.split('`').skip(1).step_by(2).map(move |it| (it, layer))),
    );
    let layer =
        |file: &Name| *layers.get(&*file[0]).unwrap_or_else(|| panic!("the table lacks `{}`", file[0]));
    for (file, others) in &*OUR_IMPORTS {
        for other in others.iter().filter(|other| other[0] != file[0]) {
            assert!(layer(other) < layer(file).max(1), "{} imports {}", file.join("/"), other.join("/"));
        }
    }
}
