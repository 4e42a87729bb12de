//! The machine under random schedules, and the choices that those leave open.

use std::collections::BTreeSet;

use super::machine::Machine;
use super::messages::{CellOutline, Done, Event, Order, Outline, Step, Width};
use super::scenario_tests::{Ending, Random, Scenario};
use super::simulation_tests::Simulation;
use crate::system::jobs::{Accounts, Holder, Notice, Request};

/// Calls `check` with seeded scenarios, and names the seed of one that fails. `WHLFACTORY_FUZZ_CASES` sets how many.
fn for_random_scenarios(mut check: impl FnMut(&Scenario, Random)) {
    let count = std::env::var("WHLFACTORY_FUZZ_CASES").map_or(400, |text| text.parse().unwrap());
    for seed in 0..count {
        let mut random = Random(seed);
        let scenario = Scenario::random(&mut random);
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&scenario, random)));
        assert!(checked.is_ok(), "with the seed {seed}: {scenario:?}");
    }
}

#[test]
fn fuzz_every_schedule_ends_within_the_budget_as_one_cell_at_a_time_would() {
    let mut seen = BTreeSet::new();
    for_random_scenarios(|scenario, random| {
        let mut simulation = Simulation::new(scenario, random);
        simulation.run(100_000);
        assert_eq!(simulation.endings(), scenario.endings());
        seen.append(&mut simulation.seen);
    });
    let all = [
        "a build is cancelled",
        "a command is refused",
        "a lane for an idle job",
        "a launcher is killed",
        "a needless lane",
        "a nested build",
        "a retry in series",
        "a retry in the own lane",
        "a test ahead of its turn",
        "a wait for a lock",
        "installing ahead",
    ];
    assert_eq!(Vec::from_iter(seen), all);
}

#[test]
fn fuzz_a_panic_at_any_moment_leaves_nobody_waiting() {
    for_random_scenarios(|scenario, mut random| {
        let moves = random.below(150);
        let mut simulation = Simulation::new(scenario, random);
        simulation.run(moves);
        simulation.send(Event::Panicked);
        simulation.run(100_000);
        for (ending, expected) in simulation.endings().into_iter().zip(scenario.endings()) {
            assert!(ending == expected || ending == Ending::Cancelled);
        }
    });
}

/// A run with a cell of each of these flavours, and jobs to spare. Also returns its first orders.
fn planned(flavours: &[usize], has_side_lanes: bool, width: usize) -> (Machine, Vec<Order>) {
    planned_with(flavours, has_side_lanes, Width { least: width, most: width }, 100)
}

fn planned_with(
    flavours: &[usize],
    has_side_lanes: bool,
    width: Width,
    jobs: usize,
) -> (Machine, Vec<Order>) {
    let cells = flavours.iter().enumerate().map(|(at, flavour)| CellOutline {
        flavour: *flavour,
        holder: Holder(at as u64),
        up_to_date: None,
        has_library_wheel: false,
        tests_in_tree: false,
    });
    let outline = Outline { cells: cells.collect(), has_side_lanes: vec![has_side_lanes; 2], width };
    let mut machine = Machine::new(Accounts::new(jobs, 100));
    let orders = machine.handle(Event::Planned(outline));
    (machine, orders)
}

/// The cell and the lane of each build among the orders.
fn builds(orders: Vec<Order>) -> Vec<(usize, usize)> {
    let build = |order| match order {
        Order::Start(cell, Step::Build { lane, .. }) => Some((cell, lane)),
        _ => None,
    };
    orders.into_iter().filter_map(build).collect()
}

fn staged(cell: usize) -> Event {
    Event::Done(cell, Done::Staged { covers: Vec::new() })
}

#[test]
fn a_cell_that_is_sent_back_waits_for_its_own_tree_and_lets_other_flavours_pass() {
    let (mut machine, first) = planned(&[0, 0, 0, 1], true, 2);
    assert_eq!(builds(first), [(0, 1), (1, 2)]);
    assert_eq!(builds(machine.handle(Event::Done(1, Done::RetryInOwnLane))), [(3, 1)]);
    machine.handle(Event::Done(1, Done::RequirementsInstalled));
    assert_eq!(builds(machine.handle(staged(0))), [(1, 1)]);
}

#[test]
fn a_serial_retry_waits_for_all_builds_to_end_and_the_run_stays_serial() {
    let (mut machine, _) = planned(&[0, 0, 1], true, 3);
    assert_eq!(builds(machine.handle(Event::Done(0, Done::RetrySerially))), []);
    machine.handle(Event::Done(0, Done::RequirementsInstalled));
    assert_eq!(builds(machine.handle(staged(2))), []);
    assert_eq!(builds(machine.handle(Event::Done(1, Done::RetrySerially))), [(0, 1)]);
    assert!(!machine.had_company(0));
}

#[test]
fn a_lane_opens_when_a_job_is_idle_and_only_then() {
    let (mut machine, first) = planned_with(&[0; 5], true, Width { least: 1, most: 3 }, 2);
    assert_eq!(builds(first), [(0, 1), (1, 2)]);
    let mut hold = |cell, jobs| {
        builds(machine.handle(Event::Budget(Holder(cell), Request::Notice(Notice::Resize(jobs)))))
    };
    assert_eq!(hold(0, 2), []);
    assert_eq!(hold(1, 0), []);
    assert_eq!(hold(0, 1), [(2, 3)]);
    assert_eq!(hold(0, 0), []);
}

#[test]
fn a_needless_side_lane_stays_closed_until_a_build_shows_that_it_pays() {
    let (mut machine, _) = planned_with(&[0; 4], true, Width { least: 1, most: 2 }, 2);
    assert!(!machine.is_lane_on_trial(0) && machine.is_lane_on_trial(1));
    assert_eq!(builds(machine.handle(Event::Done(1, Done::LeftNeedlessLane))), []);
    assert_eq!(builds(machine.handle(Event::Done(1, Done::RequirementsInstalled))), []);
    assert_eq!(builds(machine.handle(Event::SideLanesPay { flavour: 0 })), [(1, 2)]);
    assert!(!machine.is_lane_on_trial(1));

    let (asked_for, _) = planned(&[0; 2], true, 2);
    assert!(!asked_for.is_lane_on_trial(1));
}

#[test]
fn tests_overlap_once_the_earlier_cells_are_built() {
    let (mut machine, _) = planned(&[0, 0], true, 2);
    machine.handle(staged(1));
    assert_eq!(machine.handle(Event::Done(1, Done::PackedForTest)), []);
    assert!(machine.handle(staged(0)).contains(&Order::Start(1, Step::Test)));
    assert_eq!(machine.handle(Event::Done(0, Done::PackedForTest)), [Order::Start(0, Step::Test)]);
    assert_eq!(machine.handle(Event::Done(1, Done::Tested)), []);
}

#[test]
fn a_failure_holds_back_only_later_cells() {
    let (mut machine, first) = planned(&[0, 0, 1, 1], false, 2);
    assert_eq!(builds(first), [(0, 1), (2, 1)]);
    machine.handle(Event::Done(1, Done::RequirementsInstalled));
    assert_eq!(builds(machine.handle(Event::Done(2, Done::Failed { stops_run: true }))), []);
    assert_eq!(builds(machine.handle(staged(0))), [(1, 1)]);
}

#[test]
fn builds_pause_while_wheels_pile_up() {
    let (mut machine, _) = planned(&[0; 9], true, 2);
    let started = Vec::from_iter((0..7).flat_map(|cell| builds(machine.handle(staged(cell)))));
    assert_eq!(started.last(), Some(&(6, 1)));
}
