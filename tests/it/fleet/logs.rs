//! Logs stay on their node, and travel in pieces.

use serde_json::json;

use super::*;
use crate::support::{Released, Run};

#[test]
fn a_log_and_a_notice_larger_than_any_message_arrive_whole_and_the_log_stays_on_its_node() {
    let Some(nats) = Nats::with("max_payload: 32KB") else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let flags = ["--pool", "build", "--stderr", "separate", "--notice-chars", "50000"];
    let task = laptop.start_with(&flags, "head -c 1500000 /dev/urandom; seq 20000; echo aside >&2");
    let result = laptop.run(&["wait", "--json", &task]).json();
    let own = all_tasks(&worker).remove(0);
    let (own_id, whole) = (own["id"].as_str().unwrap(), fs::read(own["log_path"].as_str().unwrap()).unwrap());
    assert_says(result["output"].as_str().unwrap(), "19999\n20000\n");
    assert_eq!(json!([result["bytes"], result["log_path"]]), json!([whole.len(), own["log_path"]]));

    assert!(laptop.run(&["logs", "--raw", &task]).exits(0).raw_stdout == whole);
    assert_eq!(laptop.run(&["logs", "--stderr", &task]).ok(), "aside\n");
    for view in
        ["view=tail", "view=ends", "offset=1500000", "lines=3", "pattern=777$&context=1", "from_line=9", "view=errors"]
    {
        let read = |home: &Home, id: &str| home.http().get(&format!("/v1/tasks/{id}/output?{view}")).json(200);
        assert!(read(&laptop, &task) == read(&worker, own_id), "{view}");
    }
    let part = laptop.http().header("Range", "bytes=200000-600000").get(&format!("/v1/tasks/{task}/log"));
    assert!(part.status == 206 && part.body == whole[200_000..=600_000]);
    assert_eq!(fs::read_dir(laptop.root().join("logs")).unwrap().count(), 0);
    assert_eq!(laptop.http().get("/v1/sessions/default").json(200)["log_bytes"], 0);

    worker.http().post("/v1/clean", json!({})).json(200);
    assert_says(&laptop.run(&["logs", &task]).exits(125).stderr, "have been removed");
}

#[test]
fn a_follow_begins_before_any_worker_and_misses_nothing_through_crashes_of_both_daemons() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let gate = laptop.gate();
    let task = laptop.start_with(POOL, &format!("echo one; {0}; echo two; {0}; echo three", gate.wait()));
    let follow = laptop.command(&["logs", "--follow", &task]).begin();
    let worker = node(&nats, "one", WORKER);
    follow.wait_for_stdout("one\n");
    assert_eq!(laptop.log(&task), "one\n");

    worker.crash();
    gate.release();
    join(&worker);
    follow.wait_for_stdout("two\n");
    laptop.crash();
    gate.release();
    assert_eq!(follow.finish().ok(), "one\ntwo\nthree\n");
}

#[test]
fn a_log_that_keeps_its_tail_is_read_from_where_it_now_begins() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let task = laptop.start_with(&["--pool", "build", "--service", "--task-bytes", "1MiB"], "seq 500000");
    let result = laptop.run(&["wait", "--json", &task]).json();
    let whole: String = (1..=500_000).map(|number| format!("{number}\n")).collect();
    let dropped = result["first_offset"].as_u64().unwrap() as usize;
    assert!(dropped > 0 && laptop.log(&task) == whole[dropped..]);
}

const TOKEN: &[&str] = &["--pool", "build", "--env", "API_TOKEN=QWXZJ-made-up-QWXZJ"];

#[test]
fn a_pooled_log_is_masked_and_searched_on_its_node() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let task = laptop.start_with(&[TOKEN, &["--pty"]].concat(), "echo is $API_TOKEN");
    laptop.wait(&task);
    for flags in [&["--all"][..], &["--screen"], &["--grep", "is"]] {
        assert_says(&laptop.run(&[&["logs", "--redact", &task], flags].concat()).ok(), "is [redacted]\n");
    }
    assert_eq!(laptop.run(&["logs", "--redact", &task, "--grep", "QWX"]).ok(), "");
}

#[test]
fn the_log_of_a_released_node_is_masked_by_its_submitter_and_newer_views_are_refused_by_name() {
    let Some((released, nats)) = Released::get().zip(Nats::start()) else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), configured(&[&nats], "one", WORKER));
    released.serve(&worker);
    let task = laptop.start_with(TOKEN, "echo is $API_TOKEN; seq 400000; echo is $API_TOKEN");
    laptop.wait(&task);
    let view = |query: &str| laptop.http().get(&format!("/v1/tasks/{task}/output?{query}")).json(200)["text"].clone();
    assert_eq!(view("offset=15&max_bytes=12&redact=true"), "\n1\n2\n");
    for query in ["view=tail", "view=ends"] {
        let expected = view(query).as_str().unwrap().replace("QWXZJ-made-up-QWXZJ", "[redacted]");
        let masked = view(&format!("{query}&redact=true"));
        assert!(masked.as_str().unwrap().lines().take(2000).eq(expected.lines().take(2000)), "{query}");
        assert!(!masked.as_str().unwrap().contains("QWX"));
    }
    let all = laptop.run(&["logs", "--all", "--redact", &task]).ok();
    assert!(all == laptop.log(&task).replace("QWXZJ-made-up-QWXZJ", "[redacted]"));
    for flags in [&["--errors"][..], &["--grep", "is"], &["--from-line", "1"]] {
        assert_says(
            &laptop.run(&[&["logs", &task], flags].concat()).exits(125).stderr,
            "node one runs an older release",
        );
    }
}
