//! An event as a person reads it, on a phone or a desktop.

use taskward::{Event, EventKind, Status, Task};
use taskward_actors::shared::{DEFAULT_SESSION, text};

/// These keep a message's title and facts within every destination's limits, whatever their characters.
const NAME_CHARS: usize = 60;
const REASON_CHARS: usize = 200;
const CUT: &str = "…";
const GAP: &str = "\n\n";

pub struct Message<'a> {
    pub title: String,
    pub severity: Severity,
    /// One line that is never shortened.
    facts: String,
    /// Why it failed. This comes before the detail, and keeps its beginning.
    errors: String,
    detail: Detail<'a>,
}

/// How much attention it deserves.
#[derive(Clone, Copy)]
pub enum Severity {
    Bad,
    Good,
    Quiet,
}

enum Detail<'a> {
    /// When it is too long, its end is kept.
    Output(&'a str),
    /// When it is too long, its beginning is kept.
    Prose(&'a str),
}

impl<'a> Message<'a> {
    pub fn of(event: &'a Event) -> Self {
        let (title, detail) = match (&event.task, &event.turn) {
            (Some(task), _) => {
                (task_title(event.kind, task), Detail::Output(event.output.as_deref().unwrap_or_default()))
            }
            (None, Some(turn)) if turn.failed => ("Turn failed".into(), Detail::Prose(&turn.summary)),
            (None, Some(turn)) => ("Turn finished".into(), Detail::Prose(&turn.summary)),
            (None, None) => ("Taskward test".into(), Detail::Prose("This delivery works.")),
        };
        let severity = match event.task.as_ref().map(|task| task.status) {
            _ if event.is_error() => Severity::Bad,
            Some(Status::Succeeded) | None => Severity::Good,
            Some(_) => Severity::Quiet,
        };
        let errors: Vec<&str> = event.errors.iter().map(|excerpt| excerpt.text.trim_end()).collect();
        Self { title, severity, facts: facts(event), errors: errors.join("\n"), detail }
    }

    /// The facts, and as much of the errors and the detail as keeps the whole within `max_bytes`.
    pub fn body(&self, max_bytes: usize) -> String {
        let room = max_bytes.saturating_sub(self.facts.len() + "\n".len());
        // The end of the output may be what explains the failure, so the errors take at most half.
        let mut errors = Detail::Prose(&self.errors).within((room / 2).saturating_sub(GAP.len()));
        if !errors.is_empty() {
            errors += GAP;
        }
        format!("{}\n{errors}{}", self.facts, self.detail.within(room - errors.len())).trim().to_owned()
    }
}

impl Detail<'_> {
    fn within(&self, room: usize) -> String {
        let kept = room.saturating_sub(CUT.len());
        match *self {
            Self::Output(all) | Self::Prose(all) if all.trim_end().len() <= room => all.trim_end().to_owned(),
            _ if kept == 0 => String::new(),
            Self::Output(all) => format!("{CUT}{}", &all[all.ceil_char_boundary(all.trim_end().len() - kept)..]),
            Self::Prose(all) => format!("{}{CUT}", &all[..all.floor_char_boundary(kept)]),
        }
    }
}

fn task_title(kind: EventKind, task: &Task) -> String {
    let happened = match task.status {
        _ if kind == EventKind::TaskMatched => "matched its watch".into(),
        _ if kind == EventKind::TaskRestarting => "is restarting".into(),
        _ if kind == EventKind::TaskNeedsInput => "waits for input".into(),
        _ if kind == EventKind::TaskHeartbeat => "is still running".into(),
        Status::Running => "started".into(),
        Status::TimedOut => "timed out".into(),
        Status::OutputLimit => "reached its output limit".into(),
        Status::Cancelled | Status::Skipped | Status::Lost => format!("was {}", task.status),
        other => other.to_string(),
    };
    format!("{} {happened}", text::abridged(&task.name, NAME_CHARS))
}

fn facts(event: &Event) -> String {
    let task = event.task.as_ref();
    let duration = event.duration().filter(|_| matches!(event.kind, EventKind::TaskFinished | EventKind::TurnFinished));
    let held_back = event.untold.held_back;
    let restarted =
        task.and_then(|task| task.previous_attempt.as_ref()).filter(|_| event.kind == EventKind::TaskRestarting);
    let reason = restarted.map(|attempt| &attempt.reason).or(task.map(|task| &task.reason));
    let facts = [
        reason.and_then(Option::as_deref).map(|reason| text::abridged(reason, REASON_CHARS)),
        task.and_then(Task::hidden_failure).map(|note| text::abridged(&note, REASON_CHARS)),
        task.and_then(Task::attempt_of_all).map(|attempt| format!("attempt {attempt}")),
        duration.filter(|duration| !duration.is_zero()).map(|duration| format!("took {}", text::duration(duration))),
        (held_back > 0).then(|| format!("matches held back: {held_back}")),
        task.map(|task| format!("task {}", task.id)),
        (event.session != DEFAULT_SESSION).then(|| format!("session {}", text::abridged(&event.session, NAME_CHARS))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(detail: Detail, max_bytes: usize) -> String {
        body_with_errors("", detail, max_bytes)
    }

    fn body_with_errors(errors: &str, detail: Detail, max_bytes: usize) -> String {
        let (facts, errors) = ("facts".into(), errors.into());
        Message { title: String::new(), severity: Severity::Good, facts, errors, detail }.body(max_bytes)
    }

    #[test]
    fn errors_come_first_and_leave_the_output_half_of_the_room() {
        let body = |max_bytes| body_with_errors("error: no such file", Detail::Output("one two three\n"), max_bytes);
        assert_eq!(body(100), "facts\nerror: no such file\n\none two three");
        assert_eq!(body(26), "facts\nerror…\n\n…o three");
    }

    #[test]
    fn output_keeps_its_end_and_prose_its_beginning() {
        assert_eq!(body(Detail::Output("one two three\n"), 19), "facts\none two three");
        assert_eq!(body(Detail::Output("one two three\n"), 14), "facts\n…three");
        assert_eq!(body(Detail::Prose("one two three"), 12), "facts\none…");
        assert_eq!(body(Detail::Output("one two three"), 0), "facts");
    }

    #[test]
    fn a_body_fits_any_limit_that_its_facts_fit() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let all: String = (0..random.usize(..20)).filter_map(|_| random.choice(['a', 'é', '🦀', '\n'])).collect();
            let max_bytes = random.usize(5..50);
            assert!(body(Detail::Output(&all), max_bytes).len() <= max_bytes, "{all:?} in {max_bytes}");
            assert!(body_with_errors(&all, Detail::Output(&all), max_bytes).len() <= max_bytes, "{all:?}");
            assert!(body(Detail::Prose(&all), max_bytes).len() <= max_bytes, "{all:?} in {max_bytes}");
        }
    }
}
