use super::{wait_for_exit_record, wait_for_log};
use crate::support::Home;

on_launchers!([keeper, direct, tmux]: the_usual_queries_are_answered);
on_launchers!([keeper, tmux]: a_keeper_answers_with_no_daemon);

/// A shell function that writes a query, reads its answer up to the given last character, and keeps it in `got`.
pub const ASK: &str = r#"ask() { printf "\033$1"; read -rsd "$2" answer; got+=" ${answer:1}"; }"#;

fn the_usual_queries_are_answered(home: &Home, launcher: &str) {
    let line = format!(
        r#"{ASK}; ask [6n R; printf 'one\ntwo'; ask [6n R; seq 20000; ask [6n R; printf '\033[999;999H'; ask [6n R
        ask [5n n; ask [c c; ask [18t t; ask ']11;?\a' $'\a'; echo "$got""#
    );
    let task = home.start_with(&[launcher, "--pty=30x100"], &line);
    assert_eq!(home.wait(&task), 0);
    let log = home.log(&task);
    let expected = " [1;1 [2;4 [30;1 [30;100 [0 [?1;2 [8;30;100 ]11;rgb:0000/0000/0000\r\n";
    assert!(log.ends_with(expected), "{:?}", &log[log.len() - 200..]);
}

fn a_keeper_answers_with_no_daemon(home: &Home, launcher: &str) {
    let gate = home.gate();
    let task = home.start_with(&[launcher, "--pty"], &format!("{ASK}; {}; ask [6n R; echo \"got$got\"", gate.wait()));
    home.crash();
    gate.release();
    wait_for_exit_record(home, &task);
    wait_for_log(home, &task, "got [1;1");
}

#[test]
fn queries_whose_answers_are_never_read_leave_room_for_input() {
    let home = Home::new();
    let line = r"stty raw -echo; yes $'\033]11;?\a' | head -n 300000; echo asked; sleep 600";
    let task = home.start_with(&["--pty"], line);
    wait_for_log(&home, &task, "asked");
    std::fs::write(home.dir().join("input"), "x".repeat(900_000)).unwrap();
    home.run(&["send", &task, "--file", "input"]).ok();
}
