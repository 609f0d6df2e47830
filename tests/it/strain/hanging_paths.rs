//! Paths in the configuration, or in a request, that lead to a mount that does not answer.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::assert_runs_tasks;
use crate::support::{HangingFolder, Home, eventually};

fn hanging_folder(home: &Home) -> Option<HangingFolder> {
    HangingFolder::mount(home.dir().join("mount")).inspect(HangingFolder::hang)
}

#[test]
fn a_delivery_whose_program_hangs_delays_nothing_else_and_times_out() {
    let home = Home::new();
    let Some(folder) = hanging_folder(&home) else { return };
    let program = folder.path().join("notify");
    home.configure(format!("[[delivery]]\nname = 'a'\nkind = 'command'\nargv = [{program:?}]\ntimeout = 2"));
    home.serve();
    let trial = home.http().open("POST", "/v1/deliveries/test", "");
    eventually("the delivery hangs", || folder.has_blocked_caller());
    assert_runs_tasks(&home.http());
    let error = trial.finish().json(200)["deliveries"][0]["error"].to_string();
    assert!(error.contains("killed at its timeout"), "{error}");

    // The stuck process holds none of the daemon's locks.
    home.run(&["shutdown"]).ok();
    home.serve();
}

#[test]
fn a_secret_that_hangs_disables_only_its_delivery() {
    let home = Home::new();
    let Some(folder) = hanging_folder(&home) else { return };
    let secret = folder.path().join("secret");
    home.configure(format!(
        "[[delivery]]\nname = 'a'\nkind = 'webhook'\nurl = 'https://a.invalid/'\nsecret_file = {secret:?}"
    ));
    home.serve();
    assert_runs_tasks(&home.http());
    let deliveries = home.http().get("/v1/deliveries").text();
    assert!(deliveries.contains("secret within 5s"), "{deliveries}");
}

#[test]
fn a_configuration_file_that_hangs_delays_only_the_fusion_starts_that_read_it() {
    let home = Home::with_config("");
    let Some(folder) = hanging_folder(&home) else { return };
    home.serve();
    let (api, file) = (home.http(), home.root().join("config.toml"));
    fs::remove_file(&file).unwrap();
    symlink(folder.path().join("config.toml"), &file).unwrap();

    // More than the daemon has threads.
    let starts: Vec<_> =
        (0..100).map(|_| api.open("POST", "/v1/fusions", json!({"question": "?"}).to_string())).collect();
    eventually("the read hangs", || folder.has_blocked_caller());
    assert_runs_tasks(&api);
    for start in starts {
        assert!(start.finish().error(409, "conflict").contains("config.toml within 5s"));
    }
}

#[test]
fn a_start_whose_folder_hangs_delays_nothing_else_and_can_be_stopped() {
    let home = Home::new();
    let other = home.start("echo other");
    let Some(folder) = hanging_folder(&home) else { return };
    let api = home.http();
    let request = json!({"argv": ["touch", home.dir().join("ran")], "cwd": folder.path(), "name": "stuck"});
    let start = api.open("POST", "/v1/tasks", request.to_string());
    eventually("the start hangs", || folder.has_blocked_caller());

    api.get("/healthz").json(200);
    assert_eq!(api.result(&other)["output"], "other\n");
    assert_eq!(home.log(&other), "other\n");
    assert_runs_tasks(&api);
    eventually("the task is listed", || api.get("/v1/tasks/stuck?session=default").status == 200);
    assert_eq!(api.post("/v1/tasks/stuck/stop?session=default", json!({})).json(200)["status"], "cancelled");
    assert!(start.finish().json(201)["pid"].is_null());
    folder.recover();
    assert_runs_tasks(&api);
    assert!(!home.dir().join("ran").exists());
}
