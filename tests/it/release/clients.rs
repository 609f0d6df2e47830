//! Each version's command line against the other's daemon.

use std::path::Path;

use serde_json::{Value, json};

use super::{assert_keeps, fusion_config};
use crate::mcp::host::{Host, words};
use crate::support::{BINARY, Home, Released, Run};

/// Uses every verb that calls a daemon with no fleet.
fn drive(client: &Path, daemon: &Path) {
    let home = Home::with_config(format!("autostart = false\n{}", fusion_config(":")));
    let daemon = home.serve_as(home.program(daemon).arg("serve"));
    let run = |args: &[&str]| home.program(client).args(args).run();
    let start = |args: &[&str]| run(&[&["run"], args].concat()).ok().trim_end().to_owned();
    let events = home.program(client).args(["events", "--json", "--after", "0"]).begin();

    let first = start(&["--name", "first", "--label", "a=b", "--timeout", "1h", "--", "echo hello; exit 3"]);
    assert!(run(&["wait", "first"]).exits(3).stdout.contains(&first));
    assert_eq!(run(&["logs", &first]).ok(), "hello\n");
    assert_eq!(run(&["logs", "--raw", "--follow", &first]).ok(), "hello\n");
    assert_eq!(run(&["status", "--json", &first]).json()["labels"]["a"], "b");
    assert!(run(&["status", &first]).ok().contains("failed"));
    assert!(run(&["list"]).ok().contains(&first));
    events.wait_for_stdout("task.finished");

    let again = run(&["rerun", &first]).ok().trim_end().to_owned();
    assert_ne!(again, first);
    assert!(run(&["inbox", "--wait", "1m"]).ok().contains(&again));
    assert_eq!(run(&["run", "--wait", "--", "echo attached; exit 4"]).exits(4).stdout, "attached\n");
    assert_eq!(run(&["fusion", "North?"]).ok(), "merged\n");

    let echo = start(&["--stdin-open", "--", "cat"]);
    let waiting = start(&["--after", &echo, "--", "true"]);
    assert_eq!(run(&["status", "--json", &waiting]).json()["status"], "queued");
    run(&["send", &echo, "ready"]).ok();
    run(&["wait", "--for", "^ready", &echo]).ok();
    assert_eq!(run(&["extend", "--json", &echo, "2h"]).json()["timeout_secs"], 7200);
    run(&["signal", &echo, "CONT"]).ok();
    run(&["stop", &echo]).ok();
    assert_eq!(home.http().result(&waiting)["status"], "skipped");

    assert_eq!(run(&["session", "set", "--json", "--slots", "2"]).json()["slots"], 2);
    assert!(run(&["session", "list"]).ok().contains("default"));
    run(&["notify", "turn", "--summary", "all done"]).ok();
    events.wait_for_stdout("all done");
    run(&["notify", "status"]).ok();
    assert!(run(&["console", "--no-open"]).ok().starts_with("http://127.0.0.1:"));
    run(&["console", "--close"]).ok();
    run(&["clean", &first]).ok();
    assert!(run(&["status", &first]).exits(125).stderr.contains(&first));
    run(&["session", "close"]).ok();
    run(&["admission", "off"]).ok();
    assert!(run(&["run", "--", "true"]).exits(125).stderr.contains("admission"));

    run(&["shutdown"]).ok();
    assert!(!daemon.is_alive());
    assert!(events.finish().exits(125).stderr.contains("shut down"));
}

#[test]
fn the_released_command_line_drives_todays_daemon() {
    let Some(released) = Released::get() else { return };
    drive(&released.program, Path::new(BINARY));
}

#[test]
fn todays_command_line_drives_the_released_daemon() {
    let Some(released) = Released::get() else { return };
    drive(Path::new(BINARY), &released.program);
}

#[test]
fn the_released_command_line_reads_an_inbox_and_events_that_hold_a_kind_it_does_not_know() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let task = home.start_with(&["--pty"], "read -rp 'Sure? ' answer");
    let events = released.command(&home, &["events", "--after", "0"]).begin();
    assert!(released.command(&home, &["inbox", "--wait", "1m"]).run().ok().contains("<prompt>Sure?"));
    home.run(&["send", &task, "yes"]).ok();
    events.wait_for_stdout("task.finished");
}

#[test]
fn todays_mcp_server_works_with_the_released_daemon() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    released.serve(&home);
    let (mut host, other) = (Host::new(&home), home.start("true"));
    home.http().result(&other);
    let ran = host.call("bg_run", json!({"command": "echo hello", "wait_secs": 50}));
    assert!(ran["output"] == "hello\n" && words(&ran["notices"]).contains(&other), "{ran}");
    assert_eq!(host.call("bg_wait", json!({"task": ran["id"]}))["status"], "succeeded");
}

/// The keys of an object, or nothing for any other value.
fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|object| object.keys())
}

#[test]
fn every_released_route_and_field_is_still_in_the_openapi_document() {
    let Some(released) = Released::get() else { return };
    let (old_home, new_home) = (Home::new(), Home::new());
    released.serve(&old_home);
    new_home.serve();
    let [old, new] = [old_home, new_home].map(|home| home.http().get("/openapi.json").json(200));

    let mut objects_with_names = vec![];
    for path in keys(&old["paths"]).filter(|path| cfg!(feature = "fleet") || !path.starts_with("/v1/fleet")) {
        for method in keys(&old["paths"][path]) {
            let operation = format!("/paths/{}/{method}", path.replace('/', "~1"));
            let id = format!("{operation}/operationId");
            assert_keeps(old.pointer(&id).unwrap(), new.pointer(&id).unwrap_or_default(), &id);
            objects_with_names.push(format!("{operation}/requestBody/content/application~1json/schema/properties"));
        }
    }
    objects_with_names
        .extend(["Task", "Event", "Session"].map(|name| format!("/components/schemas/{name}/properties")));
    let mut compared = 0;
    for pointer in objects_with_names {
        for field in keys(old.pointer(&pointer).unwrap_or_default()) {
            assert!(new.pointer(&format!("{pointer}/{field}")).is_some(), "{pointer} has lost `{field}`");
            compared += 1;
        }
    }
    assert!(compared > 100, "only {compared} fields were found");
}
