//! Which errors a result has, and how they share a notice with the output.

use super::*;

/// Prints `count` lines that explain nothing.
fn steps(count: u32) -> String {
    format!("seq -f 'Compiling part %g' {count}")
}

fn early_error(end: &str) -> String {
    format!("{}; printf 'error: no\\n  because\\n'; {}; {end}", steps(9), steps(500))
}

#[test]
fn an_early_error_is_told_with_its_line_and_the_output_begins_on_a_line() {
    let ended = Ended::of(&Home::new(), &[], &early_error("exit 2"));
    assert_eq!(ended.errors(), json!([{"line": 10, "text": "error: no\n  because"}]));
    assert_eq!(ended.element("errors"), "[line 10]\nerror: no\n  because");

    let (output, shown) = (ended.result["output"].as_str().unwrap(), ended.element("output"));
    assert!(output.len() == 2000 && !output.starts_with("Compiling"));
    assert_eq!(shown, output.split_once('\n').unwrap().1);
    let cut = ended.result["bytes"].as_u64().unwrap() - shown.len() as u64;
    assert!(ended.element("note").starts_with(&format!("The first {cut} bytes of output were cut, except")));
}

#[test]
fn a_success_an_output_that_shows_the_error_and_a_notice_of_no_characters_have_no_errors() {
    let home = Home::new();
    let late_error = format!("{}; echo 'error: no'; exit 1", steps(500));
    let cases = [(&[][..], early_error("true")), (&[], late_error), (&["--notice-chars", "0"], early_error("false"))];
    for (flags, line) in cases {
        let ended = Ended::of(&home, flags, &line);
        assert!(ended.errors() == json!([]) && !ended.notice.contains("<errors>"), "{}", ended.notice);
    }
}

#[test]
fn a_task_that_is_stopped_has_errors_and_its_cause_unless_its_log_is_large() {
    let home = Home::new();
    for (more, errors) in [(0, 1), (50_000, 0)] {
        let gate = home.gate();
        let task = home.start(&early_error(&format!("{}; echo ready; {}", steps(more), gate.wait())));
        home.run(&["wait", "--for", "^ready", &task]).ok();
        home.http().post(&format!("/v1/tasks/{task}/stop"), json!({})).json(200);
        let result = home.http().result(&task);
        assert_eq!((&result["cause"], result["errors"].as_array().map_or(0, Vec::len)), (&json!("stop"), errors));
    }
    let ended = Ended::of(&Home::new(), &[], &early_error("kill $$"));
    assert_eq!((ended.element("cause"), &ended.errors()[0]["line"]), ("signal", &json!(10)));
}

#[test]
fn escaping_and_a_long_command_leave_the_notice_within_its_size_and_the_error_in_it() {
    let errors = "for n in {a..z}{a..z}; do echo \"$n.cc:1:2: error: no $n in <<T&>>\"; done";
    let line = format!(": '{}'; {errors}; yes '<&&&>' | head -900; exit 1", "&".repeat(3000));
    let ended = Ended::of(&Home::new(), &[], &line);
    assert!(ended.element("errors").starts_with("[line 1]\naa.cc:1:2: error: no aa in &lt;&lt;T&amp;&gt;&gt;\n"));
    assert!(ended.element("output").starts_with("&lt;&amp;"));
    assert_eq!(ended.result["output"].as_str().unwrap().len(), 2000);
}

#[test]
fn errors_shrink_with_the_output_in_a_small_block() {
    let home = Home::new();
    let errors = "for n in {a..z}; do echo \"error: part $n is missing from the list of all the parts\"; done";
    home.http().result(&home.start(&format!("{errors}; {}; exit 1", steps(500))));
    let block = home.run(&["inbox", "--max-chars", "1300"]).ok();
    assert!(block.len() <= 1301 && block.trim_end().ends_with("</background-task-notification>"), "{block}");
    assert!(block.contains("error: part a is") && !block.contains("error: part y is"), "{block}");
}

#[test]
fn each_of_two_logs_gives_its_errors_with_its_own_line_numbers() {
    let line = format!("echo '--- FAIL: TestSum'; {}; ({}) >&2", steps(500), early_error("exit 1"));
    let ended = Ended::of(&Home::new(), &["--stderr", "separate"], &line);
    let of_stderr = json!({"line": 10, "text": "error: no\n  because", "stream": "stderr"});
    assert_eq!(ended.errors(), json!([{"line": 1, "text": "--- FAIL: TestSum"}, of_stderr]));
    assert!(ended.element("errors").contains("[stderr line 10]\n"));
}

#[test]
fn in_a_log_whose_front_was_dropped_lines_count_from_what_is_kept() {
    let home = Home::new();
    let line = format!("echo 'error: dropped'; {}; {}", steps(50_000), early_error("exit 1"));
    let ended = Ended::of(&home, &["--overflow", "keep_tail", "--task-bytes", "128KiB"], &line);
    let log = std::fs::read(ended.result["log_path"].as_str().unwrap()).unwrap();
    let [first, end] = ["first_offset", "bytes"].map(|field| ended.result[field].as_u64().unwrap() as usize);
    let kept = String::from_utf8_lossy(&log[log.len() - (end - first)..]);
    let line = 1 + kept.lines().position(|line| line == "error: no").unwrap();
    assert_eq!(ended.errors(), json!([{"line": line, "text": "error: no\n  because"}]));
}

#[test]
fn a_secret_in_an_error_is_masked_before_its_long_line_is_shortened() {
    let line = format!("printf 'error: %0585d %s and more\\n' 0 $API_TOKEN; {}; exit 1", steps(500));
    let ended = Ended::of(&Home::new(), &["--env", "API_TOKEN=zq8Xw3kP9vLm2RtY7"], &line);
    let errors = ended.element("errors");
    assert!(errors.starts_with("[line 1]\nerror: 000") && errors.ends_with('…') && !errors.contains("zq8"), "{errors}");
}

#[test]
fn only_the_last_attempts_errors_are_told_with_their_lines_in_the_whole_log() {
    let line = format!("echo \"error: $(cat why 2>&- || echo first)\"; echo second >why; {}; exit 1", steps(500));
    let home = Home::new();
    let ended = Ended::of(&home, &["--restart", "failure", "--restart-max", "1"], &line);
    assert_eq!(ended.errors(), json!([{"line": 502, "text": "error: second"}]));
    assert_eq!(
        home.run(&["logs", "--errors", ended.result["id"].as_str().unwrap()]).ok(),
        "[line 502]\nerror: second\n"
    );
}
