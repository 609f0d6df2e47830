use serde_json::json;

use super::host::{Host, assert_says, await_end, pending, words};
use crate::support::{Home, eventually_some};

const CHANNEL: &str = "notifications/claude/channel";

/// The tasks that have been announced, once `last` is among them.
fn announced_up_to(host: &Host, last: &str) -> Vec<String> {
    eventually_some("the task is announced", || {
        let messages = host.notifications(CHANNEL);
        let tasks: Vec<_> = messages.iter().map(|message| words(&message["meta"]["task_id"]).to_owned()).collect();
        tasks.iter().any(|task| task == last).then_some(tasks)
    })
}

#[test]
fn each_notice_that_may_wake_is_announced_once_and_stays_in_the_inbox() {
    let home = Home::new();
    let earlier = home.start("exit 4");
    await_end(&home, &earlier);
    let host = Host::initialized(&mut home.command(&["mcp", "--channel"]), "claude-code");
    assert_eq!(host.response(1)["result"]["capabilities"]["experimental"], json!({"claude/channel": {}}));
    announced_up_to(&host, &earlier);
    let message = &host.notifications(CHANNEL)[0];
    assert_eq!(message["meta"], json!({"task_id": earlier, "status": "failed", "event": "task.finished"}));
    assert_says(words(&message["content"]), "bg_wait");

    let quiet =
        [&["--no-wake"][..], &["--no-notify"], &["--session", "other"]].map(|flags| home.start_with(flags, "true"));
    quiet.iter().for_each(|task| await_end(&home, task));
    home.run(&["run", "--wait", "--", "true"]).ok();
    let last = home.start("true");
    assert_eq!(announced_up_to(&host, &last), [earlier.as_str(), &last]);
    assert_eq!(pending(&home, "default"), [earlier.as_str(), &quiet[0], &last]);
}

#[test]
fn a_wake_up_is_promised_only_where_the_channel_is_known_to_be_on() {
    let home = Home::new();
    let gate = home.gate();
    let guidance = |host: &mut Host, wake: bool| {
        words(&host.call("bg_run", json!({"command": gate.wait(), "wake": wake}))["guidance"]).to_owned()
    };
    let mut on = Host::initialized(&mut home.command(&["mcp", "--channel"]), "claude-code");
    assert_says(&guidance(&mut on, true), "you will be woken");
    assert_says(&guidance(&mut on, false), "Nothing will tell you");
    let mut stateless = Host::stateless(&mut home.command(&["mcp", "--channel"]));
    assert_says(&guidance(&mut stateless, true), "Nothing will tell you");

    let mut perhaps = Host::initialized(&mut home.command(&["mcp"]), "claude-code");
    assert_says(&guidance(&mut perhaps, true), "Nothing will tell you");
    let mut other = Host::new(&home);
    guidance(&mut other, true);
    announced_up_to(&perhaps, &home.start("true"));
    assert!(stateless.notifications(CHANNEL).is_empty() && other.notifications(CHANNEL).is_empty());
}

#[test]
fn the_channel_outlasts_a_crash_and_sleeps_through_a_shutdown() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    let host = Host::initialized(&mut home.command(&["mcp", "--channel"]), "claude-code");
    let gate = home.gate();
    let first = home.start("true");
    announced_up_to(&host, &first);
    let second = home.start(&gate.wait());
    home.crash();
    gate.release();
    announced_up_to(&host, &second);

    home.run(&["shutdown"]).ok();
    let descriptors = format!("/proc/{}/fd", host.server.process.pid);
    eventually_some("the server sleeps until a daemon is started", || {
        let mut targets = std::fs::read_dir(&descriptors).unwrap().filter_map(|fd| fd.ok()?.path().read_link().ok());
        targets.find(|target| target.ends_with("anon_inode:inotify"))
    });
    assert_eq!(home.daemon_pid(), None);
    let third = home.start("true");
    assert_eq!(announced_up_to(&host, &third), [first, second, third]);
}
