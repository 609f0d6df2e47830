use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{NONE, assert_refused, await_end, listed, shell, start_and_end, unread};
use crate::support::{Home, Run};

#[test]
fn run_prints_only_the_id_and_does_not_wait() {
    let home = Home::new();
    let gate = home.gate();
    let ran = home.run(&["run", "--", &gate.wait()]).exits(0);
    let task = home.status(ran.stdout.trim_end());
    assert_eq!((ran.stdout, ran.stderr), (format!("{}\n", task["id"].as_str().unwrap()), String::new()));
    assert_eq!(task["status"], "running");
}

#[test]
fn one_word_is_a_shell_line_and_several_are_arguments() {
    let home = Home::new();
    assert_eq!(home.run(&["run", "--wait", "--", "echo $((1 + 2)) | cat"]).ok(), "3\n");
    assert_eq!(home.run(&["run", "--wait", "--", "printf", "%s|", "$HOME", "", "a b"]).ok(), "$HOME||a b|");
}

#[test]
fn a_flag_of_run_after_the_command_goes_to_the_command_with_a_hint() {
    let home = Home::new();
    let cases = [("--name --json", "--name"), ("2 --colour --timeout=5", "--timeout"), ("--session x", "--session")];
    for (words, flag) in cases {
        let ran = shell(&home, &format!("$T run --wait echo {words}")).exits(0);
        assert_eq!(ran.stdout, format!("{words}\n"));
        assert!(ran.stderr.starts_with(&format!("taskward: {flag} was passed to `echo`")), "{ran:?}");
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    }
    let ran = home.run(&["run", "true", "--name", "x"]).exits(0);
    assert!(ran.stderr.contains("--name was passed to `true`"), "{ran:?}");
    assert_eq!(home.status(ran.stdout.trim_end())["name"], "true --name x");
}

#[test]
fn a_flag_that_is_plainly_the_commands_own_gets_no_hint() {
    let home = Home::new();
    let cases = [
        ("-- echo --name x", "--name x\n"),
        ("echo -- --name x", "-- --name x\n"),
        ("'echo --name x'", "--name x\n"),
        ("--name x echo --colour --names name --help", "--colour --names name --help\n"),
    ];
    for (words, printed) in cases {
        let ran = shell(&home, &format!("$T run --wait {words}")).exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), (printed, ""), "{words}");
    }
}

#[test]
fn a_task_gets_its_callers_folder_environment_and_umask_and_not_the_daemons() {
    let home = Home::new();
    home.command(&["list"]).env("FIRST_CALLER", "secret").run().ok();
    let probe = "'echo $FLAVOUR/$SIZE/$FIRST_CALLER/$PAGER/$GIT_PAGER; basename $PWD; umask'";
    let line = format!(
        "mkdir here; cd here; umask 027; FLAVOUR=mint SIZE=1 PAGER=less GIT_PAGER=less \
         $T run --wait --env SIZE=a=2 --env GIT_PAGER=more -- {probe}"
    );
    assert_eq!(shell(&home, &line).ok(), "mint/a=2//cat/more\nhere\n0027\n");
}

#[test]
fn a_relative_cwd_starts_from_the_caller_and_leaves_no_stale_pwd() {
    let home = Home::new();
    let line = "mkdir -p a/b; cd a; $T run --wait --cwd b -- sh -c 'pwd -P' && $T run --wait --cwd b -- env --";
    let shown = shell(&home, line).ok();
    assert!(shown.lines().next().unwrap().ends_with("/a/b"), "{shown}");
    assert!(shown.lines().filter(|line| line.starts_with("PWD=")).all(|line| line.ends_with("/a/b")), "{shown}");
}

#[test]
fn a_caller_whose_folder_is_gone_is_told_what_to_do() {
    let home = Home::new();
    assert_refused(shell(&home, "mkdir gone; cd gone; rmdir ../gone; $T run -- true"), "--cwd");
    assert_eq!(shell(&home, "mkdir gone; cd gone; rmdir ../gone; $T run --wait --cwd / -- pwd").ok(), "/\n");
}

#[test]
fn arguments_folders_and_values_need_not_be_utf8() {
    let home = Home::new();
    let odd = OsStr::from_bytes;
    let folder = home.dir().join(odd(b"caf\xe9"));
    fs::create_dir(&folder).unwrap();
    let mut run = home.command(&["run", "--wait", "--env"]);
    run.arg(odd(b"GIVEN=\xfd")).args(["--", "sh", "-c", r#"printf %s "$KEPT$GIVEN" >"$0""#]).arg(odd(b"out\xff"));
    let ran = run.current_dir(&folder).env("KEPT", odd(b"\xfe")).env(odd(b"NAME\xff"), "x").run().exits(0);
    assert_eq!(fs::read(folder.join(odd(b"out\xff"))).unwrap(), b"\xfe\xfd");
    assert!(ran.stderr.contains(r#""NAME\xFF" is left out"#), "{ran:?}");
    assert!(home.run(&["status", &listed(&home, &[])[0]]).ok().contains("caf\u{fffd}"));
}

#[test]
fn flags_reach_the_task() {
    let home = Home::new();
    let flags = "run --json --name n --description d --label a=1 --label b=x=y --timeout 2m --launcher direct \
                 --task-bytes 1KiB --notice-chars 3 --grace 0 --no-survive -- seq 1000";
    let started = home.run(&flags.split_whitespace().collect::<Vec<_>>()).json();
    let fields = ["name", "description", "labels", "timeout_secs", "launcher"].map(|field| &started[field]);
    assert_eq!(json!(fields), json!(["n", "d", {"a": "1", "b": "x=y"}, 120, "direct"]));
    let result = &super::json_lines(&home.run(&["wait", "--json", "n"]).exits(123).stdout)[0];
    assert_eq!((&result["status"], &result["bytes"]), (&json!("output_limit"), &json!(1024)));
    assert_eq!(result["output"].as_str().unwrap().len(), 3);
}

#[test]
fn a_task_that_does_not_survive_is_stopped_by_a_shutdown() {
    let home = Home::new();
    let gate = home.gate();
    let bound = home.start_with(&["--survive", "--no-survive"], &gate.wait());
    let free = home.start_with(&["--no-survive", "--survive"], &gate.wait());
    home.run(&["shutdown"]).ok();
    assert_eq!([&home.status(&bound)["status"], &home.status(&free)["status"]], ["cancelled", "running"]);
}

#[test]
fn leftovers_are_stopped_and_named_unless_the_flag_keeps_them() {
    let home = Home::new();
    let (stopped, kept) = (home.pids(), home.pids());
    let ran = home.run(&["run", "--wait", "--", &format!("sleep 600 & {}", stopped.publish("$!"))]).exits(0);
    stopped.assert_gone();
    assert!(ran.stderr.contains("sleep") && ran.stderr.contains("--leftovers"), "{ran:?}");

    // Many at once, as the daemon's release of a keeper races with that keeper's exit.
    let line = format!("sleep 600 & {}", kept.publish("$!"));
    let runs: Vec<_> = (0..16).map(|_| home.command(&["run", "--wait", "--leftovers=leave", &line]).begin()).collect();
    runs.into_iter().for_each(|run| drop(run.finish().ok()));
    home.run(&["shutdown"]).ok();
    assert_eq!(kept.alive().len(), 16);
}

#[test]
fn with_no_free_slot_a_task_queues_unless_told_not_to() {
    let home = Home::with_config("[limits]\nslots = 1\n");
    let gate = home.gate();
    let first = home.start(&gate.wait());
    assert_refused(home.run(&["run", "--no-queue", "--", "true"]), &first);
    let queued = home.run(&["run", "--", "exit 4"]).exits(0);
    assert!(queued.stderr.contains("queued"), "{queued:?}");
    let second = queued.stdout.trim_end().to_owned();
    assert_eq!(home.status(&second)["status"], "queued");
    gate.release();
    assert_eq!(home.wait(&second), 4);
}

#[test]
fn a_repeated_key_returns_the_first_task() {
    let home = Home::new();
    let first = start_and_end(&home, &["--idempotency-key", "k"], "echo once >>runs");
    assert_eq!(home.start_with(&["--idempotency-key", "k"], "echo once >>runs"), first);
    assert_eq!(listed(&home, &[]), [first]);
    assert_eq!(fs::read_to_string(home.dir().join("runs")).unwrap(), "once\n");
}

#[test]
fn wait_secs_tells_a_quick_result_itself_and_hands_back_a_slow_task() {
    let home = Home::new();
    let quick = home.run(&["run", "--wait-secs", "1h", "--", "echo $((6 * 7)) words; exit 3"]).exits(3);
    assert_eq!(home.status(quick.stdout.trim_end())["exit_code"], 3);
    assert!(quick.stderr.contains("failed") && quick.stderr.contains("42 words"), "{quick:?}");

    let gate = home.gate();
    let slow = home.start_with(&["--wait-secs", "1"], &gate.wait());
    gate.release();
    await_end(&home, &slow);
    assert_eq!(unread(&home), [slow]);
}

#[test]
fn a_program_that_cannot_start_is_a_failed_task_and_run_says_so() {
    let home = Home::new();
    for launcher in ["keeper", "direct"] {
        let ran = home.run(&["run", "--launcher", launcher, "--", "no-such-program", "x"]).exits(0);
        let task = home.status(ran.stdout.trim_end());
        assert_eq!(task["status"], "failed");
        assert!(ran.stderr.contains(task["reason"].as_str().unwrap()), "{ran:?}");
    }
}

#[test]
fn a_refused_start_leaves_no_process_file_or_record() {
    let home = Home::new();
    let cases = [
        (["--cwd", "nowhere"], "nowhere"),
        (["--timeout", "0"], "timeout"),
        (["--timeout", "31d"], "timeout"),
        (["--task-bytes", "1TiB"], "task_bytes"),
        (["--launcher", "catapult"], "catapult"),
        (["--notice-chars", "50001"], "notice_chars"),
        (["--launcher=direct", "--survive"], "survive"),
    ];
    for (flags, cause) in cases {
        for verb in [&["run"][..], &["run", "--wait"]] {
            assert_refused(home.run(&[verb, &flags, &["--", "touch ran"]].concat()), cause);
        }
    }
    assert_refused(home.run(&["run", "--", " "]), "blank");
    let long_words = vec!["x".repeat(100_000); 12];
    assert_refused(home.command(&["run", "--", "touch", "ran"]).args(long_words).run(), "1 MiB");

    assert_eq!(listed(&home, &["--all-sessions"]), NONE);
    assert_eq!(fs::read_dir(home.root().join("logs")).unwrap().count(), 0);
    assert!(!home.dir().join("ran").exists());
}
