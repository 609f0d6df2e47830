use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;
use serde_json::json;

use super::{charged, counted, log_file, number, wait_for_exit_record};
use crate::support::{Home, Run, is_portable};

const LIMIT: u64 = 64 * 1024;
const TAIL: [&str; 2] = ["--overflow=keep_tail", "--task-bytes=64KiB"];

on_launchers!([keeper, direct, tmux]: the_end_is_kept_at_its_offsets_and_only_that_is_charged);
on_launchers!([keeper, tmux]: a_keeper_drops_the_front_with_no_daemon);

/// The file system's own index of the file may take a few blocks.
fn on_disk(home: &Home, task: &str) -> u64 {
    (fs::metadata(log_file(home, task)).unwrap().blocks() * 512).saturating_sub(16 * 1024)
}

#[track_caller]
fn assert_kept_the_end_of(home: &Home, task: &str, whole: &str) {
    assert_eq!(home.wait(task), 0);
    let status = home.status(task);
    let (first, bytes) = (number(&status["first_offset"]), number(&status["bytes"]));
    assert_eq!((bytes, &status["capture_complete"]), (whole.len() as u64, &json!(false)));
    let least = if is_portable() { LIMIT / 2 } else { LIMIT * 3 / 4 };
    assert!((least..=LIMIT).contains(&(bytes - first)), "{status}");
    assert!(on_disk(home, task) <= LIMIT);
    assert!(home.log(task) == whole[first as usize..]);
    assert_eq!(charged(home), bytes - first);
}

fn the_end_is_kept_at_its_offsets_and_only_that_is_charged(home: &Home, launcher: &str) {
    let task = home.start_with(&[launcher, TAIL[0], TAIL[1]], "seq 200000");
    assert_kept_the_end_of(home, &task, &counted(200_000));
    home.crash();
    assert_kept_the_end_of(home, &task, &counted(200_000));
    home.run(&["clean"]).ok();
    assert_eq!(charged(home), 0);
}

fn a_keeper_drops_the_front_with_no_daemon(home: &Home, launcher: &str) {
    let gate = home.gate();
    let task =
        home.start_with(&[launcher, TAIL[0], TAIL[1]], &format!("seq 100000; {}; seq 100001 200000", gate.wait()));
    super::wait_for_log(home, &task, "100000\n");
    home.crash();
    gate.release();
    wait_for_exit_record(home, &task);
    assert_kept_the_end_of(home, &task, &counted(200_000));
}

#[test]
fn every_view_begins_after_what_was_dropped_and_says_so() {
    let home = Home::new();
    let task = home.start_with(&TAIL, "yes € | head -n 100000 | tr -d '\\n'; echo; echo last");
    assert_eq!(home.wait(&task), 0);
    let first = number(&home.status(&task)["first_offset"]);
    for query in ["", "view=ends", "view=ends&max_bytes=1000", "offset=0"] {
        let view = home.http().get(&format!("/v1/tasks/{task}/output?{query}")).json(200);
        let text = view["text"].as_str().unwrap();
        assert!(text.contains("were dropped") && !text.contains('\u{FFFD}'), "{query}: {text:.200}");
        assert_eq!(number(&view["first_offset"]), first);
        assert!(number(&view["next_offset"]) > first);
    }
    let part = home.http().header("Range", "bytes=0-").get(&format!("/v1/tasks/{task}/log"));
    assert_eq!(part.header("content-range"), Some(&*format!("bytes {first}-300005/300006")));
    home.http().header("Range", "bytes=0-9").get(&format!("/v1/tasks/{task}/log")).error(416, "invalid_request");
}

#[test]
fn a_read_that_races_the_dropping_has_the_right_bytes_for_its_offset() {
    let home = Home::new();
    let task = home.start_with(&["--overflow=keep_tail", "--task-bytes=1MiB"], "yes abcdef");
    let is_right =
        |offset: u64, bytes: &[u8]| bytes.iter().zip(offset..).all(|(&byte, at)| byte == b"abcdef\n"[at as usize % 7]);
    let mut checked = 0;
    crate::support::eventually("enough has been read behind a hole", || {
        let mut reply = home.http().open("GET", &format!("/v1/tasks/{task}/log?follow=true&contiguous=true"), "");
        let mut offset: u64 = reply.head().header("taskward-offset").unwrap().parse().unwrap();
        for line in std::iter::from_fn(|| reply.line()).take(2000) {
            let line = line.trim_end_matches('\n');
            assert!(is_right(offset, line.as_bytes()), "{line:.50?} at {offset}");
            checked += u32::from(offset > 1 << 20);
            offset += line.len() as u64 + 1;
        }
        checked > 30_000
    });
}

#[test]
fn a_follower_that_falls_behind_skips_ahead_and_repeats_nothing() {
    let (home, count) = (Home::new(), 1_000_000);
    let gate = home.gate();
    let task = home.start_with(&TAIL, &format!("echo 0; {}; seq {count}", gate.wait()));
    let follower = home.command(&["logs", "--follow", "--raw", &task]).begin();
    follower.wait_for_stdout("0\n");
    follower.process.signal(Signal::STOP);
    gate.release();
    assert_eq!(home.wait(&task), 0);
    follower.process.signal(Signal::CONT);
    let ran = follower.finish().exits(0);
    let missed: usize = ran.stderr.split(' ').filter_map(|word| word.parse::<usize>().ok()).sum();
    assert!(missed > 0 && ran.stdout.ends_with("\n1000000\n") && !ran.stdout.contains('\0'));
    assert_eq!(ran.stdout.len() + missed, 2 + counted(count).len());
}

#[test]
fn a_full_session_makes_it_drop_its_own_output_and_stdout_spares_stderr() {
    let home = Home::with_config("[limits]\nsession_bytes = \"100KiB\"\nevict = false");
    assert_eq!(home.wait(&home.start("head -c 50000 /dev/zero")), 0);
    let task = home.start_with(&["--service", "--stderr=separate"], "echo warning >&2; seq 200000");
    assert_eq!(home.wait(&task), 0);
    assert!(home.log(&task).ends_with("\n200000\n") && charged(&home) <= 100 * 1024);
    assert_eq!(home.run(&["logs", "--stderr", &task]).ok(), "warning\n");
}

#[test]
fn in_a_full_session_the_service_that_holds_most_pays_for_a_quiet_one() {
    let home = Home::with_config("[limits]\nsession_bytes = \"64KiB\"");
    let flood = home.start_with(&["--service"], "head -c 65536 /dev/zero; exec sleep 1000");
    crate::support::eventually("the session is full", || charged(&home) == LIMIT);
    home.run(&["session", "set", "default", "--session-bytes=65KiB"]).ok();
    let quiet = home.start_with(&["--service"], "head -c 2000 /dev/zero");
    assert_eq!((home.wait(&quiet), home.log(&quiet).len()), (0, 2000));
    assert!(number(&home.status(&flood)["first_offset"]) > 0);
}

#[test]
fn a_service_has_the_longest_timeout_and_keeps_its_tail_unless_those_are_named() {
    let home = Home::with_config("[limits]\nmax_timeout = \"2d\"");
    let terms = |flags: &[&str]| {
        let status = home.status(&home.start_with(flags, "true"));
        json!([status["timeout_secs"], status["overflow"]])
    };
    assert_eq!(terms(&["--service"]), json!([172_800, "keep_tail"]));
    assert_eq!(terms(&["--service", "--timeout=90", "--overflow=stop"]), json!([90, "stop"]));
}

/// 10 GiB with `TASKWARD_LONG_TESTS=1`.
#[test]
fn a_flood_stays_within_its_budget_with_its_last_line_readable() {
    let flood: u64 = if std::env::var_os("TASKWARD_LONG_TESTS").is_some() { 10 << 30 } else { 100 << 20 };
    let home = Home::new();
    let task = home.start_with(&["--service"], &format!("yes 'a line of a log' | head -c {flood}; echo the last line"));
    let wait = || home.http().post(&format!("/v1/tasks/{task}/wait"), json!({"timeout_secs": 0.05})).json(200);
    let end = loop {
        let now = wait();
        assert!(charged(&home) <= 32 << 20 && on_disk(&home, &task) <= 32 << 20, "{}", on_disk(&home, &task));
        if now["status"] != "running" {
            break now;
        }
    };
    assert_eq!((&end["status"], number(&end["bytes"])), (&json!("succeeded"), flood + 14));
    assert!(home.run(&["logs", "--tail=1", &task]).ok().starts_with("the last line\n"));
}
