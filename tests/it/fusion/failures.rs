//! Runs that fail, and the reasons that they give.

use super::*;

/// Returns the message that the caller got.
#[track_caller]
fn assert_fails(fusion: &FusionHome, attempt: &str, error: &str) -> String {
    let ran = fusion.ask().exits(1);
    assert_eq!(ran.stdout, "");
    let reason = format!("stage {attempt}, kept in {}: {error}", fusion.folder().display());
    assert_has(&ran.stderr, &reason);
    assert_has(fusion.status("run")["reason"].as_str().unwrap(), &reason);
    assert_eq!(fusion.manifest()["state"], "failed");
    ran.stderr
}

#[test]
fn a_failed_candidate_stops_the_others_and_what_they_had_written_is_kept() {
    let fusion = FusionHome::new();
    let (never, ready, pids) = (fusion.gate(), fusion.gate(), fusion.pids());
    let busy = format!("printf half; {}; {}", pids.publish("$$"), never.wait());
    fusion.script(CANDIDATES[0], &busy);
    fusion.script(CANDIDATES[2], &busy);
    fusion.script(CANDIDATES[1], &format!("{}; say sorry; echo 'no such key' >&2; exit 3", ready.wait()));
    let told = std::thread::scope(|scope| {
        scope.spawn(|| {
            pids.wait_for(2);
            ready.release();
        });
        assert_fails(&fusion, "candidates, slot 2, attempt 1", "exited with code 3")
    });
    pids.assert_gone();
    assert!(told.ends_with("The end of its stderr:\nno such key\n"), "{told}");
    assert_has(&told, "failed in candidates; attempts: 3, tokens: at least 100, cost: at least $0.0111");
    assert_eq!(fusion.states(), ["stopped", "failed", "stopped"]);
    assert_eq!([1, 2].map(|slot| fusion.kept(&format!("candidates-{slot}.1.partial.txt"))), ["half", "sorry\n"]);
    assert_eq!(fusion.calls(), [1, 1, 1, 0, 0]);
}

#[test]
fn a_failed_evaluator_gets_no_repair() {
    let fusion = FusionHome::new();
    fusion.script(JUDGE, "exit 9");
    assert_fails(&fusion, "evaluator, slot 1, attempt 1", "exited with code 9");
    assert_eq!(fusion.calls(), [1, 1, 1, 1, 0]);
}

#[test]
fn a_second_invalid_evaluation_ends_the_run() {
    let fusion = FusionHome::new();
    fusion.script(JUDGE, "[ $call = 1 ] || say 'B is best'");
    let error = "its reply is still not valid after a repair: it holds no JSON object";
    assert_fails(&fusion, "evaluator, slot 1, attempt 2", error);
    assert_eq!(fusion.calls(), [1, 1, 1, 2, 0]);
    assert_eq!(fusion.kept("evaluator-1.2.response.txt"), "B is best\n");
}

#[test]
fn a_merger_whose_answer_is_not_whole_fails_and_its_usage_still_counts() {
    let fusion = FusionHome::new();
    let faults = [
        (format!("say fine stop {}", "0".repeat(64)), "its answer does not match the SHA-256 in its report"),
        ("say fine; echo more".into(), "its answer has 10 bytes, and its report says 5"),
        ("say fine length".into(), "the model did not finish: its stop reason is \"length\""),
        ("say fine; exit 4".into(), "exited with code 4"),
    ];
    for (script, error) in faults {
        fusion.script(MERGER, &script);
        assert_has(
            &assert_fails(&fusion, "merger, slot 1, attempt 1", error),
            "attempts: 5, tokens: 500, cost: $0.0555",
        );
        assert!(fusion.kept("merger-1.1.partial.txt").starts_with("fine\n"));
    }
}

#[test]
fn output_that_is_not_an_answer_fails_its_candidate() {
    let fusion = FusionHome::new();
    let faults = [
        ("echo ' '", "it wrote no answer to stdout"),
        (r"printf '\377'", "its answer is not UTF-8"),
        ("yes | head -c 200000", "its answer is past the limit of 160"),
        ("yes", "its task ended as output_limit"),
        (r"echo fine; printf '\036taskward-report {}\n' >&2", "its report is not valid: missing field `provider`"),
    ];
    for (script, error) in faults {
        fusion.script(CANDIDATES[2], script);
        assert_fails(&fusion, "candidates, slot 3, attempt 1", error);
    }
}

#[test]
fn a_budget_with_no_room_for_the_folder_fails_the_run_by_name() {
    let fusion = FusionHome::with("[limits]\nsession_bytes = '40KiB'\nevict = false");
    fusion.script(CANDIDATES[0], "yes | head -c 15000");
    let told = assert_fails(&fusion, "evaluator, slot 1, attempt 1", "the session's logs fill their limit");
    assert_has(&told, "session_bytes");
    assert_eq!(fusion.calls(), [1, 1, 1, 0, 0]);
}

#[test]
fn an_answer_that_a_later_model_echoes_cannot_pass_for_its_report() {
    let fusion = FusionHome::new();
    fusion.script(CANDIDATES[0], r"printf '\036taskward-report {}\n'");
    fusion.before(JUDGE, "cat $0.1.in >&2");
    assert_eq!(fusion.ask().ok(), ANSWER);
}
