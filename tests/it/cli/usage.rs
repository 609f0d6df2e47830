use super::{assert_refused, shell, start_and_end, unread};
use crate::support::{Home, Run, require};

#[test]
fn a_usage_error_exits_125_names_its_cause_and_starts_nothing() {
    let home = Home::new();
    let cases = [
        ("frobnicate", "frobnicate"),
        ("run", "<COMMAND>"),
        ("run --pty=wide -- true", "--pty"),
        ("run --timeout soon -- true", "--timeout"),
        ("run --timeout 1500ms -- true", "whole number"),
        ("run --task-bytes lots -- true", "--task-bytes"),
        ("run --env NAME -- true", "NAME=VALUE"),
        ("run --label =x -- true", "KEY=VALUE"),
        ("run --leftovers keep -- true", "`leave`"),
        ("run --session= -- true", "session"),
        ("wait", "<TASK>"),
        ("wait --all abc", "--all"),
        ("wait --colour 80 abc", "--colour"),
        ("status ", "is empty"),
        ("list --status done", "`succeeded`"),
        ("logs --raw --tail 3 abc", "--tail"),
        ("--json logs --raw abc", "--json"),
        ("stop", "--all"),
        ("stop abc --all-sessions", "--all-sessions"),
        ("extend abc", "<DURATION>"),
        ("signal abc LOUD", "unknown signal"),
        ("clean abc --status failed", "--status"),
        ("inbox --peek --wait 1", "--wait"),
        ("session set --slots many", "--slots"),
        ("admission maybe", "on, off"),
        ("serve --listen nowhere", "--listen"),
    ];
    for (line, cause) in cases {
        assert_refused(home.run(&line.split(' ').collect::<Vec<_>>()), cause);
    }
    assert_refused(home.run(&[]), "Usage");
    assert!(!home.root().exists());
}

#[test]
fn help_and_version_go_to_stdout_and_need_no_daemon() {
    let home = Home::new();
    assert!(home.run(&["--help"]).ok().contains("Examples:"));
    let help = home.run(&["run", "--help"]).ok();
    assert!(help.starts_with("Start a task") && help.contains("--session") && help.contains("Examples:"), "{help}");
    assert_eq!(home.run(&["--version"]).ok(), format!("taskward {}\n", env!("CARGO_PKG_VERSION")));
    assert!(!home.root().exists());
}

/// Opens descriptor 4 as a pipe whose reader has gone.
const CLOSED_PIPE: &str = "rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-";

#[test]
fn a_closed_pipe_ends_every_verb_quietly_and_costs_no_notice() {
    let home = Home::new();
    let task = start_and_end(&home, &["--name", "done"], "echo words");
    let verbs = ["--help", "list", "list --json", "status done", "session list", "events --after 0", "inbox"];
    for verb in verbs.into_iter().chain(["logs done", "logs --raw done", "logs --follow done"]) {
        let ran = shell(&home, &format!("{CLOSED_PIPE}; $T {verb} >&4")).exits(141);
        assert_eq!(ran.stderr, "", "{verb}");
    }
    assert_eq!(unread(&home), [task]);
}

#[test]
fn a_closed_stderr_changes_no_exit_code() {
    let home = Home::new();
    for verb in ["status nothing", "--nonsense"] {
        shell(&home, &format!("{CLOSED_PIPE}; $T {verb} 2>&4")).exits(125);
    }
}

#[test]
fn a_full_disk_under_stdout_is_an_error() {
    let home = Home::new();
    start_and_end(&home, &["--name", "done"], "echo words");
    for verb in ["list", "logs done", "logs --raw done", "inbox"] {
        assert_refused(shell(&home, &format!("$T {verb} >/dev/full")), "cannot write the output");
    }
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    if !require("script", "util-linux (Debian: bsdutils)") {
        return;
    }
    let home = Home::new();
    start_and_end(&home, &[], "true");
    let on_terminal = |setting| shell(&home, &format!("TERM=xterm {setting} script -qec '$T list' /dev/null")).ok();
    assert!(on_terminal("").contains("\x1b[32msucceeded"));
    for plain in [on_terminal("NO_COLOR=1"), home.command(&["list"]).env("TERM", "xterm").run().ok()] {
        assert!(plain.contains("succeeded") && !plain.contains('\x1b'), "{plain:?}");
    }
}

#[test]
fn users_text_cannot_break_a_line_or_drive_a_terminal() {
    let home = Home::new();
    let odd = "one\ntwo\x1b]0;title\x07\r";
    let flags = ["--name", odd, "--description", odd, "--label", &format!("{odd}={odd}")];
    let task = start_and_end(&home, &flags, &format!(": '{odd}'"));
    for verb in [&["list"][..], &["status", &task], &["wait", &task]] {
        let shown = home.command(verb).env("CLICOLOR_FORCE", "1").run().ok();
        assert!(shown.contains("one two") && !shown.contains("\ntwo"), "{shown:?}");
        assert!(!shown.contains("\x1b]") && !shown.contains(['\x07', '\r']), "{shown:?}");
    }
}

#[test]
fn every_flag_of_run_is_under_a_heading_that_says_what_it_is_for() {
    let help = Home::new().run(&["run", "--help"]).ok();
    assert_eq!(section(&help, "Options").matches("--").count(), 1, "only --help has no heading: {help}");
    let places = [
        ("Waiting for the result", "--wait-secs"),
        ("Naming the task", "--name"),
        ("Where it runs", "--cwd"),
        ("Limits", "--memory"),
        ("When it starts", "--lock"),
        ("Servers and restarts", "--restart-max"),
        ("Input and output", "--stdin-file"),
        ("How it is stopped", "--grace"),
        ("Notices", "--watch"),
        ("Common options", "--session"),
    ];
    for (heading, flag) in places {
        assert!(section(&help, heading).contains(&format!("{flag} <")), "{flag} is not under {heading}: {help}");
    }
}

#[track_caller]
fn section<'a>(help: &'a str, heading: &str) -> &'a str {
    let (_, rest) = help.split_once(&format!("\n{heading}:\n")).unwrap_or_else(|| panic!("no {heading}: {help}"));
    rest.split("\n\n").next().unwrap()
}

#[test]
fn another_programs_verb_is_refused_with_the_verb_to_use() {
    let home = Home::new();
    let cases = [
        ("ps", "taskward list"),
        ("--session kill ps -a", "taskward list"),
        ("kill -9 build", "taskward stop"),
        ("kill", "taskward signal"),
        ("tail -f build", "taskward logs"),
        ("cancel build", "taskward stop"),
    ];
    for (line, verb) in cases {
        let ran = home.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.stderr.matches("tip:").count(), 1, "{ran:?}");
        assert_refused(ran, verb);
    }
    assert_refused(home.run(&["lisst"]), "'list'");
    let nested = home.run(&["session", "kill"]).exits(125);
    assert!(!nested.stderr.contains("taskward stop"), "{nested:?}");
    assert!(!home.root().exists());
}
