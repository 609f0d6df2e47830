//! `taskward doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::hooks::write_program;
use crate::support::{BINARY, Home, Released, Run, eventually};

/// One check. Only programs in the scratch folder are on the PATH.
#[track_caller]
fn check(home: &Home, name: &str) -> Value {
    let ran = home.command(&["doctor", "--json"]).env("PATH", home.dir()).run();
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let is_well = checks.iter().all(|check| check["state"] != "problem");
    assert_eq!((&report["ok"], ran.code), (&json!(is_well), if is_well { 0 } else { 125 }));
    checks.iter().find(|check| check["name"] == name).unwrap().clone()
}

#[track_caller]
fn assert_found(home: &Home, name: &str, state: &str, phrase: &str) -> Value {
    let found = check(home, name);
    assert!(found["state"] == state && found.to_string().contains(phrase), "{found}");
    found
}

fn install(home: &Home, host: &str) {
    home.run(&["hook", "install", "--host", host]).ok();
}

fn edit(home: &Home, file: &str, change: impl FnOnce(String) -> String) {
    let path = home.dir().join(file);
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

#[test]
fn on_a_new_machine_it_finds_no_problem_in_a_few_lines_and_leaves_nothing_behind() {
    let home = Home::new();
    let text = home.command(&["doctor"]).env("PATH", home.dir()).run().ok();
    let names: Vec<_> =
        text.lines().filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty()).collect();
    assert_eq!(names, ["daemon", "home", "configuration", "claude", "codex", "gemini", "pi", "opencode", "deliveries"]);
    assert_eq!(fs::read_dir(home.dir()).unwrap().count(), 0);
}

#[test]
fn it_tells_a_running_daemon_from_one_that_hangs_was_shut_down_or_may_not_start() {
    let home = Home::new();
    let daemon = home.serve();
    assert_found(&home, "daemon", "ok", concat!("running ", env!("CARGO_PKG_VERSION")));
    daemon.signal(Signal::STOP);
    assert_found(&home, "daemon", "problem", "no answer");
    daemon.signal(Signal::CONT);
    home.run(&["shutdown"]).ok();
    assert_found(&home, "daemon", "warning", "ensure-daemon");
    home.configure("autostart = false");
    assert_found(&home, "daemon", "problem", "taskward serve");
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn the_releases_daemon_and_installs_are_reported_as_older_and_left_alone() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    released.command(&home, &["list"]).run().ok();
    let daemon = home.daemon_pid();
    assert_found(&home, "daemon", "warning", "--replace-older");
    for host in ["claude", "codex", "gemini"] {
        released.command(&home, &["hook", "install", "--host", host]).run().ok();
        assert_found(&home, host, "warning", &format!("hook install --host {host}"));
    }
    assert_eq!(home.daemon_pid(), daemon);
}

#[test]
fn it_names_what_is_wrong_with_the_home_or_the_configuration() {
    let home = Home::with_config("autostart = 3");
    assert_found(&home, "configuration", "problem", "line 1");
    fs::set_permissions(home.root(), Permissions::from_mode(0o777)).unwrap();
    assert_found(&home, "home", "warning", "chmod 700");

    let home = Home::named("file/home");
    fs::write(home.dir().join("file"), "").unwrap();
    assert_found(&home, "home", "problem", "cannot be written");
}

#[test]
fn it_says_of_each_host_whether_it_is_set_up_and_can_be_woken() {
    let home = Home::new();
    for (host, wakes) in [("claude", true), ("gemini", false), ("pi", true), ("opencode", true)] {
        write_program(&home, host, "true");
        assert_found(&home, host, "unused", &format!("hook install --host {host}"));
        install(&home, host);
        assert_eq!(assert_found(&home, host, "ok", "set up")["wakes"], wakes);
    }
    edit(&home, ".claude/settings.json", |text| text.replacen('{', r#"{"disableAllHooks": true,"#, 1));
    assert_found(&home, "claude", "problem", "disableAllHooks");
    edit(&home, ".gemini/settings.json", |text| text.replace(BINARY, "/moved/taskward"));
    assert_found(&home, "gemini", "problem", "/moved/taskward, which is gone");
    edit(&home, ".gemini/settings.json", |text| text + "]");
    assert_found(&home, "gemini", "problem", "settings.json");
    for (host, entry) in
        [("pi", ".pi/agent/extensions/taskward/index.ts"), ("opencode", ".config/opencode/plugins/taskward.ts")]
    {
        edit(&home, entry, |text| text.replace(BINARY, "/moved/taskward"));
        assert_found(&home, host, "problem", "/moved/taskward, which is gone");
        home.run(&["hook", "uninstall", "--host", host]).ok();
        assert_found(&home, host, "unused", "not set up");
    }
}

#[test]
fn codex_must_trust_the_hooks_and_have_the_queue() {
    let home = Home::new();
    install(&home, "codex");
    assert_found(&home, "codex", "warning", "trust");
    let hooks = home.dir().join(".codex/hooks.json");
    let trust = |event| format!("[hooks.state.\"{}:{event}:0:0\"]\ntrusted_hash = \"sha256:0\"\n", hooks.display());
    let trusted = ["session_start", "user_prompt_submit", "post_tool_use", "stop", "session_end"].map(trust);
    edit(&home, ".codex/config.toml", |text| text + &trusted.concat());
    write_program(&home, "codex", "echo 'Usage: codex [OPTIONS] [PROMPT]'");
    assert_eq!(assert_found(&home, "codex", "warning", "codex queue")["wakes"], false);
    write_program(&home, "codex", "echo 'Usage: codex queue [OPTIONS] --thread <THREAD> --message <TEXT>'");
    assert_eq!(assert_found(&home, "codex", "ok", "woken")["wakes"], true);
}

#[test]
fn it_reports_a_delivery_that_fails_and_one_that_the_daemon_has_not_read() {
    let delivery = |name: &str| format!("[[delivery]]\nname = '{name}'\nkind = 'command'\ncommand = 'exit 3'\n");
    let home = Home::with_config(delivery("phone"));
    home.serve();
    assert_found(&home, "deliveries", "ok", "phone");
    home.configure(delivery("phone") + &delivery("desk"));
    assert_found(&home, "deliveries", "warning", "started: desk");
    home.start("true");
    eventually("the delivery has failed", || check(&home, "deliveries")["state"] == "problem");
    assert_found(&home, "deliveries", "problem", "phone is ");
}
