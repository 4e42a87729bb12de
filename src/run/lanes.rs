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
        self.own.iter().position(|lane| lane.first.flavour.id == cell.flavour.id).expect("each has a lane")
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

    /// Call when a task has been staged, and still has its lane. If its flavour's side lanes have waited for that,
    /// this returns how many lanes it may have now. Copied ones are made here, up to `copies` lanes in all.
    pub fn allow_after(&self, task: &Task, covers_others: bool, copies: usize) -> Option<usize> {
        match side_lanes(task) {
            SideLanes::EmptyAfterPlainWheel if !covers_others => Some(usize::MAX),
            SideLanes::Copied => self.copy(task, copies),
            _ => None,
        }
    }

    fn copy(&self, task: &Task, count: usize) -> Option<usize> {
        let flavour = self.index(task.cell);
        if self.sides.lock().expect("the map is whole").contains_key(&(flavour, OWN_LANE + 1)) {
            return None;
        }
        let mut lanes = None;
        for number in OWN_LANE + 1..=count {
            let copied = self.open(flavour, number).and_then(|side| side.copy_from(task.lane));
            // A full disk only leaves fewer lanes.
            if copied.is_err() {
                break;
            }
            lanes = Some(number);
        }
        lanes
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
        for lane in &self.own {
            // The next run tries again.
            let _ = lane.tree.remove_sides();
        }
    }
}

/// A side lane would lack what `prepare` has put in the tree, and would be gone before a test that needs it.
fn side_lanes(task: &Task) -> SideLanes {
    let Some(builder) = &task.cell.build.builder else { return SideLanes::None };
    let tree = &task.lane.tree;
    let root = tree.root.to_string_lossy();
    let environments = tree.environment("").to_string_lossy().into_owned();
    let names_tree = |word: &String| word.contains(&*root) && !word.starts_with(&environments);
    let is_prepared =
        task.cell.prepare.iter().flatten().any(names_tree) || !prepare::written(tree).is_empty();
    if is_prepared || task.tests_in_tree() { SideLanes::None } else { builder.side_lanes() }
}
