use serde_json::{Value, json};

use super::host::{Host, assert_says, await_end, words};
use crate::support::Home;

#[test]
fn both_revisions_list_the_same_strict_and_simple_tools_without_starting_a_daemon() {
    let home = Home::new();
    let tools = Host::new(&home).ask("tools/list", json!({}))["result"]["tools"].clone();
    assert_eq!(Host::stateless(&mut home.command(&["mcp"])).ask("tools/list", json!({}))["result"]["tools"], tools);
    assert_eq!(home.daemon_pid(), None);

    let tools = tools.as_array().unwrap();
    let with = |hint: &str| -> Vec<_> {
        tools.iter().filter(|tool| tool["annotations"][hint] == true).map(|tool| words(&tool["name"])).collect()
    };
    assert_eq!(with("readOnlyHint"), ["bg_status", "bg_logs", "bg_wait"]);
    assert_eq!(with("destructiveHint"), ["bg_run", "bg_stop", "bg_input", "bg_fusion", "bg_restart"]);
    assert_eq!(with("openWorldHint"), ["bg_run", "bg_input", "bg_fusion", "bg_restart"]);
    for tool in tools {
        assert!(words(&tool["description"]).len() < 2000);
        assert_eq!(tool["inputSchema"]["additionalProperties"], false);
        assert_simple(&tool["inputSchema"]);
        assert_simple(&tool["outputSchema"]);
        for (name, argument) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(argument["description"].is_string() && argument["type"] != "object", "{name}");
        }
    }
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["command"]));
}

fn assert_simple(schema: &Value) {
    let known = "type description properties required additionalProperties items enum minimum maximum";
    assert!(schema["type"].is_string(), "{schema}");
    assert!(schema.as_object().unwrap().keys().all(|key| known.split(' ').any(|known| known == key)), "{schema}");
    let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    properties.chain(schema.get("items")).for_each(assert_simple);
}

#[test]
fn a_start_tells_the_same_facts_as_text_and_as_structure() {
    let (home, mut host) = started();
    let gate = home.gate();
    let reply = host.call("bg_run", json!({"command": gate.wait(), "name": "build", "timeout_secs": 600}));
    let (task, text) = (home.status("build"), host.last_text().concat());
    assert_eq!(task["timeout_secs"], 600);
    for field in ["id", "status", "pid", "log_path", "deadline"] {
        assert_eq!(reply[field], task[field]);
        assert_says(&text, task[field].to_string().trim_matches('"'));
    }
    assert_says(&text, words(&reply["guidance"]));
    assert_says(&text, "Nothing will tell you when it ends: use bg_wait");
}

fn started() -> (Home, Host) {
    let home = Home::new();
    let host = Host::new(&home);
    (home, host)
}

#[test]
fn a_task_gets_the_servers_folder_and_environment_and_not_the_daemons() {
    let home = Home::new();
    home.serve();
    let project = home.dir().canonicalize().unwrap().join("project");
    std::fs::create_dir_all(project.join("sub")).unwrap();
    let mut host = Host::initialized(home.command(&["mcp"]).current_dir(&project).env("COLOUR", "teal"), "test");
    let reply = host.call("bg_run", json!({"command": "echo $COLOUR $PWD; exit 3", "cwd": "sub", "wait_secs": 60}));
    assert_eq!(reply["output"], format!("teal {}/sub\n", project.display()));
    assert_eq!((&reply["status"], &reply["exit_code"], &reply["notices"]), (&json!("failed"), &json!(3), &Value::Null));
}

#[test]
fn a_mistake_is_a_tool_error_that_says_how_to_correct_it_and_starts_nothing() {
    let (home, mut host) = started();
    let done = host.call("bg_run", json!({"command": "true", "wait_secs": 60}))["id"].clone();
    let mistakes = [
        ("bg_run", json!({}), "missing field `command`"),
        ("bg_run", json!({"command": "true", "timeout": 5}), "`timeout_secs`"),
        ("bg_run", json!({"command": "true", "timeout_secs": "30"}), "timeout_secs: invalid type"),
        ("bg_run", json!({"command": "true", "timeout_secs": 1.5}), "a whole number"),
        ("bg_run", json!({"command": "true", "timeout_secs": null}), "timeout_secs"),
        ("bg_run", json!({"command": "true", "timeout_secs": 0}), "timeout_secs"),
        ("bg_run", json!({"command": "true", "wait_secs": 3601}), "3600"),
        ("bg_run", json!({"command": "true", "leftovers": "keep"}), "`leave`"),
        ("bg_run", json!({"command": "true", "cwd": "nowhere"}), "give a folder that exists"),
        ("bg_run", json!({"command": " "}), "give something to run"),
        ("bg_run", json!({"command": "true", "x".repeat(100_000): 1}), "call bg_run again"),
        ("bg_status", json!({"task": "nope"}), "bg_status with no arguments"),
        ("bg_stop", json!({"task": ""}), "give the id or name"),
        ("bg_stop", json!({"task": "x".repeat(100_000)}), "give the id or name"),
        ("bg_logs", json!({"task": done, "lines": 1, "offset": 0}), "not both"),
        ("bg_logs", json!({"task": done, "offset": 9}), "offset"),
        ("bg_wait", json!({"task": done, "port": 70000}), "65535"),
        ("bg_wait", json!({"task": done, "pattern": "a(b"}), "pattern"),
        ("bg_wait", json!({"task": done, "pattern": "a", "offset": 9}), "from 0 to 0"),
        ("bg_input", json!({"task": done}), "give `text`"),
    ];
    for (tool, arguments, advice) in mistakes {
        let refusal = host.refusal(tool, arguments);
        assert_says(&refusal, advice);
        assert!(refusal.len() < 2100);
    }
    assert_eq!(home.run(&["list", "--json"]).json()["total"], 1);
    let unknown = host.ask("tools/call", json!({"name": "bg_kill"}));
    assert_eq!(unknown["error"]["code"], -32602);
    assert_says(words(&unknown["error"]["message"]), "bg_stop");
}

#[test]
fn with_no_free_slot_a_start_is_refused_unless_it_may_queue() {
    let home = Home::with_config("[limits]\nsession_slots = 1");
    let (mut host, gate) = (Host::new(&home), home.gate());
    let first = host.run(&gate.wait());
    let refusal = host.refusal("bg_run", json!({"command": "true"}));
    assert_says(&refusal, &first);
    assert_says(&refusal, "`queue: true`");
    let queued = host.call("bg_run", json!({"command": "true", "queue": true}));
    assert_says(words(&queued["guidance"]), "It is queued");
    gate.release();
    assert_eq!(host.call("bg_wait", json!({"task": queued["id"]}))["status"], "succeeded");
}

#[test]
fn logs_are_bounded_and_pages_leave_no_gap() {
    let (home, mut host) = started();
    let task = host.run("seq 30000");
    await_end(&home, &task);
    let tail = host.call("bg_logs", json!({"task": task}));
    assert!(words(&tail["output"]).starts_with("28668\n") && tail["truncated"] == true);
    assert!(words(&host.call("bg_logs", json!({"task": task, "lines": 1}))["output"]).starts_with("30000\n[showing"));

    let (mut whole, mut page) = (String::new(), json!({"next_offset": 0, "truncated": true}));
    while page["truncated"] == true {
        page = host.call("bg_logs", json!({"task": task, "offset": page["next_offset"]}));
        assert!(words(&page["output"]).len() <= 20_000);
        whole += words(&page["output"]);
    }
    assert_eq!(whole, home.log(&task));

    let wide = host.run("head -c 900000 /dev/zero | tr '\\0' x");
    await_end(&home, &wide);
    assert!(words(&host.call("bg_logs", json!({"task": wide, "lines": 5}))["output"]).len() < 20_500);
}

#[test]
fn the_list_has_this_sessions_tasks_with_the_running_ones_first() {
    let (home, mut host) = started();
    assert_eq!(host.call("bg_status", json!({}))["tasks"], json!([]));
    let gate = home.gate();
    let running = host.run(&gate.wait());
    home.start_with(&["--session", "other"], "true");
    for _ in 0..22 {
        host.call("bg_run", json!({"command": "true", "wait_secs": 60}));
    }
    let list = host.call("bg_status", json!({}));
    assert_eq!((list["tasks"].as_array().unwrap().len(), &list["omitted"]), (21, &json!(2)));
    assert_eq!(list["tasks"][0]["id"], running);
    assert_says(&host.last_text()[0], &running);
}

#[test]
fn a_stop_returns_the_result_once_every_process_is_gone() {
    let (home, mut host) = started();
    let pids = home.pids();
    let task = host.run(&format!("echo up; setsid sleep 600 & {}; wait", pids.publish("$!")));
    pids.wait_for(1);
    let stopped = host.call("bg_stop", json!({"task": task}));
    pids.assert_gone();
    assert_eq!((&stopped["status"], &stopped["output"]), (&json!("cancelled"), &json!("up\n")));
    assert_eq!(host.call("bg_stop", json!({"task": task})), stopped);
}

#[test]
fn a_wait_says_whether_the_task_got_ready_ran_on_or_ended_first() {
    let (home, mut host) = started();
    let gate = home.gate();
    let task = host.run(&format!("echo listening on 80; {}", gate.wait()));
    let ready = host.call("bg_wait", json!({"task": task, "pattern": r"on \d+"}));
    assert_eq!((&ready["ready"], &ready["matched"]), (&json!(true), &json!("listening on 80")));
    let later = json!({"task": task, "pattern": "listening", "offset": ready["bytes"], "timeout_secs": 0});
    assert_eq!(host.call("bg_wait", later)["ready"], false);
    let early = host.call("bg_wait", json!({"task": task, "timeout_secs": 0}));
    assert_eq!(early["status"], "running");
    assert_says(words(&early["guidance"]), "Call bg_wait again");
    gate.release();
    let ended = host.call("bg_wait", json!({"task": task, "pattern": "never"}));
    assert_eq!(
        (&ended["ready"], &ended["status"], &ended["notices"]),
        (&json!(false), &json!("succeeded"), &Value::Null)
    );
}

#[test]
fn a_separate_stderr_can_be_found_and_read() {
    let (home, mut host) = started();
    let task = home.start_with(&["--stderr", "separate"], "echo out; echo err >&2");
    let path = host.call("bg_wait", json!({"task": task}))["stderr_log_path"].clone();
    assert_eq!(std::fs::read_to_string(words(&path)).unwrap(), "err\n");
    assert_eq!(host.call("bg_logs", json!({"task": task, "stderr": true}))["output"], "err\n");
}

#[test]
fn a_service_is_told_how_to_await_it_and_a_silent_one_can_time_out() {
    let (home, mut host) = started();
    let gate = home.gate();
    let reply = host.call("bg_run", json!({"command": gate.wait(), "service": true}));
    assert_says(words(&reply["guidance"]), "`port` or `pattern`");
    assert_eq!(home.status(words(&reply["id"]))["overflow"], "keep_tail");
    let silent = host.call("bg_run", json!({"command": gate.wait(), "idle_timeout_secs": 1, "wait_secs": 50}));
    assert_eq!(silent["status"], "timed_out");
}
