//! A fleet in which some nodes run the released program, and others today's.

use serde_json::json;

use super::data_loss::{assert_each_runs_once, restart_without_messages, run_five, submit};
use super::*;
use crate::support::Released;

/// A laptop and a worker, for each choice of which of them runs the release.
fn mixed_fleets() -> impl Iterator<Item = (Nats, Home, Home)> {
    ["laptop", "one"].into_iter().filter_map(|released_node| {
        let (released, nats) = (Released::get()?, Nats::start()?);
        let [laptop, worker] = [("laptop", SHORT_SILENCE), ("one", ONE_SLOT)].map(|(name, rest)| {
            let home = configured(&[&nats], name, rest);
            if name == released_node {
                released.serve(&home)
            } else {
                home.serve()
            };
            await_metric(&home, "connected", 1);
            home
        });
        Some((nats, laptop, worker))
    })
}

#[test]
fn results_logs_watches_stops_and_drains_pass_between_releases() {
    for (_nats, laptop, worker) in mixed_fleets() {
        let (gate, runs) = (laptop.gate(), RunLog::new(&laptop));
        let line = format!("seq 100000; {}; exit 6", gate.wait());
        let task = laptop.start_with(&["--pool", "build", "--watch", "^77777$"], &line);
        assert_eq!(laptop.run(&["wait", &task, "--for", "^100000$", "--json"]).json()["matched"], "100000");
        eventually("the match arrives", || notices(&laptop, "default").iter().any(|it| it["output"] == "77777\n"));
        let queued = laptop.start_with(POOL, &runs.add("queued"));
        laptop.run(&["stop", &queued]);
        await_field(&laptop, &queued, "status", "cancelled");
        gate.release();
        assert_eq!((laptop.wait(&task), laptop.log(&task).lines().count()), (6, 100_000));

        let stopped = running(&laptop, "sleep 600");
        laptop.run(&["stop", &stopped]);
        let result = await_field(&laptop, &stopped, "status", "cancelled");
        assert_eq!(json!([result["node"], result["reason"]]), json!(["one", "stopped on request"]));
        let refused = laptop.start_with(&["--pool", "build", "--cwd", "/no/such/folder"], "true");
        assert_says(await_field(&laptop, &refused, "status", "failed")["reason"].as_str().unwrap(), "/no/such/folder");

        laptop.run(&["fleet", "drain", "one"]).ok();
        assert_eq!(metric(&worker, "drained"), 1);
        assert_eq!([&laptop, &worker].map(|home| metric(home, "set_aside_total")), [0, 0]);
        assert!(runs.lines().is_empty());
    }
}

#[test]
fn one_node_of_todays_program_is_enough_to_replace_a_consumer_that_skips_requests() {
    for (mut nats, laptop, worker) in mixed_fleets() {
        run_five(&laptop, &nats);
        worker.run(&["fleet", "drain"]).ok();
        restart_without_messages(&mut nats, "TASKWARD_WORK", &laptop);
        let runs = RunLog::new(&laptop);
        let tasks = submit(&laptop, &runs, 3);
        await_metric(&worker, "connected", 1);
        worker.run(&["fleet", "drain", "--undo"]).ok();
        assert_each_runs_once(&laptop, &runs, &tasks);
    }
}
