//! Text for people. All that users wrote passes through [`plain`], so it can neither break a line nor drive a terminal.

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use taskward::{BlockedKind, ErrorExcerpt, Status, Stream, Task, TaskId};
use taskward_actors::shared::text;

/// Room for the longest path.
pub const FIELD_CHARS: usize = 4096;
const NAME_CHARS: usize = 60;
/// As many as suit a table or a hint.
pub const FEW_IDS: usize = 2;

pub fn plain(users_text: &str) -> String {
    text::abridged(users_text, FIELD_CHARS)
}

pub fn name(task: &Task) -> String {
    text::abridged(&task.name, NAME_CHARS)
}

pub fn status(task: &Task) -> String {
    let style = match task.status {
        Status::Queued => Style::new().dimmed(),
        Status::Running => AnsiColor::Cyan.on_default(),
        Status::Succeeded => AnsiColor::Green.on_default(),
        Status::Cancelled | Status::Skipped => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Red.on_default(),
    };
    let restarting = if task.restart_at.is_some() { " (restarting)" } else { "" };
    let waiting = if task.needs_input.is_some() { " (needs input)" } else { restarting };
    let note = if task.stopping { " (stopping)" } else { waiting };
    let unreachable = if task.unreachable { " (unreachable)" } else { "" };
    format!("{style}{}{note}{unreachable}{style:#}", task.status)
}

/// How the attempt before the latest backoff ended.
pub fn previous_attempt(task: &Task) -> Option<String> {
    let attempt = task.previous_attempt.as_ref()?;
    let reason = attempt.reason.as_deref().map(|reason| format!(": {}", plain(reason))).unwrap_or_default();
    Some(format!("{}{reason}", attempt.status))
}

/// Why a task is in a backoff, and until when.
pub fn backoff(task: &Task) -> Option<String> {
    let (at, attempt) = (task.restart_at?, task.attempt_of_all()?);
    Some(format!("attempt {attempt} {}; the next begins at {at}", previous_attempt(task)?))
}

/// The first `most` of them, and a count of the rest. `None` if there are none.
pub fn ids(ids: &[TaskId], most: usize) -> Option<String> {
    let shown = ids.iter().take(most).map(TaskId::to_string).reduce(|shown, id| shown + ", " + &id)?;
    Some(if ids.len() > most { format!("{shown} and {} more", ids.len() - most) } else { shown })
}

/// `None` if there are none.
pub fn words(words: &[impl ToString]) -> Option<String> {
    words.iter().map(|word| plain(&word.to_string())).reduce(|shown, word| shown + ", " + &word)
}

/// What keeps it from running, in a few words.
pub fn blocker(task: &Task) -> Option<String> {
    let kind = task.blocked_by.as_ref().map(|blocked| blocked.kind);
    ids(&task.waiting_for, FEW_IDS).or_else(|| {
        Some(match kind? {
            BlockedKind::Slot => "a slot".into(),
            BlockedKind::SessionSlot => "a slot of its session".into(),
            _ => plain(&task.blocked_by.as_ref()?.to_string()),
        })
    })
}

/// What keeps it from running, in full.
pub fn blocked_by(task: &Task) -> Option<String> {
    ids(&task.waiting_for, usize::MAX).or_else(|| Some(plain(&task.blocked_by.as_ref()?.to_string())))
}

/// The passages that explain a failure, each under its line number, and then the hints. The text is clean already.
pub fn diagnosis(errors: &[ErrorExcerpt], hints: &[String]) -> String {
    let errors = errors.iter().map(|ErrorExcerpt { line, text, stream, .. }| {
        let log = if *stream == Some(Stream::Stderr) { " of stderr" } else { "" };
        format!("\nat line {line}{log}:\n{}", text.trim_end())
    });
    errors.chain(hints.iter().map(|hint| format!("\nhint: {}", plain(hint)))).collect()
}

/// The command's exit code, or the signal that ended it.
pub fn exit(task: &Task) -> Option<String> {
    task.signal.map(|signal| signal.to_string()).or(task.exit_code.map(|code| code.to_string()))
}

pub fn leftovers(task: &Task) -> Option<String> {
    (task.leftover_processes > 0).then(|| {
        let (count, programs) = (task.leftover_processes, plain(&task.leftover_programs.join(", ")));
        format!("stopped {count} left running ({programs}); `--leftovers wait` or `leave` keeps them")
    })
}

/// A task and how it stands, on one line.
pub fn result(task: &Task) -> String {
    let link = if task.status.is_final() { "after" } else { "for" };
    let time = task.duration().map(|time| format!(" {link} {}", text::duration(time))).unwrap_or_default();
    let reason = task.reason.as_deref().map(|reason| format!(": {}", plain(reason))).unwrap_or_default();
    let leftovers = leftovers(task).map(|note| format!("; {note}")).unwrap_or_default();
    let attempt = task.attempt_of_all().map(|attempt| format!(", at attempt {attempt}")).unwrap_or_default();
    let node = task.node.as_deref().map(|node| format!(" on {}", plain(node))).unwrap_or_default();
    let pipeline = task.hidden_failure().map(|note| format!("; {note}")).unwrap_or_default();
    format!("{} ({}) {}{node}{time}{attempt}{reason}{pipeline}{leftovers}", task.id, name(task), status(task))
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let bold = Style::new().bold();
    let header = header.iter().map(|title| format!("{bold}{title}{bold:#}")).collect();
    columns([header].into_iter().chain(rows))
}

/// Names beside their values. Those with no value are left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let bold = Style::new().bold();
    columns(fields.into_iter().filter_map(|(name, value)| Some(vec![format!("{bold}{name}{bold:#}"), value?])))
}

fn columns(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
