use std::io::Read;
use std::net::TcpStream;

use serde_json::json;
use taskward_actors::os;

use super::assert_runs_tasks;
use crate::http::address;
use crate::support::{Client, HANG, Home, eventually};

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
fn strangers_on_a_port_are_turned_away_before_they_take_what_tasks_need() {
    let home = Home::with_config("[http]\nlisten = \"127.0.0.1:0\"");
    home.serve_as(home.program("sh").args(["-c", "ulimit -n 160; exec \"$0\" serve", crate::support::BINARY]));
    let (api, port) = (home.http(), address(&home, "listen"));
    let mut strangers: Vec<_> = (0..200).map(|_| TcpStream::connect(port).unwrap()).collect();

    let (mut last, mut reply) = (strangers.pop().unwrap(), String::new());
    last.set_read_timeout(Some(HANG)).unwrap();
    last.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("has 20 connections, which is its limit"), "{reply}");
    assert_eq!(api.result(&api.start(json!({"command": "echo unharmed"})))["output"], "unharmed\n");

    drop(strangers);
    eventually("the port answers again", || Client::tcp(port).get("/healthz").status == 200);
}
