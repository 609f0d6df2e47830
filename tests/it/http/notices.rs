use serde_json::{Value, json};

use super::{path_of, run, served, start};
use crate::support::Stream;

const INBOX: &str = "/v1/sessions/default/inbox";

/// The next message's event, having checked the fields around it.
fn next_event(stream: &mut Stream) -> Value {
    let lines: Vec<_> = std::iter::from_fn(|| stream.line()).take_while(|line| !line.is_empty()).collect();
    let field = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name)).expect(name);
    let event: Value = serde_json::from_str(field("data: ")).unwrap();
    assert_eq!((field("id: "), field("event: ")), (&*event["seq"].to_string(), event["type"].as_str().unwrap()));
    event
}

#[test]
fn a_notice_stays_until_it_is_claimed_and_acknowledged() {
    let (home, api) = served();
    let gate = home.gate();
    let task = start(&api, json!({"command": format!("{}; echo news", gate.wait())}));
    let waiting = api.open("POST", &format!("{INBOX}/claim"), json!({"wait_secs": 600, "lease_secs": 600}).to_string());
    gate.release();
    let claimed = waiting.finish().json(200);
    assert_eq!(path_of(&claimed["notices"][0]["task"]), task);
    assert_eq!(api.get(INBOX).json(200)["text"], claimed["text"]);
    assert_eq!(api.post(&format!("{INBOX}/claim"), json!({})).json(200)["notices"], json!([]));
    let acknowledged = api.post(&format!("{INBOX}/ack"), json!({"claim": claimed["claim"]})).json(200);
    assert_eq!(acknowledged, json!({"acknowledged": 1}));
    assert_eq!(api.get(INBOX).json(200)["text"], "");
}

#[test]
fn a_wait_consumes_the_notice_and_no_get_does() {
    let (_home, api) = served();
    let task = run(&api, json!({"command": "echo news"}));
    for suffix in ["", "/output", "/log"] {
        assert_eq!(api.get(&format!("{task}{suffix}")).status, 200);
    }
    assert_eq!(api.get(INBOX).json(200)["notices"][0]["output"], "news\n");
    api.post(&format!("{task}/wait"), json!({})).json(200);
    assert_eq!(api.get(INBOX).json(200)["notices"], json!([]));
}

#[test]
fn the_event_stream_has_one_sessions_events_and_resumes_with_no_gap() {
    let (_home, api) = served();
    run(&api, json!({"command": "true", "session": "mine"}));
    let path = "/v1/events?session=mine";
    let mut live = api.open("GET", path, "");
    assert_eq!(live.head().header("content-type"), Some("text/event-stream"));
    let began_after = live.head().header("taskward-seq").unwrap().to_owned();

    run(&api, json!({"command": "true", "session": "other"}));
    let task = run(&api, json!({"command": "printf 'a\\n\\ndata: b'", "session": "mine"}));
    let (started, finished) = (next_event(&mut live), next_event(&mut live));
    assert_eq!((path_of(&started["task"]), &started["type"]), (task, &json!("task.started")));
    assert_eq!(json!([finished["type"], finished["output"]]), json!(["task.finished", "a\n\ndata: b"]));

    let resumed = |id: &str| next_event(&mut api.header("Last-Event-ID", id).open("GET", path, ""));
    assert_eq!(resumed(&began_after), started);
    assert_eq!(resumed(&started["seq"].to_string()), finished);
    assert!(api.header("Last-Event-ID", "evt_1").get(path).error(400, "invalid_request").contains("Last-Event-ID"));

    api.post("/v1/shutdown", json!({})).json(200);
    assert_eq!(live.line(), None);
}

#[test]
fn a_turn_is_told_unless_it_succeeded_without_a_model_call() {
    let (_home, api) = served();
    let mut events = api.open("GET", "/v1/events", "");
    events.head();
    assert_eq!(api.post("/v1/notify", json!({"summary": "idle", "model_calls": 0})).json(200), json!({"event": null}));
    let told = api.post("/v1/notify", json!({"summary": "done", "model_calls": 2})).json(200);
    assert_eq!(told["event"]["turn"]["summary"], "done");
    assert_eq!(next_event(&mut events), told["event"]);
}

#[test]
fn with_no_deliveries_the_list_is_empty_and_a_named_test_is_refused() {
    let (_home, api) = served();
    assert_eq!(api.get("/v1/deliveries").json(200), json!({"deliveries": []}));
    assert!(api.post("/v1/deliveries/test", json!({"name": "pager"})).error(400, "invalid_request").contains("pager"));
}
