//! What the daemon pushes to the page.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Link;
use crate::support::{Home, Stream};

/// The tasks as a page would have them.
struct Overview {
    stream: Stream,
    tasks: BTreeMap<String, Value>,
    last: Value,
}

impl Overview {
    fn open(home: &Home) -> Self {
        let stream = Link::new(home).sign_in().open("GET", "/console/api/overview", "");
        Self { stream, tasks: BTreeMap::new(), last: Value::Null }
    }

    fn until(&mut self, is_met: impl Fn(&Self) -> bool) {
        while !is_met(self) {
            self.last = self.stream.json_line();
            for id in self.last["gone"].as_array().unwrap() {
                self.tasks.remove(id.as_str().unwrap()).expect("only a known task goes");
            }
            let changed = self.last["changed"].as_array().unwrap().iter();
            self.tasks.extend(changed.map(|task| (task["id"].as_str().unwrap().to_owned(), task.clone())));
        }
    }

    fn until_task(&mut self, id: &str, field: &str, value: Value) {
        self.until(|seen| seen.tasks.get(id).is_some_and(|task| task[field] == value));
    }
}

#[test]
fn every_kind_of_change_is_pushed_and_no_notice_is_consumed() {
    let home = Home::with_config("[limits]\nsession_slots = 1");
    let (gate, mut seen) = (home.gate(), Overview::open(&home));
    seen.until(|seen| seen.last["total"] == 0);
    let first = home.start(&format!("trap '{0}; exit' TERM; {0}; echo four; sleep 600 & wait", gate.wait()));
    seen.until_task(&first, "status", json!("running"));
    let second = home.start("true");
    seen.until_task(&second, "status", json!("queued"));
    gate.release();
    seen.until_task(&first, "bytes", json!(5));
    assert_eq!(seen.last["changed"].as_array().unwrap().len(), 1);
    home.run(&["extend", &first, "1h"]).ok();
    seen.until_task(&first, "timeout_secs", json!(3600));
    let _stopping = home.http().open("POST", &format!("/v1/tasks/{first}/stop"), "");
    gate.release();
    seen.until_task(&first, "status", json!("cancelled"));
    seen.until_task(&second, "status", json!("succeeded"));
    assert!(home.run(&["inbox", "--peek"]).ok().contains(&second));

    home.http().put("/v1/sessions/default", json!({"slots": 3})).json(200);
    seen.until(|seen| seen.last["sessions"][0]["slots"] == 3);
    home.run(&["admission", "off"]).ok();
    seen.until(|seen| seen.last["admission"] == false);
    home.run(&["clean"]).ok();
    seen.until(|seen| seen.tasks.is_empty());
}

#[test]
fn after_a_burst_the_page_has_exactly_what_the_daemon_lists() {
    let home = Home::new();
    let (mut seen, api) = (Overview::open(&home), home.http());
    let ids: Vec<_> =
        (0..150).map(|_| api.post("/v1/tasks", json!({"command": "true", "queue": true})).json(201)).collect();
    for (index, task) in ids.iter().enumerate() {
        let path = format!("/v1/tasks/{}", task["id"].as_str().unwrap());
        api.post(&format!("{path}/wait"), json!({})).json(200);
        if index % 3 == 0 {
            api.delete(&path).json(200);
        }
    }
    let listed = api.get("/v1/tasks?limit=1000").json(200)["tasks"].as_array().unwrap().clone();
    let listed: BTreeMap<_, _> = listed.into_iter().map(|it| (it["id"].as_str().unwrap().to_owned(), it)).collect();
    assert_eq!(listed.len(), 100);
    seen.until(|seen| seen.tasks == listed);
}

#[test]
fn a_queue_is_sent_in_its_order() {
    let home = Home::with_config("[limits]\nsession_slots = 1");
    let (link, request) = (Link::new(&home), json!({"command": "sleep 600", "queue": true}));
    let started: Vec<_> =
        (0..20).map(|_| home.http().post("/v1/tasks", request.clone()).json(201)["id"].take()).collect();
    let first = link.sign_in().open("GET", "/console/api/overview", "").json_line();
    let sent: Vec<_> = first["changed"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect();
    assert_eq!(sent, started);
}

#[test]
fn a_long_log_is_sent_from_near_its_end_in_whole_lines() {
    let home = Home::new();
    let id = home.start("seq -f 'line %.0f of a long log, with some words to fill it up a little more' 100000");
    home.wait(&id);
    let reply = Link::new(&home).sign_in().get(&format!("/console/api/tasks/{id}/log"));
    let frames: Vec<Value> = reply.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((frames.len(), &frames[0]["gap"], &frames[1]), (2, &json!(true), &json!({"type": "end"})));
    let lines = frames[0]["lines"].as_array().unwrap();
    assert!(lines.len() > 3000);
    for (line, number) in lines.iter().zip(100_001 - lines.len()..) {
        assert!(line[0]["text"].as_str().unwrap().starts_with(&format!("line {number} of")), "{line}");
    }
}
