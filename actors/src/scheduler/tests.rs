//! The scheduler by itself: a few examples, and random histories checked against a plain list of the tasks.

use super::*;
use crate::model::{BlockedBy, BlockedKind};

/// It may have two holders, and the others one.
const SHARED_LOCK: &str = "shared";
const LOCKS: [&str; 3] = ["x", "y", SHARED_LOCK];

fn id(number: usize) -> TaskId {
    TaskId::stored(format!("{number:012x}"))
}

fn scheduler(slots: u32, session_slots: u32, queue: u32) -> Scheduler {
    Scheduler::new(&Limits {
        slots,
        session_slots,
        queue,
        locks: [(SHARED_LOCK.into(), 2)].into(),
        ..Limits::default()
    })
}

fn ticket(number: usize, session: &str, after: &[usize]) -> Ticket {
    Ticket {
        id: id(number),
        session: session.into(),
        need: Need::Slot,
        locks: vec![],
        waiting_for: after.iter().copied().map(id).collect(),
    }
}

fn submit(scheduler: &mut Scheduler, ticket: Ticket) -> Result<Stage, Refusal> {
    scheduler.check(&ticket, true).inspect(|&stage| scheduler.add(ticket, stage))
}

#[test]
fn sessions_take_turns_and_each_keeps_its_own_order() {
    let mut scheduler = scheduler(1, 1, 10);
    for (number, session) in ["a", "a", "a", "a", "b", "b", "c"].into_iter().enumerate() {
        submit(&mut scheduler, ticket(number, session, &[])).unwrap();
    }
    let mut running = id(0);
    for expected in [1, 4, 6, 2, 5, 3] {
        assert_eq!(scheduler.start_next(), None);
        scheduler.finish(&running, true);
        running = scheduler.start_next().unwrap();
        assert_eq!(running, id(expected));
    }
}

#[test]
fn a_waiting_task_says_what_is_in_its_way_and_a_refusal_names_the_limit() {
    let mut scheduler = scheduler(2, 1, 3);
    let tickets = [("a", &[][..]), ("b", &[]), ("a", &[]), ("c", &[]), ("c", &[0, 1])];
    for (number, (session, after)) in tickets.into_iter().enumerate() {
        submit(&mut scheduler, ticket(number, session, after)).unwrap();
    }
    let blocked = |kind, name, tasks: &[TaskId]| Some(BlockedBy::new(kind, name, tasks));
    assert_eq!(scheduler.blocked_by(&id(0)), None);
    assert_eq!(scheduler.blocked_by(&id(2)), blocked(BlockedKind::SessionSlot, Some("a"), &[id(0)]));
    assert_eq!(scheduler.blocked_by(&id(3)), blocked(BlockedKind::Slot, None, &[id(0), id(1)]));
    assert_eq!(scheduler.blocked_by(&id(4)), blocked(BlockedKind::Task, None, &[id(0), id(1)]));
    assert_eq!(scheduler.check(&ticket(5, "b", &[]), false), Err(Refusal::SessionSlotsFull(1)));
    assert_eq!(scheduler.check(&ticket(5, "d", &[]), false), Err(Refusal::SlotsFull(2)));
    assert_eq!(scheduler.check(&ticket(5, "d", &[]), true), Err(Refusal::QueueFull(3)));
}

#[test]
fn a_task_that_needs_two_locks_is_not_overtaken_on_either_and_its_waiters_hold_no_slot() {
    let mut scheduler = scheduler(2, 2, 10);
    for (number, locks) in [&["x"][..], &["x", "y"], &["y"], &[]].into_iter().enumerate() {
        let locks = locks.iter().map(|&name| name.into()).collect();
        submit(&mut scheduler, Ticket { locks, ..ticket(number, "a", &[]) }).unwrap();
    }
    assert_eq!(scheduler.stage(&id(3)), Some(Stage::Running));
    assert_eq!(scheduler.blocked_by(&id(1)), Some(BlockedBy::new(BlockedKind::Lock, Some("x"), &[id(0)])));
    assert_eq!(scheduler.blocked_by(&id(2)), Some(BlockedBy::new(BlockedKind::Lock, Some("y"), &[id(1)])));
    scheduler.finish(&id(3), true);
    for number in [0, 1] {
        assert_eq!(scheduler.start_next(), None);
        scheduler.finish(&id(number), false);
        assert_eq!(scheduler.start_next(), Some(id(number + 1)));
    }
}

/// What the scheduler should know, kept in the simplest way. `tasks` are the unfinished ones, in order of arrival.
struct History {
    scheduler: Scheduler,
    tasks: Vec<(Ticket, Stage)>,
    random: fastrand::Rng,
}

const SLOTS: u32 = 4;
const SESSION_SLOTS: u32 = 2;
const QUEUE: u32 = 12;
const SESSIONS: [&str; 3] = ["a", "b", "c"];

impl History {
    fn count(&self, stage: Stage, session: Option<&str>) -> u32 {
        let is_counted = |(ticket, own): &&(Ticket, Stage)| {
            let takes_slot =
                ticket.need == Need::Slot || matches!(stage, Stage::WaitingForTasks | Stage::WaitingForLocks);
            *own == stage && takes_slot && session.is_none_or(|session| ticket.session == session)
        };
        self.tasks.iter().filter(is_counted).count() as u32
    }

    fn has_room(&self, session: &str) -> bool {
        self.count(Stage::Running, None) < SLOTS && self.count(Stage::Running, Some(session)) < SESSION_SLOTS
    }

    /// Whether each of its locks has room for it, after the other holders and all who have waited longer.
    fn may_take_locks(&self, index: usize) -> bool {
        self.tasks[index].0.locks.iter().all(|lock| {
            let is_ahead = |&(other, (ticket, stage)): &(usize, &(Ticket, Stage))| {
                let holds = matches!(stage, Stage::Queued | Stage::Running) && other != index;
                ticket.locks.contains(lock) && (holds || (*stage == Stage::WaitingForLocks && other < index))
            };
            self.tasks.iter().enumerate().filter(is_ahead).count() < if lock == SHARED_LOCK { 2 } else { 1 }
        })
    }

    fn add(&mut self, number: usize) {
        let mut ticket = ticket(number, SESSIONS[self.random.usize(..SESSIONS.len())], &[]);
        ticket.need = [Need::Nothing, Need::Node].get(self.random.usize(..8)).copied().unwrap_or(Need::Slot);
        let locks = LOCKS.into_iter().filter(|_| ticket.need != Need::Node && self.random.u8(..4) == 0);
        ticket.locks = locks.map(Into::into).collect();
        let awaited = self.tasks.iter().filter(|_| self.random.u8(..12) == 0);
        ticket.waiting_for = awaited.map(|(awaited, _)| awaited.id.clone()).collect();
        if let Ok(stage) = submit(&mut self.scheduler, ticket.clone()) {
            assert!(stage != Stage::Running || ticket.need != Need::Slot || self.has_room(&ticket.session));
            self.tasks.push((ticket, stage));
            let may_hold_locks = self.may_take_locks(self.tasks.len() - 1);
            assert!(stage == Stage::WaitingForTasks || may_hold_locks != (stage == Stage::WaitingForLocks));
        }
    }

    fn finish(&mut self, index: usize, wants_success: bool) {
        let (Ticket { id, .. }, stage) = self.tasks.remove(index);
        let has_succeeded = wants_success && stage == Stage::Running;
        self.scheduler.withdraw(&id);
        let mut skipped = Vec::new();
        for (ticket, stage) in &mut self.tasks {
            if *stage != Stage::WaitingForTasks || !ticket.waiting_for.contains(&id) {
                continue;
            }
            ticket.waiting_for.retain(|awaited| *awaited != id);
            if !has_succeeded {
                *stage = Stage::Withdrawn;
                skipped.push(ticket.id.clone());
            } else if ticket.waiting_for.is_empty() {
                *stage = ticket.waiting_stage();
            }
        }
        assert_eq!(self.scheduler.finish(&id, has_succeeded), skipped);
    }

    fn start_all_that_can(&mut self) {
        for index in 0..self.tasks.len() {
            if self.tasks[index].1 == Stage::WaitingForLocks && self.may_take_locks(index) {
                self.tasks[index].1 = Stage::Queued;
            }
        }
        while let Some(id) = self.scheduler.start_next() {
            let index = self.tasks.iter().position(|(ticket, _)| ticket.id == id).unwrap();
            let (ticket, stage) = &self.tasks[index];
            assert_eq!(*stage, Stage::Queued);
            if ticket.need == Need::Slot {
                let is_ahead = |(other, stage): &(Ticket, Stage)| {
                    (*stage, other.need, &other.session) == (Stage::Queued, Need::Slot, &ticket.session)
                };
                assert!(self.has_room(&ticket.session) && !self.tasks[..index].iter().any(is_ahead));
            }
            self.tasks[index].1 = Stage::Running;
        }
    }

    fn check(&self) {
        let can_go_on = |(_, stage): &(Ticket, Stage)| matches!(stage, Stage::Running | Stage::Withdrawn);
        assert!(self.tasks.is_empty() || self.tasks.iter().any(can_go_on), "a deadlock");
        for (ticket, stage) in &self.tasks {
            assert_eq!(self.scheduler.stage(&ticket.id), Some(*stage));
            let is_waiting = matches!(stage, Stage::Queued | Stage::WaitingForTasks | Stage::WaitingForLocks);
            assert_eq!(self.scheduler.blocked_by(&ticket.id).is_some(), is_waiting);
            assert!(*stage != Stage::Queued || !self.has_room(&ticket.session), "a slot is left unused");
        }
        for session in SESSIONS.map(Some).into_iter().chain([None]) {
            let [running, queued, waiting_for_tasks, waiting_for_locks] =
                [Stage::Running, Stage::Queued, Stage::WaitingForTasks, Stage::WaitingForLocks]
                    .map(|stage| self.count(stage, session));
            let load = session.map_or(self.scheduler.load(), |session| self.scheduler.load_of(session));
            assert_eq!(load, Load { running, queued, waiting_for_tasks, waiting_for_locks });
        }
    }
}

#[test]
fn no_history_passes_a_limit_wastes_a_slot_breaks_the_order_deadlocks_or_leaves_anything_behind() {
    for seed in 0..100 {
        let scheduler = scheduler(SLOTS, SESSION_SLOTS, QUEUE);
        let mut history = History { scheduler, tasks: Vec::new(), random: fastrand::Rng::with_seed(seed) };
        for step in 0.. {
            if step < 150 && (history.tasks.is_empty() || history.random.u8(..5) < 3) {
                history.add(step);
            } else if history.tasks.is_empty() {
                break;
            } else {
                let (index, wants_success) = (history.random.usize(..history.tasks.len()), history.random.u8(..4) > 0);
                history.finish(index, wants_success);
            }
            history.start_all_that_can();
            history.check();
        }
        let Scheduler { entries, ready, dependants, sessions, without_slot, pooled, locks, .. } = history.scheduler;
        assert!(locks.is_empty(), "seed {seed}");
        assert!(entries.is_empty() && ready.is_empty() && dependants.is_empty() && sessions.is_empty(), "seed {seed}");
        assert_eq!((without_slot, pooled), (0, 0), "seed {seed}");
    }
}
