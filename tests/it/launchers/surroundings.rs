//! What a command starts with. The rig's daemon has all that it must not pass on.

use super::*;

with_launchers!([direct, keeper, tmux]:
    no_signal_is_blocked_or_ignored,
    only_the_three_standard_descriptors_are_open,
    stdin_is_null_and_both_outputs_are_one_pipe,
    the_command_leads_a_new_session_with_no_terminal,
    the_environment_is_the_base_and_the_requests_and_no_more,
    arguments_and_the_folder_arrive_as_they_were_given,
    the_program_is_found_as_a_shell_finds_it,
    signalling_its_own_group_reaches_nothing_but_the_task,
);

fn no_signal_is_blocked_or_ignored(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    let masks = rig.launch(json!({"argv": ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]})).output();
    // Signals 32 and 33 are the C library's own.
    let mask = |word| u64::from_str_radix(word, 16).unwrap() & !(0b11 << 31);
    assert_eq!(masks.split_whitespace().skip(1).step_by(2).map(mask).collect::<Vec<_>>(), [0, 0], "{masks}");
}

fn only_the_three_standard_descriptors_are_open(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    rig.shell("sleep 600");
    // The fourth is the listing's own.
    assert_eq!(rig.launch(json!({"argv": ["ls", "/proc/self/fd"]})).output(), "0\n1\n2\n3\n");
}

fn stdin_is_null_and_both_outputs_are_one_pipe(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    let targets = rig.shell("readlink /proc/self/fd/[012]").output();
    let targets: Vec<&str> = targets.lines().collect();
    assert!(matches!(targets[..], ["/dev/null", out, err] if out == err && out.starts_with("pipe:")), "{targets:?}");
}

fn the_command_leads_a_new_session_with_no_terminal(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    let job = rig.launch(json!({"argv": ["cut", "-d ", "-f1,5,6,7", "/proc/self/stat"]}));
    let pid = &job.end()["pid"];
    assert_eq!(job.log(), format!("{pid} {pid} {pid} 0\n"), "its pid, group, session and terminal");
}

fn the_environment_is_the_base_and_the_requests_and_no_more(rig: &Rig) {
    let job = rig.launch(json!({"argv": ["env"], "env": {"FLAVOUR": "mint = $HOME;", "GIT_PAGER": "less"}}));
    let all = job.output();
    let (id, home) = (format!("TASKWARD_TASK_ID={}", job.id), format!("HOME={}", rig.dir().display()));
    for entry in
        ["FLAVOUR=mint = $HOME;", "GIT_PAGER=less", "PAGER=cat", "PYTHONUNBUFFERED=1", "LANG=C.UTF-8", &id, &home]
    {
        assert!(all.lines().any(|line| line == entry), "no {entry} in:\n{all}");
    }
    assert!(!all.contains("DAEMON_SECRET") && !all.contains("TMUX_PANE"), "{all}");
    assert!(!job.now().to_string().contains("mint"), "the environment is shown");
}

fn arguments_and_the_folder_arrive_as_they_were_given(rig: &Rig) {
    let folder = rig.dir().canonicalize().unwrap().join("a #{folder}; 'of' mine");
    fs::create_dir(&folder).unwrap();
    let argv = ["sh", "-c", "pwd -P; printf '[%s]' \"$@\"", "sh", "", "a b", ";", "$HOME", "#{pane_id}", "-x\n中"];
    let expected = format!("{}\n[][a b][;][$HOME][#{{pane_id}}][-x\n中]", folder.display());
    assert_eq!(rig.launch(json!({"argv": argv, "cwd": folder})).output(), expected);
}

fn the_program_is_found_as_a_shell_finds_it(rig: &Rig) {
    let make = "mkdir locked open; echo 'echo locked' | tee locked/job >locked/other; echo 'echo $# words' >open/job";
    rig.program("sh").args(["-ec", &format!("{make}; chmod +x open/job")]).run().ok();
    let env = json!({"PATH": format!("missing:open/job:locked:open:{}", std::env::var("PATH").unwrap())});
    let many = [vec!["job"], vec!["a"; 50_000]].concat();
    assert_eq!(rig.launch(json!({"argv": many, "env": env})).output(), "50000 words\n", "a script needs no #!");
    for (program, cause) in [("other", "Permission denied"), ("absent", "No such file"), ("open/job/x", "Not a dir")] {
        let ended = rig.launch(json!({"argv": [program], "env": env})).end();
        assert!(ended["reason"].as_str().unwrap().contains(&format!("cannot run {program:?}: {cause}")), "{ended}");
    }
}

fn signalling_its_own_group_reaches_nothing_but_the_task(rig: &Rig) {
    let gate = rig.gate();
    let neighbour = rig.shell(&gate.wait());
    // Only a group that the shell itself leads has this id, so a fault cannot turn the signal on the tests.
    assert_has(&rig.shell("kill -KILL -$$").end(), json!({"status": "failed", "signal": "KILL"}));
    gate.release();
    assert_has(&neighbour.end(), json!({"status": "succeeded"}));
}
