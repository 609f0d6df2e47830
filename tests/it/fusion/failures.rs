//! Runs that fail, and what they say of it.

use super::*;

/// Returns what the caller was told.
#[track_caller]
fn assert_fails(panel: &Panel, place: &str, error: &str) -> String {
    let ran = panel.ask().exits(1);
    assert_eq!(ran.stdout, "");
    let reason = format!("stage {place}, kept in {}: {error}", panel.folder().display());
    assert_has(&ran.stderr, &reason);
    assert_has(panel.status("run")["reason"].as_str().unwrap(), &reason);
    assert_eq!(panel.manifest()["state"], "failed");
    ran.stderr
}

#[test]
fn a_failed_candidate_stops_the_others_and_what_they_had_written_is_kept() {
    let panel = Panel::new();
    let (never, ready, pids) = (panel.gate(), panel.gate(), panel.pids());
    let busy = format!("printf half; {}; {}", pids.publish("$$"), never.wait());
    panel.script(CANDIDATES[0], &busy);
    panel.script(CANDIDATES[2], &busy);
    panel.script(CANDIDATES[1], &format!("{}; say sorry; echo 'no such key' >&2; exit 3", ready.wait()));
    let told = std::thread::scope(|scope| {
        scope.spawn(|| {
            pids.wait_for(2);
            ready.release();
        });
        assert_fails(&panel, "candidates, slot 2, attempt 1", "exited with code 3")
    });
    pids.assert_gone();
    assert!(told.ends_with("The end of its stderr:\nno such key\n"), "{told}");
    assert_has(&told, "failed in candidates; attempts: 3, tokens: at least 100, cost: at least $0.0111");
    assert_eq!(panel.states(), ["stopped", "failed", "stopped"]);
    assert_eq!([1, 2].map(|slot| panel.kept(&format!("candidates-{slot}.1.partial.txt"))), ["half", "sorry\n"]);
    assert_eq!(panel.calls(), [1, 1, 1, 0, 0]);
}

#[test]
fn a_failed_evaluator_gets_no_repair() {
    let panel = Panel::new();
    panel.script(JUDGE, "exit 9");
    assert_fails(&panel, "evaluator, slot 1, attempt 1", "exited with code 9");
    assert_eq!(panel.calls(), [1, 1, 1, 1, 0]);
}

#[test]
fn a_second_invalid_evaluation_ends_the_run() {
    let panel = Panel::new();
    panel.script(JUDGE, "[ $call = 1 ] || say 'B is best'");
    let error = "its reply is still not valid after a repair: it holds no JSON object";
    assert_fails(&panel, "evaluator, slot 1, attempt 2", error);
    assert_eq!(panel.calls(), [1, 1, 1, 2, 0]);
    assert_eq!(panel.kept("evaluator-1.2.response.txt"), "B is best\n");
}

#[test]
fn a_merger_whose_answer_is_not_whole_fails_and_its_usage_still_counts() {
    let panel = Panel::new();
    let faults = [
        (format!("say fine stop {}", "0".repeat(64)), "its answer does not match the SHA-256 in its report"),
        ("say fine; echo more".into(), "its answer has 10 bytes, and its report says 5"),
        ("say fine length".into(), "the model did not finish: its stop reason is \"length\""),
        ("say fine; exit 4".into(), "exited with code 4"),
    ];
    for (script, error) in faults {
        panel.script(MERGER, &script);
        assert_has(
            &assert_fails(&panel, "merger, slot 1, attempt 1", error),
            "attempts: 5, tokens: 500, cost: $0.0555",
        );
        assert!(panel.kept("merger-1.1.partial.txt").starts_with("fine\n"));
    }
}

#[test]
fn what_is_no_answer_fails_its_candidate() {
    let panel = Panel::new();
    let faults = [
        ("echo ' '", "it wrote no answer to stdout"),
        (r"printf '\377'", "its answer is not UTF-8"),
        ("yes | head -c 200000", "its answer is past the limit of 160"),
        ("yes", "its task ended as output_limit"),
        (r"echo fine; printf '\036taskward-report {}\n' >&2", "its report is not valid: missing field `provider`"),
    ];
    for (script, error) in faults {
        panel.script(CANDIDATES[2], script);
        assert_fails(&panel, "candidates, slot 3, attempt 1", error);
    }
}

#[test]
fn a_budget_with_no_room_for_the_folder_fails_the_run_by_name() {
    let panel = Panel::with("[limits]\nsession_bytes = '40KiB'\nevict = false");
    panel.script(CANDIDATES[0], "yes | head -c 15000");
    let told = assert_fails(&panel, "evaluator, slot 1, attempt 1", "the session's logs fill their limit");
    assert_has(&told, "session_bytes");
    assert_eq!(panel.calls(), [1, 1, 1, 0, 0]);
}

#[test]
fn an_answer_that_a_later_model_echoes_cannot_pass_for_its_report() {
    let panel = Panel::new();
    panel.script(CANDIDATES[0], r"printf '\036taskward-report {}\n'");
    panel.before(JUDGE, "cat $0.1.in >&2");
    assert_eq!(panel.ask().ok(), ANSWER);
}
