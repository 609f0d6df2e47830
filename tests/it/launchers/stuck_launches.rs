//! Launches that cannot go on.

use super::*;
use crate::support::{HangingFolder, eventually};

with_launchers!([keeper, tmux, direct]: a_launch_goes_on_when_its_folder_recovers);

/// Queues a task behind another, so that its request is checked before `folder` hangs. Returns once its launch hangs.
fn launch_into_hang<'a>(rig: &'a Rig, folder: &HangingFolder, mut request: Value) -> Job<'a> {
    let gate = rig.gate();
    request["after"] = json!([rig.shell(&gate.wait()).id]);
    let job = rig.launch(request);
    folder.hang();
    gate.release();
    eventually("the launch hangs", || folder.has_blocked_caller());
    job
}

fn a_launch_goes_on_when_its_folder_recovers(rig: &Rig) {
    let Some(folder) = HangingFolder::mount(rig.dir().join("mount")) else { return };
    let job = launch_into_hang(rig, &folder, json!({"command": "echo ran", "cwd": folder.path()}));
    assert_eq!(job.log(), "");
    folder.recover();
    assert_eq!(job.output(), "ran\n");
}
