//! What must hold of our parsers for any bytes at all. The target in `fuzz/` searches for bytes that break it.

use std::fmt::Debug;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::input::InputRequest;
use crate::json_lines::{self, LineReader};
use crate::keeper::protocol::{KeeperReport, LaunchSpec, Order};
use crate::life::process::{Event, ProcessLife};
use crate::log::{LogFile, Output, Part, View, clean_text, moves_cursor};
use crate::model::{Leftovers, Request, Status, Task, hints};
use crate::redact::Redactor;

/// The first byte chooses the parser.
pub fn any_parser(input: &[u8]) {
    match input {
        [b'v', rest @ ..] => views(rest),
        [b'k', rest @ ..] => keeper_protocol(rest),
        [b's', rest @ ..] => shell_line(rest),
        _ => {}
    }
}

/// A task that has succeeded, and has logged `bytes` at `log`.
pub(crate) fn task_with(log: &Path, bytes: usize) -> Task {
    let task = serde_json::json!({
        "id": "0123456789ab", "session": "default", "name": "job", "command": "job", "cwd": "/",
        "status": "succeeded", "stopping": false, "created_at": "2026-01-01T00:00:00Z", "timeout_secs": 60,
        "bytes": bytes, "capture_complete": true, "log_path": log, "log_evicted": false,
        "leftover_processes": 0, "leftover_programs": [], "labels": {}, "launcher": "direct",
    });
    serde_json::from_value(task).unwrap()
}

pub(crate) fn view_of(task: &Task, view: View, redactor: &Redactor) -> Output {
    let Part::Window(window) = view.part else { panic!("{view:?} needs a supervisor") };
    LogFile::open(task).unwrap().masked(redactor).unwrap().window(window, view.max_bytes).unwrap()
}

/// Every view is clean and within its size, and pages leave nothing out. The first two bytes choose the sizes.
fn views(input: &[u8]) {
    let [size, lines, raw @ ..] = input else { return };
    let (size, is_running) = (u64::from(*size) + 1, lines & 0x80 != 0);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(raw).unwrap();
    let status = if is_running { Status::Running } else { Status::Succeeded };
    let task = Task { status, ..task_with(file.path(), raw.len()) };
    let read = |view: View| view_of(&task, view.max_bytes(size), &Redactor::off());

    let (tail, ends) = (read(View::last_lines(u64::from(lines & 0x7f))), read(View::ends()));
    let note = if tail.truncated { tail.text.rfind("[showing ").unwrap() } else { tail.text.len() };
    assert!(note as u64 <= size + 1, "{tail:?}");
    let excerpt = LogFile::open(&task).unwrap().excerpt(size as u32).unwrap().text;
    assert!(excerpt.chars().count() as u64 <= size);

    let (mut paged, mut page) = (String::new(), read(View::offset(0)));
    while page.truncated {
        let next = read(View::offset(page.next_offset));
        assert!(next.next_offset > page.next_offset || !next.truncated, "stuck at {page:?}");
        paged += &std::mem::replace(&mut page, next).text;
    }
    paged += &page.text;
    for text in [&tail.text, &ends.text, &excerpt, &paged] {
        assert!(text.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'), "{text:?}");
    }
    let redactor = Redactor::new(&[("TOKEN".into(), "secret value".into())].into());
    for view in [View::tail(), View::ends(), View::offset(0)] {
        let masked = view_of(&task, view.max_bytes(size), &redactor).text;
        assert!(!masked.contains("secret value") || moves_cursor(raw), "{masked:?}");
    }
    if !is_running {
        let whole = clean_text(raw);
        assert_eq!(page.next_offset, raw.len() as u64);
        assert!(whole.ends_with(&excerpt), "{excerpt:?} does not end {whole:?}");
        assert!(tail.truncated || tail.text == whole, "{tail:?} is not {whole:?}");
        // A redraw reduces only what is on its own page, and a sequence of over 1 KiB may be split.
        assert!(moves_cursor(raw) || raw.len() > 1024 || paged == whole, "{paged:?} is not {whole:?}");
    }
}

/// The messages in `bytes` that arrive in pieces of this length.
fn messages<T: DeserializeOwned>(bytes: &[u8], piece: usize) -> Vec<T> {
    let ((mut near, far), mut reader, mut all) = (UnixStream::pair().unwrap(), LineReader::default(), Vec::new());
    for piece in bytes.chunks(piece) {
        near.write_all(piece).unwrap();
        assert!(reader.fill(&far).unwrap());
        all.extend(std::iter::from_fn(|| reader.next()));
    }
    all
}

fn stable_messages<T: Serialize + DeserializeOwned>(bytes: &[u8], piece: usize, show: fn(&T) -> &dyn Debug) -> Vec<T> {
    let encoded = |all: &[T]| all.iter().flat_map(json_lines::encode).collect::<Vec<u8>>();
    let all = messages::<T>(bytes, piece);
    let shown: Vec<_> = all.iter().map(show).collect();
    assert!(encoded(&all) == encoded(&messages(bytes, 4096)), "the pieces matter to {shown:?}");
    assert_eq!(messages::<T>(&encoded(&all), 4096).len(), all.len(), "{shown:?} cannot be read back");
    all
}

/// A link reads the same however its bytes are split, and no report makes a task succeed without an exit of 0.
fn keeper_protocol(input: &[u8]) {
    let [piece, bytes @ ..] = input else { return };
    let piece = usize::from(*piece) + 1;
    stable_messages::<LaunchSpec>(bytes, piece, |spec| &spec.launch);
    stable_messages::<Order>(bytes, piece, |order| order);
    stable_messages::<InputRequest>(bytes, piece, |_| &"an input request");

    let mut life = ProcessLife::new(Duration::ZERO, Leftovers::Stop);
    let mut monotonic = None;
    for report in stable_messages::<KeeperReport>(bytes, piece, |report| report) {
        life.on(match report {
            KeeperReport::Hello(state) => Event::Launched(Box::new(state.facts)),
            report => report.into_event(&mut monotonic).unwrap_or(Event::TimerFired),
        });
    }
    let mut task = task_with(Path::new("/"), 0);
    life.facts().conclude(&mut task);
    assert!(task.status.is_final(), "{task:?}");
    assert!(task.status != Status::Succeeded || task.exit_code == Some(0), "{task:?}");
    serde_json::to_vec(&task).unwrap();
}

/// Any shell line can be looked over for hints, and gets each at most once.
fn shell_line(input: &[u8]) {
    let hints = hints(&Request::shell(String::from_utf8_lossy(input).into_owned()));
    assert!(hints.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn the_seeds_and_damaged_copies_of_them_keep_the_rules() {
    // A packaged crate has no `fuzz/` beside it.
    let Ok(seeds) = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds")) else { return };
    for seed in seeds.map(|seed| std::fs::read(seed.unwrap().path()).unwrap()) {
        any_parser(&seed);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut damaged, at) = (seed.clone(), rng.usize(1..seed.len()));
            damaged[at] = seed[rng.usize(..seed.len())];
            any_parser(&damaged);
        }
    }
}
