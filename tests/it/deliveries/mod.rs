//! The push deliveries, through the real daemon.

mod command;
mod crashes;
mod desktop;
mod faults;
mod gates;
mod ntfy;
mod receiver;
mod settings;
mod webhook;

use std::fs;

use receiver::Receiver;
use serde_json::{Value, json};

use crate::support::{Home, eventually_some};

const SECRET: &str = "whsec_dGFza3dhcmQtdGVzdC1zaWduaW5nLWtleQ==";
/// Text that a shell, a script, markup or an option parser would each take for its own.
const AWKWARD: &str = "--help \"q\" 'q' \\n \\ <b>&amp;</b> $(id) %s =?UTF-8?Q?x?= é🦀";

fn table(name: &str, kind: &str, keys: &str) -> String {
    format!("[[delivery]]\nname = {name:?}\nkind = {kind:?}\n{keys}\n")
}

fn webhook(name: &str, url: &str, keys: &str) -> String {
    table(name, "webhook", &format!("url = {url:?}\nsecret_file = 'hook.secret'\n{keys}"))
}

/// A home with the secret that [`webhook`] names, and no daemon yet.
fn configured(config: &str) -> Home {
    let home = Home::with_config(config);
    fs::write(home.root().join("hook.secret"), SECRET).unwrap();
    home
}

fn serving(config: &str) -> Home {
    let home = configured(config);
    home.serve();
    home
}

/// Runs a task to its end, and returns it.
#[track_caller]
fn finish(home: &Home, request: Value) -> Value {
    let id = home.http().start(request);
    home.http().result(&id)
}

#[track_caller]
fn succeed(home: &Home, name: &str) {
    finish(home, json!({"name": name, "command": "true"}));
}

#[track_caller]
fn status(home: &Home, name: &str) -> Value {
    let all = home.http().get("/v1/deliveries").json(200);
    all["deliveries"].as_array().unwrap().iter().find(|status| status["name"] == name).unwrap().clone()
}

/// Waits until a field of the delivery's status has this value, and returns the status.
#[track_caller]
fn status_when(home: &Home, name: &str, field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    eventually_some(&format!("{name} has {field} {value}"), || Some(status(home, name)).filter(|s| s[field] == value))
}

/// Sends a test event, and returns the error if there is one.
#[track_caller]
fn trial(home: &Home, name: &str) -> Option<String> {
    let trials = home.http().post("/v1/deliveries/test", json!({"name": name})).json(200);
    trials["deliveries"][0]["error"].as_str().map(str::to_owned)
}

#[track_caller]
fn assert_says(text: Option<impl AsRef<str>>, expected: &str) {
    let text = text.as_ref().map(AsRef::as_ref);
    assert!(text.is_some_and(|text| text.contains(expected)), "{expected:?} is not in {text:?}");
}
