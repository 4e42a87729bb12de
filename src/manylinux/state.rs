//! Finds the parts of libstdc++ that keep state, such as the error categories and the default memory resource.
//!
//! A second copy of such a part behaves differently from the first, so no binary may have one of its own.

use std::collections::{BTreeSet, HashMap, HashSet};

use object::elf::SHF_WRITE;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

type Member<'a> = ElfFile64<'a, LittleEndian>;

/// Sections that only the loader writes to. The second holds the addresses that exception tables need.
const CONSTANT: [&str; 2] = [".data.rel.ro", ".data.rel.local.DW.ref."];

/// One function or variable: libstdc++ is compiled with a section for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    member: usize,
    section: SectionIndex,
}

/// The static library's objects, and where each global symbol is defined.
struct Archive<'a> {
    members: Vec<Member<'a>>,
    definitions: HashMap<&'a str, Place>,
}

/// The symbols among `new` that all binaries must take from one library. `old` are the rest of libstdc++'s exports.
///
/// The symbols of one object go together, since they may agree on a layout that changes between releases.
pub fn symbols(
    archive: &[u8],
    old: &HashSet<String>,
    new: &HashSet<String>,
) -> object::Result<BTreeSet<String>> {
    let archive = Archive::read(archive)?;
    let place_of = |name: &String| archive.definitions.get(name.as_str()).copied();
    let old_places: HashSet<Place> = old.iter().filter_map(place_of).collect();
    let is_exported = |name: &str| old.contains(name) || new.contains(name);

    let mut by_member = HashMap::<usize, Vec<&String>>::new();
    let mut stateful_members = HashSet::new();
    for name in new {
        let Some(place) = place_of(name) else { continue };
        // A new name for an old function, as `ios_base_library_init` is, adds no state.
        if old_places.contains(&place) {
            continue;
        }
        by_member.entry(place.member).or_default().push(name);
        if !stateful_members.contains(&place.member) && archive.reaches_variable(place, &is_exported)? {
            stateful_members.insert(place.member);
        }
    }
    Ok(stateful_members.iter().flat_map(|member| &by_member[member]).map(|name| name.to_string()).collect())
}

impl<'a> Archive<'a> {
    fn read(bytes: &'a [u8]) -> object::Result<Self> {
        let mut members = Vec::new();
        let mut definitions = HashMap::new();
        for (member, entry) in ArchiveFile::parse(bytes)?.members().enumerate() {
            let file = Member::parse(entry?.data(bytes)?)?;
            for symbol in file.symbols().filter(ObjectSymbol::is_global) {
                if let Some(section) = symbol.section_index() {
                    definitions.entry(symbol.name()?).or_insert(Place { member, section });
                }
            }
            members.push(file);
        }
        Ok(Self { members, definitions })
    }

    /// Whether `start` is a variable or uses one. Exported symbols are not followed: each is judged by itself.
    fn reaches_variable(&self, start: Place, is_exported: &dyn Fn(&str) -> bool) -> object::Result<bool> {
        let mut seen = HashSet::from([start]);
        let mut waiting = vec![start];
        while let Some(place) = waiting.pop() {
            let file = &self.members[place.member];
            let section = file.section_by_index(place.section)?;
            if is_variable(&section)? {
                return Ok(true);
            }
            for (_, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let symbol = file.symbol_by_index(index)?;
                let used = if symbol.is_local() {
                    symbol.section_index().map(|section| Place { member: place.member, section })
                } else if is_exported(symbol.name()?) {
                    None
                } else {
                    self.definitions.get(symbol.name()?).copied()
                };
                if let Some(used) = used
                    && seen.insert(used)
                {
                    waiting.push(used);
                }
            }
        }
        Ok(false)
    }
}

fn is_variable(section: &ElfSection64<LittleEndian>) -> object::Result<bool> {
    let name = section.name()?;
    let is_writable = section.elf_section_header().sh_flags(LittleEndian).contains(SHF_WRITE);
    Ok(is_writable && !CONSTANT.iter().any(|start| name.starts_with(start)))
}
