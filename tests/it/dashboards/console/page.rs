//! The page, as its user meets it.

use std::fs;

use serde_json::json;

use super::browser::{Browser, DOWN, END, ENTER, ESCAPE, TAB};
use crate::dashboards::DELIVERIES;
use crate::http::address;
use crate::support::Home;

#[test]
fn an_empty_page_fills_as_tasks_run_and_polls_only_for_usage() {
    let home = Home::with_config(DELIVERIES);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".empty h3", ["No tasks yet"]);
    assert_eq!(page.value("location.hash + document.cookie"), "");
    let counting = "new Proxy(fetch, {apply: (f, _, it) => (calls += it[0] !== 'api/usage', f(...it))})";
    page.value(&format!("(window.calls = 0, window.fetch = {counting}, 0)"));

    home.http().put("/v1/sessions/web", json!({"slots": 1})).json(200);
    for (session, name) in [("web", "server"), ("web", "later"), ("api", "build")] {
        home.start_with(&["--session", session, "--name", name], "sleep 600");
    }
    home.wait(&home.start_with(&["--name", "lint"], "head -c 2048 /dev/zero; exit 3"));
    page.shows(".row .name", ["api", "build", "web", "server", "later", "Finished", "lint"]);
    page.shows(".row .badge", ["Running", "Running", "Queued", "Failed"]);
    page.shows(".row .tag", ["exit 3"]);
    page.shows(".gauge p", ["2 of 256", "1 of 10,000", "2 KiB of 10 GiB", "1 of 1 finished"]);
    page.shows("#deliveries .badge", ["Healthy", "Retrying"]);
    page.shows("#deliveries .note", ["1 delivered", "0 delivered, 1 waiting"]);
    page.until("all('#timeline')[0].ariaLabel.split(' ran')[0]", json!("3 tasks"));

    page.click("#sessions [value=web]");
    page.shows(".row .name", ["web", "server", "later"]);
    page.shows(".gauge p", ["1 of 1", "1 of 10,000", "0 B of 1 GiB", "0 of 0 finished"]);
    page.click("#filter [value=problems]");
    page.shows(".empty h3", ["No task matches"]);
    page.click("#filter [value=all]");
    assert_eq!(page.value("calls"), 0);

    // Both bars end at the present, and the running task's is just above the middle of the only lane.
    page.shows(".row .name", ["web", "server", "later"]);
    page.click_at(
        "(({right, y, height}) => [right - 15, y + (height - 22) / 2 - 10])(timeline.getBoundingClientRect())",
    );
    page.shows("#name", ["server"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn by_keyboard_a_log_is_followed_in_colour_and_its_task_is_stopped_and_run_again() {
    let (home, colour) = (Home::new(), "getComputedStyle(all('#lines span')[0]).color");
    let gate = home.gate();
    let line = format!(r"printf '\033[31mred\033[0m plain\n10%%'; {}; printf '\r99%%\nlast\n'; sleep 600", gate.wait());
    let bystander = home.start_with(&["--name", "bystander"], "sleep 600");
    let id = home.start_with(&["--name", "painter"], &line);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.press("/paint");
    page.shows(".task .name", ["painter"]);
    page.press(&[DOWN, ENTER].concat());
    page.shows("#lines > div, #open-line", ["red plain", "10%"]);
    assert_eq!(page.value(&format!("[document.activeElement.id, {colour}]")), json!(["log", "rgb(247, 118, 126)"]));
    gate.release();
    page.shows("#lines > div, #open-line", ["red plain", "99%", "last", ""]);

    page.press("s");
    page.shows("#question", ["Stop painter?"]);
    page.press(ESCAPE);
    page.shows("#question", []);
    assert_eq!(home.status(&id)["stopping"], false);
    page.press(&["s", ENTER].concat());
    page.shows("#status", ["Cancelled"]);
    assert_eq!([&home.status(&id)["status"], &home.status(&bystander)["status"]], ["cancelled", "running"]);

    page.press(&["r", ENTER].concat());
    page.shows("#status", ["Running"]);
    page.shows("#lines > div, #open-line", ["red plain", "10%"]);
    let again = home.status("painter")["id"].as_str().unwrap().to_owned();
    assert!(again != id && page.value("location.hash") == format!("#search=paint&task={again}"));
    home.run(&["admission", "off"]).ok();
    page.mentions("#banner", "Admission is off");
    page.press(&["r", ENTER].concat());
    page.mentions("#toast", "Cannot rerun painter");

    page.press(ESCAPE);
    page.shows("#name", []);
    assert_eq!(page.value("document.activeElement.id"), "list");
}

#[test]
fn on_the_listen_port_the_page_asks_for_the_token_and_keeps_its_theme() {
    let home = Home::with_config("[http]\nlisten = \"127.0.0.1:0\"");
    home.serve();
    let id = home.start_with(&["--stderr", "separate"], "echo out; echo err >&2");
    let Some(page) = Browser::start(&home) else { return };
    page.go(&format!("http://{}/console#task={id}", address(&home, "listen")));
    page.shows("#door button", ["Sign in"]);
    page.press(&[TAB, TAB, TAB, "wrong", ENTER].concat());
    page.shows("#door-reason", ["That token is wrong."]);
    page.press(&[fs::read_to_string(home.root().join("token")).unwrap().trim(), ENTER].concat());
    page.shows("#lines", ["out"]);
    page.click("#stream [value=stderr]");
    page.shows("#lines", ["err"]);

    let ground = "getComputedStyle(document.documentElement).backgroundColor";
    let (light, dark) = (json!("rgb(245, 246, 248)"), json!("rgb(14, 17, 22)"));
    let prefer = |scheme: &str| {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        page.call("/goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": params}));
    };
    prefer("light");
    page.until(ground, light.clone());
    prefer("dark");
    page.until(ground, dark);
    page.press("t");
    page.call("/refresh", json!({}));
    page.shows("#lines", ["err"]);
    page.until(ground, light);
}

#[test]
fn what_a_task_waits_for_its_attempts_and_its_children_are_shown() {
    let model = "\"sleep 600\"";
    let home = Home::with_config(format!(
        "[fusion]\ncandidates = [{model}, {model}, {model}]\nevaluator = {model}\nmerger = {model}"
    ));
    let gate = home.gate();
    let line = format!("if [ -e ran ]; then {}; fi; touch ran; exit 3", gate.wait());
    home.start_with(&["--name=flaky", "--restart=failure", "--restart-max=1", "--restart-backoff=0s"], &line);
    home.start_with(&["--name=deploy", "--after=flaky"], "true");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".task :is(.badge, .name, .tag)", ["Running", "flaky", "attempt 2", "Waiting", "deploy", "after flaky"]);
    page.press(&[END, ENTER].concat());
    page.click("#facts a");
    page.shows("#name", ["flaky"]);
    page.mentions("#facts", "Attempt2 of 2");
    page.mentions("#facts", "Previous attemptFailed: exited with code 3");
    gate.release();
    page.until("texts('.task .badge').sort()", json!(["Failed", "Skipped"]));

    let run = home.run(&["fusion", "--background", "why?"]).ok();
    page.until("all('.task .nested').length", json!(3));
    page.shows(".task .note", [home.status(run.trim())["progress"].as_str().unwrap()]);
    page.click(".task");
    page.until("all('#facts a').length", json!(3));
    page.click("#facts a");
    page.mentions("#facts", "Part of");
    page.click("#facts a");
    page.until("all('#facts a').length", json!(3));
    page.click("#stop");
    page.click("#yes");
    page.until("texts('.task .badge').slice(0, 4)", json!(vec!["Cancelled"; 4]));
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
#[cfg(feature = "fleet")]
fn a_pooled_task_shows_its_node_and_its_log_and_is_restarted_and_stopped() {
    let Some(nats) = crate::fleet::Nats::start() else { return };
    let home = crate::fleet::node(&nats, "laptop", "");
    let Some(page) = Browser::signed_in(&home) else { return };
    home.start_with(&["--pool", "build"], "echo far away; sleep 600");
    page.shows(".row .tag", ["pool build"]);
    page.shows(".task .note", ["waits for a node of the pool build"]);
    page.click(".task");
    let _worker = crate::fleet::node(&nats, "one", "pools = ['build']");
    page.shows(".row .tag", ["on one"]);
    page.mentions("#facts", "one");
    page.mentions("#lines", "far away");
    page.press("faway");
    page.click("#excerpt a");
    page.shows(".target .text", ["far away"]);
    page.click("#restart");
    page.click("#yes");
    page.shows(".row .badge, #status, #excerpt", ["Running", "Cancelled", "Running"]);
    page.click("#stop");
    page.click("#yes");
    page.shows(".row .badge", ["Cancelled", "Cancelled"]);
}

#[test]
#[cfg(feature = "fleet")]
fn a_task_on_a_silent_node_is_a_problem_until_the_node_is_back() {
    let Some(nats) = crate::fleet::Nats::start() else { return };
    let home = crate::fleet::node(&nats, "laptop", "silence = '2s'");
    let worker = crate::fleet::node(&nats, "one", "pools = ['build']");
    let Some(page) = Browser::signed_in(&home) else { return };
    home.start_with(&["--pool", "build"], "echo far away; sleep 600");
    page.click(".task");
    page.shows("#status, #lines > div", ["Running", "far away"]);
    page.click("#filter [value=problems]");
    worker.crash();
    page.shows(".task .badge", ["Unreachable"]);
    worker.serve();
    page.shows(".task .badge, #status, #log-state, #lines > div", ["Running", "Following", "far away"]);
}
