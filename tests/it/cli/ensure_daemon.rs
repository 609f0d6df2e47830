//! The verb by which the client libraries start and find the daemon.

use crate::support::Home;

#[test]
fn it_starts_a_daemon_and_reconnects_after_a_crash_but_not_after_a_shutdown() {
    let home = Home::new();
    let found = home.run(&["ensure-daemon"]).json();
    assert_eq!(found["socket"], home.root().join("api.sock").to_str().unwrap());
    assert_eq!(found["api_level"], home.http().get("/healthz").json(200)["api_level"]);

    home.crash();
    assert_eq!(home.run(&["ensure-daemon", "--reconnect"]).json(), found);
    home.run(&["shutdown"]).ok();
    assert!(home.run(&["ensure-daemon", "--reconnect"]).exits(125).stderr.contains("shut down"));
    assert_eq!(home.daemon_pid(), None);
}
