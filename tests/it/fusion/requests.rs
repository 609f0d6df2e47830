//! The settings, the routes and the tool.

use super::*;
use crate::mcp::host::Host;
use crate::support::Run;

#[test]
fn with_no_models_it_says_what_to_write_and_writing_that_needs_no_restart() {
    let home = Home::new();
    let told = home.run(&["fusion", QUESTION]).exits(125).stderr;
    assert_has(&told, &home.root().join("config.toml").display().to_string());
    assert_eq!(home.run(&["list", "--json"]).json()["total"], 0);

    home.configure(told[told.find("[fusion]").unwrap()..].replace("llm -m", "echo"));
    assert_has(&home.run(&["fusion", QUESTION]).exits(1).stderr, "stage evaluator, slot 1, attempt 2");
}

#[test]
fn wrong_settings_are_refused_with_their_line() {
    let faults = [
        ("candidates = ['a', 'b']\nevaluator = 'a'\nmerger = 'a'", "line 2", "exactly three"),
        ("candidates = ['a', ' ', 'c']\nevaluator = 'a'\nmerger = 'a'", "line 2", "none blank"),
        ("candidates = ['a', 'b', 'c']\nevaluator = ['a']\nmerger = 'a'", "line 3", "one shell line"),
        ("candidates = ['a', 'b', 'c']\nevaluator = 'a'", "line 1", "missing field `merger`"),
        ("candidates = ['a', 'b', 'c']\njudge = 'a'", "line 3", "unknown field `judge`"),
    ];
    let home = Home::new();
    home.serve();
    for (table, line, fault) in faults {
        home.configure(format!("[fusion]\n{table}"));
        let told = home.run(&["fusion", QUESTION]).exits(125).stderr;
        assert_has(&told, line);
        assert_has(&told, fault);
    }
}

#[test]
fn a_question_reads_the_same_however_it_was_saved_and_a_bad_one_starts_nothing() {
    let fusion = FusionHome::new();
    let ask = |bytes: &[u8]| fusion.command(&["fusion", "-"]).feed(bytes);
    assert_has(&ask(b" \n").exits(125).stderr, "question: is blank");
    assert_has(&ask(b"caf\xe9?").exits(125).stderr, "not UTF-8");
    assert_has(&ask("€".repeat(1 << 19).as_bytes()).exits(125).stderr, "question: is past the limit");
    assert_eq!(fusion.daemon_pid(), None);

    let question = "Où est $(touch hacked) `le nord` 'ici'?";
    let utf16: Vec<u8> = format!("\u{feff}{question}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    ask(&utf16).ok();
    assert!(fusion.input(CANDIDATES[0], 1).ends_with(&format!("\n{question}\n")));
    assert!(!fusion.dir().join("hacked").exists());
}

#[test]
fn the_route_starts_a_run_once_for_a_key_and_another_shows_its_manifest() {
    let fusion = FusionHome::new();
    fusion.before(MERGER, "[ \"$KEY\" = hunter2 ] || exit 1");
    fusion.serve();
    let api = fusion.http();
    let body = json!({
        "question": QUESTION, "name": "run", "cwd": fusion.dir(), "env": {"KEY": "hunter2"},
        "wait_secs": 600, "idempotency_key": "once",
    });
    let run = api.post("/v1/fusions", body.clone()).json(201);
    assert_eq!((&run["status"], &run["output"]), (&json!("succeeded"), &json!(ANSWER)));
    assert_eq!(api.post("/v1/fusions", body).json(201)["id"], run["id"]);
    assert_eq!((fusion.calls(), fusion.notices().len()), ([1; 5], 0));

    let manifest = api.get(&format!("/v1/fusions/{}", run["id"].as_str().unwrap())).json(200);
    assert_eq!(manifest, fusion.manifest());
    assert!(!manifest.to_string().contains("hunter2"));
    let child = manifest["attempts"][0]["task"].as_str().unwrap();
    assert_eq!(fusion.status(child)["parent"], run["id"]);
    assert_has(&api.get(&format!("/v1/fusions/{child}")).error(400, "invalid_request"), "not a Fusion run");
    for (body, field) in [(json!({}), "question"), (json!({"question": "?", "timeout_secs": 0}), "timeout_secs")] {
        assert_has(&api.post("/v1/fusions", body).error(400, "invalid_request"), field);
    }

    assert_eq!(fusion.wait(fusion.run(&["rerun", "run"]).ok().trim()), 0);
    assert_eq!(fusion.calls(), [2; 5]);
}

#[test]
fn the_tool_starts_one_task_that_the_other_tools_follow() {
    let fusion = FusionHome::new();
    let (mut host, gate) = (Host::new(&fusion), fusion.gate());
    let quick = host.call("bg_fusion", json!({"question": QUESTION, "wait_secs": 600}));
    assert_eq!(quick["output"], ANSWER);
    assert_has(&host.last_text().concat(), "progress: answered; attempts: 5, tokens: 500, cost: $0.0555");

    fusion.before(JUDGE, &gate.wait());
    let started = host.call("bg_fusion", json!({"question": QUESTION, "name": "run"}));
    assert_has(started["guidance"].as_str().unwrap(), "bg_wait");
    fusion.await_progress("evaluator: comparing the answers");
    assert_eq!(host.call("bg_status", json!({"task": "run"}))["progress"], "evaluator: comparing the answers");
    gate.release();
    assert_eq!(host.call("bg_wait", json!({"task": "run"}))["output"], ANSWER);
    assert_eq!(fusion.notices().len(), 0);
    assert_has(&host.refusal("bg_fusion", json!({"question": ""})), "question: is blank");
}

#[test]
fn another_task_can_wait_for_a_run() {
    let fusion = FusionHome::new();
    let gate = fusion.gate();
    fusion.before(MERGER, &gate.wait());
    fusion.begin(&[]);
    let next = fusion.start_with(&["--after", "run"], &format!("cat {}", fusion.status("run")["log_path"]));
    assert_eq!(fusion.status(&next)["status"], "queued");
    gate.release();
    assert_eq!((fusion.wait(&next), &*fusion.log(&next)), (0, ANSWER));
}
