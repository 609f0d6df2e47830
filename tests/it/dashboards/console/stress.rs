//! The page with a lost daemon, a great many tasks, a flood, markup in every text, and another site beside it.

use std::io::Write;
use std::net::TcpListener;

use serde_json::json;

use super::browser::{Browser, END, ENTER};
use crate::support::Home;

#[test]
fn the_page_says_when_the_daemon_is_gone_and_catches_up_when_it_is_back() {
    let home = Home::new();
    let (gate, printed) = (home.gate(), home.pids());
    let line = format!("echo before; {}; echo meanwhile; {}; sleep 600", gate.wait(), printed.publish("$$"));
    home.start_with(&["--name", "survivor"], &line);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.shows("#lines > div", ["before"]);

    home.crash();
    page.shows("#link", ["Disconnected"]);
    page.mentions("#banner", "does not answer");
    page.shows(".task .name, button:disabled", ["survivor", "Stop", "Restart", "Rerun"]);
    gate.release();
    printed.wait_for(1);
    home.start_with(&["--name", "newcomer"], "sleep 600");
    page.shows(".task .name, button:disabled, #banner", ["survivor", "newcomer"]);
    page.shows("#lines > div", ["before", "meanwhile"]);

    // A hidden tab closes its streams, and opens them again when it is shown.
    page.call("/window/minimize", json!({}));
    page.until("document.hidden", json!(true));
    home.run(&["stop", "newcomer"]).ok();
    page.call("/window/maximize", json!({}));
    page.shows(".task .badge", ["Running", "Cancelled"]);
    page.shows("#lines > div", ["before", "meanwhile"]);

    home.run(&["console", "--close"]).ok();
    page.shows("#link", ["Signed out"]);
    page.shows(".task, #lines > div", []);
}

#[test]
fn ten_thousand_tasks_and_a_flood_of_output_leave_the_page_small_and_usable() {
    let home = Home::new();
    home.wait(&home.start_with(&["--name", "seed"], "true"));
    home.run(&["shutdown"]).ok();
    // Running this many would take a minute.
    let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10100)
        INSERT INTO tasks (id, session, name, status, settled_at, record)
        SELECT printf('%012x', i), session, 'copy', status, settled_at - i, json_set(record,
            '$.task.id', printf('%012x', i), '$.task.name', 'copy-' || i,
            '$.task.ended_at', strftime('%Y-%m-%dT%H:%M:%fZ', (settled_at - 1000 - i) / 1000.0, 'unixepoch'))
        FROM n, tasks";
    rusqlite::Connection::open(home.root().join("store.db")).unwrap().execute(copies, []).unwrap();

    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows("#count", ["10,000, the latest of 10,101"]);
    page.until("all('#timeline')[0].ariaLabel.split(' ran')[0]", json!("10,000 tasks"));
    page.press(END);
    page.shows("[aria-selected=true] .name", ["copy-9999"]);
    assert!(page.value("all('.row').length").as_u64().unwrap() < 50);

    let (gate, in_sight) = (home.gate(), page.value("texts('.task .name')"));
    home.start_with(&["--name", "flood"], &format!("echo ready; {}; seq 2000000; sleep 600", gate.wait()));
    page.shows("#count", ["10,001, the latest of 10,102"]);
    assert_eq!(page.value("texts('.task .name')"), in_sight);
    page.press(&["/flood", ENTER, ENTER].concat());
    page.shows("#lines > div", ["ready"]);
    gate.release();
    page.shows("#lines > :is(:first-child, :last-child)", ["1995001", "2000000"]);
    page.mentions("#gap", "Earlier output is left out");
    page.until("log.scrollHeight - log.scrollTop - log.clientHeight < 2", json!(true));
    page.value("log.scrollTo(0, 0)");
    page.shows("#follow", ["Jump to the end"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn markup_stays_text_and_a_page_on_another_port_can_neither_call_nor_frame_the_console() {
    const MARKUP: &str = "<b id=made onclick=x>'\"</b>";
    let home = Home::new();
    home.serve();
    let request = json!({
        "argv": ["sh", "-c", r#"printf '%s\033]8;;/link\a\n' "$0"; sleep 600"#, MARKUP],
        "session": MARKUP, "name": MARKUP, "description": MARKUP, "labels": {"key": MARKUP},
    });
    let id = home.http().start(request);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.shows("#sessions .name[title], .row .name, #name, #lines", [MARKUP; 5]);
    page.mentions("#facts", &format!("key={MARKUP}"));
    page.press("s");
    page.mentions("#question", MARKUP);
    assert_eq!(page.value("document.querySelectorAll('#made, a').length"), 0);
    assert_eq!(page.errors(), [""; 0]);
    let assign = "(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } })()";
    assert_eq!(page.value(assign), "TypeError");

    let console = page.value("location.origin + '/console/'").as_str().unwrap().to_owned();
    let site = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, html) = (format!("http://{}/", site.local_addr().unwrap()), format!("<iframe src='{console}'></iframe>"));
    std::thread::spawn(move || {
        for mut connection in site.incoming().flatten() {
            let _ = std::io::Read::read(&mut connection, &mut [0; 8192]);
            let _ = write!(connection, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{html}");
        }
    });
    page.go(&url);
    assert!(page.errors().iter().any(|error| error.contains("frame-ancestors")));
    let stop =
        format!("fetch('{console}api/tasks/{id}/stop', {{method: 'POST', mode: 'no-cors', credentials: 'include'}})");
    let read = format!("fetch('{console}api/overview', {{credentials: 'include'}})");
    assert_eq!(page.value(&format!("Promise.allSettled([{stop}, {read}]).then(all => all[1].status)")), "rejected");
    assert_eq!(page.value("localStorage.length"), 0);
    let task = home.status(&id);
    assert_eq!((&task["status"], &task["stopping"]), (&json!("running"), &json!(false)));
}
