//! What the daemon says about itself: metrics and the OpenAPI document.

use serde_json::{Value, json};

use super::{run, served};
use crate::support::{Run, require};

#[test]
fn metrics_count_what_happened_in_real_histograms() {
    let (_home, api) = served();
    run(&api, json!({"command": "echo four"}));
    run(&api, json!({"command": "false"}));
    api.post("/v1/tasks", json!({"command": ""})).error(400, "invalid_request");
    let metrics = api.get("/metrics").text();
    let expected = [
        "taskward_tasks_started_total 2",
        "taskward_tasks_finished_total{status=\"succeeded\"} 1",
        "taskward_tasks_finished_total{status=\"failed\"} 1",
        "taskward_tasks_rejected_total{reason=\"invalid_request\"} 1",
        "taskward_output_bytes_total 5",
        "taskward_task_duration_seconds_bucket{le=\"86400\"} 2",
        "taskward_task_start_latency_seconds_bucket{le=\"+Inf\"} 2",
    ];
    for sample in expected {
        assert!(metrics.lines().any(|line| line == sample), "{sample} is not in\n{metrics}");
    }
    assert!(!metrics.contains("quantile"));
}

#[test]
fn promtool_accepts_the_metrics() {
    if !require("promtool", "prometheus") {
        return;
    }
    let (home, api) = served();
    run(&api, json!({"command": "echo x"}));
    let metrics = api.get("/metrics").text();
    assert!(metrics.contains("_bucket"));
    home.program("promtool").args(["check", "metrics"]).feed(metrics).ok();
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(map) => map.values().flat_map(references).chain(value["$ref"].as_str()).collect(),
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_openapi_document_describes_what_is_really_served() {
    let (_home, api) = served();
    let document = api.get("/openapi.json").json(200);
    let references = references(&document);
    assert!(references.contains(&"#/components/schemas/Task"));
    for reference in references {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }

    let task = api.get(&run(&api, json!({"command": "true"}))).json(200);
    assert_eq!(keys(&document["components"]["schemas"]["Task"]["properties"]), keys(&task));
    let request = &document["paths"]["/v1/tasks"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!(request["properties"]["timeout_secs"]["minimum"], 1);
    let header = document["paths"]["/v1/events"]["get"]["parameters"].as_array().unwrap().last().unwrap();
    assert_eq!([&header["in"], &header["name"]], ["header", "Last-Event-ID"]);

    // A route that exists refuses the unknown parameter, with no effect, and names the ones that it knows.
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let reply = api.call(&method.to_uppercase(), &(path.replace(['{', '}'], "") + "?unheard=of"), "");
            let message = reply.error(400, "invalid_request");
            let mut known: Vec<_> = message.split('`').skip(3).step_by(2).collect();
            known.sort_unstable();
            let documented = operation["parameters"].as_array().unwrap().iter().filter(|it| it["in"] == "query");
            assert_eq!(documented.map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>(), known, "{method} {path}");
        }
    }
}

#[test]
fn the_manual_names_every_route_and_every_metric() {
    let (_home, api) = served();
    for (path, methods) in api.get("/openapi.json").json(200)["paths"].as_object().unwrap() {
        for method in keys(methods) {
            let route = format!("`{} {path}`", method.to_uppercase());
            assert!(include_str!("../../../docs/http.md").contains(&route), "{route} is not in docs/http.md");
        }
    }
    let metrics = api.get("/metrics").text();
    let names: Vec<_> =
        metrics.lines().filter_map(|line| line.strip_prefix("# TYPE taskward_")?.split(' ').next()).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(
            include_str!("../../../docs/metrics.md").contains(&format!("`{name}`")),
            "{name} is not in docs/metrics.md"
        );
    }
}
