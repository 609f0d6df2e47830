//! Small screens, and reaching everything by keyboard.

use serde_json::json;

use super::browser::{Browser, END, ENTER, ESCAPE, TAB};
use crate::support::Home;

#[test]
fn at_360_pixels_names_are_whole_and_every_button_is_on_the_screen() {
    let home = Home::new();
    let long = "integration-tests-of-the-payment-service-against-the-staging-database";
    home.start_with(&["--name", long, "--lock=db"], "sleep 600");
    home.start_with(&["--name=build-backend", "--lock=db"], "true");
    home.wait(&home.start_with(&["--name=build-frontend"], "exit 101"));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.resize(360, 740);
    let uncut =
        "all('.task :is(.name, .tag), #name').filter(it => it.scrollWidth <= it.clientWidth).map(it => it.textContent)";
    page.until(uncut, json!(["build-backend", "build-frontend", "exit 101"]));
    page.click(".task");
    page.until(&format!("{uncut}.at(-1)"), json!(long));
    let is_outside = "it => (box => box.left < 0 || box.right > 360)(it.getBoundingClientRect())";
    assert_eq!(page.value(&format!("all('button, input').filter({is_outside}).length")), 0);
}

#[test]
fn a_panel_over_the_list_keeps_the_focus_and_leaves_the_banner_in_sight() {
    let home = Home::new();
    home.start("sleep 600");
    let Some(page) = Browser::signed_in(&home) else { return };
    page.resize(1000, 700);
    page.click(".task");
    page.until("document.activeElement.id", json!("log"));
    for key in [[TAB; 14].as_slice(), &["j", "/"]].concat() {
        page.press(key);
        assert_eq!(page.value("document.activeElement.closest('main, aside')"), json!(null));
    }
    page.click_at("[100, 400]");
    page.until("[document.activeElement.id, ...texts('#name')]", json!(["list"]));
    page.press(ENTER);
    home.crash();
    page.mentions("#banner", "does not answer");
    page.until("detail.getBoundingClientRect().top >= banner.getBoundingClientRect().bottom", json!(true));
    page.press(ESCAPE);
    page.until("document.activeElement.id", json!("list"));
}

#[test]
fn the_deliveries_are_scrolled_by_key() {
    let delivery = |number| format!("[[delivery]]\nname = 'd{number}'\nkind = 'command'\ncommand = 'cat'\n");
    let home = Home::with_config(String::from_iter((0..12).map(delivery)));
    let Some(page) = Browser::signed_in(&home) else { return };
    page.resize(1300, 600);
    page.click("#sessions input");
    page.press(&[TAB, END].concat());
    page.until("all('.deliveries')[0].scrollTop > 0", json!(true));
}
