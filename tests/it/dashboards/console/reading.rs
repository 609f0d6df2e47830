//! Reading a log: following it, searching it, and going to its errors.

use serde_json::json;

use super::browser::{Browser, END, ENTER, ESCAPE, UP};
use crate::support::Home;

const BELOW: &str = "(log.scrollHeight - log.scrollTop - log.clientHeight)";
/// The text of the first line in sight.
const TOP_LINE: &str =
    "all('#lines > div').find(it => it.getBoundingClientRect().top >= log.getBoundingClientRect().top).textContent";

fn is_in_sight(selector: &str) -> String {
    format!(
        "all('{selector}').map(it => it.getBoundingClientRect())
            .map(({{x, y}}) => document.elementFromPoint(x + 9, y + 9)?.closest('{selector}') != null).join() === 'true'"
    )
}

fn await_more_lines(page: &Browser, count: u64) {
    let before = page.value("lines.childElementCount").as_u64().unwrap();
    page.until(&format!("lines.childElementCount >= {}", before + count), json!(true));
}

#[test]
fn the_reader_of_a_growing_log_keeps_their_place() {
    let home = Home::new();
    home.start("seq 200; for n in $(seq 201 9000); do echo $n; sleep 0.05; done");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.shows("#log-state", ["Following"]);
    page.until("log.scrollTop > 0", json!(true));

    // Less than a line, as a slow scroll moves.
    page.wheel("#log", -5);
    page.shows("#log-state, #follow", ["Paused", "Jump to the end"]);
    page.until(&format!("{BELOW} > 900"), json!(true));
    let place = page.value("log.scrollTop").as_f64().unwrap();
    await_more_lines(&page, 10);
    assert_eq!(page.value("log.scrollTop"), place);
    page.wheel("#log", 120);
    page.until(&format!("Math.round(log.scrollTop - {place})"), json!(120));
    await_more_lines(&page, 10);
    assert_eq!(
        page.value(&format!("[Math.round(log.scrollTop - {place}), texts('#log-state')]")),
        json!([120, ["Paused"]])
    );

    home.crash();
    page.shows("#log-state", ["Reconnecting"]);
    home.serve();
    page.shows("#log-state", ["Paused"]);
    await_more_lines(&page, 10);
    let wrong_lines = "texts('#lines > div').filter((text, at) => text !== String(at + 1))";
    assert_eq!(page.value(&format!("[Math.round(log.scrollTop - {place}), {wrong_lines}]")), json!([120, []]));

    page.click("#follow");
    page.shows("#log-state, #follow", ["Following"]);
    page.press(UP);
    page.until(&format!("{BELOW} > 300"), json!(true));
    page.shows("#log-state", ["Paused"]);
    page.press(END);
    page.shows("#log-state", ["Following"]);
    page.until(&format!("{BELOW} < 2"), json!(true));
}

#[test]
fn a_flood_does_not_take_the_readers_place_and_scrolling_to_the_end_follows_again() {
    let home = Home::new();
    let gate = home.gate();
    home.start(&format!("seq 300; {}; seq 301 200000; sleep 600", gate.wait()));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.shows("#lines > :last-child", ["300"]);
    page.value("log.scrollTo(0, 0)");
    page.shows("#log-state", ["Paused"]);
    page.value("log.scrollTo(0, 1e6)");
    page.shows("#log-state", ["Following"]);
    page.value("log.scrollTo(0, 0)");
    page.shows("#log-state", ["Paused"]);

    gate.release();
    page.mentions("#log-note", "to keep your place");
    assert_eq!(page.value(TOP_LINE), "1");
    page.click("#follow");
    page.shows("#lines > :last-child, #log-note", ["200000"]);
}

#[test]
fn each_error_of_a_failure_leads_to_its_line() {
    let home = Home::new();
    let line =
        "seq 1000; echo 'error: <b>no</b> such file'; seq 100000; seq 500 >&2; echo 'fatal: gave up' >&2; exit 1";
    home.wait(&home.start_with(&["--stderr=separate"], line));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.until("all('#errors button').length", json!(2));
    page.mentions("#errors", "error: <b>no</b> such file");
    page.click("#errors button");
    page.shows(".target > *", ["1001", "error: <b>no</b> such file"]);
    page.until(&is_in_sight(".target"), json!(true));

    let numbers = "(all => [all[0], all.at(-1), all.length])(texts('#excerpt .number').map(Number))";
    page.until(numbers, json!([981, 1180, 200]));
    page.click("#excerpt > button:first-child");
    page.until(numbers, json!([781, 1180, 400]));
    page.click("#excerpt > button:last-child");
    page.until(numbers, json!([781, 1380, 600]));

    page.click("#errors button:last-child");
    page.shows("#stream :has(:checked), .target > *", ["stderr", "501", "fatal: gave up"]);
    page.click("#follow");
    page.shows("#excerpt, #lines > :last-child", ["fatal: gave up"]);
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn a_search_covers_the_whole_log_and_each_match_leads_to_its_line() {
    let home = Home::new();
    home.wait(&home.start("echo 'first <i>A.b(</i>'; echo 'aXb('; seq 100000; echo 'last a.B('"));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.mentions("#gap", "Earlier output is left out");
    page.press("fa.b(");
    page.shows("#log-state, #excerpt :is(.number, mark)", ["2 matching lines", "1", "A.b(", "100003", "a.B("]);
    page.click("#excerpt a");
    page.shows("#log-state, .target .text", ["At line 1", "first <i>A.b(</i>"]);
    page.call("/refresh", json!({}));
    page.shows(".target mark", ["A.b("]);
    page.click("#matches");
    page.shows("#log-state", ["2 matching lines"]);

    page.press(&["f", END, "x"].concat());
    page.shows("#excerpt", ["No line has “a.b(x”."]);
    page.press(ESCAPE);
    page.shows("#excerpt, #lines > :last-child", ["last a.B("]);
    page.press(&["f9", ENTER].concat());
    page.shows("#log-state", ["40,951 matching lines"]);
    let shown = page.value("all('#excerpt a').length");
    page.click("#excerpt > button");
    page.until(&format!("all('#excerpt a').length > {shown}"), json!(true));
    assert_eq!(page.errors(), [""; 0]);
}

#[test]
fn an_empty_stdout_points_to_stderr_and_a_very_long_line_is_shown() {
    let home = Home::new();
    home.wait(&home.start(r"head -c 400000 /dev/zero | tr '\0' x; echo END; echo after"));
    home.wait(&home.start_with(&["--stderr=separate"], "echo oops >&2"));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.shows("#log-note", ["It printed nothing on stdout. Its stderr has 5 B."]);
    page.press("foops");
    page.shows("#excerpt", ["No line of stdout has “oops”."]);
    page.click("#follow");
    page.press("j");
    page.until("lines.textContent.slice(-10)", json!("xxENDafter"));
    page.until("lines.textContent.length > 250000", json!(true));
    page.mentions("#gap", "Earlier output is left out");
}

#[test]
fn text_on_a_coloured_background_can_be_read() {
    let home = Home::new();
    home.start(r"printf '\033[47mlight\033[0m \033[30;48;2;0;0;90mdark\033[0m \033[31;48;2;0;0;0mred\033[0m \033[38;5;232mblack\033[0m\n'");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    let colours = json!(["rgb(0, 0, 0)", "rgb(255, 255, 255)", "rgb(247, 118, 126)", "rgb(211, 217, 227)"]);
    page.until("all('#lines span').map(span => getComputedStyle(span).color)", colours);
}

#[test]
fn errors_that_follow_each_other_get_a_jump_each_also_after_a_reconnect() {
    let home = Home::new();
    home.wait(&home.start(r"printf 'error: one\n --> a.rs:1\n\nerror: two\n --> a.rs:2\n'; exit 1"));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.shows(".task .badge", ["Failed"]);
    home.crash();
    page.shows("#link", ["Disconnected"]);
    page.click(".task");
    page.mentions("#errors", "the daemon did not answer");
    home.serve();
    page.shows("#errors button > *", ["Line 1", "error: one\n --> a.rs:1", "Line 4", "error: two\n --> a.rs:2"]);
}

#[test]
fn a_log_that_drops_its_front_says_so_and_never_opens_the_wrong_line() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("echo first; seq 30000; echo 'a\u{2028}mark'; {}; seq 30000; echo last; sleep 600", gate.wait());
    home.start_with(&["--overflow=keep_tail", "--task-bytes=64KiB"], &line);
    let Some(page) = Browser::signed_in(&home) else { return };
    page.click(".task");
    page.mentions("#lines > :last-child", "mark");
    page.mentions("#gap", "The log has dropped its first");
    page.press("ffirst");
    page.shows("#excerpt", ["No line that is still kept has “first”."]);
    page.click("#follow");
    page.press("fmark");
    page.shows("#excerpt mark", ["mark"]);

    gate.release();
    page.until("lines.lastChild.textContent", json!("last"));
    page.click("#excerpt a");
    page.mentions("#excerpt", "its lines have new numbers");
}
