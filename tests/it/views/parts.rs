use serde_json::json;

use super::{logs, printed, view};
use crate::mcp::host::{Host, assert_says, words};
use crate::support::Home;

fn numbers(lines: std::ops::RangeInclusive<u32>) -> String {
    lines.map(|number| format!("{number}\n")).collect()
}

#[test]
fn lines_are_read_by_number_and_pages_of_them_leave_no_gap() {
    let home = Home::new();
    let task = printed(&home, numbers(1..=100_000));
    assert_eq!(logs(&home, &task, &["--from-line", "77777", "--lines", "3"]), numbers(77_777..=77_779));
    assert_eq!(logs(&home, &task, &["--from-line", "99999"]), numbers(99_999..=100_000));
    assert_eq!(logs(&home, &task, &["--from-line", "100001"]), "");
    let cut = home.run(&["logs", &task, "--from-line", "5"]).exits(0);
    assert_eq!(cut.stdout, numbers(5..=2004));
    assert_says(&cut.stderr, "go on from line 2005");

    let (mut whole, mut next) = (String::new(), json!(1));
    while !next.is_null() {
        let page = view(&home, &task, &format!("from_line={next}&lines=30000&max_bytes=150000"));
        whole += words(&page["text"]).split('[').next().unwrap();
        next = page["next_line"].clone();
    }
    assert!(whole == numbers(1..=100_000));
    let read = Host::new(&home).call("bg_logs", json!({"task": task, "from_line": 10, "lines": 2}));
    assert_eq!(read["output"], "10\n11\n");
}

#[test]
fn a_line_that_is_longer_than_the_view_is_cut_and_says_where_it_goes_on() {
    let home = Home::new();
    let task = printed(&home, "one\n\x1b[1mééé\nthree");
    let page = view(&home, &task, "from_line=2&max_bytes=3");
    assert_eq!(page["text"], "é\n[showing the first 2 B of line 2; it goes on at offset 10]\n");
    assert_eq!(view(&home, &task, "offset=10")["text"], "éé\nthree");
    assert_eq!(view(&home, &task, "from_line=4")["text"], "");
}

#[test]
fn an_early_error_is_found_by_all_and_by_errors_and_a_cut_is_told_on_stderr() {
    let home = Home::new();
    let task = home.start("seq 9; echo 'main.c:3:1: error: expected a semicolon'; seq 50000; exit 1");
    home.wait(&task);
    let tail = home.run(&["logs", &task]).exits(0);
    assert_eq!(tail.stdout, numbers(48_001..=50_000));
    assert_says(&tail.stderr, "--all");
    assert!(logs(&home, &task, &["--all"]) == home.log(&task));

    assert_says(&logs(&home, &task, &["--errors"]), "error: expected a semicolon");
    let first = &view(&home, &task, "view=errors")["errors"][0];
    let (line, text) = (first["line"].to_string(), words(&first["text"]));
    let count = text.lines().count().to_string();
    assert_eq!(logs(&home, &task, &["--from-line", &line, "--lines", &count]).trim_end(), text);
    let errors = Host::new(&home).call("bg_logs", json!({"task": task, "errors": true}));
    assert_says(words(&errors["output"]), "expected a semicolon");
}

#[test]
fn the_screen_is_what_a_terminal_of_the_tasks_size_shows() {
    let home = Home::new();
    let gate = home.gate();
    let draw = r"seq 50; printf '\033[2J\033[3;5Hthird\033[1;1Hfirst\033[99;99H\033[4Dend'";
    home.serve();
    let command = format!("{draw}; {}", gate.wait());
    let task = home.http().start(json!({"command": command, "pty": {"rows": 4, "cols": 20}}));
    home.run(&["wait", &task, "--for", "end"]).ok();
    let screen = "first\n\n    third\n               end\n";
    assert_eq!(logs(&home, &task, &["--screen"]), screen);
    home.crash();
    assert_eq!(Host::new(&home).call("bg_logs", json!({"task": task, "screen": true}))["output"], screen);
}

#[test]
fn a_model_is_shown_about_8000_characters_and_never_more_than_about_20000_bytes() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let text = printed(&home, numbers(1..=30_000));
    let ends = host.call("bg_logs", json!({"task": text, "ends": true}));
    let ends = words(&ends["output"]);
    assert!(ends.starts_with("1\n2\n") && ends.ends_with("\n30000\n") && (8000..8100).contains(&ends.len()));

    let binary = printed(&home, vec![0xff; 100_000]);
    for mut arguments in [
        json!({}),
        json!({"lines": 2000}),
        json!({"offset": 0}),
        json!({"ends": true}),
        json!({"from_line": 1, "lines": 9}),
    ] {
        arguments["task"] = json!(binary);
        let length = words(&host.call("bg_logs", arguments.clone())["output"]).len();
        assert!((7000..20_500).contains(&length), "{length} bytes for {arguments}");
    }
}
