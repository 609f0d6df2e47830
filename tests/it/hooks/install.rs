//! `hook install` and `hook uninstall`, on settings as people keep them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{HOSTS, finish_task, payload};
use crate::support::{BINARY, Home, Ran, Released, Run};

const CLAUDE: &str = r#"{
    "zebra": 1.50,
    "hooks": {
        "Stop": [
            {
                "hooks": [{"type": "command", "command": "echo taskward hook turn-end"}]
            }
        ],
        "Notification": []
    },
    "apple": "\u00e9"
}
"#;
const SERVERS: &str =
    "{\n\t\"mcpServers\": {\n\t\t\"own\": {\"command\": \"x\"}\n\t},\n\t\"a\": 12345678901234567890123\n}";
const CUT_EMOJI: &str = r#"{
  "history": ["cut \ud83d", "\uDE00 cut", "whole \ud83d\ude00", "C:\\udo"]
}"#;
const GEMINI: &str = "// mine\n{\n  /* why */\n  \"theme\": \"dark\"\n}\n";
const CODEX: &str = "# mine\nmodel = 'm' # why\n\n[mcp_servers.own]\ncommand = \"x\"\n\n[tui]\nanimations = false\n";

fn hook(home: &Home, verb: &str, host: &str) -> Ran {
    home.run(&["hook", verb, "--host", host, "--json"])
}

fn write(home: &Home, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
    let path = home.dir().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.dir().join(name)).unwrap()
}

fn read_json(home: &Home, name: &str) -> Value {
    serde_json::from_str(&read(home, name)).unwrap()
}

#[test]
fn an_install_can_be_repeated_and_an_uninstall_gives_back_every_byte() {
    for newline in ["\n", "\r\n"] {
        for (host, name, text) in [
            ("claude", ".claude/settings.json", CLAUDE),
            ("claude", ".claude.json", SERVERS),
            ("claude", ".claude.json", CUT_EMOJI),
            ("gemini", ".gemini/settings.json", GEMINI),
            ("codex", ".codex/config.toml", CODEX),
        ] {
            let (home, text) = (Home::new(), text.replace('\n', newline));
            write(&home, name, &text);
            assert_eq!(hook(&home, "uninstall", host).json(), json!({"changed": []}));
            hook(&home, "install", host).ok();
            let installed = read(&home, name);
            assert!(installed.contains(BINARY), "{installed}");
            assert_eq!(installed.matches(newline).count(), installed.matches('\n').count(), "{installed:?}");
            assert_eq!(hook(&home, "install", host).json(), json!({"changed": []}));
            hook(&home, "uninstall", host).ok();
            assert_eq!(read(&home, name), text);
        }
    }
}

#[test]
fn the_installed_commands_run_from_a_path_that_needs_quoting_and_replace_older_ones() {
    let home = Home::new();
    let program = home.dir().join("it's $HOME; a `folder`/taskward-0.1.0");
    fs::create_dir(program.parent().unwrap()).unwrap();
    home.program("cp").arg(BINARY).arg(&program).run().ok();
    let files = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"];
    for (host, file) in HOSTS.into_iter().zip(files) {
        hook(&home, "install", host).ok();
        home.program(&program).args(["hook", "install", "--host", host]).run().ok();
        assert!(!read(&home, file).contains(BINARY));
        let (task, input) = (finish_task(&home, host, &[], "true"), payload(host, "turn-start", host));
        let groups = &read_json(&home, file)["hooks"][input["hook_event_name"].as_str().unwrap()];
        let line = format!("{} --timeout 1h", groups[0]["hooks"][0]["command"].as_str().unwrap());
        assert!(home.program("sh").args(["-c", &line]).feed(input.to_string()).ok().contains(&task));
    }
    for file in [".claude.json", ".gemini/settings.json"] {
        let server = &read_json(&home, file)["mcpServers"]["taskward"];
        assert_eq!((&server["command"], &server["args"]), (&json!(program), &json!(["mcp"])));
    }
    assert!(read(&home, ".codex/config.toml").contains(&format!("command = {}\nargs = [\"mcp\"]", json!(program))));
    let stops = &read_json(&home, files[0])["hooks"]["Stop"];
    assert_eq!((stops[0]["hooks"][0].get("asyncRewake"), &stops[1]["hooks"][0]["asyncRewake"]), (None, &json!(true)));
    assert_eq!(read_json(&home, files[2])["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"], 10_000);

    hook(&home, "install", HOSTS[0]).ok();
    assert!(!read(&home, files[0]).contains("taskward-0.1.0"), "a copy with another name is replaced too");
}

#[test]
fn the_releases_install_is_upgraded_to_a_new_one_and_its_hooks_keep_their_commands_and_places() {
    let Some(released) = Released::get() else { return };
    let files = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"];
    for (host, file) in HOSTS.into_iter().zip(files) {
        let (home, fresh) = (Home::new(), Home::new());
        released.command(&home, &["hook", "install", "--host", host]).run().ok();
        // As if the program had been replaced where it is.
        write(&home, file, read(&home, file).replace(released.program.to_str().unwrap(), BINARY));
        let before = read_json(&home, file);
        hook(&home, "install", host).ok();
        hook(&fresh, "install", host).ok();
        let after = read_json(&home, file);
        assert_eq!(after, read_json(&fresh, file));
        before["hooks"].as_object().unwrap().iter().for_each(|(event, old)| assert_eq!(&after["hooks"][event], old));
        if host == "codex" {
            assert_eq!(after, before, "Codex would ask for trust again");
            assert_eq!(read(&home, ".codex/config.toml"), read(&fresh, ".codex/config.toml"));
        }
    }
}

#[test]
fn a_host_is_asked_to_pass_on_what_a_task_needs_and_the_users_own_choices_stay() {
    let home = Home::new();
    let own = r#"env_vars = ["GH_TOKEN", { name = "DISPLAY", source = "local" }"#;
    write(&home, ".codex/config.toml", format!("[mcp_servers.taskward]\n{own}]\n"));
    hook(&home, "install", "codex").ok();
    let text = read(&home, ".codex/config.toml");
    assert!(text.contains(own), "{text}");
    for name in ["SSH_AUTH_SOCK", "HTTPS_PROXY", "DISPLAY", "TASKWARD_HOME", "TASKWARD_MODEL_CALL"] {
        assert_eq!(text.matches(&format!("{name:?}")).count(), 1, "{name}");
    }

    write(&home, ".gemini/settings.json", r#"{"mcpServers": {"taskward": {"env": {"HTTPS_PROXY": "own"}}}}"#);
    hook(&home, "install", "gemini").ok();
    let variables = &read_json(&home, ".gemini/settings.json")["mcpServers"]["taskward"]["env"];
    assert_eq!([&variables["SSH_AUTH_SOCK"], &variables["HTTPS_PROXY"]], ["$SSH_AUTH_SOCK", "own"]);
}

#[test]
fn settings_that_cannot_be_merged_are_reported_and_no_file_is_touched() {
    let deep = "[".repeat(100_000);
    for (host, name, text, cause) in [
        ("claude", ".claude.json", &b"{\n\"a\": 1\n\"b\": 2}"[..], "line 3"),
        ("gemini", ".gemini/settings.json", b"// fine\n{\"a\": 1,}", "line 2"),
        ("claude", ".claude.json", b"{\"a\": \"caf\xe9\"}", "UTF-8"),
        ("claude", ".claude.json", b"{\"mcpServers\": []}", "`mcpServers` must be an object"),
        ("claude", ".claude/settings.json", b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` must be a list"),
        ("claude", ".claude/settings.json", b"// no\n{}", "line 1"),
        ("gemini", ".gemini/settings.json", b"[]", "object"),
        ("gemini", ".gemini/settings.json", deep.as_bytes(), "line 1"),
        ("codex", ".codex/config.toml", b"mcp_servers.taskward.env_vars = 1\n", "`env_vars` must be a list"),
        ("codex", ".codex/config.toml", b"a = 1\nb = \n", "line 2"),
        ("codex", ".codex/config.toml", b"mcp_servers = 3\n", "`mcp_servers` must be a table"),
    ] {
        let home = Home::new();
        let path = write(&home, name, text);
        let refusal = hook(&home, "install", host).exits(125).stderr;
        assert!(refusal.contains(name) && refusal.contains(cause), "{refusal}");
        assert_eq!(fs::read(path).unwrap(), text);
        assert_eq!(home.program("find").args([".", "-type", "f"]).run().ok(), format!("./{name}\n"));
    }
}

#[test]
fn a_symlink_a_mode_and_a_servers_own_keys_are_kept_and_a_byte_order_mark_is_read() {
    let home = Home::new();
    let real = write(&home, "dotfiles/codex.toml", "\u{FEFF}mcp_servers = { taskward = { enabled = false } }\n");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.dir().join(".codex")).unwrap();
    symlink("../dotfiles/codex.toml", home.dir().join(".codex/config.toml")).unwrap();
    symlink("../dotfiles/absent.json", home.dir().join(".codex/hooks.json")).unwrap();
    hook(&home, "install", "codex").ok();
    let text = read(&home, "dotfiles/codex.toml");
    assert!(text.starts_with("mcp_servers") && text.contains("enabled = false") && text.contains(BINARY), "{text}");
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(read(&home, "dotfiles/absent.json").contains("hook session-start --host codex"));

    write(&home, ".claude.json", "\u{FEFF}{\"mcpServers\": {\"taskward\": {\"command\": \"old\", \"env\": {}}}}");
    hook(&home, "install", "claude").ok();
    let server = &read_json(&home, ".claude.json")["mcpServers"]["taskward"];
    assert_eq!(server, &json!({"command": BINARY, "env": {}, "args": ["mcp"]}));
}

#[test]
fn print_shows_what_an_install_writes_where_the_hosts_variable_points_and_writes_nothing() {
    for (host, variable) in HOSTS.into_iter().zip(["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"]) {
        let home = Home::new();
        let run = |words: &[&str]| home.command(words).args(["--host", host]).env(variable, "elsewhere").run();
        let printed = run(&["hook", "install", "--print", "--json"]).json();
        run(&["hook", "uninstall"]).ok();
        assert_eq!(fs::read_dir(home.dir()).unwrap().count(), 0);
        run(&["hook", "install"]).ok();
        assert_ne!(printed["files"], json!([]));
        for file in printed["files"].as_array().unwrap() {
            let path = file["path"].as_str().unwrap();
            assert!(path.contains("/elsewhere/"), "{path}");
            assert_eq!(read(&home, path), file["text"]);
        }
    }
}
