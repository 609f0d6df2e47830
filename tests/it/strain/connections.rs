use std::io::Read;
use std::net::TcpStream;

use serde_json::json;
use taskward_actors::os;

use super::assert_runs_tasks;
use crate::http::address;
use crate::support::{Client, HANG, Home, Run, eventually};

#[test]
fn a_thousand_idle_and_slow_connections_delay_nobody_and_are_closed() {
    os::spawn::raise_file_limit().unwrap();
    let home = Home::new();
    home.serve();
    let (api, gate) = (home.http(), home.gate());
    let id = api.start(json!({"command": format!("{}; echo done", gate.wait())}));
    let patient = api.open("POST", &format!("/v1/tasks/{id}/wait"), "");

    let beginnings: [&[u8]; 3] = [b"", b"POST /v1/tasks HTTP/1.1\r\nHost: ", b"GET /healthz HTTP/1.1\r\n\r\n"];
    let idlers: Vec<_> = beginnings.iter().cycle().take(1000).map(|bytes| api.send(bytes)).collect();
    let half_a_body = api.send(b"POST /v1/tasks HTTP/1.0\r\nContent-Length: 99\r\n\r\n{\"command\": \"true\"}");
    assert_runs_tasks(&api);

    assert!(half_a_body.finish().error(400, "invalid_request").contains("the body took over 10s"));
    idlers.into_iter().for_each(|idler| idler.wait_closed());
    gate.release();
    assert_eq!(patient.finish().json(200)["output"], "done\n", "a wait may take any time");
    assert_eq!(api.get("/v1/tasks").json(200)["total"], 2);
}

#[test]
fn connections_to_a_port_are_refused_before_they_take_the_descriptors_that_tasks_need() {
    let home = Home::with_config("[http]\nlisten = \"127.0.0.1:0\"");
    home.serve_as(home.program("sh").args(["-c", "ulimit -n 160; exec \"$0\" serve", crate::support::BINARY]));
    let (api, port) = (home.http(), address(&home, "listen"));
    let mut idle: Vec<_> = (0..200).map(|_| TcpStream::connect(port).unwrap()).collect();

    let (mut last, mut reply) = (idle.pop().unwrap(), String::new());
    last.set_read_timeout(Some(HANG)).unwrap();
    last.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("has 20 connections, which is its limit"), "{reply}");
    assert_eq!(api.result(&api.start(json!({"command": "echo unharmed"})))["output"], "unharmed\n");

    drop(idle);
    eventually("the port answers again", || Client::tcp(port).get("/healthz").status == 200);
}

fn serve_with_256_descriptors(home: &Home) {
    home.serve_as(home.program("sh").args(["-c", "ulimit -n 256; exec \"$0\" serve", crate::support::BINARY]));
}

#[test]
fn no_number_of_waiting_calls_of_any_kind_keeps_a_stop_out() {
    let home = Home::new();
    let gate = home.gate();
    let kinds = [
        ("POST", "/v1/tasks/ID/wait", ""),
        ("GET", "/v1/tasks/ID/log?follow=true", ""),
        ("GET", "/v1/events", ""),
        ("POST", "/v1/sessions/other/inbox/claim", r#"{"wait_secs": 600}"#),
    ];
    for (method, path, body) in kinds {
        serve_with_256_descriptors(&home);
        let api = home.http();
        let (finished, id) = (api.start(json!({"command": "exit 3"})), api.start(json!({"command": gate.wait()})));
        api.result(&finished);
        let waits: Vec<_> = (0..200).map(|_| api.open(method, &path.replace("ID", &id), body)).collect();

        assert_eq!(api.result(&finished)["exit_code"], 3, "a result that is there needs no wait");
        assert_eq!(api.post(&format!("/v1/tasks/{id}/stop"), json!({})).json(200)["status"], "cancelled", "{path}");
        home.run(&["shutdown"]).ok();
        let refused =
            waits.into_iter().map(|wait| wait.finish().text()).filter(|reply| reply.contains("end some waits"));
        let refused = refused.count();
        // A follow also opens the log, so some of those are refused for lack of a descriptor instead.
        let fewest = if path.contains("follow") { 1 } else { 88 };
        assert!((fewest..120).contains(&refused), "{path}: {refused} were refused");
    }
}

#[test]
fn the_command_line_stops_more_tasks_at_once_than_the_daemon_has_connections_for() {
    let home = Home::with_config("[limits]\nslots = 20\nsession_slots = 20");
    serve_with_256_descriptors(&home);
    let (api, pids) = (home.http(), home.pids());
    let stubborn = json!({"command": format!("trap '' TERM; {}; exec sleep 600", pids.publish("$$")), "grace_secs": 2});
    let ids: Vec<_> = (0..20).map(|_| api.start(stubborn.clone())).collect();
    pids.wait_for(20);
    let _streams: Vec<_> = (0..200).map(|_| api.open("GET", "/v1/events?session=other", "")).collect();
    home.command(&["stop"]).args(&ids).run().ok();
    pids.assert_gone();
}
