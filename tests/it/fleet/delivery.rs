//! The `nats` delivery.

use super::*;

fn published(nats: &Nats, stream: &str) -> Vec<(String, String)> {
    let read = |message: async_nats::jetstream::message::StreamMessage| {
        let event: Value = serde_json::from_slice(&message.payload).unwrap();
        assert_eq!(event["id"], message.headers.get("Nats-Msg-Id").unwrap().as_str());
        (message.subject.to_string(), event["task"]["id"].as_str().unwrap_or_default().to_owned())
    };
    nats.messages(stream).into_iter().map(read).collect()
}

fn delivery(home: &Home) -> Value {
    home.http().get("/v1/deliveries").json(200)["deliveries"][0].clone()
}

#[test]
fn events_reach_the_stream_in_order_and_once_through_an_outage_and_a_repeat() {
    let Some(mut nats) = Nats::start() else { return };
    let home = node(&nats, "laptop", "[[delivery]]\nname = 'bus'\nkind = 'nats'");
    let finished = || {
        let task = home.start("true");
        assert_eq!(home.wait(&task), 0);
        ("taskward.events.laptop.task.finished".to_owned(), task)
    };
    let mut expected = vec![finished()];
    eventually("it is delivered", || delivery(&home)["delivered"] == 1);
    nats.kill();
    expected.extend([finished(), finished()]);
    eventually("it is retrying", || delivery(&home)["state"] == "retrying");
    assert_says(delivery(&home)["last_error"].as_str().unwrap(), "cannot be reached");

    // As if it had crashed after NATS stored each event and before it recorded that.
    home.crash();
    rusqlite::Connection::open(home.root().join("store.db"))
        .unwrap()
        .execute("UPDATE cursors SET seq = 0", [])
        .unwrap();
    nats.launch();
    home.serve();
    eventually("it has caught up", || delivery(&home)["delivered"] == 3);
    assert_eq!(published(&nats, "TASKWARD_EVENTS"), expected);
}

#[test]
fn a_delivery_with_a_server_and_a_subject_of_its_own_needs_no_fleet_and_waits_for_its_stream() {
    let Some(nats) = Nats::start() else { return };
    let home = Home::with_config(format!(
        "[[delivery]]\nname = 'bus'\nkind = 'nats'\nurl = '{}'\nsubject = 'ci.done'",
        nats.url()
    ));
    let task = home.start("true");
    eventually("it is retrying", || delivery(&home)["state"] == "retrying");
    assert_says(delivery(&home)["last_error"].as_str().unwrap(), "ci.done.");
    nats.create_stream("CI", "ci.>");
    eventually("it is delivered", || delivery(&home)["delivered"] == 1);
    assert_eq!(published(&nats, "CI")[0].1, task);
}
