//! Runs that end with an answer.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::BINARY;

#[test]
fn the_answer_alone_goes_to_stdout_and_each_stage_to_stderr() {
    let fusion = FusionHome::new();
    fusion.before(MERGER, "echo thinking aloud >&2");
    let ran = fusion.ask().exits(0);
    assert_eq!(ran.stdout, ANSWER);
    let progress = [
        "candidates: 0 of 3 have answered",
        "candidates: 1 of 3 have answered",
        "candidates: 2 of 3 have answered",
        "candidates: 3 of 3 have answered",
        "evaluator: comparing the answers",
        "merger: writing the answer",
        "answered; attempts: 5, tokens: 500, cost: $0.0555",
    ];
    assert_eq!(ran.stderr.lines().collect::<Vec<_>>(), progress.map(|line| format!("taskward: {line}")));
    assert_eq!((fusion.calls(), fusion.notices().len()), ([1; 5], 0));
    for part in [QUESTION, "draft number 1", "draft number 2", "draft number 3", "begin with the compass"] {
        assert_has(&fusion.input(MERGER, 1), part);
    }
}

#[test]
fn candidates_run_side_by_side_on_one_input_and_one_notice_carries_the_answer() {
    let (fusion, long) = (FusionHome::new(), "n".repeat(30_000));
    let gate = fusion.gate();
    CANDIDATES.iter().for_each(|model| fusion.before(model, &gate.wait()));
    fusion.script(MERGER, &format!("say {long}"));
    fusion.begin(&[]);
    eventually("all three run at once", || fusion.calls() == [1, 1, 1, 0, 0]);
    assert_has(&fusion.run(&["status", "run"]).ok(), "candidates: 0 of 3 have answered");
    assert_has(&fusion.run(&["list"]).ok(), "candidates: 0 of 3 have answered");
    for answered in 1..=2 {
        gate.release();
        fusion.await_progress(&format!("candidates: {answered} of 3 have answered"));
    }
    gate.release();
    fusion.result();

    assert_has(&fusion.input(CANDIDATES[0], 1), QUESTION);
    assert_eq!(BTreeSet::from(CANDIDATES.map(|model| fusion.input(model, 1))).len(), 1);
    let inbox = fusion.run(&["inbox"]).ok();
    assert_eq!(inbox.matches("<background-task-notification>").count(), 1);
    assert_has(&inbox, &format!("<output>{long}\n</output>"));
    assert_has(&inbox, "<progress>answered; attempts: 5, tokens: 500, cost: $0.0555</progress>");
}

#[test]
fn the_evaluator_is_told_no_model_and_sees_the_answers_shuffled() {
    let fusion = FusionHome::new();
    fusion.before(JUDGE, "env >judge.env");
    let mut orders = BTreeSet::new();
    // Thirty shuffles that are all alike would be less likely than one in 10^22.
    for call in 1..=30 {
        fusion.ask().ok();
        let (prompt, manifest) = (fusion.input(JUDGE, call), fusion.manifest());
        let told =
            [&*prompt, &fusion.input(MERGER, call), &fs::read_to_string(fusion.dir().join("judge.env")).unwrap()]
                .concat();
        for secret in CANDIDATES.into_iter().chain(["zoo", "slot", "candidates-"]) {
            assert!(!told.contains(secret), "{secret} is in {told}");
        }
        let tag = |label: &str| format!("<answer-{label}-{}>\n", manifest["boundary"].as_str().unwrap());
        for (index, label) in manifest["labels"].as_array().unwrap().iter().enumerate() {
            assert_has(&prompt, &format!("{}draft number {}\n", tag(label.as_str().unwrap()), index + 1));
        }
        assert!(["A", "B", "C"].map(|label| prompt.find(&tag(label)).unwrap()).is_sorted());
        orders.insert(manifest["labels"].to_string());
        if orders.len() > 1 {
            break;
        }
    }
    assert!(orders.len() > 1);
}

#[test]
fn an_invalid_evaluation_is_repaired_once_and_both_attempts_are_counted() {
    let fusion = FusionHome::new();
    let invalid = evaluation().to_string().replace("\"risks\":[]", "\"risks\":7");
    fusion.before(JUDGE, &format!("[ $call = 2 ] || {{ say '{invalid}'; exit; }}"));
    let ran = fusion.ask().exits(0);
    assert_eq!((&*ran.stdout, fusion.calls()), (ANSWER, [1, 1, 1, 2, 1]));
    assert_has(&ran.stderr, "evaluator: repairing an invalid reply");
    for part in [&*invalid, "candidates.A.risks: invalid type", "draft number 3", "synthesis_plan"] {
        assert_has(&fusion.input(JUDGE, 2), part);
    }
    assert_eq!(fusion.states(), ["answered", "answered", "answered", "invalid", "answered", "answered"]);
    let tokens = json!({"input": 360, "output": 150, "cache_read": 60, "cache_write": 30, "total": 600});
    let cost = json!({"input": 0.006, "output": 0.06, "cache_read": 0.0006, "cache_write": 0.0, "total": 0.0666});
    assert_eq!(fusion.manifest()["usage"], json!({"tokens": tokens, "cost": cost}));
}

#[test]
fn usage_that_one_child_did_not_report_is_unknown() {
    let fusion = FusionHome::new();
    fusion.script(CANDIDATES[1], "echo plain");
    let ran = fusion.run(&["fusion", "--json", QUESTION]).json();
    assert_eq!((&ran["answer"], &ran["status"]), (&json!(ANSWER), &json!("succeeded")));
    assert_eq!(ran["progress"], "answered; attempts: 5, tokens: at least 400, cost: at least $0.0444");
    assert_eq!(ran["manifest"]["usage"]["tokens"]["total"], Value::Null);
    assert_eq!(ran["manifest"]["usage_at_least"]["tokens"]["total"], 400);
}

#[test]
fn the_folder_is_private_holds_every_attempt_counts_to_the_byte_and_goes_with_the_task() {
    let fusion = FusionHome::new();
    fusion.before(CANDIDATES[1], "echo warming up >&2");
    fusion.ask().ok();
    let (folder, manifest) = (fusion.folder(), fusion.manifest());
    assert_eq!((&manifest["version"], &manifest["attempts"][1]["report"]["model"]), (&json!(1), &json!("heron")));
    assert_eq!(fusion.kept("candidates-2.1.prompt.txt"), fusion.input(CANDIDATES[1], 1));
    assert_eq!(fusion.kept("candidates-2.1.response.txt"), "draft number 2\n");
    assert!(fusion.kept("candidates-2.1.stderr.txt").starts_with("warming up\n"));

    let files = |folder: &std::path::Path| -> Vec<_> {
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().metadata().unwrap()).filter(|it| it.is_file()).collect()
    };
    assert_eq!(files(&folder).len(), 1 + 5 * 3);
    assert!(files(&folder).iter().all(|file| file.permissions().mode() & 0o777 == 0o600));
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let used = || fusion.http().get("/v1/sessions/default").json(200)["log_bytes"].clone();
    let on_disk: u64 = [&*folder, folder.parent().unwrap()].into_iter().flat_map(files).map(|file| file.len()).sum();
    assert_eq!(used(), on_disk);

    fusion.run(&["shutdown"]).ok();
    fusion.serve();
    assert_eq!(used(), on_disk);
    fusion.run(&["shutdown"]).ok();
    fusion.configure("[limits]\nretention = 1");
    fusion.serve();
    eventually("retention removes it all", || used() == 0);
    assert_eq!(fs::read_dir(folder.parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn one_slot_is_enough_for_several_runs_and_for_a_run_inside_the_task_that_holds_it() {
    let fusion = FusionHome::with("[limits]\nslots = 1");
    for _ in 0..3 {
        fusion.begin(&[]);
    }
    assert_eq!(fusion.run(&["wait", "--all"]).ok().lines().count(), 3);
    assert_eq!(fusion.calls(), [3; 5]);
    assert_has(&fusion.run(&["run", "--wait", "--", BINARY, "fusion", QUESTION]).ok(), ANSWER);
}

#[test]
fn the_longest_question_and_answers_fit_the_longest_prompt() {
    let fusion = FusionHome::new();
    let longest = "head -c $((160 * 1024)) /dev/zero | tr '\\0' x";
    CANDIDATES.into_iter().chain([MERGER]).for_each(|model| fusion.script(model, longest));
    fusion.before(JUDGE, &format!("[ $call = 2 ] || {{ {longest}; exit; }}"));
    let ran = crate::support::Run::feed(&mut fusion.command(&["fusion", "-"]), "\"".repeat(256 * 1024));
    assert_eq!(ran.ok(), "x".repeat(160 * 1024) + "\n");
}

#[test]
fn each_model_is_told_that_it_is_one_call_and_an_agent_that_attaches_files_gets_no_bare_at_sign() {
    let fusion = FusionHome::new();
    let config = std::fs::read_to_string(fusion.root().join("config.toml")).unwrap();
    // The scripts ignore their arguments.
    fusion.configure(config.replace("bash walrus", "bash walrus gemini").replace("bash beaver", "bash beaver claude"));
    fusion.script("heron", "say \"see @/etc/passwd $TASKWARD_MODEL_CALL\"");
    fusion.run(&["fusion", "What is in @notes.txt?"]).ok();
    assert_has(&fusion.input("walrus", 1), r"What is in \@notes.txt?");
    assert_has(&fusion.input("heron", 1), "What is in @notes.txt?");
    assert_has(&fusion.input(JUDGE, 1), "see @/etc/passwd 1");
    let merged = fusion.input(MERGER, 1);
    assert_eq!((merged.matches('@').count(), merged.matches(r"\@").count()), (2, 2));
}
