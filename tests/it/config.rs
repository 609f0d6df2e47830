//! The configuration file, as the daemon reads it.

use std::fs;

use serde_json::json;

use crate::support::{Home, Run};

const EVERY_LIMIT: &str = r#"# Für den Bau-Server
autostart = false

[limits]
slots = 5
session_slots = 3
queue = 0
task_bytes = "2 KiB"
session_bytes = 4096
total_bytes = "1GB"
evict = false
timeout = "1h 30m"
max_timeout = 7200
grace = 0.5
retention = "7d"
"#;

#[track_caller]
fn assert_every_limit_holds(file: impl AsRef<[u8]>) {
    let home = Home::with_config(file);
    home.serve();
    let session = home.http().get("/v1/sessions/any").json(200);
    let shown = json!([session["slots"], session["task_bytes"], session["session_bytes"], session["evict"]]);
    assert_eq!(shown, json!([3, 2048, 4096, false]));
    assert_eq!(home.http().post("/v1/tasks", json!({"command": "true"})).json(201)["timeout_secs"], 5400);
    let too_long = home.http().post("/v1/tasks", json!({"command": "true", "timeout_secs": 7201}));
    assert!(too_long.error(400, "invalid_request").contains("7200"));
    assert!(home.http().get("/metrics").text().contains("\ntaskward_slots_limit 5\n"));
}

#[test]
fn the_limits_in_the_file_are_in_force() {
    assert_every_limit_holds(EVERY_LIMIT);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let marked = format!("\u{feff}{}", EVERY_LIMIT.replace('\n', "\r\n"));
    assert_every_limit_holds(&marked);
    assert_every_limit_holds(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_every_limit_holds(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    assert_every_limit_holds(EVERY_LIMIT.chars().map(|latin1| latin1 as u8).collect::<Vec<_>>());
}

#[test]
fn a_wrong_setting_is_refused_with_its_line_and_leaves_no_file() {
    let cases = [
        ("autostrat = true", 1, "unknown field `autostrat`"),
        ("autostart = \"no\"", 1, "expected a boolean"),
        ("autostart =\u{a0}false", 1, r"autostart =\u{a0}false"),
        ("limits = 3", 1, "a [limits] table"),
        ("\n[limit]\nslots = 1", 2, "unknown field `limit`"),
        ("[limits]\nslot = 1", 2, "`slots`"),
        ("[limits]\nslots = 1\nslots = 2", 3, "duplicate key"),
        ("[limits]\r\n\r\nslots = 0\r\n", 3, "slots must be at least 1"),
        ("[limits]\ntask_memory = 512", 2, "task_memory must be at least 1.0 MiB"),
        ("[limits]\ntask_processes = 0", 2, "task_processes must be at least 1"),
        ("[locks]\na = 1\nb = 0", 3, "at least 1 holder"),
        ("[locks]\n' a' = 1", 2, "no space at either end"),
        ("[limits]\nslots = -1", 2, "a whole number"),
        ("[limits]\nqueue = 1.5", 2, "a whole number"),
        ("[limits]\ntask_bytes = \"lots\"", 2, "\"32MiB\""),
        ("[limits]\ntask_bytes = 0", 2, "task_bytes must be from 1 byte"),
        ("[limits]\ntask_bytes = \"-1MiB\"", 2, "a size"),
        ("[limits]\ntimeout = 30m", 2, "timeout = 30m"),
        ("[limits]\ntimeout = \"soon\"", 2, "\"30m\""),
        ("[limits]\ntimeout = \"1500ms\"", 2, "a whole number of seconds"),
        ("[limits]\ngrace = \"2h\"", 2, "grace must be at most 1h"),
        ("[limits]\nretention = inf", 2, "a duration"),
        ("[limits]\nslots = 2\nsession_slots = 3", 3, "session_slots is above slots, which is 2;"),
        ("[limits]\ntask_bytes = 11\nsession_bytes = 10", 2, "task_bytes is above session_bytes"),
        ("[limits]\ntask_bytes = 11\ntotal_bytes = 10", 2, "task_bytes is above total_bytes"),
        ("[limits]\ntotal_bytes = 10\nsession_bytes = 11", 3, "session_bytes is above total_bytes"),
        ("[limits]\nmax_timeout = 60\ntimeout = \"2m\"", 3, "timeout is above max_timeout, which is 1m;"),
        ("[limits]\ntask_bytes = \"2GiB\"", 2, "by default; lower it, or raise session_bytes"),
        ("[http]\nlisten = 7420", 2, "\"127.0.0.1:7420\""),
        ("[http]\nport = 7420", 2, "unknown field `port`"),
    ];
    let home = Home::new();
    let file = home.root().join("config.toml");
    for (text, line, cause) in cases {
        home.configure(text);
        let said = home.run(&["serve"]).exits(125).stderr;
        assert!(said.contains(&format!("{}, line {line}:", file.display())) && said.contains(cause), "{text}: {said}");
        assert_eq!(fs::read_dir(home.root()).unwrap().count(), 1);
    }
}

#[test]
fn a_default_above_a_setting_is_capped_to_fit() {
    let home = Home::with_config("[limits]\nslots = 2\ntotal_bytes = 1000\nmax_timeout = 60\n");
    home.serve();
    let session = home.http().get("/v1/sessions/any").json(200);
    assert_eq!(json!([session["slots"], session["task_bytes"], session["session_bytes"]]), json!([2, 1000, 1000]));
    assert_eq!(home.http().post("/v1/tasks", json!({"command": "true"})).json(201)["timeout_secs"], 60);
}

#[test]
fn a_file_that_cannot_be_a_configuration_is_refused_by_name() {
    let home = Home::with_config("#".repeat((1 << 20) + 1));
    assert!(home.run(&["serve"]).exits(125).stderr.contains("config.toml is past the limit"));
    let file = home.root().join("config.toml");
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    assert!(home.run(&["serve"]).exits(125).stderr.contains(&format!("cannot read {}", file.display())));
}

#[test]
fn without_taskward_home_the_xdg_folders_are_used() {
    for (variables, state, config) in [(false, ".local/state", ".config"), (true, "state", "config")] {
        let home = Home::named(format!("{state}/taskward"));
        let folder = home.dir().join(config).join("taskward");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.toml"), "limits.session_slots = 3").unwrap();
        let mut serve = home.command(&["serve"]);
        serve.env_remove("TASKWARD_HOME");
        if variables {
            serve.env("XDG_STATE_HOME", home.dir().join(state)).env("XDG_CONFIG_HOME", home.dir().join(config));
        }
        home.serve_as(&mut serve);
        assert_eq!(home.http().get("/v1/sessions/any").json(200)["slots"], 3);
    }
}

#[test]
fn a_wrong_log_level_is_refused_by_name() {
    let home = Home::new();
    assert!(home.command(&["serve"]).env("TASKWARD_LOG", "loud").run().exits(125).stderr.contains("TASKWARD_LOG"));
}
