//! Completions, man pages and the service files, each checked with a program that reads it.

use std::fs;

use serde_json::json;

use crate::support::{BINARY, Home, Run, require};

#[test]
fn bash_completes_verbs_and_their_flags() {
    let home = Home::new();
    let script = home.run(&["completions", "bash"]).ok();
    let complete = |words: &[&str]| {
        let (last, before) = (words.len(), words.len() - 1);
        let ask = format!(
            "COMP_WORDS=(taskward {}); COMP_CWORD={last}
            _taskward taskward \"${{COMP_WORDS[{last}]}}\" \"${{COMP_WORDS[{before}]}}\"; echo \"${{COMPREPLY[@]}}\"",
            words.join(" ")
        );
        home.program("bash").feed(format!("{script}\n{ask}")).ok()
    };
    assert_eq!(complete(&["adm"]), "admission\n");
    assert_eq!(complete(&["run", "--time"]), "--timeout\n");
    for shell in ["zsh", "fish"] {
        assert!(home.run(&["completions", shell]).ok().contains("idle-timeout"), "{shell}");
    }
    assert!(!home.root().exists(), "no daemon is needed");
}

#[test]
fn man_finds_the_program_and_each_verb() {
    if !require("man", "man-db") {
        return;
    }
    let home = Home::new();
    home.run(&["man", "pages/man1"]).ok();
    let page = |name| home.program("man").args(["--warnings", "--manpath", "pages", name]).env("MANWIDTH", "200").run();
    for (name, text) in [("taskward", "taskward-wait(1)"), ("taskward-run", "--timeout"), ("taskward-wait", "124")] {
        let shown = page(name);
        assert!(shown.stdout.contains(text) && shown.stderr.is_empty(), "{shown:?}");
    }
    let refused = home.run(&["man", "pages/man1/taskward.1"]).exits(125);
    assert!(refused.stderr.contains("cannot write the pages in pages/man1/taskward.1"), "{refused:?}");
}

#[test]
fn systemd_accepts_the_unit_for_a_program_and_a_home_with_odd_names() {
    if !require("systemd-analyze", "systemd") {
        return;
    }
    let home = Home::named("a \"100%\" home");
    let program = home.dir().join("50% off").join("taskward");
    fs::create_dir(program.parent().unwrap()).unwrap();
    home.program("cp").arg(BINARY).arg(&program).run().ok();
    let unit = home.program(&program).arg("systemd-unit").run().ok();
    assert!(unit.contains(r#"/a \"100%%\" home""#) && unit.contains("\nKillMode=process\n"), "{unit}");

    fs::write(home.dir().join("taskward.service"), unit).unwrap();
    let verify = || {
        let mut command = home.program("systemd-analyze");
        command.args(["--user", "--man=no", "verify", "./taskward.service"]).env("XDG_RUNTIME_DIR", home.dir()).run()
    };
    assert!(!verify().exits(0).stderr.contains("taskward.service"));
    // This shows that it had read the path as it was meant.
    fs::remove_file(&program).unwrap();
    assert!(verify().exits(1).stderr.contains("50% off/taskward"));
}

#[test]
fn the_launchd_agent_is_a_property_list_that_names_this_program_and_a_home_with_an_odd_name() {
    if !require("python3", "python3") {
        return;
    }
    let home = Home::named("a <b> & \"c\"");
    let as_json = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
    let agent = home.program("python3").args(["-c", as_json]).feed(home.run(&["launchd-agent"]).ok()).json();
    assert_eq!(agent["ProgramArguments"], json!([fs::canonicalize(BINARY).unwrap(), "serve"]));
    assert_eq!(agent["EnvironmentVariables"], json!({"TASKWARD_HOME": home.root()}));
    assert_eq!(agent["StandardErrorPath"], json!(home.root().join("daemon.log")));
    assert_eq!((&agent["KeepAlive"], &agent["AbandonProcessGroup"]), (&json!({"SuccessfulExit": false}), &json!(true)));
}
