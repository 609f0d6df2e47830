//! The Python and Node clients' own suites, which test each line of clients/behaviours.txt with this build.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{BINARY, Released, require, skip};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");
const ADVICE: &str = "it with .ci/install-client-tools, and put target/ci-tools/bin on PATH";

/// With no time limit, as each of a suite's tests has its own.
#[track_caller]
fn passes(suite: &mut Command) {
    suite.env("TASKWARD_BIN", BINARY).stdin(Stdio::null());
    if let Some(released) = Released::get() {
        suite.env("TASKWARD_RELEASED_BIN", &released.program);
    }
    let output = suite.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{suite:?} failed:\n{stdout}\n{stderr}");
}

#[track_caller]
fn pytest(selection: &str) {
    if require("client-python", ADVICE) {
        let mut suite = Command::new("client-python");
        suite.current_dir(Path::new(CLIENTS).join("python/tests"));
        passes(suite.args(["-B", "-m", "pytest", "-q", "-k", selection]));
    }
}

#[test]
fn the_blocking_python_client_has_every_behaviour() {
    pytest("blocking");
}

#[test]
fn the_asyncio_python_client_has_every_behaviour() {
    pytest("asyncio");
}

#[test]
fn the_clients_are_in_step_with_the_openapi_document_and_the_list_of_behaviours() {
    pytest("not blocking and not asyncio");
}

#[test]
fn the_node_client_has_every_behaviour() {
    let package = Path::new(CLIENTS).join("node");
    if !package.join("node_modules").exists() {
        skip(&format!("the Node client's compiler is missing: install {ADVICE}"));
    } else if require("npm", "Node.js 20 or later") {
        passes(Command::new("npm").current_dir(package).args(["test", "--silent"]));
    }
}
