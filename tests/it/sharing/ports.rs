use std::net::TcpListener;

use serde_json::json;

use super::*;
use crate::support::Run;

fn look(home: &Home, task: &str, condition: &[&str]) -> Value {
    let ran = home.run(&[&["wait", task, "--json", "--timeout", "0"], condition].concat());
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn the_port_of_another_task_never_counts_and_a_failure_to_bind_names_that_task() {
    if !has_python() {
        return;
    }
    let home = Home::new();
    let (gate, earlier) = (home.gate(), home.start("sleep 600"));
    let first = home.start_with(&["--name", "site", "--session", "other"], &server(0));
    let port = await_port(&home, &first);
    assert_eq!(home.status(&first)["ports"], json!([port]));

    let second = home.start(&format!("{}; {}", gate.wait(), server(port)));
    home.crash();
    for task in [&earlier, &second] {
        let seen = look(&home, task, &["--port", &port.to_string()]);
        assert_eq!(seen["ready"], false);
        assert_says(seen["listener"].as_str().unwrap(), &format!("task {first} (site)"));
    }
    gate.release();
    let failed = home.run(&["wait", &second, "--port", &port.to_string()]).exits(1);
    assert_says(&failed.stderr, &format!("Port {port} is held by task {first} (site) of session \"other\"."));
}

#[test]
fn a_listener_outside_any_task_counts_only_if_it_came_after_the_task() {
    let home = Home::new();
    let before = TcpListener::bind("127.0.0.1:0").unwrap();
    let task = home.start("sleep 600");
    let after = TcpListener::bind("127.0.0.1:0").unwrap();
    home.crash();
    let [before, after] =
        [&before, &after].map(|it| look(&home, &task, &["--port", &it.local_addr().unwrap().port().to_string()]));
    assert_eq!(json!([before["ready"], after["ready"]]), json!([false, true]));
    assert_says(before["listener"].as_str().unwrap(), "since before this task began");
    assert_says(after["listener"].as_str().unwrap(), "which is in no task");
    assert_eq!(look(&home, &task, &["--port", "any"])["ready"], false);
}

#[test]
fn a_failure_to_bind_names_the_program_that_has_the_port() {
    if !has_python() {
        return;
    }
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    let hints = result(&home, &home.start(&server(port.into())))["hints"].to_string();
    assert_says(&hints, &format!("Port {port} is held by the program "));
}

#[test]
fn any_port_is_found_on_ipv6_and_in_a_process_that_has_left_the_group() {
    if !has_python() || TcpListener::bind("[::1]:0").is_err() {
        return;
    }
    let home = Home::new();
    let task = home.start("(setsid python3 -m http.server --bind ::1 0 &); sleep 600");
    let port = await_port(&home, &task);
    await_log(&home, &task, &format!("[::1]:{port}"));
    assert_says(&home.run(&["wait", &task, "--port", "any"]).ok(), &format!("ready on port {port}"));
    assert_says(&home.run(&["list"]).ok(), &port.to_string());
}

#[test]
fn a_wait_for_a_path_lasts_until_that_answers_well() {
    if !has_python() {
        return;
    }
    let home = Home::new();
    let task = home.start(&server(0));
    let port = await_port(&home, &task);
    let waiting = home.command(&["wait", &task, "--http", "/health", "--json"]).begin();
    await_log(&home, &task, "\"GET /health HTTP/1.1\" 404");
    assert!(waiting.process.is_alive());
    eventually("a wait that runs out says why", || {
        let said = home.run(&["wait", &task, "--http", "/health", "--timeout", "0"]);
        (said.stdout + &said.stderr).contains(&format!("Port {port} answered the GET with status 404"))
    });
    fs::write(home.dir().join("health"), "").unwrap();
    assert_eq!(waiting.finish().json()["port"], port);

    for path in ["health", "http://localhost/", "/a b", "/\r\nHost: other"] {
        let refusal = home.http().post(&format!("/v1/tasks/{task}/wait"), json!({"http": path}));
        assert_says(&refusal.error(400, "invalid_request"), "http: give a path");
    }
}
