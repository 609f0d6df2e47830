//! The example adapter, against a server that plays back a reply.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use super::*;
use crate::support::require;

/// Returns the base URL, and each request's head and body.
fn server(status: u16, reply: String) -> (String, mpsc::Receiver<(String, Value)>) {
    let (listener, (tell, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut connection, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while connection.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        connection.read_exact(&mut body).unwrap();
        let _ = tell.send((head, serde_json::from_slice(&body).unwrap()));
        write!(connection.get_mut(), "HTTP/1.0 {status} Status\r\n\r\n{reply}").unwrap();
    });
    (url, requests)
}

fn stream(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\r\n\r\n")).collect::<String>() + ": ping\n\ndata: [DONE]\n\n"
}

fn piece(text: &str, finish_reason: Option<&str>) -> Value {
    json!({"model": "served-name", "choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]})
}

fn merge_with(url: &str, flags: &str) -> FusionHome {
    let (fusion, adapter) = (FusionHome::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/openai_adapter.py"));
    fusion.script(MERGER, &format!("KEY=hunter2 python3 '{adapter}' --url {url} --model asked {flags} <$0.1.in"));
    fusion
}

#[test]
fn the_adapter_reports_a_hash_that_fits_and_prices_cached_tokens_apart() {
    if !require("python3", "python3") {
        return;
    }
    let details = json!({"cached_tokens": 400});
    let usage =
        json!({"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050, "prompt_tokens_details": details});
    let reply = stream(&[piece("Nörd", None), piece("lich.\n", Some("stop")), json!({"choices": [], "usage": usage})]);
    let (url, requests) = server(200, reply);
    let fusion = merge_with(&url, "--key-env KEY --input-price 10 --output-price 40 --cache-read-price 2.5");
    assert_eq!(fusion.ask().ok(), "Nördlich.\n");

    let (head, body) = requests.recv().unwrap();
    assert!(head.starts_with("POST /v1/chat/completions ") && head.contains("Authorization: Bearer hunter2"), "{head}");
    assert_eq!((&body["model"], &body["messages"][0]["content"]), (&json!("asked"), &json!(fusion.input(MERGER, 1))));
    let report = &fusion.manifest()["attempts"][4]["report"];
    let tokens = json!({"input": 600, "output": 50, "cache_read": 400, "cache_write": null, "total": 1050});
    assert_eq!((&report["model"], &report["usage"]["tokens"]), (&json!("served-name"), &tokens));
    assert_eq!(fusion.status("run")["progress"], "answered; attempts: 5, tokens: 1450, cost: $0.0534");
}

#[test]
fn the_adapter_treats_neither_a_broken_stream_nor_a_refusal_as_an_answer() {
    if !require("python3", "python3") {
        return;
    }
    let faults = [
        (200, stream(&[piece("Nor", None)]), "its stop reason is \"unfinished\""),
        (200, stream(&[json!({"error": {"message": "overloaded"}})]), "overloaded"),
        (401, "wrong key".into(), "replied 401: wrong key"),
    ];
    for (status, reply, told) in faults {
        let ran = merge_with(&server(status, reply).0, "").ask().exits(1);
        assert_has(&ran.stderr, told);
        assert_has(&ran.stderr, "tokens: at least 400");
    }
}
