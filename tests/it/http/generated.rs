//! A client that `openapi-python-client` generates from the daemon's own document.

use std::fs;

use super::served;
use crate::support::{Run, require};

const PYTHON: &str = "openapi-python";
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/http/generated.py");

#[test]
fn a_client_is_generated_with_no_warning_and_runs_a_task() {
    if !require(PYTHON, "it with .ci/install-openapi-tools, and put target/ci-tools/bin on PATH") {
        return;
    }
    let (home, api) = served();
    fs::write(home.dir().join("openapi.json"), api.get("/openapi.json").text()).unwrap();
    // The usual hooks only format the code.
    fs::write(home.dir().join("config.json"), r#"{"post_hooks": []}"#).unwrap();
    home.program(PYTHON)
        .args(["-m", "openapi_python_client", "generate", "--fail-on-warning", "--meta", "none"])
        .args(["--path", "openapi.json", "--config", "config.json", "--output-path", "taskward_client"])
        .run()
        .ok();

    let socket = home.root().join("api.sock");
    let id = home.program(PYTHON).arg(SCRIPT).arg(socket).env("PYTHONPATH", home.dir()).run().ok();
    assert_eq!(home.status(id.trim_end())["exit_code"], 3);
}
