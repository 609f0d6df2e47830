use super::*;
use crate::support::eventually;

/// The line must have no `'''`.
fn shell(line: &str, keys: &str) -> String {
    table("run", "command", &format!("command = '''{line}'''\n{keys}"))
}

#[test]
fn each_event_is_one_line_on_stdin_in_the_folder_of_the_configuration() {
    let home = serving(&(shell("cat >>by-line", "") + &table("argv", "command", "argv = ['tee', '-a', '$by argv']")));
    // More than a pipe holds.
    finish(&home, json!({"name": AWKWARD, "command": "yes 🦀 | head -n 50000", "notice_chars": 50000}));
    succeed(&home, "two");
    let inbox = home.http().get("/v1/sessions/default/inbox").json(200);
    for (name, file) in [("run", "by-line"), ("argv", "$by argv")] {
        status_when(&home, name, "delivered", 2);
        let lines = fs::read_to_string(home.root().join(file)).unwrap();
        let events: Value = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        assert!(lines.len() > 1 << 16 && events == inbox["notices"], "{lines:.500}");
    }
}

#[test]
fn a_program_need_not_read_its_input() {
    let home = serving(&shell("seq 100000; seq 100000 >&2", ""));
    finish(&home, json!({"command": "yes 🦀 | head -n 50000", "notice_chars": 50000}));
    assert_eq!(status_when(&home, "run", "delivered", 1)["last_error"], Value::Null);
}

#[test]
fn a_failure_is_retried_and_shows_the_end_of_stderr() {
    let home = serving(&shell("test -e tried && exit; : >tried; seq 200000 >&2; echo no luck >&2; exit 3", ""));
    succeed(&home, "one");
    let status = status_when(&home, "run", "delivered", 1);
    assert_says(status["last_error"].as_str(), "exit status: 3");
    assert_says(status["last_error"].as_str(), "199999 200000 no luck");
}

#[test]
fn exit_65_gives_the_event_up() {
    let home = serving(&shell("if grep -q poison; then echo >>attempts; exit 65; fi", ""));
    succeed(&home, "poison");
    succeed(&home, "next");
    assert_eq!(status_when(&home, "run", "delivered", 1)["given_up"], 1);
    assert_eq!(fs::read_to_string(home.root().join("attempts")).unwrap(), "\n");
}

#[test]
fn a_program_that_is_missing_is_named() {
    let home = serving(&table("run", "command", "argv = ['./absent']"));
    assert_says(trial(&home, "run"), "cannot find ./absent");
}

#[test]
fn the_whole_group_is_killed_at_the_timeout() {
    let home = Home::new();
    let pids = home.pids();
    let line = format!("trap '' TERM; {}; sleep 600 & {}; wait", pids.publish("$$"), pids.publish("$!"));
    home.configure(shell(&line, "timeout = 0.5"));
    home.serve();
    // On a loaded machine an attempt may not get that far.
    while pids.published().len() < 2 {
        assert_says(trial(&home, "run"), "killed at its timeout of 500ms");
    }
    eventually("they are gone", || pids.alive().is_empty());
}

#[test]
fn what_a_program_leaves_in_its_group_is_killed_and_what_left_it_delays_nothing() {
    let home = Home::new();
    let (stayed, left) = (home.pids(), home.pids());
    let leave = format!("setsid sh -c '{}; echo >left; exec sleep 600' & read -r _ <left", left.publish("$$"));
    home.configure(shell(&format!("mkfifo left; sleep 600 & {}; {leave}; exit 1", stayed.publish("$!")), ""));
    home.serve();
    assert_says(trial(&home, "run"), "exit status: 1");
    stayed.wait_for(1)[0].wait_gone();
    assert_eq!(left.alive().len(), 1);
}

#[test]
fn a_shutdown_kills_a_program_that_is_still_running_and_its_event_is_sent_again() {
    let home = Home::new();
    let pids = home.pids();
    home.configure(shell(&format!("sleep 600 & {}; wait", pids.publish("$!")), "timeout = '1h'"));
    let daemon = home.serve();
    succeed(&home, "one");
    let sleeper = pids.wait_for(1).remove(0);
    home.http().post("/v1/shutdown", json!({})).json(200);
    daemon.wait_gone();
    sleeper.wait_gone();
    home.configure(shell("grep -q one", ""));
    home.serve();
    status_when(&home, "run", "delivered", 1);
}

#[test]
fn a_shutdown_kills_a_program_that_is_being_tested() {
    let home = Home::new();
    let pids = home.pids();
    home.configure(shell(&format!("sleep 600 & {}; wait", pids.publish("$!")), "timeout = '1h'"));
    home.serve();
    let _testing = home.http().open("POST", "/v1/deliveries/test", "{}");
    let sleeper = pids.wait_for(1).remove(0);
    home.http().post("/v1/shutdown", json!({})).json(200);
    sleeper.wait_gone();
}
