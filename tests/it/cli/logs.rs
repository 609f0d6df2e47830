use std::fs;

use super::{NONE, assert_refused, await_end, start_and_end, unread};
use crate::support::{Home, Run};

const NOISY: &str = r"printf '\033[31mred\033[0m\n10%%\r100%%\nend\xff'";

#[test]
fn the_log_is_cleaned_unless_it_is_asked_for_raw() {
    let home = Home::new();
    let task = start_and_end(&home, &[], NOISY);
    for flags in [&[][..], &["--follow"]] {
        assert_eq!(home.run(&[&["logs", &task], flags].concat()).ok(), "red\n100%\nend\u{fffd}");
        let raw = home.run(&[&["logs", "--raw", &task], flags].concat()).exits(0).raw_stdout;
        assert_eq!(raw, b"\x1b[31mred\x1b[0m\n10%\r100%\nend\xff");
    }
    assert_eq!(home.run(&["logs", "--json", &task]).json()["bytes"], 26);
}

#[test]
fn an_empty_log_prints_nothing() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "true");
    for flags in [&[][..], &["--raw"], &["--follow"], &["--tail", "5"]] {
        assert_eq!(home.run(&[&["logs", &task], flags].concat()).ok(), "");
    }
}

#[test]
fn a_long_log_shows_its_tail_and_says_where_the_rest_is() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "seq 2500");
    let shown = home.run(&["logs", &task]).exits(0);
    assert!(shown.stdout.starts_with("501\n") && shown.stdout.ends_with("\n2500\n"));
    assert!(shown.stderr.contains(&format!("{task}.log")), "{}", shown.stderr);
    assert_eq!(home.run(&["logs", "--tail", "2", &task]).ok(), "2499\n2500\n");
}

#[test]
fn a_follow_prints_each_line_as_it_comes_and_ends_with_the_task() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&format!("printf 'one\\ntwo\\n'; {}; echo three; exit 3", gate.wait()));
    let whole = home.command(&["logs", "--follow", &task]).begin();
    whole.wait_for_stdout("two\n");
    let tail = home.command(&["logs", "-f", "-n", "1", &task]).begin();
    tail.wait_for_stdout("two\n");
    assert_eq!(home.log(&task), "one\ntwo\n");
    gate.release();
    assert_eq!(whole.finish().ok(), "one\ntwo\nthree\n");
    assert_eq!(tail.finish().ok(), "two\nthree\n");
}

#[test]
fn only_its_owner_reading_a_final_task_consumes_the_notice() {
    let home = Home::new();
    for flags in [&[][..], &["--raw"], &["--follow"]] {
        let task = start_and_end(&home, &[], "echo hi");
        home.run(&[&["logs", "--session", "other", &task], flags].concat()).ok();
        assert_eq!(unread(&home), [task.as_str()]);
        home.run(&[&["logs", &task], flags].concat()).ok();
        assert_eq!(unread(&home), NONE);
    }
    let gate = home.gate();
    let task = home.start(&gate.wait());
    home.run(&["logs", &task]).ok();
    gate.release();
    await_end(&home, &task);
    assert_eq!(unread(&home), [task]);
}

#[test]
fn a_log_that_has_lost_its_end_or_is_gone_is_an_error() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "echo 123456789");
    let log = home.status(&task)["log_path"].as_str().unwrap().to_owned();
    fs::write(&log, "1234").unwrap();
    for flags in [&["--raw"][..], &["--raw", "--follow"]] {
        let ran = home.run(&[&["logs", &task], flags].concat()).exits(125);
        assert!("1234".starts_with(&ran.stdout) && ran.stderr.contains("of its 10 bytes"), "{ran:?}");
    }
    fs::remove_file(&log).unwrap();
    assert_refused(home.run(&["logs", "--raw", &task]), "removed");
    assert_eq!(unread(&home), [task]);
}
