//! Every phase by every event.

use super::*;

const EVENTS: [&str; 8] = ["launched", "exited", "emptied", "found", "closed", "overflow", "stop", "timer"];

/// Each paragraph is a state: the `leftovers` setting, the events that lead there, and its phase. Below that are the
/// events that do something, each with the next phase and the effects in order. Every other event must do nothing.
const TABLE: &str = "
Stop: = Launching
    launched  Running
    stop      Launching    record timer(give_up)

Stop: stop = Launching stopping
    launched  Terminating  record term timer(grace)
    timer     Over         finish

Stop: launched = Running
    exited    Draining     timer(drain)
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  record term timer(grace)

Stop: launched closed = Running
    exited    Draining     timer(drain)
    emptied   Over         finish
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  record term timer(grace)

Wait: launched = Running
    exited    Lingering
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  record term timer(grace)

Stop: launched exited = Draining stopping
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  term timer(grace)
    timer     Terminating  term timer(grace)

Leave: launched exited = Draining stopping
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  term timer(grace)
    timer     Sealing      seal

Leave: launched closed exited = Draining stopping
    emptied   Over         finish
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  term timer(grace)
    timer     Over         finish

Wait: launched exited = Lingering
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut term timer(grace)
    stop      Terminating  record term timer(grace)

Stop: launched stop = Terminating stopping
    emptied   Flushing     timer(flush)
    overflow  Terminating  cut
    timer     Killing      kill timer(give_up)

Leave: launched stop exited = Terminating stopping
    emptied   Flushing     timer(flush)
    overflow  Terminating  cut
    timer     Killing      kill timer(give_up)

Stop: launched exited timer = Terminating stopping
    emptied   Flushing     timer(flush)
    overflow  Terminating  record cut
    timer     Killing      kill timer(give_up)

Stop: launched overflow = Terminating stopping
    emptied   Over         finish
    timer     Killing      kill timer(give_up)

Stop: launched stop timer = Killing stopping
    emptied   Flushing     timer(flush)
    overflow  Killing      cut
    timer     Sealing      seal

Stop: launched stop timer closed = Killing stopping
    emptied   Over         finish
    overflow  Killing      cut
    timer     Over         finish

Stop: launched exited emptied = Flushing stopping
    closed    Over         finish
    overflow  Over         record cut finish
    timer     Sealing      seal

Stop: launched stop emptied = Flushing stopping
    closed    Over         finish
    overflow  Over         cut finish
    timer     Sealing      seal

Stop: launched exited emptied timer = Sealing stopping
    closed    Over         finish
    overflow  Over         record cut finish

Stop: launched exited emptied closed = Over stopping
";

fn event(name: &str) -> Event {
    match name {
        "launched" => Event::Launched(Box::default()),
        "exited" => Event::Exited(Exit::Code(0), moment(10)),
        "emptied" => Event::Emptied(Some(USAGE), moment(10)),
        "found" => Event::LeftoversFound(LeftoverProcesses::of(["sleep"])),
        "closed" => Event::OutputClosed,
        "overflow" => Event::CaptureLost(cause(Status::OutputLimit, 10)),
        "stop" => Event::Stop(cause(Status::Cancelled, 10)),
        "timer" => Event::TimerFired,
        other => panic!("no event is called {other}"),
    }
}

fn effect_name(effect: &Effect) -> &'static str {
    match *effect {
        Effect::Record(_) => "record",
        Effect::CutLog(_) => "cut",
        Effect::Terminate => "term",
        Effect::Kill => "kill",
        Effect::SetTimer(GRACE) => "timer(grace)",
        Effect::SetTimer(DRAIN) => "timer(drain)",
        Effect::SetTimer(FLUSH) => "timer(flush)",
        Effect::SetTimer(GIVE_UP_AFTER) => "timer(give_up)",
        Effect::SetTimer(_) => "timer(?)",
        Effect::SealOutput => "seal",
        Effect::Finish => "finish",
    }
}

fn life_after(history: &str) -> ProcessLife {
    let (leftovers, events) = history.split_once(':').unwrap();
    let mut life = ProcessLife::new(GRACE, serde_json::from_value(leftovers.to_lowercase().into()).unwrap());
    for name in events.split_whitespace() {
        life.on(event(name));
    }
    life
}

#[test]
fn each_event_does_in_each_state_what_the_table_says() {
    for paragraph in TABLE.trim().split("\n\n") {
        let (heading, rows) = paragraph.split_once('\n').unwrap_or((paragraph, ""));
        let (history, state) = heading.split_once(" = ").unwrap();
        let before = life_after(history);
        let phase = format!("{:?}", before.phase());
        assert_eq!(format!("{phase}{}", if before.is_stopping() { " stopping" } else { "" }), state, "{history}");

        for name in EVENTS {
            let row = rows.lines().find_map(|row| row.trim().strip_prefix(name)).unwrap_or(&phase);
            let mut life = before.clone();
            let effects = life.on(event(name));
            let mut seen = vec![format!("{:?}", life.phase())];
            seen.extend(effects.iter().map(|effect| effect_name(effect).to_owned()));
            assert_eq!(seen, row.split_whitespace().collect::<Vec<_>>(), "`{name}` after `{history}`");
        }
    }
}

#[test]
fn the_order_of_events_decides_the_status() {
    for (history, status) in [
        ("Stop: launched exited emptied closed", Status::Succeeded),
        ("Stop: launched closed exited emptied", Status::Succeeded),
        ("Stop: launched emptied exited closed", Status::Succeeded),
        ("Stop: launched emptied closed", Status::Lost),
        ("Stop: launched stop exited emptied closed", Status::Cancelled),
        ("Stop: launched exited stop emptied closed", Status::Succeeded),
        ("Wait: launched exited stop emptied closed", Status::Cancelled),
        ("Leave: launched exited timer closed", Status::Succeeded),
        ("Stop: launched exited emptied overflow", Status::OutputLimit),
        ("Stop: launched stop overflow exited emptied", Status::Cancelled),
        ("Stop: launched overflow stop exited emptied", Status::OutputLimit),
        ("Stop: stop timer", Status::Cancelled),
    ] {
        let life = life_after(history);
        assert_eq!((life.phase(), result(life.facts()).status), (Phase::Over, status), "{history}");
    }
}

#[test]
fn a_time_limit_that_passes_after_the_exit_spares_the_processes_that_are_to_be_left() {
    let mut life = life_after("Leave: launched exited");
    assert_eq!(life.on(Event::Stop(cause(Status::TimedOut, 20))), []);
    assert_eq!(life.on(Event::TimerFired), [Effect::SealOutput]);
}

#[test]
fn only_processes_that_outlive_a_natural_exit_count_as_leftovers() {
    let count = |history| result(life_after(history).facts()).leftover_processes;
    assert_eq!(count("Stop: launched exited timer found timer found emptied closed"), 1);
    assert_eq!(count("Stop: launched stop exited found emptied closed"), 0);
}

#[test]
fn a_process_that_outlasts_sigkill_is_reported() {
    let reason = |history| result(life_after(history).facts()).reason.unwrap();
    assert!(reason("Stop: launched stop timer timer closed").contains("could not be killed"));
    assert!(!reason("Stop: launched stop timer emptied closed").contains("could not be killed"));
}
