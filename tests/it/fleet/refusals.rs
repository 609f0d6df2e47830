//! Requests, messages and settings that are refused.

use serde_json::json;

use super::*;

#[test]
fn a_request_that_its_node_cannot_run_fails_with_the_reason() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) =
        (node(&nats, "laptop", ""), node(&nats, "one", "pools = ['build']\n[limits]\nmax_timeout = '1h'"));
    for (flags, reason) in [(["--cwd", "/no/such/folder"], "/no/such/folder"), (["--timeout", "2h"], "timeout")] {
        let task = laptop.start_with(&[POOL, &flags].concat(), "true");
        let failed = await_field(&laptop, &task, "status", "failed");
        assert_says(failed["reason"].as_str().unwrap(), "node one cannot run it");
        assert_says(failed["reason"].as_str().unwrap(), reason);
        assert_eq!(laptop.run(&["logs", &task]).ok(), "");
    }
    assert_eq!((metric(&worker, "requests_total{outcome=\"refused\"}"), all_tasks(&worker).len()), (2, 0));
}

#[test]
fn a_pool_with_no_worker_gets_a_hint_and_one_with_a_busy_worker_does_not() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", ONE_SLOT));
    running(&laptop, "sleep 600");
    assert_eq!(laptop.run(&["run", "--pool", "build", "--", "true"]).exits(0).stderr, "");
    assert_says(
        &laptop.run(&["run", "--pool", "biuld", "--", "true"]).exits(0).stderr,
        r#"pool "biuld" has no worker"#,
    );
}

#[test]
fn a_submission_that_cannot_be_made_is_refused_by_name_and_leaves_nothing() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "[limits]\nqueue = 1");
    let submit = |request: Value| laptop.http().post("/v1/tasks", request);
    for pool in ["", "a.b", "*", "two words", &"p".repeat(65)] {
        assert_says(
            &submit(json!({"command": "true", "pool": pool})).error(400, "invalid_request"),
            "pool: a name has",
        );
    }
    let large = json!({"command": "cat", "pool": "build", "stdin": {"text": "x".repeat(600_000)}});
    assert_says(&submit(large).error(413, "too_large"), "a pool takes");
    laptop.run(&["run", "--pool", "build", "--no-queue", "--", "true"]).exits(125);
    assert!(all_tasks(&laptop).is_empty() && nats.messages("TASKWARD_WORK").is_empty());
    laptop.start_with(POOL, "true");
    submit(json!({"command": "true", "pool": "build"})).error(429, "queue_full");

    let alone = Home::new();
    assert_says(&alone.run(&["run", "--pool", "build", "--", "true"]).exits(125).stderr, "add [fleet]");
    assert_says(&alone.run(&["fleet", "nodes"]).exits(125).stderr, "add [fleet]");
    assert!(!alone.http().get("/metrics").text().contains("fleet"));
}

#[test]
fn malformed_and_oversized_messages_are_set_aside_and_counted_and_the_next_request_runs() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let runs = RunLog::new(&laptop);
    let request = json!({"command": runs.add("bad")});
    let oversized = json!({"command": runs.add("bad"), "description": "x".repeat(600_000)});
    let messages = [
        b"\xff not JSON".to_vec(),
        vec![],
        json!({"task": "a1", "request": request}).to_string().into(),
        json!({"version": 1, "task": "a.>", "request": request}).to_string().into(),
        json!({"version": 1, "task": "a2", "request": oversized}).to_string().into(),
    ];
    messages.into_iter().for_each(|message| nats.publish("taskward.pool.build.run.laptop", message));
    nats.publish("taskward.node.laptop.mail.one", r#"{"version": 1, "postcard": {}}"#);
    assert_eq!(laptop.wait(&laptop.start_with(POOL, &runs.add("good"))), 0);

    assert_eq!(runs.lines(), ["good"]);
    assert_eq!([&worker, &laptop].map(|home| metric(home, "set_aside_total")), [5, 1]);
    let aside = nats.messages("TASKWARD_ASIDE");
    let reasons: String = aside.iter().map(|kept| kept.headers.get("Taskward-Reason").unwrap().to_string()).collect();
    ["not a JSON object", "no version", "task: a name", "past the limit", "postcard"]
        .iter()
        .for_each(|why| assert_says(&reasons, why));
    assert!(aside.iter().any(|kept| kept.payload == b"\xff not JSON"[..]));
    eventually("none is left in the queue", || nats.messages("TASKWARD_WORK").is_empty());
}

#[test]
fn a_request_from_a_newer_program_fails_with_the_reason() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    for (version, request, reason) in [(2, json!("new"), "version 2"), (1, json!({"command": "true", "gpu": 1}), "gpu")]
    {
        let task = laptop.start_with(&["--pool", "idle"], "true");
        nats.publish(
            "taskward.pool.build.run.laptop",
            json!({"version": version, "task": task, "request": request}).to_string(),
        );
        assert_says(await_field(&laptop, &task, "status", "failed")["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_wrong_fleet_setting_is_refused_with_its_line_and_no_secret() {
    let servers = "servers = ['nats://127.0.0.1:1']";
    let cases = [
        ("servers = []", 2, "one or more URLs"),
        ("servers = 'nats://me:hunter2@127.0.0.1:1'", 2, "a list"),
        ("servers = ['nats://me:hunter2@127.0.0.1:1']", 2, "no login"),
        ("servers = ['http://127.0.0.1:1']", 2, "nats://"),
        (&format!("{servers}\nnode = 'a.b'"), 3, "node: a name"),
        (&format!("{servers}\npools = ['a b']"), 3, "pools: a name"),
        (&format!("{servers}\npassword = 'hunter2'"), 3, "password_file"),
        (&format!("{servers}\nuser = 'me'"), 3, "one way to log in"),
        (&format!("{servers}\ntoken_env = 'A'\ncredentials_file = 'b'"), 4, "one way to log in"),
        (&format!("{servers}\ncert_file = 'a'"), 3, "key_file"),
        (&format!("{servers}\nsilence = 0"), 3, "from 1s"),
        (&format!("{servers}\nreplicas = 6"), 3, "from 1 to 5"),
        ("[[delivery]]\nname = 'bus'\nkind = 'nats'", 3, "[fleet]"),
    ];
    for (table, line, advice) in cases {
        let header = if table.starts_with('[') { "" } else { "[fleet]\n" };
        let error = Home::with_config(format!("{header}{table}\n")).run(&["serve"]).exits(125).stderr;
        assert!(
            error.contains(&format!("line {line}:")) && error.contains(advice) && !error.contains("hunter2"),
            "{error}"
        );
    }
}
