//! At least once and in order, whatever dies. `TASKWARD_LONG_TESTS=1` runs it at full size.

use std::collections::BTreeSet;
use std::time::Instant;

use super::receiver::reply;
use super::*;
use crate::support::{HANG, eventually};

#[test]
fn every_completion_arrives_in_order_through_crashes_and_a_failing_receiver() {
    let is_long = std::env::var_os("TASKWARD_LONG_TESTS").is_some_and(|value| value == "1");
    let (tasks, kills): (usize, usize) = if is_long { (1000, 10) } else { (24, 4) };
    let mut coin = fastrand::Rng::with_seed(4);
    let receiver = Receiver::answering(move |_| reply(if coin.bool() { "200 OK" } else { "503 Busy" }));
    let home = serving(&webhook("hook", &receiver.url(), ""));

    let (mut random, mut started) = (fastrand::Rng::with_seed(5), BTreeSet::new());
    let batch = tasks / kills;
    for round in 0..kills {
        // The delivery has begun on the batch before, so the kills are spread over its whole run.
        wait_until_accepted(&receiver, (round * batch).saturating_sub(random.usize(..batch)));
        let mut calls = 0;
        for _ in 0..batch {
            calls = receiver.count();
            let request = json!({"command": format!("sleep 0.0{}", random.u8(..5)), "queue": true});
            started.insert(home.http().post("/v1/tasks", request).json(201)["id"].to_string());
        }
        wait_for_another(&receiver, calls);
        home.crash();
        home.serve();
    }
    wait_until_accepted(&receiver, tasks);
    assert_eq!(status_when(&home, "hook", "state", "idle")["given_up"], 0);

    let calls = receiver.calls();
    let mut events = Vec::new();
    for attempts in calls.chunk_by(|one, next| one.headers["webhook-id"] == next.headers["webhook-id"]) {
        assert!(attempts.iter().all(|call| call.body == attempts[0].body), "{attempts:?}");
        assert!(attempts.iter().any(|call| call.reply.contains("200")), "passed over: {attempts:?}");
        events.push(attempts[0].json());
    }
    assert!(events.is_sorted_by(|one, next| one["seq"].as_u64() < next["seq"].as_u64()));
    assert!(events.iter().all(|event| event["task"]["status"] == "succeeded"));
    assert_eq!(events.iter().map(|event| event["task"]["id"].to_string()).collect::<BTreeSet<_>>(), started);
    assert_eq!(events.len(), tasks);
    assert_inbox_holds_once(&home, &events);
    let repeats = calls.iter().filter(|call| call.reply.contains("200")).count() - tasks;
    println!("{tasks} completions, {kills} kills: {} calls, {repeats} accepted again", calls.len());
}

fn wait_until_accepted(receiver: &Receiver, count: usize) {
    loop {
        let calls = receiver.calls();
        let accepted = calls.iter().filter(|call| call.reply.contains("200"));
        if accepted.map(|call| &call.headers["webhook-id"]).collect::<BTreeSet<_>>().len() >= count {
            return;
        }
        wait_for_another(receiver, calls.len());
    }
}

/// The longest backoff is as long as [`HANG`], so this allows more.
fn wait_for_another(receiver: &Receiver, calls: usize) {
    let began = Instant::now();
    eventually("another call comes", || receiver.count() > calls || began.elapsed() > HANG / 2);
    receiver.wait_for(calls + 1);
}

/// A block shows the newest notices, and counts the rest.
fn assert_inbox_holds_once(home: &Home, events: &[Value]) {
    let block = home.http().post("/v1/sessions/default/inbox/claim", json!({})).json(200);
    let (shown, folded) = (block["notices"].as_array().unwrap(), block["folded"].as_u64().unwrap());
    assert_eq!(shown[..], events[folded as usize..]);
    let acknowledged = home.http().post("/v1/sessions/default/inbox/ack", json!({"claim": block["claim"]})).json(200);
    assert_eq!(acknowledged["acknowledged"], events.len());
    assert_eq!(home.http().get("/v1/sessions/default/inbox").json(200)["notices"], json!([]));
}
