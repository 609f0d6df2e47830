//! A run goes on through the daemon's death, and no model is asked twice.

use super::*;
use crate::support::Run;

#[track_caller]
fn assert_answered_once(fusion: &FusionHome, calls: [usize; 5]) {
    let run = fusion.result();
    assert_eq!((&run["status"], &run["output"]), (&json!("succeeded"), &json!(ANSWER)), "{run}");
    assert_eq!(
        (fs::read_to_string(run["log_path"].as_str().unwrap()).unwrap(), fusion.calls()),
        (ANSWER.to_owned(), calls)
    );
    assert_eq!(fusion.manifest()["usage"]["tokens"]["total"], 100 * calls.iter().sum::<usize>());
    let logs = fusion.root().join("logs");
    let files = [fusion.folder(), logs].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
    let on_disk: u64 = files.map(|file| file.metadata().unwrap()).filter(|it| it.is_file()).map(|it| it.len()).sum();
    assert_eq!(fusion.http().get("/v1/sessions/default").json(200)["log_bytes"], on_disk);
}

#[test]
fn a_waiting_caller_gets_its_answer_through_a_crash_in_every_stage() {
    let fusion = FusionHome::new();
    let gate = fusion.gate();
    fusion.before(CANDIDATES[1], &gate.wait());
    fusion.before(JUDGE, &format!("{}; [ $call = 2 ] || {{ say no; exit; }}", gate.wait()));
    fusion.before(MERGER, &gate.wait());
    let caller = fusion.command(&["fusion", "--name", "run", QUESTION]).begin();
    let stages = ["candidates: 2 of 3", "evaluator: comparing", "evaluator: repairing", "merger: writing"];
    for stage in stages {
        eventually(stage, || caller.stderr().contains(stage));
        fusion.crash();
        gate.release();
    }
    let ran = caller.finish().exits(0);
    assert_eq!(ran.stdout, ANSWER);
    assert_eq!(stages.map(|stage| ran.stderr.matches(stage).count()), [1; 4], "{ran:?}");
    assert_answered_once(&fusion, [1, 1, 1, 2, 1]);
}

#[test]
fn a_run_keeps_its_models_and_its_answers_through_a_shutdown_a_new_configuration_and_a_clean() {
    let fusion = FusionHome::new();
    let gate = fusion.gate();
    fusion.before(JUDGE, &gate.wait());
    fusion.begin(&[]);
    fusion.await_progress("evaluator: comparing the answers");
    assert_eq!(fusion.http().post("/v1/clean", json!({})).json(200)["removed"], 3);
    fusion.run(&["shutdown"]).ok();
    fusion.configure("");
    gate.release();
    assert_answered_once(&fusion, [1; 5]);
    assert_eq!(fusion.notices().len(), 1);
}

#[test]
fn a_daemon_that_dies_at_the_same_step_of_every_child_still_gets_through() {
    for point in ["recorded", "settled"] {
        let fusion = FusionHome::new();
        let gate = fusion.gate();
        fusion.before(CANDIDATES[0], &gate.wait());
        fusion.begin(&[]);
        fusion.await_progress("candidates: 2 of 3 have answered");
        let manifest = fusion.folder().join("manifest.json");
        fusion.run(&["shutdown"]).ok();
        gate.release();
        let is_done = || serde_json::from_slice::<Value>(&fs::read(&manifest).unwrap()).unwrap()["state"] == "answered";
        let mut deaths = 0;
        while !is_done() {
            let daemon = fusion.command(&["serve"]).env("TASKWARD_CRASH_AT", point).begin();
            eventually("it dies, or the run is done", || !daemon.process.is_alive() || is_done());
            deaths += usize::from(!daemon.process.is_alive());
        }
        assert!(deaths >= 2, "{point}");
        assert_answered_once(&fusion, [1; 5]);
        assert_eq!(fusion.notices().len(), 1);
    }
}

/// Runs up to the merger's `script`, and then crashes one daemon at each of `points`.
fn die_after_the_merger(script: &str, points: [&str; 2]) -> FusionHome {
    let fusion = FusionHome::new();
    let gate = fusion.gate();
    fusion.before(MERGER, &format!("{}; {script}", gate.wait()));
    fusion.begin(&[]);
    fusion.await_progress("merger: writing the answer");
    fusion.run(&["shutdown"]).ok();
    gate.release();
    for point in points {
        fusion.command(&["serve"]).env("TASKWARD_CRASH_AT", point).run().exits(-9);
    }
    fusion
}

#[test]
fn an_answer_that_was_logged_just_before_a_crash_is_not_logged_again() {
    assert_answered_once(&die_after_the_merger(":", ["settled", "finished"]), [1; 5]);
}

#[test]
fn a_failure_that_was_only_recorded_is_reported_in_full_after_a_crash() {
    let run = die_after_the_merger("echo why >&2; exit 3", ["settled", "cause-recorded"]).result();
    assert_eq!((&run["status"], &run["exit_code"]), (&json!("failed"), &json!(1)));
    assert_has(run["reason"].as_str().unwrap(), "stage merger, slot 1, attempt 1");
    assert_eq!(run["output"], "The end of its stderr:\nwhy\n");
}

#[test]
fn a_file_that_a_crash_left_half_written_is_not_counted() {
    let fusion = FusionHome::new();
    let gate = fusion.gate();
    fusion.before(MERGER, &gate.wait());
    fusion.begin(&[]);
    fusion.await_progress("merger: writing the answer");
    let folder = fusion.folder();
    fusion.crash();
    fs::write(folder.join(".unfinished"), "half").unwrap();
    gate.release();
    assert_answered_once(&fusion, [1; 5]);
}

#[test]
fn kills_at_random_moments_repeat_no_child() {
    let rounds = if std::env::var_os("TASKWARD_LONG_TESTS").is_some() { 100 } else { 4 };
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..rounds {
        let fusion = FusionHome::new();
        fusion.begin(&[]);
        for _ in 0..20 {
            if fusion.status("run")["status"] != "running" {
                break;
            }
            // The pause picks the moment, and nothing depends on its length.
            std::thread::sleep(std::time::Duration::from_micros(random.u64(..30_000)));
            fusion.crash();
        }
        assert_answered_once(&fusion, [1; 5]);
        assert_eq!(fusion.notices().len(), 1);
    }
}

#[test]
fn a_manifest_of_a_later_version_fails_the_run_and_is_left_as_it_is() {
    let fusion = FusionHome::new();
    let (never, pids) = (fusion.gate(), fusion.pids());
    fusion.script(JUDGE, &format!("{}; {}", pids.publish("$$"), never.wait()));
    fusion.begin(&[]);
    pids.wait_for(1);
    let manifest = fusion.folder().join("manifest.json");
    fusion.crash();
    fs::write(&manifest, r#"{"version": 2}"#).unwrap();
    assert_has(fusion.result()["reason"].as_str().unwrap(), "manifest.json: it has version 2");
    pids.assert_gone();
    assert_eq!(fusion.manifest(), json!({"version": 2}));
}
