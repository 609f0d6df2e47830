use std::fs;

use serde_json::json;

use super::{run, served, start};

#[test]
fn the_raw_log_is_exact_whole_or_in_any_range() {
    let (home, api) = served();
    let mut random = fastrand::Rng::with_seed(7);
    let data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(700_000).collect();
    fs::write(home.dir().join("data"), &data).unwrap();
    let log = run(&api, json!({"command": "cat data", "cwd": home.dir()})) + "/log";

    let whole = api.get(&log);
    assert!(whole.body == data);
    let headers = ["content-type", "x-content-type-options", "content-length"].map(|name| whole.header(name).unwrap());
    assert_eq!(headers, ["application/octet-stream", "nosniff", "700000"]);
    assert!(api.get(&format!("{log}?offset=699000")).body == data[699_000..]);

    for _ in 0..20 {
        let first = random.usize(..data.len());
        let last = random.usize(first..data.len());
        let part = api.header("Range", &format!("bytes={first}-{last}")).get(&log);
        assert_eq!(part.header("content-range").unwrap(), format!("bytes {first}-{last}/700000"));
        assert!(part.status == 206 && part.body == data[first..=last], "{first}-{last}");
    }
}

#[test]
fn ranges_at_the_edges_are_answered_as_http_says() {
    let (_home, api) = served();
    let log = run(&api, json!({"command": "printf 0123456789"})) + "/log";
    let cases = [
        ("bytes=7-", 206, "789"),
        ("bytes=-2", 206, "89"),
        ("bytes=-99", 206, "0123456789"),
        ("bytes=9-18446744073709551615", 206, "9"),
        ("bytes=0-1,4-5", 200, "0123456789"),
        ("lines=1-2", 200, "0123456789"),
    ];
    for (range, status, body) in cases {
        let reply = api.header("Range", range).get(&log);
        assert_eq!((reply.status, reply.text().as_str()), (status, body), "{range}");
    }
    let empty = run(&api, json!({"command": "true"})) + "/log";
    for (log, range, size) in [(&log, "bytes=10-", "bytes */10"), (&empty, "bytes=0-", "bytes */0")] {
        let reply = api.header("Range", range).get(log);
        reply.error(416, "invalid_request");
        assert_eq!(reply.header("content-range"), Some(size));
    }
    api.header("Range", "bytes=1-").get(&format!("{log}?follow=true")).error(400, "invalid_request");
    assert!(api.get(&format!("{log}?offset=11")).error(400, "invalid_request").contains("offset"));
}

#[test]
fn a_follow_sends_output_as_it_comes_and_ends_with_the_task() {
    let (home, api) = served();
    let gate = home.gate();
    let task = start(&api, json!({"command": format!("echo one; {}; echo two", gate.wait())}));
    let mut follow = api.open("GET", &format!("{task}/log?follow=true"), "");
    assert_eq!(follow.line().unwrap(), "one");
    let resumed = api.open("GET", &format!("{task}/log?follow=true&offset=2"), "");
    gate.release();
    assert_eq!(follow.finish().text(), "two\n");
    assert_eq!(resumed.finish().text(), "e\ntwo\n");
}

#[test]
fn the_query_picks_the_view() {
    let (_home, api) = served();
    let output = run(&api, json!({"command": "seq 2500"})) + "/output";
    let view = |query: &str| api.get(&format!("{output}?{query}")).json(200);
    let text = |query: &str| view(query)["text"].as_str().unwrap().to_owned();
    assert!(text("").starts_with("501\n"));
    assert_eq!(view("view=tail"), view(""));
    assert!(text("lines=2").starts_with("2499\n2500\n"));
    assert_eq!(text("view=ends").lines().count(), 2500);
    let page = view("offset=2&max_bytes=4");
    assert_eq!(json!([page["text"], page["next_offset"], page["truncated"]]), json!(["2\n3\n", 6, true]));

    for (query, named) in
        [("view=ends&offset=1", "offset"), ("view=ends&lines=1", "lines"), ("max_bytes=0", "max_bytes")]
    {
        assert!(api.get(&format!("{output}?{query}")).error(400, "invalid_request").starts_with(named));
    }
}
