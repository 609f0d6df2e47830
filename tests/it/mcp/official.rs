//! The scenarios of client.py, with each major version of the official Python client.

use crate::support::{BINARY, Home, Run, require};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/client.py");

fn play(scenario: &str) {
    for (python, revision) in [("mcp1-python", "2025-11-25"), ("mcp2-python", "2026-07-28")] {
        if require(python, "it with .ci/install-mcp-tools, and put target/ci-tools/bin on PATH") {
            let home = Home::new();
            let printed = home.program(python).args([SCRIPT, BINARY, scenario]).run().ok();
            assert_eq!(printed, format!("{scenario} passed on {revision}\n"));
            assert_eq!(home.run(&["list", "--json"]).json()["running"], 0);
        }
    }
}

#[test]
fn the_official_clients_run_a_build_to_its_notice() {
    play("build");
}

#[test]
fn the_official_clients_start_a_server_await_its_port_fetch_a_page_and_stop_it() {
    play("server");
}

#[test]
fn the_official_clients_converse_with_a_repl_on_a_terminal() {
    play("repl");
}
