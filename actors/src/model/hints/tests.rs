use super::*;

#[track_caller]
fn assert_hints(lines: &[&str], expected: &[&str]) {
    for line in lines {
        assert_eq!(hints(&Request::shell(*line)), expected, "{line}");
    }
}

#[test]
fn a_task_with_no_notice_and_no_watch_is_told_which_to_set() {
    let quiet = Request::shell("make").with(|request| request.notify = Some(false));
    assert_eq!(hints(&quiet), [UNTOLD]);
    assert!(["`notify`", "--no-notify", "`watch`", "--watch"].iter().all(|name| UNTOLD.contains(name)));
    assert!(hints(&quiet.with(|request| request.watch = vec!["error".into()])).is_empty());
    assert!(hints(&Request::shell("make").with(|request| request.wake = Some(false))).is_empty());
}

#[test]
fn a_home_made_poller_is_pointed_to_the_real_one() {
    let pollers = [
        "gh pr checks 12 | awk '{print $2}'",
        "while true; do gh pr view 7 --json statusCheckRollup|jq .state; sleep 30; done",
        "until [ \"$(gh pr checks --json state | jq -r '.[0].state')\" = SUCCESS ]; do sleep 5; done",
        "state=`gh pr checks 2>&1 | grep build | /usr/bin/awk '{print $2}'`",
        "GH_REPO=a/b gh pr checks \\\n  |\n  jq .",
        "gh -R a/b pr view $(cat number) |& jq .",
        "bash -lc 'gh pr checks | jq .'",
    ];
    assert_hints(&pollers, &[POLLER]);
}

#[test]
fn a_trailing_ampersand_and_nohup_are_pointed_out() {
    let backgrounded = ["server &", "server >log 2>&1&\n", "a && b & # go", "(a; b) &", "{ a; } &", "sh -c 'a &'"];
    assert_hints(&backgrounded, &[AMPERSAND]);
    assert_hints(&["nohup server", "cd web && PORT=1 /usr/bin/nohup server"], &[NOHUP]);
    assert_hints(&["nohup server &"], &[AMPERSAND, NOHUP]);
    assert_eq!(hints(&Request::argv(["nohup", "server"])), [NOHUP]);
    assert_eq!(hints(&Request::argv(["bash", "-c", "echo 'it' \"is\" &"])), [AMPERSAND]);
}

#[test]
fn correct_use_gets_no_hint() {
    let correct = [
        "make && make check",
        "make 2>&1",
        "make &>log",
        "make >&2",
        "echo 'a &'",
        "echo \"a &\"",
        "echo a \\&",
        "make # then &",
        "a & b & wait",
        "echo $((1 & 2))",
        "cat <<'END' >script\nnohup a &\nEND",
        "grep nohup nohup.out",
        "ps | awk '{print $1}'",
        "gh pr checks --watch",
        "gh pr checks --watch | awk '{print $1}'",
        "gh pr checks; ls | awk '{print $1}'",
        "gh pr checks || jq . fallback.json",
        "jq -r .number pr.json | xargs gh pr view",
        "gh pr list | jq .",
        "echo 'gh pr checks | jq .'",
    ];
    assert_hints(&correct, &[]);
    assert!(hints(&Request::argv(["echo", "a", "&"])).is_empty());
    assert!(hints(&Request::shell("server &").with(|request| request.leftovers = Some(Leftovers::Wait))).is_empty());
}

#[test]
fn a_line_that_no_shell_would_take_is_read_to_its_end() {
    let deep = "$(".repeat(60_000) + "nohup a";
    assert_hints(&[&deep, ")))) nohup a 'open", "nohup a \\", "nohup a <<"], &[NOHUP]);
}

#[test]
fn a_last_complaint_about_the_terminal_or_an_unanswered_prompt_is_noticed() {
    let complaints = [
        "the input device is not a TTY\n",
        "Name: Traceback (most recent call last):\n  File \"<string>\", line 1\nEOFError: EOF when reading a line\n",
        "Do you want to continue? [Y/n] Abort.\n",
        "package name: (demo) ",
    ];
    complaints.iter().for_each(|output| assert!(ending::complains(output), "{output}"));
    let went_on = format!("stdin: is not a tty\n{}error: no\n", "step\n".repeat(20));
    ["", "error: expected one of: \n", &went_on]
        .iter()
        .for_each(|output| assert!(!ending::complains(output), "{output}"));
}

#[test]
fn only_a_read_of_the_tasks_own_input_waits_for_an_answer() {
    assert!(ending::reads_an_answer("read -rsp 'Password: ' x && login"));
    for line in ["echo read", "ls | while read -r x; do false; done", "read -r x <file"] {
        assert!(!ending::reads_an_answer(line), "{line}");
    }
}
