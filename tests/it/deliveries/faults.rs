//! Destinations that are down, slow, refusing or misconfigured.

use std::time::Duration;

use super::receiver::reply;
use super::*;

#[test]
fn one_that_hangs_or_refuses_delays_no_other_and_catches_up_in_order() {
    let (hung, down, well) = (Receiver::answering(|_| String::new()), Receiver::down(), Receiver::accepting());
    let stuck = webhook("hung", &hung.url(), "timeout = '1h'") + &webhook("down", &down.url(), "");
    let home = serving(&(stuck + &webhook("well", &well.url(), "")));
    let names = ["one", "two", "three"];
    names.iter().for_each(|name| succeed(&home, name));

    status_when(&home, "well", "delivered", 3);
    assert_eq!(status_when(&home, "hung", "backlog", 3)["state"], "sending");
    assert_says(status_when(&home, "down", "state", "retrying")["last_error"].as_str(), "Connection refused");
    let down = down.open(|_| reply("200 OK"));
    assert_eq!(status_when(&home, "down", "delivered", 3)["backlog"], 0);
    assert_eq!([down.subjects(), well.subjects()], [names, names]);
}

#[test]
fn an_attempt_ends_at_its_timeout_and_is_made_again() {
    let hung = Receiver::answering(|_| String::new());
    let home = serving(&webhook("hook", &hung.url(), "timeout = '300ms'"));
    succeed(&home, "one");
    let calls = hung.wait_for(2);
    assert_eq!(calls[0].body, calls[1].body);
    assert_says(status(&home, "hook")["last_error"].as_str(), "did not answer within 300ms");
}

#[test]
fn an_event_that_is_refused_for_what_it_is_is_given_up_and_any_other_is_retried() {
    let mut seen = std::collections::HashSet::new();
    let receiver = Receiver::answering(move |call| {
        reply(&if seen.insert(call.subject()) { format!("{} No", call.subject()) } else { "200 OK".into() })
    });
    let home = serving(&webhook("hook", &receiver.url(), ""));
    let (retried, rejected) = (["302", "401", "404", "408", "429", "500"], ["400", "413", "415", "422"]);
    retried.iter().chain(&rejected).chain(&["202"]).for_each(|code| succeed(&home, code));

    let status = status_when(&home, "hook", "delivered", retried.len() + 1);
    let twice = retried.iter().flat_map(|code| [*code; 2]);
    assert_eq!(receiver.subjects(), twice.chain(rejected).chain(["202"]).collect::<Vec<_>>());
    assert_eq!(status["given_up"], rejected.len());
    assert_says(status["last_error"].as_str(), "gave up event evt_");
}

#[test]
fn an_event_that_always_fails_is_given_up_in_time_and_the_next_arrives() {
    let receiver = Receiver::answering(|call| reply(if call.subject() == "poison" { "500 No" } else { "200 OK" }));
    let home = serving(&webhook("hook", &receiver.url(), "give_up_after = 0.3"));
    succeed(&home, "poison");
    succeed(&home, "next");
    assert_eq!(status_when(&home, "hook", "delivered", 1)["given_up"], 1);
    assert_eq!(receiver.subjects().pop().unwrap(), "next");
    eventually_some("it is logged", || home.served_stderr().find("gave up event"));
}

#[test]
fn no_retry_comes_before_retry_after() {
    let receiver = Receiver::answering(|_| reply("429 Slow Down\r\nRetry-After: 2"));
    let home = serving(&webhook("hook", &receiver.url(), ""));
    succeed(&home, "one");
    let calls = receiver.wait_for(2);
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(2));
}

#[test]
fn gone_disables_it_until_a_restart_and_loses_nothing() {
    let mut replies = [reply("410 Gone")].into_iter();
    let receiver = Receiver::answering(move |_| replies.next().unwrap_or_else(|| reply("200 OK")));
    let home = serving(&webhook("hook", &receiver.url(), ""));
    succeed(&home, "one");
    succeed(&home, "two");
    assert_says(status_when(&home, "hook", "state", "disabled")["last_error"].as_str(), "410 Gone");
    home.crash();
    home.serve();
    status_when(&home, "hook", "delivered", 2);
    assert_eq!(receiver.subjects(), ["one", "one", "two"]);
}

#[test]
fn a_bad_url_or_secret_disables_only_its_own_delivery() {
    let receiver = Receiver::accepting();
    let at = |keys: &str| format!("url = {:?}\n{keys}", receiver.url());
    let cases = [
        ("webhook", "url = 'file:///hook'\nsecret_file = 'hook.secret'".into(), "must begin with https://"),
        ("webhook", "url = 'hook'\nsecret_file = 'hook.secret'".into(), "url: expected one such as"),
        ("webhook", at(""), "needs `secret_file` or `secret_env`"),
        ("webhook", at("secret_file = 'absent'"), "absent is missing or empty"),
        ("webhook", at("secret_file = 'blank'"), "blank is missing or empty"),
        ("webhook", at("secret_file = '.'"), "cannot read"),
        ("webhook", at("secret_file = 'prose'"), "not base64"),
        ("webhook", at("secret_file = 'prefix'"), "not base64"),
        ("webhook", at("secret_env = 'UNSET'"), "secret_env: the variable is unset"),
        ("webhook", at("secret_env = 'A=B'"), "secret_env: the variable is unset"),
        ("ntfy", at(""), "topic: give"),
        ("ntfy", at("topic = 'a/b'"), "topic: give"),
        ("ntfy", at("topic = 'a'\ntoken_file = 'absent'"), "token_file:"),
        ("ntfy", at("topic = 'a'\ntoken_file = 'prose'"), "must be one line"),
    ];
    let tables = cases.iter().enumerate().map(|(number, (kind, keys, _))| table(&number.to_string(), kind, keys));
    let home = configured(&(tables.collect::<String>() + &webhook("well", &receiver.url(), "")));
    for (file, text) in [("blank", "\n"), ("prose", "two\nlines!"), ("prefix", "whsec_\n")] {
        fs::write(home.root().join(file), text).unwrap();
    }
    home.serve();
    succeed(&home, "one");
    for (number, (_, _, cause)) in cases.iter().enumerate() {
        let status = status_when(&home, &number.to_string(), "backlog", 1);
        assert_eq!(status["state"], "disabled");
        assert_says(status["last_error"].as_str(), cause);
        assert_says(trial(&home, &number.to_string()), cause);
        eventually_some("it is logged", || home.served_stderr().find(&format!("delivery \"{number}\" is disabled")));
    }
    status_when(&home, "well", "delivered", 1);
    assert_eq!(receiver.count(), 1);
}

#[test]
fn a_mended_delivery_gets_its_backlog_and_a_new_one_starts_from_now() {
    let (mended, added) = (Receiver::accepting(), Receiver::accepting());
    let home = serving(&webhook("mended", "file:///hook", ""));
    succeed(&home, "before");
    home.crash();
    home.configure(webhook("mended", &mended.url(), "") + &webhook("added", &added.url(), ""));
    home.serve();
    succeed(&home, "after");
    assert_eq!(added.wait_for(1)[0].subject(), "after");
    status_when(&home, "mended", "delivered", 2);
    assert_eq!(mended.subjects(), ["before", "after"]);
}

#[test]
fn no_secret_is_in_a_log_an_error_a_metric_or_a_task() {
    let echo = Receiver::answering(|call| {
        let echoed = format!("{} {:?}", call.line, call.headers);
        format!("HTTP/1.1 500 {}\r\nContent-Length: {}\r\n\r\n{echoed}", call.line, echoed.len())
    });
    let down = Receiver::down();
    let private = |url: String| url.replace("://", "://hush1:hush2@") + "/hush3?key=hush4";
    let tables = [
        webhook("echo", &private(echo.url()), ""),
        webhook("down", &private(down.url()), ""),
        webhook("scheme", &private(down.url().replace("http", "hush5")), ""),
        webhook("port", &private(down.url() + "hush6"), ""),
        table("ntfy", "ntfy", &format!("url = {:?}\ntoken_env = 'TOKEN'", private(echo.url()))),
        table("mistaken", "ntfy", &format!("url = {:?}\ntoken_env = 'tk_hush7'", private(echo.url()))),
        table("command", "command", "command = 'echo \"$TOKEN\" >&2; false hush8'"),
    ];
    let home = configured(&tables.concat());
    home.serve_as(home.command(&["serve"]).env("TOKEN", "tk_hush9").env("TASKWARD_LOG", "trace"));
    let task = finish(&home, json!({"command": "env"}));
    for name in ["echo", "down", "ntfy", "command"] {
        status_when(&home, name, "state", "retrying");
        eventually_some("it is logged", || home.served_stderr().find(&format!("delivery {name:?} failed")));
    }

    let trials = home.http().post("/v1/deliveries/test", json!({})).text();
    let [statuses, metrics] = ["/v1/deliveries", "/metrics"].map(|path| home.http().get(path).text());
    assert_says(Some(&metrics), "taskward_delivery_backlog{delivery=\"echo\"} 1");
    for shown in [trials, statuses, metrics, task.to_string(), home.served_stderr()] {
        assert!(!shown.contains("hush") && !shown.contains(&SECRET[6..20]), "{shown}");
    }
    let sent = |value: &str| echo.calls().iter().any(|call| call.headers["authorization"] == value);
    assert!(sent("Bearer tk_hush9") && sent("Basic aHVzaDE6aHVzaDI="));
}
