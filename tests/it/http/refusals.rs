use std::fs;
use std::io::{Read, Write};

use serde_json::json;

use super::{path_of, result, served};

const MIB: usize = 1 << 20;

#[test]
fn a_wrong_request_is_refused_by_name_and_leaves_nothing() {
    let (home, api) = served();
    let huge_field = format!(r#"{{"{}": 1}}"#, "x".repeat(500_000));
    let cases: [(&[u8], &str); _] = [
        (b"", "`command`"),
        (br#"{"command": " "}"#, "command: is blank"),
        (br#"{"command": "a\u0000b"}"#, "command: holds a NUL"),
        (br#"{"command": "true", "timeout": 5}"#, "unknown field `timeout`"),
        (br#"{"command": "true", "command": "false"}"#, "duplicate field `command`"),
        (br#"{"command": "true", "cwd": "/no/such/folder"}"#, "cwd: "),
        (br#"{"command": "true", "timeout_secs": 0}"#, "timeout_secs: "),
        (br#"{"command": "true", "timeout_secs": 1.5}"#, "expected a whole number"),
        (br#"{"command": "true", "timeout_secs": "30"}"#, "timeout_secs: "),
        (br#"{"command": "true", "timeout_secs": null}"#, "timeout_secs: "),
        (br#"{"command": "true", "env": {"DEBUG": 1}}"#, "env.DEBUG: "),
        (br#"{"argv": ["echo", 1]}"#, "argv[1]: "),
        (br#"{"command": "true", "leftovers": 1}"#, "leftovers: expected a string"),
        (br#"{"command": "true", "stdin": []}"#, "expected an object with `text`"),
        (br#"{"command": "true", "restart": []}"#, "expected an object with `on`"),
        (br#"{"command": "true", "restart": "always"}"#, "expected an object with `on`"),
        (br#"{"command": "true", "restart": {"max": -1}}"#, "restart.max: "),
        (br#"{"command": "true", "restart": {"tries": 1}}"#, "unknown field `tries`"),
        (br#"{"command": "true", "after": "build"}"#, "after: "),
        (br#"["true"]"#, "a JSON object"),
        (b"command=true", "a JSON object"),
        (b"\x0b", "a JSON object"),
        (br#"{"command": "true""#, "not valid JSON"),
        (br#"{"command": "true"} {"command": "true"}"#, "not valid JSON"),
        (b"{\"command\": \"echo \xe9\"}", "not UTF-8"),
        (huge_field.as_bytes(), "xxx"),
    ];
    for (body, cause) in cases {
        let message = api.call("POST", "/v1/tasks", body).error(400, "invalid_request");
        assert!(message.contains(cause) && message.len() < 2000, "{cause}: {message:.2000}");
    }
    assert_eq!(api.get("/v1/tasks").json(200)["total"], 0);
    assert_eq!(fs::read_dir(home.root().join("logs")).unwrap().count(), 0);
}

#[test]
fn a_wrong_query_path_or_field_of_any_call_is_refused_by_name() {
    let (_home, api) = served();
    let cases = [
        ("GET", "/v1/tasks?sesion=a", "", "`sesion`"),
        ("GET", "/v1/tasks?limit=many", "", "limit"),
        ("GET", "/v1/tasks?status=done", "", "`succeeded`"),
        ("GET", "/v1/tasks?session=a&session=b", "", "duplicate field `session`"),
        ("GET", "/v1/tasks/%FF", "", "UTF-8"),
        ("GET", "/v1/tasks/a/log?follow=yes", "", "follow"),
        ("POST", "/v1/stop?session=a", "", "`session`"),
        ("POST", "/v1/stop", r#"{"session": "a"}"#, "`session`"),
        ("POST", "/v1/tasks/a/rerun", r#"{"name": "a"}"#, "`name`"),
        ("POST", "/v1/tasks/a/wait", r#"{"timeout_secs": -1}"#, "timeout_secs"),
        ("POST", "/v1/tasks/a/signal", r#"{"signal": "LOUD"}"#, "LOUD"),
        ("PATCH", "/v1/tasks/a", "", "missing field `timeout_secs`"),
        ("PUT", "/v1/admission", "{}", "missing field `open`"),
        ("POST", "/v1/shutdown", "[true]", "a JSON object"),
    ];
    for (method, path, body, cause) in cases {
        let message = api.call(method, path, body).error(400, "invalid_request");
        assert!(message.contains(cause), "{method} {path}: {message}");
    }
}

#[test]
fn an_unknown_route_or_method_gets_the_usual_error() {
    let (_home, api) = served();
    assert!(api.get("/v1/task").error(404, "invalid_request").contains("GET /v1/task;"));
    let wrong_method = api.get("/v1/shutdown");
    assert!(wrong_method.error(405, "invalid_request").contains("/openapi.json"));
    assert_eq!(wrong_method.header("allow"), Some("POST"));
}

#[test]
fn a_body_is_json_whatever_its_content_type_or_byte_order_mark() {
    let (_home, api) = served();
    let marked = "\u{feff}\r\n{\"command\": \"echo é\"}\r\n";
    for body in [marked.as_bytes().to_vec(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let task = api.header("Content-Type", "text/plain").call("POST", "/v1/tasks", body).json(201);
        assert_eq!(result(&api, &path_of(&task))["output"], "é\n");
    }
}

#[test]
fn a_body_may_have_one_mebibyte_and_no_more() {
    let (_home, api) = served();
    let request = json!({"command": "true"}).to_string();
    let padded = |size: usize| request.clone() + &" ".repeat(size - request.len());
    api.call("POST", "/v1/tasks", padded(MIB)).json(201);
    api.call("POST", "/v1/tasks", padded(MIB + 1)).error(413, "too_large");

    // Neither of these bodies ever ends.
    let head = "POST /v1/tasks HTTP/1.1\r\nHost: x\r\n";
    let declared = format!("{head}Content-Length: 99999999999\r\n\r\n");
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}", 2 * MIB, padded(MIB + 1));
    for request in [declared, chunked] {
        assert_eq!(api.send(request.as_bytes()).head().status, 413);
    }
    assert_eq!(api.get("/v1/tasks").json(200)["total"], 1);
}

#[test]
fn a_client_that_sends_all_before_it_reads_still_gets_its_refusal() {
    let (home, _) = served();
    let mut socket = taskward_actors::os::socket::connect(&home.root().join("api.sock")).unwrap();
    write!(socket, "POST /v1/tasks HTTP/1.0\r\nContent-Length: {}\r\n\r\n{}", 2 * MIB, " ".repeat(2 * MIB)).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.0 413") && reply.contains("too_large"), "{reply}");
}
