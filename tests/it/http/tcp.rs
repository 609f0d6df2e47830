use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{address, result, served, served_with, start};
use crate::support::{Client, Home};

const BOTH_PORTS: &str = "[http]\nlisten = \"127.0.0.1:0\"\nmetrics_listen = \"127.0.0.1:0\"";

fn token(home: &Home) -> String {
    fs::read_to_string(home.root().join("token")).unwrap().trim().to_owned()
}

#[test]
fn over_tcp_every_route_but_health_needs_the_token() {
    let (home, api) = served_with(BOTH_PORTS);
    let (tcp, token) = (Client::tcp(address(&home, "listen")), token(&home));
    for (path, methods) in api.get("/openapi.json").json(200)["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let reply = tcp.call(&method.to_uppercase(), &path.replace(['{', '}'], ""), "");
            assert_eq!(reply.status, if path == "/healthz" { 200 } else { 401 }, "{method} {path}");
        }
    }
    for wrong in
        ["Bearer ".into(), format!("Bearer {}", &token[1..]), format!("Bearer {token}0"), format!("Basic {token}")]
    {
        let reply = tcp.header("Authorization", &wrong).post("/v1/tasks", json!({"command": "true"}));
        reply.error(401, "unauthorized");
        assert_eq!(reply.header("www-authenticate"), Some("Bearer"));
    }
    assert_eq!(api.get("/v1/tasks").json(200)["total"], 0);

    let owner = tcp.header("Authorization", &format!("bearer {token}"));
    assert_eq!(result(&owner, &start(&owner, json!({"command": "echo remote"})))["output"], "remote\n");
    assert!(!home.served_stderr().contains(&token));
}

#[test]
fn the_token_is_private_and_outlasts_the_daemon() {
    let (home, _) = served_with(BOTH_PORTS);
    let first = token(&home);
    assert_eq!(fs::metadata(home.root().join("token")).unwrap().permissions().mode() & 0o777, 0o600);
    home.crash();
    home.serve();
    assert_eq!(token(&home), first);
    assert_ne!(token(&served_with(BOTH_PORTS).0), first);
}

#[test]
fn an_empty_token_file_is_refused_and_opens_nothing() {
    let home = Home::with_config(BOTH_PORTS);
    fs::write(home.root().join("token"), "\n").unwrap();
    assert!(home.run(&["serve"]).exits(125).stderr.contains("remove it to get a new token"));
}

#[test]
fn the_metrics_port_serves_only_metrics_and_health() {
    let (home, _) = served_with(BOTH_PORTS);
    let monitor = Client::tcp(address(&home, "metrics_listen"));
    assert!(monitor.get("/metrics").text().contains("taskward_build_info"));
    assert_eq!(monitor.get("/healthz").json(200)["status"], "ok");
    let owner = monitor.header("Authorization", &format!("Bearer {}", token(&home)));
    for path in ["/v1/tasks", "/openapi.json"] {
        owner.get(path).error(404, "invalid_request");
    }
}

#[test]
fn by_default_the_daemon_holds_no_tcp_socket() {
    if !crate::support::has_proc() {
        return;
    }
    let listening = |home: &Home| {
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let sockets: Vec<_> =
            table.lines().map(|row| format!("socket:[{}]", row.split_whitespace().nth(9).unwrap())).collect();
        let open = fs::read_dir(format!("/proc/{}/fd", home.daemon_pid().unwrap())).unwrap();
        let open = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        open.filter(|target| sockets.contains(&target.display().to_string())).count()
    };
    assert_eq!(listening(&served().0), 0);
    assert_ne!(listening(&served_with(BOTH_PORTS).0), 0);
}

#[test]
fn a_port_in_use_changes_nothing_and_a_flag_overrides_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = taken.local_addr().unwrap();
    let home = Home::with_config(format!("[http]\nlisten = \"{in_use}\""));
    assert!(home.run(&["serve"]).exits(125).stderr.contains(&format!("cannot listen on {in_use}")));
    assert!(["store.db", "api.sock", "token"].iter().all(|file| !home.root().join(file).exists()));

    home.serve_as(&mut home.command(&["serve", "--listen", "127.0.0.1:0"]));
    assert_eq!(Client::tcp(address(&home, "listen")).get("/healthz").status, 200);
}
