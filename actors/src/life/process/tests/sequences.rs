//! What must hold for any order of events, even one that no launcher should produce.

use fastrand::Rng;

use super::*;

/// A random run, driven to its end: each event with the effects that it had.
struct RandomRun {
    seed: u64,
    leftovers: Leftovers,
    steps: Vec<(Event, Vec<Effect>)>,
    life: ProcessLife,
}

fn random_event(rng: &mut Rng, now: u64) -> Event {
    match rng.u8(..10) {
        0 | 1 => Event::Launched(Box::default()),
        2 => {
            let exits = [Exit::Code(0), Exit::Code(3), Exit::Signal(Signal::TERM)];
            Event::Exited(rng.choice(exits).unwrap(), moment(now))
        }
        3 => Event::Emptied(None, moment(now)),
        4 => Event::LeftoversFound(LeftoverProcesses::of(["sleep"])),
        5 => Event::OutputClosed,
        6 => Event::CaptureLost(cause(rng.choice([Status::OutputLimit, Status::Failed]).unwrap(), now)),
        7 => Event::Stop(cause(rng.choice([Status::Cancelled, Status::TimedOut]).unwrap(), now)),
        _ => Event::TimerFired,
    }
}

impl RandomRun {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let leftovers = rng.choice([Leftovers::Stop, Leftovers::Wait, Leftovers::Leave]).unwrap();
        let mut run = Self { seed, leftovers, steps: vec![], life: ProcessLife::new(GRACE, leftovers) };
        for now in 10..rng.u64(10..30) {
            run.step(random_event(&mut rng, now));
        }
        // From here on no process or pipe helps: only the deadline comes, and what the machine itself asks for.
        run.step(Event::Stop(cause(Status::TimedOut, 99)));
        for _ in 0..5 {
            match run.awaited() {
                Some(event) => run.step(event),
                None => break,
            }
        }
        run
    }

    fn step(&mut self, event: Event) {
        let effects = self.life.on(event.clone());
        self.steps.push((event, effects));
    }

    /// The answer to a timer or a seal that is still owed.
    fn awaited(&self) -> Option<Event> {
        let (mut timer, mut seal) = (false, false);
        for (event, effects) in &self.steps {
            timer = effects.iter().any(is_timer) || timer && *event != Event::TimerFired;
            seal = effects.contains(&Effect::SealOutput) || seal && *event != Event::OutputClosed;
        }
        seal.then_some(Event::OutputClosed).or(timer.then_some(Event::TimerFired))
    }

    fn effects(&self) -> Vec<&Effect> {
        self.steps.iter().flat_map(|(_, effects)| effects).collect()
    }

    /// The events up to the finish. Before the launch there is no process or pipe, so only stops can be.
    fn events(&self) -> Vec<&Event> {
        let finish = self.steps.iter().position(|(_, effects)| effects.contains(&Effect::Finish)).unwrap();
        let mut launched = false;
        let events = self.steps[..=finish].iter().map(|(event, _)| event);
        events
            .filter(|event| {
                launched |= matches!(event, Event::Launched(_));
                launched || matches!(event, Event::Stop(_))
            })
            .collect()
    }

    fn first_exit(&self) -> Option<Exit> {
        self.events().into_iter().find_map(|event| if let Event::Exited(exit, _) = event { Some(*exit) } else { None })
    }

    /// The first stop that came before the task's own end, or the first loss of output at any time.
    fn first_cause(&self) -> Option<&Cause> {
        let mut ended = false;
        self.events().into_iter().find_map(|event| {
            ended |= matches!(event, Event::Emptied(..));
            ended |= matches!(event, Event::Exited(..)) && self.leftovers != Leftovers::Wait;
            match event {
                Event::Stop(cause) if !ended => Some(cause),
                Event::CaptureLost(cause) => Some(cause),
                _ => None,
            }
        })
    }
}

fn is_timer(effect: &Effect) -> bool {
    matches!(effect, Effect::SetTimer(_))
}

#[track_caller]
fn in_every_run(holds: impl Fn(&RandomRun) -> bool) {
    for run in (0..5000).map(RandomRun::new) {
        assert!(holds(&run), "seed {}, {:?}: {:#?}", run.seed, run.leftovers, run.steps);
    }
}

#[test]
fn timers_alone_end_every_stopped_run_with_one_finish_as_its_last_effect() {
    in_every_run(|run| {
        let effects = run.effects();
        effects.iter().position(|&effect| *effect == Effect::Finish) == Some(effects.len() - 1)
    });
}

#[test]
fn nothing_changes_after_the_finish() {
    in_every_run(|run| {
        let (mut life, mut rng) = (run.life.clone(), Rng::with_seed(run.seed));
        (100..120).all(|now| life.on(random_event(&mut rng, now)).is_empty()) && life.facts() == run.life.facts()
    });
}

#[test]
fn the_first_cause_wins_and_with_none_the_exit_decides() {
    in_every_run(|run| {
        let status = match (run.first_cause(), run.first_exit()) {
            (Some(cause), _) => cause.status,
            (None, Some(Exit::Code(0))) => Status::Succeeded,
            (None, Some(_)) => Status::Failed,
            (None, None) => Status::Lost,
        };
        run.life.facts().cause.as_ref() == run.first_cause() && result(run.life.facts()).status == status
    });
}

#[test]
fn an_unknown_exit_is_never_success() {
    in_every_run(|run| {
        let task = result(run.life.facts());
        run.first_exit().is_some() || (task.status != Status::Succeeded && task.exit_code.is_none())
    });
}

#[test]
fn the_winning_cause_is_recorded_and_no_other() {
    in_every_run(|run| {
        let mut recorded = run.effects();
        recorded.retain(|effect| matches!(effect, Effect::Record(_)));
        recorded.dedup();
        recorded == run.first_cause().cloned().map(Effect::Record).iter().collect::<Vec<_>>()
    });
}

#[test]
fn no_signal_is_sent_before_a_cause_is_recorded_or_the_command_has_exited() {
    in_every_run(|run| {
        let mut justified = false;
        run.steps.iter().all(|(event, effects)| {
            justified |= matches!(event, Event::Exited(..)) && run.leftovers != Leftovers::Wait;
            effects.iter().all(|effect| {
                justified |= matches!(effect, Effect::Record(_));
                justified || !matches!(effect, Effect::Terminate | Effect::Kill)
            })
        })
    });
}

#[test]
fn term_is_sent_once_and_kill_only_when_its_grace_is_up() {
    in_every_run(|run| {
        let mut effects = run.effects();
        effects.retain(|effect| matches!(effect, Effect::Terminate | Effect::Kill | Effect::SetTimer(GRACE)));
        let on_timer = run.steps.iter().all(|(event, all)| !all.contains(&Effect::Kill) || *event == Event::TimerFired);
        on_timer && [&Effect::Terminate, &Effect::SetTimer(GRACE), &Effect::Kill].starts_with(&effects)
    });
}

#[test]
fn a_task_ends_only_when_its_tree_is_empty_or_let_go_or_reported() {
    in_every_run(|run| {
        let emptied = run.events().iter().any(|event| matches!(event, Event::Emptied(..)));
        let stopped = run.effects().contains(&&Effect::Terminate);
        let let_go = run.leftovers == Leftovers::Leave && run.first_exit().is_some() && !stopped;
        emptied || let_go || result(run.life.facts()).reason.unwrap().contains("could not be killed")
    });
}

#[test]
fn a_launched_task_ends_only_when_its_log_is_whole_or_said_to_be_cut() {
    in_every_run(|run| {
        let saw = |is: fn(&Event) -> bool| run.events().into_iter().any(is);
        let lost = saw(|event| matches!(event, Event::CaptureLost(_)));
        let cuts = run.effects().iter().filter(|effect| matches!(effect, Effect::CutLog(_))).count();
        let whole = saw(|event| *event == Event::OutputClosed) || !saw(|event| matches!(event, Event::Launched(_)));
        (whole || lost) && cuts == usize::from(lost) && result(run.life.facts()).capture_complete != lost
    });
}
