//! The view: its address, what it hides, and what it says when things go away.

use serde_json::json;

use super::access::launched_and_printed;
use super::browser::{Browser, ENTER, ESCAPE};
use crate::support::Home;

#[test]
fn back_and_reload_work_on_the_whole_view() {
    let home = Home::new();
    for (session, name) in [("api", "build"), ("web", "server"), ("web", "styles")] {
        home.start_with(&["--session", session, "--name", name], "sleep 600");
    }
    let Some(page) = Browser::signed_in(&home) else { return };
    let view = "[...all(':checked').map(it => it.value), search.value, ...texts('#name')].join()";
    let mut steps = vec![",0,all,"];
    for (control, after) in [
        ("#sessions [value=web]", "web,0,all,"),
        ("#filter [value=live]", "web,0,live,"),
        ("#span [value='300']", "web,300,live,"),
    ] {
        page.click(control);
        page.until(view, json!(after));
        steps.push(after);
    }
    page.press("/sleep");
    steps.push("web,300,live,sleep");
    page.click(".task");
    page.shows("#name", ["server"]);
    page.press("j");
    page.until(view, json!("web,300,live,sleep,styles"));
    page.call("/refresh", json!({}));
    page.until(view, json!("web,300,live,sleep,styles"));

    for before in steps.iter().rev() {
        page.call("/back", json!({}));
        page.until(view, json!(before));
    }
    page.call("/forward", json!({}));
    page.shows(".task .name", ["server", "styles"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn no_key_acts_on_a_task_that_a_filter_hides() {
    let home = Home::new();
    home.start_with(&["--name=server"], "sleep 600");
    home.wait(&home.start_with(&["--name=slow", "--timeout=1s"], "sleep 600"));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.press("j");
    page.shows("[aria-selected=true] .name", ["server"]);
    page.press("/timed_out");
    page.shows(".task .name", ["slow"]);
    page.value("list.focus()");
    page.press("srR");
    assert_eq!(page.value("all('dialog').length"), 0);
    page.press(ENTER);
    page.shows("#name", ["slow"]);
}

#[test]
fn a_closed_session_and_a_removed_or_unknown_task_are_explained() {
    let home = Home::new();
    home.start_with(&["--session=web", "--name=server"], "sleep 600");
    let id = home.start_with(&["--name=lint"], "true");
    home.wait(&id);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click("#sessions [value=web]");
    page.shows(".task .name", ["server"]);
    home.http().delete("/v1/sessions/web").json(200);
    page.mentions("#notice", "The session “web” is closed");
    page.mentions(".task .name", "lint");

    page.value(&format!("location.hash = 'task={id}'"));
    page.shows("#notice, #name", ["lint"]);
    home.http().delete(&format!("/v1/tasks/{id}")).json(200);
    page.mentions("#notice", "The task “lint” has been removed");
    page.value("location.hash = 'task=<b>'");
    page.mentions("#notice", "No task with the id “<b>”");
    page.click("#dismiss");
    page.until("[location.hash, ...texts('#notice')]", json!([""]));
}

#[test]
fn a_long_command_keeps_its_lines_and_leaves_the_reason_in_sight() {
    let home = Home::new();
    let script = format!("if true; then\n  echo one\nfi\n{}exit 3", ": a line of a long script\n".repeat(60));
    let id = home.start_with(&["--name=script"], &script);
    home.wait(&id);
    let status = home.run(&["status", &id]).ok();
    let lines: Vec<_> = status.lines().skip_while(|line| !line.starts_with("command")).take(3).collect();
    let column = lines[0].find("if").unwrap();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line[column..])), ["if true; then", "  echo one", "fi"]);

    let Some(page) = Browser::signed_in(&home) else { return };
    page.mentions(".task code", "then ↵   echo one ↵ fi");
    page.click(".task");
    page.shows("#reason, #command", ["exited with code 3", &script]);
    let bottom =
        |selector| page.value(&format!("all('{selector}')[0].getBoundingClientRect().bottom")).as_f64().unwrap();
    assert!(bottom("#reason").max(bottom("#facts > div")) < bottom(".about"));
    page.press("r");
    page.shows("#subject", [&script]);
    page.press(ESCAPE);
}

#[test]
fn after_a_shutdown_the_page_still_shows_the_tasks_that_outlive_it() {
    let home = Home::with_config("[limits]\nsession_slots = 2");
    // This one takes the daemon a while to stop, after it has let go of the others.
    let ready = home.pids();
    home.start_with(&["--no-survive", "--grace=2s"], &format!("trap '' TERM; {}; sleep 600", ready.publish("$$")));
    ready.wait_for(1);
    for name in ["runs", "waits"] {
        home.start_with(&["--name", name], "sleep 600");
    }
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".task .badge", ["Running", "Running", "Queued"]);
    home.run(&["shutdown"]).ok();
    page.shows("#link", ["Disconnected"]);
    page.shows(".task .badge", ["Running", "Running", "Queued"]);
    home.serve();
    page.shows(".task .badge", ["Running", "Running", "Cancelled"]);
}

#[test]
fn the_link_for_the_browser_signs_in_and_each_dead_end_names_the_command() {
    let home = Home::new();
    assert!(home.run(&["console"]).stderr.contains("`taskward console` prints a new one"));
    let (launched, _) = launched_and_printed(&home);
    let Some(page) = Browser::start(&home) else { return };
    page.go(&launched.url);
    page.shows("#link", ["Live"]);

    page.call("/window/minimize", json!({}));
    page.until("document.hidden", json!(true));
    home.run(&["console", "--close"]).ok();
    // So that no connection is left on which the browser could learn why.
    home.crash();
    home.serve();
    page.call("/window/maximize", json!({}));
    page.mentions("#banner", "it was closed");
    page.mentions("#banner", "Run “taskward console”");

    home.run(&["console", "--port", &launched.address.port().to_string()]).ok();
    page.shows("#link", ["Signed out"]);
    page.go(&launched.url);
    page.mentions("#door-reason", "This link has been used");
    page.shows("#door pre", ["taskward console"]);
}
