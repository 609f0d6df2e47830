use super::quiet::wait_for_output;
use super::{PIPE, PTY, alarms, need_of, prompt_of};
use crate::support::{Home, eventually};

#[test]
fn an_answer_ends_the_wait_at_once_and_the_next_prompt_is_told_too() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start_with(PTY, &format!("read -sp 'First: ' a; {}; echo; read -p 'Second: ' b", gate.wait()));
    assert_eq!(prompt_of(&home, &task), "First:");
    home.run(&["send", &task, "one"]).ok();
    assert!(home.status(&task)["needs_input"].is_null());
    gate.release();
    assert_eq!((prompt_of(&home, &task).as_str(), alarms(&home, &task)), ("Second:", 2));
    home.run(&["stop", &task]).ok();
    assert!(home.status(&task)["needs_input"].is_null());
}

#[test]
fn a_wait_ends_when_the_task_goes_on_by_itself() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let home = Home::new();
    for next in ["sleep 600", "while :; do echo busy; sleep 0.1; done"] {
        let pids = home.pids();
        let task = home.start_with(PIPE, &format!("cat <&0 & {}; wait; {next}", pids.publish("$!")));
        need_of(&home, &task);
        pids.wait_for(1)[0].signal(rustix::process::Signal::TERM);
        eventually("the wait is over", || home.status(&task)["needs_input"].is_null());
        assert_eq!((alarms(&home, &task), &home.status(&task)["status"]), (1, &"running".into()));
    }
}

#[test]
fn output_of_another_process_does_not_make_one_wait_two() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let home = Home::new();
    let gate = home.gate();
    let task = home.start_with(PTY, &format!("({}; echo tick) & read -p 'Name: ' x", gate.wait()));
    need_of(&home, &task);
    gate.release();
    wait_for_output(&home, &task, "tick");
    for _ in 0..2 {
        need_of(&home, &home.start_with(PIPE, "read -r x"));
    }
    assert_eq!((prompt_of(&home, &task).as_str(), alarms(&home, &task)), ("Name:", 1));
}

#[test]
fn a_screen_that_refreshes_itself_is_one_wait() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let home = Home::new();
    let line = r"stty raw; for ((n = 1; ; n++)); do printf '\033[?25lrefresh %d\r\n' $n; read -t 4 -n1 key; done";
    let task = home.start_with(PTY, line);
    need_of(&home, &task);
    let (first, shown) = (alarms(&home, &task), home.log(&task).lines().count());
    wait_for_output(&home, &task, &format!("refresh {}", shown + 2));
    assert_eq!((first, alarms(&home, &task)), (1, 1));
}

#[test]
fn a_wait_is_found_after_a_crash_and_is_told_once() {
    let home = Home::new();
    let gate = home.gate();
    let early = home.start_with(PTY, "read -p 'Early: ' x");
    let late = home.start_with(PIPE, &format!("{}; printf 'Late: '; read -r x", gate.wait()));
    need_of(&home, &early);
    home.crash();
    gate.release();
    home.serve();
    assert_eq!([&late, &early].map(|task| prompt_of(&home, task)), ["Late:", "Early:"]);
    assert_eq!([&late, &early].map(|task| alarms(&home, task)), [1, 1]);
}

#[test]
fn a_read_that_follows_silent_work_is_found() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let home = Home::new();
    let task = home.start_with(PIPE, "sleep 9; read -r x");
    assert_eq!(prompt_of(&home, &task), "");
}

#[test]
fn a_secret_in_a_prompt_is_masked() {
    let home = Home::new();
    let task = home.start_with(&["--pty", "--env=API_TOKEN=hunter2hunter2hunter2"], r#"read -p "Use $API_TOKEN? " x"#);
    let prompt = prompt_of(&home, &task);
    assert!(prompt.starts_with("Use ") && !prompt.contains("hunter2"), "{prompt}");
}
