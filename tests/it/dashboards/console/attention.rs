//! What needs the user: prompts, waits, ports and memory, and what can be done about them.

use serde_json::json;

use super::browser::{Browser, ENTER, ESCAPE};
use crate::support::{Home, eventually_some, require};

#[test]
fn a_task_that_needs_input_comes_first_with_its_prompt_as_text() {
    let home = Home::new();
    home.start_with(&["--session=api", "--name=build"], "sleep 600");
    let id = home.start_with(&["--session=web", "--name=login", "--pty"], "read -p '<b>Name:' name; sleep 600");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".row .name", ["Needs input", "login", "api", "build"]);
    page.shows(".task :is(.asking, .prompt), #sessions .asking", ["Needs input", "Needs input", "<b>Name:"]);
    page.click(".task");
    page.shows("#reason :is(pre, code)", ["<b>Name:", &format!("taskward send {id} TEXT")]);
    page.click("#filter [value=problems]");
    page.shows(".task .name", ["login"]);

    home.run(&["send", &id, "me"]).ok();
    page.shows(".task, #reason, #status", ["Running"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn a_queued_task_says_what_it_waits_for_and_who_holds_that() {
    let home = Home::with_config("[limits]\nslots = 3");
    home.serve();
    home.http().put("/v1/sessions/web", json!({"slots": 1})).json(200);
    let start = |flags: &str| home.start_with(&Vec::from_iter(flags.split(' ')), "sleep 600");
    start("--session=web --name=server");
    start("--session=web --name=later");
    for name in ["migrate", "seed", "dump"] {
        start(&format!("--session=db --lock=schema --name={name}"));
    }
    let Some(page) = Browser::signed_in(&home) else { return };
    let waits = [
        "waits for the lock schema, held by migrate",
        "waits for the lock schema, held by migrate",
        "waits for a slot of its session, held by server",
    ];
    page.shows(".task .note", waits);
    page.shows(".why", ["Session web is full", "1 for a slot, 2 for a lock", "", ""]);
    page.until("texts('.task .began').map(Boolean)", json!([true, false, false, true, false]));
    page.until("timeline.ariaLabel.includes('with 3 queued')", json!(true));

    page.click(".task:has(.note)");
    page.shows(
        "#name, #reason, #log-note",
        ["seed", "Waits for the lock schema, held by migrate", "It has not started yet."],
    );
    page.click("#reason a");
    page.shows("#name, #facts .tag", ["migrate", "schema"]);

    start("--session=x --name=third");
    start("--session=x --name=fourth");
    page.mentions(".task .note", "waits for one of the daemon's slots, held by server, migrate, third");
}

#[test]
fn a_task_between_two_attempts_does_not_look_as_if_it_runs() {
    let home = Home::new();
    home.start_with(&["--name=flaky", "--restart=failure", "--restart-backoff=5m"], "exit 3");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".heading .note, .task .badge.queued", ["1 restarting", "Restarting"]);
    page.mentions(".task .note", "waits for attempt 2, in ");
    page.shows(".task .figure:not(.began, .logged)", [""]);
    home.start_with(&["--name=healthy"], "sleep 600");
    page.shows(".task .name", ["healthy", "flaky"]);
    page.click("#filter [value=problems]");
    page.shows(".task .name", ["flaky"]);
}

#[test]
fn among_six_sessions_the_busy_one_keeps_its_lane() {
    let home = Home::new();
    home.start_with(&["--session=busy"], "sleep 600");
    for session in ["a", "b", "c", "d", "e"] {
        home.http().result(&home.start_with(&["--session", session], "true"));
    }
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click("#span [value='3600']");
    page.until("timeline.ariaLabel.split('Lanes: ')[1]", json!("busy, c, d, e, 2 others"));
}

#[test]
fn a_port_is_a_link_and_memory_is_shown_against_its_limit_as_it_grows() {
    if !require("python3", "python3") {
        return;
    }
    let home = Home::new();
    let gate = home.gate();
    let hold = "import socket, time; held = b'x' * (100 << 20); port = socket.create_server(('127.0.0.1', 0)); time.sleep(600)";
    let id = home.start_with(&["--memory=512MiB"], &format!("{}; python3 -c \"{hold}\"", gate.wait()));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.mentions(".task .memory", " of 512 MiB");
    let is_large = "all('.memory .bar, #facts .bar').map(bar => bar.ariaValueNow >= 100 << 20)";
    page.until(is_large, json!([false, false]));
    gate.release();
    page.until(is_large, json!([true, true]));
    let port = eventually_some("it listens", || home.status(&id)["ports"][0].as_u64());
    let link = json!([format!("http://localhost:{port}/"), "_blank", "noreferrer"]);
    page.until("all('a.port').map(a => [a.href, a.target, a.rel])", json!([link, link]));

    home.run(&["stop", &id]).ok();
    page.shows("a.port, .memory, #facts .bar, #status", ["Cancelled"]);
}

#[test]
fn restart_replaces_a_task_and_rerun_says_that_the_first_goes_on() {
    let home = Home::new();
    let first = home.start_with(&["--name=server"], "echo $TASKWARD_TASK_ID; sleep 600");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.click("#rerun");
    page.mentions("#consequence", "The first one goes on.");
    page.press(ESCAPE);
    page.shows("#question", []);
    page.click("#restart");
    page.shows("#question", ["Restart server?"]);
    page.press(ENTER);
    page.shows(".task .badge", ["Running", "Cancelled"]);
    page.shows("#lines", [home.status("server")["id"].as_str().unwrap()]);
    assert_eq!(home.status(&first)["status"], "cancelled");

    page.press(&["R", ENTER].concat());
    page.shows(".task .badge", ["Running", "Cancelled", "Cancelled"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn the_question_before_a_restart_says_what_happens_to_the_tasks_that_wait() {
    let home = Home::new();
    for flags in [["--name=migrate", "--lock=db"], ["--name=seed", "--lock=db"], ["--name=test", "--after=migrate"]] {
        home.start_with(&flags, "sleep 600");
    }
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.click("#restart");
    page.mentions("#consequence", "1 task after it will be skipped. Its lock goes to the next task in line.");
}
