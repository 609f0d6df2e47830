//! The adapters' own tests, in TypeScript: the real pi and OpenCode, offline, with a scripted model.

use crate::support::{BINARY, Home, require};

const NODE: &str = "agent-hosts-node";

fn run_tests(file: &str) {
    if require(NODE, "it with .ci/install-agent-hosts, and put target/ci-tools/bin on PATH") {
        let (home, path) = (Home::new(), format!("{}/clients/{file}", env!("CARGO_MANIFEST_DIR")));
        // On a loaded machine a whole file may take longer than a hang. Each of its waits has a limit of its own.
        let ran =
            home.program(NODE).arg("--test-reporter=spec").arg(path).env("TASKWARD_BIN", BINARY).output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
        assert!(ran.status.success() && stdout.contains('✔'), "{stdout}{stderr}");
    }
}

#[test]
fn hook_install_writes_and_removes_the_adapters() {
    run_tests("adapter/test/install.test.ts");
}

#[test]
fn pi_gets_tools_commands_and_wake_ups_under_its_own_guards() {
    run_tests("pi/test/pi.test.ts");
}

#[test]
fn opencode_gets_tools_and_wake_ups_under_its_own_rules() {
    run_tests("opencode/test/opencode.test.ts");
}

#[test]
fn every_command_of_a_shell_line_is_found_for_opencodes_rules() {
    run_tests("opencode/test/shell-line.test.ts");
}
