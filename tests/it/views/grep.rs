use std::fs;

use serde_json::json;

use super::{logs, printed, view};
use crate::mcp::host::{Host, assert_says, words};
use crate::support::{Home, Run};

/// Several blocks of a search, with colours and redraws in some of them, and no last newline.
fn random_log() -> String {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut log = String::new();
    for number in 0..20_000 {
        for _ in 0..rng.usize(..12) {
            log += match rng.u32(..4000) {
                0..4 if number % 8000 < 2000 => "ne\x1b[31med\x1b[0mle",
                4..8 if number % 8000 < 2000 => "needle\rgone",
                8..14 => "needle",
                _ => rng.choice(["hay ", "straw ", "é", "a", "b"]).unwrap(),
            };
        }
        log.push('\n');
    }
    log + "last needle"
}

#[test]
fn a_search_prints_what_grep_prints_of_the_cleaned_log() {
    let home = Home::new();
    let task = printed(&home, random_log());
    fs::write(home.dir().join("clean"), logs(&home, &task, &["--all"])).unwrap();
    for (pattern, context) in [("needle", 0), ("needle", 3), ("^needle|needle$", 100), ("le[^x]*ne", 1), ("^$", 0)] {
        let query = format!("view=grep&max_bytes=1000000&context={context}&pattern={}", pattern.replace('^', "%5E"));
        let found = view(&home, &task, &query.replace('|', "%7C"));
        let context = if context == 0 { "-n".to_owned() } else { format!("-nC{context}") };
        let grep = |flag: &str| home.program("grep").args(["-E", flag, pattern, "clean"]).run().ok();
        assert!(words(&found["text"]) == grep(&context), "{query}");
        assert_eq!(format!("{}\n", found["matches"]), grep("-c"));
    }
}

#[test]
fn a_search_counts_the_matches_that_it_leaves_out_and_can_go_on_from_them() {
    let home = Home::new();
    let task = printed(&home, (1..=30_000).map(|number| format!("{number}\n")).collect::<String>());
    let first = view(&home, &task, "pattern=7$&max_bytes=16");
    assert_eq!(json!([first["matches"], first["matches_left_out"], first["next_line"]]), json!([3000, 2997, 37]));
    assert!(words(&first["text"]).starts_with("7:7\n17:17\n27:27\n[showing 3 of 3000 matching lines; 2997 left out"));
    assert_eq!(
        logs(&home, &task, &["--grep", "7$", "--from-line", "29990", "-C1"]),
        "29996-29996\n29997:29997\n29998-29998\n"
    );

    let cut = home.run(&["logs", &task, "--grep", "."]).exits(0);
    assert!(cut.stdout.len() <= 50 * 1024 && !cut.stdout.contains('['));
    assert_says(&cut.stderr, &format!("{} left out", 30_000 - cut.stdout.lines().count()));

    let mut host = Host::new(&home);
    let all = host.call("bg_logs", json!({"task": task, "pattern": "."}));
    assert!(words(&all["output"]).len() < 8200 && words(&all["output"]).contains("of 30000 matching lines"));
    let one = host.call("bg_logs", json!({"task": task, "pattern": "^5$", "context": 1}));
    assert_eq!(one["output"], "4-4\n5:5\n6-6\n");
    assert_says(words(&host.call("bg_logs", json!({"task": task, "pattern": "x"}))["guidance"]), "No line matches");
}

#[test]
fn a_match_in_a_huge_line_is_counted_once_and_shown_with_what_is_near_it() {
    let home = Home::new();
    for before in [0, 128 * 1024 - 3, 400_000] {
        let (front, back) = ("x".repeat(before), "x".repeat(300_000));
        let task = printed(&home, format!("one\na{front}needle{back}needle{back}z\nthree needle\n"));
        let found = logs(&home, &task, &["--grep", "needle"]);
        let [long, last] = found.lines().collect::<Vec<_>>()[..] else { panic!("{found}") };
        assert!(long.starts_with("2:") && long.contains("needle") && long.chars().count() == 502, "{long}");
        assert_eq!(last, "3:three needle");
        assert_eq!(logs(&home, &task, &["--grep", "^x|x$"]), "");
    }
}

#[test]
fn a_slow_search_delays_no_other_call_and_no_shutdown() {
    let home = Home::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let task = printed(&home, (0..4 << 20).map(|_| if rng.bool() { 'a' } else { 'b' }).collect::<String>());
    let slow = format!("/v1/tasks/{task}/output?pattern=a%5Bab%5D%7B9000%7D%5Bcd%5D");
    let _searches: Vec<_> = (0..8).map(|_| home.http().open("GET", &slow, "")).collect();
    assert_eq!(view(&home, &task, "pattern=ab")["matches"], 1);
    home.run(&["shutdown"]).ok();
}

#[test]
fn a_wrong_query_is_refused_by_name() {
    let home = Home::new();
    let task = printed(&home, "one\n");
    for (query, named) in [
        ("view=grep", "pattern"),
        ("pattern=(", "pattern"),
        ("pattern=a%5Cnb", "pattern"),
        ("pattern=a&context=101", "context"),
        ("pattern=a&lines=1", "lines"),
        ("pattern=a&offset=1", "offset"),
        ("view=errors&pattern=a", "pattern"),
        ("context=1", "context"),
        ("from_line=0", "from_line"),
        ("from_line=1&lines=0", "lines"),
        ("view=ends&from_line=1", "from_line"),
        ("view=screen", "screen"),
    ] {
        let message = home.http().get(&format!("/v1/tasks/{task}/output?{query}")).error(400, "invalid_request");
        assert!(message.starts_with(named), "{query}: {message}");
    }
    let refusal = Host::new(&home).refusal("bg_logs", json!({"task": task, "errors": true, "pattern": "a"}));
    assert_says(&refusal, "either `errors` or `pattern`");
}
