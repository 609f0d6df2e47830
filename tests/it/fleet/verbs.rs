//! Every command works on a pooled task as on a local one.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::mcp::host::Host;
use crate::support::Run;

#[test]
fn a_pool_spreads_its_tasks_over_free_slots_and_each_result_reaches_the_submitter_once() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "[limits]\nslots = 1");
    let workers = [node(&nats, "one", ONE_SLOT), node(&nats, "two", ONE_SLOT)];
    let gates = [laptop.gate(), laptop.gate()];
    let [first, second] = gates.each_ref().map(|gate| running(&laptop, &format!("{}; echo done; exit 3", gate.wait())));
    let nodes = [&first, &second].map(|task| task_json(&laptop, task)["node"].as_str().unwrap().to_owned());
    assert!(nodes == ["one", "two"] || nodes == ["two", "one"], "{nodes:?}");
    assert_says(&laptop.run(&["list"]).ok(), &nodes[0]);
    assert_says(&laptop.run(&["status", &second]).ok(), &nodes[1]);

    let third = laptop.start_with(POOL, "true");
    laptop.run(&["run", "--no-queue", "--wait", "--", "true"]).exits(0);
    let listed = laptop.run(&["fleet", "nodes", "--json"]).json();
    let load = |node: &Value| json!([node["name"], node["running"], node["slots"], node["pools"]]);
    let loads: Vec<Value> = listed["nodes"].as_array().unwrap().iter().map(load).collect();
    assert_eq!(loads, [json!(["laptop", 0, 0, []]), json!(["one", 1, 1, ["build"]]), json!(["two", 1, 1, ["build"]])]);
    let waiting = task_json(&laptop, &third);
    assert_eq!(json!([waiting["status"], waiting["pool"], waiting["node"]]), json!(["queued", "build", null]));

    gates[1].release();
    assert_eq!(await_field(&laptop, &third, "status", "succeeded")["node"], *nodes[1]);
    gates[0].release();
    let result = laptop.run(&["wait", "--json", &first]).exits(3);
    assert_says(&result.stdout, r#""output":"done\n""#);
    let told: Vec<Value> = notices(&laptop, "default").iter().map(|notice| notice["task"]["id"].clone()).collect();
    assert_eq!(told, [&*second, &*third]);
    assert_says(&laptop.run(&["inbox"]).ok(), &format!("<node>{}</node>", nodes[1]));
    assert!(workers.iter().all(|worker| notices(worker, "fleet").is_empty()));
    assert_eq!(metric(&laptop, "submitted_total"), 3);
    assert_eq!(workers.iter().map(|worker| metric(worker, "requests_total{outcome=\"started\"}")).sum::<u64>(), 3);
    eventually("the queues are empty", || {
        ["TASKWARD_WORK", "TASKWARD_MAIL"].iter().all(|s| nats.messages(s).is_empty())
    });
}

#[test]
fn of_the_callers_environment_only_what_is_named_leaves_the_machine() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let flags = [
        "run",
        "--pool",
        "build",
        "--env",
        "GIVEN=1",
        "--env",
        "NAMED",
        "--",
        "echo $GIVEN $NAMED $UNNAMED $HOME; pwd",
    ];
    let task = laptop.command(&flags).env("NAMED", "2").env("UNNAMED", "hunter2").run().ok();
    let sent = String::from_utf8(nats.messages("TASKWARD_WORK")[0].payload.to_vec()).unwrap();
    assert!(sent.contains("NAMED") && !sent.contains("hunter2") && !sent.contains("PATH"), "{sent}");

    let worker = node(&nats, "one", WORKER);
    assert_eq!(laptop.wait(task.trim()), 0);
    assert_eq!(laptop.log(task.trim()), format!("1 2 {}\n{}\n", worker.dir().display(), laptop.dir().display()));
    assert_says(&laptop.run(&["run", "--pool", "build", "--env", "UNSET", "--", "true"]).exits(125).stderr, "UNSET");
}

#[test]
fn a_stop_ends_a_running_task_on_its_node_and_keeps_a_queued_one_from_ever_running() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", ONE_SLOT));
    let (pids, runs) = (laptop.pids(), RunLog::new(&laptop));
    let task = running(&laptop, &format!("setsid sleep 600 & {}; wait", pids.publish("$!")));
    pids.wait_for(1);
    let queued = laptop.start_with(POOL, &runs.add("queued"));
    assert_says(&laptop.run(&["stop", &queued]).ok(), "cancelled");
    assert_eq!(laptop.log(&queued), "");

    assert_says(&laptop.run(&["stop", "--all"]).ok(), "its session was stopped");
    pids.assert_gone();
    assert_eq!(
        json!([task_json(&laptop, &task)["status"], task_json(&laptop, &task)["signal"]]),
        json!(["cancelled", "TERM"])
    );
    assert_eq!(laptop.wait(&laptop.start_with(POOL, &runs.add("later"))), 0);
    assert_eq!(runs.lines(), ["later"]);
    assert_eq!(metric(&worker, "requests_total{outcome=\"skipped\"}"), 1);
}

#[test]
fn an_attached_run_streams_and_exits_as_its_task_does_and_takes_the_task_with_it_when_it_dies() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let ran = laptop.run(&["run", "--wait", "--pool", "build", "--", "echo out; exit 7"]).exits(7);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("out\n", ""));

    let pids = laptop.pids();
    let line = format!("{}; echo up; exec sleep 600", pids.publish("$$"));
    let caller = laptop.command(&["run", "--wait", "--pool", "build", "--", &line]).begin();
    caller.wait_for_stdout("up");
    caller.process.signal(Signal::KILL);
    let task = await_field(&laptop, all_tasks(&laptop)[0]["id"].as_str().unwrap(), "status", "cancelled");
    assert_eq!(task["reason"], "its caller went away while attached");
    pids.assert_gone();
    assert!(notices(&laptop, "default").is_empty());
}

#[test]
fn input_signals_timeouts_readiness_and_watches_reach_the_node_and_come_back() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let line = "trap 'echo hung up' HUP; echo ready; while :; do read -r word && echo got $word; done";
    let task = laptop.start_with(&["--pool", "build", "--stdin-open", "--watch", "^got"], line);
    assert_says(&laptop.run(&["wait", &task, "--for", "^ready"]).ok(), "matched: ready");
    laptop.run(&["wait", &task, "--for", "never", "--timeout", "0"]).exits(75);

    laptop.run(&["send", &task, "word"]).ok();
    let notice = laptop.run(&["inbox", "--wait", "60"]).ok();
    assert!(notice.contains("<lines>got word\n</lines>") && notice.contains(&task), "{notice}");
    laptop.run(&["signal", &task, "HUP"]).ok();
    laptop.run(&["send", &task, "more"]).ok();
    laptop.run(&["wait", &task, "--for", "hung up"]).ok();
    let unfinished = laptop.http().post(&format!("/v1/tasks/{task}/wait"), json!({"timeout_secs": 0})).json(200);
    assert_says(unfinished["output"].as_str().unwrap(), "ready\ngot word\n");

    let refusal = laptop.http().post(&format!("/v1/tasks/{task}/resize"), json!({})).error(409, "conflict");
    assert_says(&refusal, &format!("on node one: task {task} "));
    assert_eq!(laptop.run(&["extend", "--json", &task, "1h"]).json()["timeout_secs"], 3600);
    laptop.http().patch(&format!("/v1/tasks/{task}"), json!({"timeout_secs": 1})).json(200);
    assert_eq!(laptop.wait(&task), 124);
}

#[test]
fn a_pooled_task_can_wait_for_others_be_restarted_and_be_rerun() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let (gate, runs) = (laptop.gate(), RunLog::new(&laptop));
    let first = laptop.start(&format!("{}; {}", gate.wait(), runs.add("first")));
    let second = laptop.start_with(&["--pool", "build", "--after", &first], &format!("{}; false", runs.add("second")));
    let third = laptop.start_with(&["--pool", "build", "--after", &second], &runs.add("third"));
    assert!(nats.messages("TASKWARD_WORK").is_empty());
    gate.release();
    assert_eq!(laptop.wait(&third), 123);
    assert_eq!(task_json(&laptop, &third)["status"], "skipped");

    let again = laptop.run(&["rerun", &second]).ok();
    assert_eq!(laptop.wait(again.trim()), 1);
    assert_eq!(task_json(&laptop, again.trim())["node"], "one");
    assert_eq!(runs.lines(), ["first", "second", "second"]);

    let request = json!({"command": "echo try; false", "pool": "build", "restart": {"on": "failure", "max": 2, "backoff_secs": 0}});
    let restarted = laptop.http().start(request);
    assert_eq!(laptop.wait(&restarted), 1);
    assert_eq!(
        (laptop.log(&restarted).matches("try").count(), &task_json(&laptop, &restarted)["attempt"]),
        (3, &json!(3))
    );
}

#[test]
fn a_daemon_can_work_for_the_pools_that_it_submits_to_with_one_slot() {
    let Some(nats) = Nats::start() else { return };
    let both = node(&nats, "both", "pools = ['build', 'test']\n[limits]\nslots = 1");
    let runs = RunLog::new(&both);
    let pools = ["build", "test", "build", "test"];
    let tasks = pools.map(|pool| both.start_with(&["--pool", pool], &format!("sleep 0.05; {}", runs.add(pool))));
    assert_eq!(tasks.map(|task| both.wait(&task)), [0; 4]);
    assert_eq!(runs.lines().len(), 4);
}

#[test]
fn an_agent_runs_reads_and_stops_a_pooled_task_and_sees_its_node() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let mut host = Host::initialized(laptop.command(&["mcp"]).env("UNNAMED", "hunter2"), "test");
    let task = host.call("bg_run", json!({"command": "echo up $UNNAMED; sleep 600", "pool": "build"}))["id"].clone();
    assert_eq!(host.call("bg_wait", json!({"task": task, "pattern": "up"}))["node"], "one");
    assert_eq!(host.call("bg_logs", json!({"task": task}))["output"], "up\n");
    assert_eq!(host.call("bg_stop", json!({"task": task}))["status"], "cancelled");
    assert_says(&host.last_text()[0], "node: one");
}

#[test]
fn locks_limits_ports_reuse_and_restart_work_for_pooled_tasks() {
    let Some(nats) = Nats::start().filter(|_| crate::support::require("python3", "python3")) else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let pooled = |flags: &[&str], line: &str| laptop.start_with(&[POOL, flags].concat(), line);
    let line = crate::sharing::server(0);
    let site = pooled(&["--lock", "site"], &line);
    let port = laptop.run(&["wait", &site, "--http", "/", "--json"]).json()["port"].clone();
    assert_eq!(laptop.status(&site)["ports"], json!([port]));
    assert_eq!(pooled(&["--reuse", "--session", "other"], &line), site);

    let hog = pooled(&["--lock", "site", "--max-processes", "1"], "sleep 600 & wait");
    eventually("it waits on the node", || all_tasks(&worker).iter().any(|task| task["blocked_by"]["kind"] == "lock"));
    let again = laptop.run(&["restart", &site]).ok();
    assert_eq!(await_field(&laptop, &hog, "status", "failed")["cause"], "process_limit");
    laptop.run(&["wait", again.trim_end(), "--port", "any"]).ok();
    assert_eq!(notices(&laptop, "other")[0]["task"]["id"], site);
}
