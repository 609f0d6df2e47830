use super::*;
use crate::support::Run;

/// A daemon whose `notify-send` is a script that writes down its arguments.
fn recording(keys: &str) -> Home {
    let home = configured(&table("desktop", "desktop", keys));
    // Written by a child: a file that this process had open for writing could still be busy in another test's fork.
    let write = "cat >notify-send && chmod +x notify-send";
    home.program("sh").args(["-c", write]).feed("#!/bin/sh\nprintf '%s\\0' \"$@\" >>shown\n").ok();
    home.serve_as(home.command(&["serve"]).env("PATH", home.dir()));
    home
}

/// The title and body of each notification, once there are `count`.
fn shown(home: &Home, count: usize) -> Vec<[String; 2]> {
    status_when(home, "desktop", "delivered", count);
    let recorded = fs::read_to_string(home.root().join("shown")).unwrap();
    let words: Vec<&str> = recorded.split_terminator('\0').collect();
    let text = |call: &[&str]| {
        assert_eq!(call[..2], ["--app-name=Taskward", "--"]);
        [call[2].to_owned(), call[3].to_owned()]
    };
    words.chunks(4).map(text).collect()
}

#[test]
fn names_and_output_stay_text() {
    let home = recording("");
    finish(&home, json!({"name": AWKWARD, "argv": ["/bin/sh", "-c", r"printf '%s\n' '<b>a&b</b>' 'C:\new'; exit 3"]}));
    let [title, body] = shown(&home, 1).remove(0);
    assert_eq!(title, format!("{AWKWARD} failed"));
    assert!(body.ends_with("\n&lt;b&gt;a&amp;b&lt;/b&gt;\nC:\\\\new"), "{body}");
}

#[test]
fn each_kind_of_event_has_a_title_and_a_short_body() {
    let home = recording("events = ['task.started', 'task.finished', 'turn.finished']");
    assert_eq!(trial(&home, "desktop"), None);
    let task = finish(&home, json!({"name": "build", "session": "ci", "command": "printf '%9000s' end"}));
    let turn = json!({"summary": "Mended it. ".repeat(99), "duration_secs": 90, "failed": true});
    home.http().post("/v1/notify", turn).json(200);

    let (titles, bodies): (Vec<_>, Vec<_>) = shown(&home, 3).into_iter().map(Into::into).unzip();
    assert_eq!(titles, ["Taskward test", "build started", "build succeeded", "Turn failed"]);
    assert_eq!(bodies[..2], ["This delivery works.", &format!("task {} · session ci", task["id"].as_str().unwrap())]);
    assert!(bodies[2].ends_with(" end") && bodies[3].starts_with("took 1m 30s\nMended it."), "{bodies:?}");
    assert!(bodies.iter().all(|body: &String| body.len() <= 300), "{bodies:?}");
}

#[test]
fn without_notify_send_the_error_says_to_install_it() {
    let home = configured(&table("desktop", "desktop", ""));
    home.serve_as(home.command(&["serve"]).env("PATH", home.dir()));
    assert_says(trial(&home, "desktop"), "cannot find notify-send; install it");
}

#[test]
fn a_match_is_shown_with_its_lines_even_of_a_task_with_no_notice() {
    let home = recording("events = ['task.matched', 'task.finished']");
    let command = "printf 'fine\\nerror: one\\n'";
    let task = finish(&home, json!({"name": "site", "command": command, "watch": ["error"], "notify": false}));
    let [title, body] = shown(&home, 1).remove(0);
    assert_eq!(title, "site matched its watch");
    assert_eq!(body, format!("task {}\nerror: one", task["id"].as_str().unwrap()));
}
