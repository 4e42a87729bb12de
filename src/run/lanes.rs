//! All the lanes of a run: each flavour's own tree, and the side lanes that open beside it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::coordinator::OWN_LANE;
use super::lane::Lane;
use super::prepare;
use super::task::Task;
use crate::backend::SideLanes;
use crate::error::Result;
use crate::event::Observer;
use crate::plan::{Cell, Selection};
use crate::project::Project;

/// The lanes, by their flavour's index.
pub struct Lanes<'a> {
    own: Vec<&'a Lane<'a>>,
    /// By that index and their number.
    sides: Mutex<BTreeMap<(usize, usize), Arc<Lane<'a>>>>,
    project: &'a Project,
    selection: &'a Selection,
    observer: &'a dyn Observer,
}

impl<'a> Lanes<'a> {
    pub fn new(
        own: Vec<&'a Lane<'a>>,
        project: &'a Project,
        selection: &'a Selection,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { own, sides: Mutex::default(), project, selection, observer }
    }

    pub fn index(&self, cell: &Cell) -> usize {
        self.own
            .iter()
            .position(|lane| lane.first.flavour.name == cell.flavour.name)
            .expect("each has a lane")
    }

    /// For each flavour, whether a side lane can start from nothing, before any cell is built.
    pub fn can_start_empty<'t>(&self, tasks: impl Iterator<Item = &'t Task<'t>>) -> Vec<bool> {
        let mut flavours = vec![true; self.own.len()];
        for task in tasks {
            if side_lanes(task) != SideLanes::Empty {
                flavours[self.index(task.cell)] = false;
            }
        }
        flavours
    }

    /// A side lane, and the cell with that lane's paths.
    pub fn side(&self, cell: &Cell, number: usize) -> Result<(Cell, Arc<Lane<'a>>)> {
        let lane = self.open(self.index(cell), number)?;
        Ok((cell.in_tree(&lane.tree, self.project, self.selection)?, lane))
    }

    /// Call when a task has been built, and still has its lane. If side lanes start from a copy of that and have yet
    /// to, this makes them, up to `count` lanes in all. It then returns how many there are.
    pub fn copy(&self, task: &Task, count: usize) -> Option<usize> {
        let flavour = self.index(task.cell);
        let has_sides = self.sides.lock().expect("the map is whole").contains_key(&(flavour, OWN_LANE + 1));
        let copy =
            |number: &usize| self.open(flavour, *number).and_then(|side| side.copy_from(task.lane)).is_ok();
        // A full disk only leaves fewer lanes.
        let copied = || (OWN_LANE + 1..=count).take_while(copy).last();
        (side_lanes(task) == SideLanes::Copied && !has_sides).then(copied).flatten()
    }

    fn open(&self, flavour: usize, number: usize) -> Result<Arc<Lane<'a>>> {
        let mut sides = self.sides.lock().expect("the map is whole");
        if let Some(lane) = sides.get(&(flavour, number)) {
            return Ok(lane.clone());
        }
        let lane = Arc::new(self.own[flavour].side(number, &self.project.source, self.observer)?);
        Ok(sides.entry((flavour, number)).or_insert(lane).clone())
    }
}

impl Drop for Lanes<'_> {
    fn drop(&mut self) {
        // The next run tries again.
        self.own.iter().for_each(|lane| _ = lane.tree.remove_sides());
    }
}

/// A side lane would lack what `prepare` has put in the tree, and would be gone before a test that needs it.
fn side_lanes(task: &Task) -> SideLanes {
    let (cell, root) = (task.cell, task.lane.tree.root.to_string_lossy());
    let environments = task.lane.tree.environment("").to_string_lossy().into_owned();
    let names_tree = |word: &String| word.contains(&*root) && !word.starts_with(&environments);
    let is_prepared =
        cell.prepare.iter().flatten().any(names_tree) || !prepare::written(&task.lane.tree).is_empty();
    let builder = cell.build.builder.as_ref().filter(|_| !is_prepared && !task.tests_in_tree());
    builder.map_or(SideLanes::None, |builder| builder.side_lanes())
}
