use serde_json::json;

use super::host::{Host, assert_says, words};
use crate::support::Home;

#[test]
fn a_chain_with_a_retried_step_gives_one_result_that_names_the_step_that_failed() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let build = json!({
        "command": format!("{}; exit 2", gate.wait()), "name": "build", "notify": false,
        "restart": "failure", "restart_max": 1, "restart_backoff_secs": 0,
    });
    let build = host.call("bg_run", build);
    assert_says(words(&build["guidance"]), "A restart sends no notice");
    let test = host.call("bg_run", json!({"command": "true", "name": "test", "after": ["build"]}));
    assert_eq!(test["waiting_for"], json!([build["id"]]));
    assert_says(words(&test["guidance"]), "starts once the tasks that it waits for have succeeded");
    host.call("bg_status", json!({}));
    assert_says(&host.last_text().concat(), &format!("waiting_for: {}", words(&build["id"])));

    gate.release();
    gate.release();
    let result = host.call("bg_wait", json!({"task": "test"}));
    assert_eq!((&result["status"], result.get("notices")), (&json!("skipped"), None));
    assert_says(words(&result["reason"]), "(build) ended as failed: exited with code 2");
    assert_eq!(host.call("bg_status", json!({"task": "build"}))["attempt"], 2);

    assert_says(&host.refusal("bg_run", json!({"command": "true", "after": ["none"]})), "after: unknown task");
    assert_says(&host.refusal("bg_run", json!({"command": "true", "restart_max": 1})), "need `restart`");
}
