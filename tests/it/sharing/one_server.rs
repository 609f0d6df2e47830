use std::collections::HashSet;

use serde_json::json;

use super::*;
use crate::mcp::host::{Host, words};
use crate::support::Run;

#[test]
fn ten_racing_callers_start_one_task_and_each_session_is_told_of_its_end_once() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("echo run >>runs; {}", gate.wait());
    let sessions: Vec<String> = (0..10).map(|number| format!("s{number}")).collect();
    let start =
        |session: &String| home.command(&["run", "--json", "--reuse", "--session", session, "--", &line]).begin();
    let replies: Vec<Value> =
        sessions.iter().map(start).collect::<Vec<_>>().into_iter().map(|it| it.finish().json()).collect();
    assert_eq!(replies.iter().map(|reply| words(&reply["id"])).collect::<HashSet<_>>().len(), 1);
    let owners: Vec<_> = sessions.iter().zip(&replies).filter(|(_, reply)| reply["reused"] == false).collect();
    let ([(owner, _)], task) = (&owners[..], words(&replies[0]["id"])) else { panic!("{owners:?}") };
    assert_eq!(home.status(task)["session"], **owner);

    let others: Vec<_> = sessions.iter().filter(|session| session != owner).collect();
    home.run(&["session", "close", others[0]]).ok();
    home.crash();
    gate.release();
    home.run(&["wait", task, "--session", others[1]]).ok();
    assert_eq!(read(&home, "runs"), "run\n");
    assert!(pending(&home, others[1]).is_empty(), "its wait has told it");
    for session in others[2..].iter().chain([owner]) {
        assert_eq!(pending(&home, session), [task]);
    }
    assert_says(&home.run(&["inbox", "--wait", "1m", "--session", others[2]]).ok(), "<status>succeeded</status>");
    assert_ne!(home.start_with(&["--reuse"], &line), task);
}

#[test]
fn another_folder_is_no_match_and_a_duplicate_gets_a_hint() {
    let home = Home::new();
    let first = home.start_with(&["--service", "--name", "dev"], "sleep 600");
    assert_ne!(home.start_with(&["--reuse", "--cwd", "/"], "sleep 600"), first);
    let hint = |flags: &[&str], line| home.run(&[&["run"], flags, &["--", line]].concat()).exits(0).stderr;
    assert_says(
        &hint(&["--service", "--session", "other"], "sleep 600"),
        &format!("already in this folder, as task {first}"),
    );
    assert_says(&hint(&["--name", "dev"], "sleep 601"), &format!("Task {first} has the same name"));
    assert_eq!(hint(&[], "sleep 600"), "");
}

#[test]
fn a_folder_matches_however_it_is_spelled() {
    let home = Home::new();
    fs::create_dir(home.dir().join("web")).unwrap();
    std::os::unix::fs::symlink("web", home.dir().join("link")).unwrap();
    let first = home.start_with(&["--cwd", "link"], "sleep 600");
    home.crash();
    for folder in ["web", "link", "web/../web/"] {
        assert_eq!(home.start_with(&["--reuse", "--cwd", folder], "sleep 600"), first, "{folder}");
    }
}

#[test]
fn a_name_means_the_newest_live_task_for_acting_and_the_newest_of_all_for_reading() {
    let home = Home::new();
    let [oldest, older, newer] = [(); 3].map(|()| home.start_with(&["--name", "dev", "--stdin-open"], "cat"));
    assert_says(&home.run(&["stop", "dev"]).ok(), &newer);
    for verb in ["status", "wait", "logs"] {
        assert_says(&home.run(&[verb, "dev"]).stderr, &format!("has not ended: {older}"));
    }
    assert_eq!(home.status("dev")["id"], newer);
    assert_says(&Host::new(&home).call("bg_wait", json!({"task": "dev"}))["hints"].to_string(), &older);

    assert_says(&home.run(&["send", "dev", "hello"]).ok(), &older);
    assert_says(&home.run(&["signal", "dev", "CONT"]).ok(), &older);
    assert_eq!(home.http().post("/v1/tasks/dev/stop?session=default", json!({})).json(200)["id"], older);
    assert_eq!(Host::new(&home).call("bg_stop", json!({"task": "dev"}))["id"], oldest);
    assert_says(&home.run(&["stop", "dev"]).ok(), &newer);
}

#[test]
fn a_restart_begins_once_the_old_processes_are_gone_and_racing_restarts_start_one_task() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    let (gate, never) = (home.gate(), home.gate());
    let line = format!(
        "test -e /proc/$(cat pid)/stat -a -e pid && echo overlap; echo $$ >pid; trap '{}; exit' TERM; echo up; {}",
        gate.wait(),
        never.wait()
    );
    let old = home.start_with(&["--name", "dev", "--grace", "1h"], &line);
    await_log(&home, &old, "up");
    let restarts = [(); 2].map(|()| {
        home.http().open("POST", &format!("/v1/tasks/{old}/restart"), json!({"idempotency_key": "k"}).to_string())
    });
    eventually("it is stopping", || home.status(&old)["stopping"] == true);
    gate.release();
    let [new, same] = restarts.map(|restart| words(&restart.finish().json(201)["id"]).to_owned());
    assert_eq!(new, same);
    await_log(&home, &new, "up");
    assert!(!home.log(&new).contains("overlap"));
    assert_eq!(home.status(&old)["status"], "cancelled");
    assert!(pending(&home, "default").is_empty());

    gate.release();
    let third = home.run(&["restart", &new, "--session", "other"]).ok().trim_end().to_owned();
    assert_eq!(pending(&home, "default"), [new], "the owner learns that its task was stopped");
    assert_eq!(
        json!([home.status(&third)["session"], home.status(&third)["reused_by"]]),
        json!(["default", ["other"]])
    );
    await_log(&home, &third, "up");
    gate.release();
}

#[test]
fn the_sessions_that_share_a_task_are_told_when_its_restart_fails_at_once() {
    let home = Home::new();
    home.serve();
    let program = home.dir().join("server");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let argv = json!([program, "-c", home.gate().wait()]);
    let start = |session| home.http().post("/v1/tasks", json!({"argv": argv, "reuse": true, "session": session}));
    let old = words(&start("owner").json(201)["id"]).to_owned();
    assert_eq!(start("sharer").json(201)["id"], old);

    fs::remove_file(&program).unwrap();
    let new = home.http().post(&format!("/v1/tasks/{old}/restart?session=restarter"), json!({})).json(201);
    assert_eq!(json!([new["cause"], new["reused_by"]]), json!(["launch_failed", ["restarter", "sharer"]]));
    assert_eq!(pending(&home, "sharer"), [&old, words(&new["id"])]);

    let again = home.http().post(&format!("/v1/tasks/{}/restart", words(&new["id"])), json!({})).json(201);
    assert_eq!(again["reused_by"], json!([]), "they have had the result of a task that ended by itself");
}

#[test]
fn a_restart_that_cannot_start_stops_nothing() {
    let home = Home::new();
    let folder = home.dir().join("gone");
    fs::create_dir(&folder).unwrap();
    let task = home.start_with(&["--cwd", folder.to_str().unwrap()], "sleep 600");
    fs::remove_dir(&folder).unwrap();
    assert_says(&home.run(&["restart", &task]).exits(125).stderr, "cwd");
    assert_eq!(home.status(&task)["status"], "running");
}

#[test]
fn an_agent_learns_a_servers_port_in_two_calls_and_restarts_it_in_one() {
    if !has_python() {
        return;
    }
    let home = Home::new();
    let [mut first, mut second] =
        ["a", "b"].map(|session| Host::initialized(&mut home.command(&["mcp", "--session", session]), "test"));
    let request = json!({"command": server(0), "name": "site", "service": true, "reuse": true});
    let id = first.call("bg_run", request.clone())["id"].clone();
    let ready = first.call("bg_wait", json!({"task": "site", "port": "any", "http": "/"}));
    assert_eq!(json!([ready["ready"], ready["ports"]]), json!([true, [ready["port"]]]));
    for port in [ready["port"].clone(), ready["port"].to_string().into()] {
        assert_eq!(first.call("bg_wait", json!({"task": "site", "port": port}))["ready"], true);
    }
    let shared = second.call("bg_run", request);
    assert_eq!(json!([shared["id"], shared["reused"], shared["ports"]]), json!([id, true, ready["ports"]]));
    assert_says(words(&shared["guidance"]), "by its id");
    assert!(!words(&shared["guidance"]).contains("bg_stop"), "{shared}");

    let restarted = first.call("bg_restart", json!({"task": "site"}));
    assert_ne!(restarted["id"], id);
    assert_eq!(home.status(words(&restarted["id"]))["ports"], json!([restarted["port"]]));
    eventually("the session that shared it is told", || {
        second.call("bg_status", json!({}))["notices"].to_string().contains("<reason>stopped for a restart")
    });
    assert_eq!(second.call("bg_status", json!({}))["tasks"][0]["id"], restarted["id"]);
    first.call("bg_stop", json!({"task": "site"}));
    eventually("it is told of the new task's end too", || {
        second.call("bg_status", json!({}))["notices"].to_string().contains(words(&restarted["id"]))
    });
}

#[test]
fn a_services_input_stays_open_unless_the_request_gives_one() {
    let home = Home::new();
    let open = home.start_with(&["--service"], "cat");
    home.run(&["send", &open, "still here"]).ok();
    await_log(&home, &open, "still here");
    assert_eq!(home.wait(&home.start_with(&["--service", "--stdin", ""], "cat")), 0);
}

#[test]
fn the_stop_signal_replaces_term_for_every_process_and_after_a_crash() {
    for launcher in ["keeper", "direct"] {
        let home = Home::new();
        let gate = home.gate();
        let trapping = |name| {
            format!(
                "trap \"echo {name} TERM; exit\" TERM; trap \"echo {name} USR1; exit\" USR1; echo {name} up; {}",
                gate.wait()
            )
        };
        let line = format!("setsid bash -c '{}' & {}", trapping("child"), trapping("shell"));
        let task = home.start_with(&["--stop-signal", "usr1", "--launcher", launcher, "--grace", "1h"], &line);
        eventually("both have their traps", || home.log(&task).matches(" up").count() == 2);
        if launcher == "keeper" {
            home.crash();
        }
        home.run(&["stop", &task]).ok();
        await_end(&home, &task);
        let log = home.log(&task);
        assert!(log.contains("child USR1") && log.contains("shell USR1") && !log.contains("TERM"), "{log}");
    }
}
