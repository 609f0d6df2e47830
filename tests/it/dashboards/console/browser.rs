//! Headless Chromium, driven through chromedriver.

use std::time::Instant;

use serde_json::{Value, json};

use super::Link;
use crate::support::{HANG, Home, Run, Running, eventually_some, require, which};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";
pub const END: &str = "\u{e010}";
pub const UP: &str = "\u{e013}";
pub const DOWN: &str = "\u{e015}";

/// What a script may use: `all(selector)` are the elements that show, and `texts(selector)` their text.
const PRELUDE: &str =
    "const all = selector => [...document.querySelectorAll(selector)].filter(it => it.checkVisibility());
    const texts = selector => all(selector).map(it => it.textContent);";

pub struct Browser<'a> {
    home: &'a Home,
    session: String,
    _driver: Running,
}

impl<'a> Browser<'a> {
    /// `None` if it is not installed.
    pub fn start(home: &'a Home) -> Option<Self> {
        if !(require("chromium", "chromium") && require("chromedriver", "chromium-driver") && require("curl", "curl")) {
            return None;
        }
        let driver = home.program("chromedriver").env("TMPDIR", home.dir()).arg("--port=0").begin();
        let port = eventually_some("chromedriver listens", || {
            Some(driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let mut flags = vec![
            "--headless",
            "--window-size=1440,1000",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let options = json!({
            "goog:chromeOptions": {"binary": which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let mut browser = Self { home, session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let made = browser.call("", json!({"capabilities": {"alwaysMatch": options}}));
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        Some(browser)
    }

    /// With the console open.
    pub fn signed_in(home: &'a Home) -> Option<Self> {
        let browser = Self::start(home)?;
        browser.go(&Link::new(home).url);
        browser.shows("#link", ["Live"]);
        Some(browser)
    }

    #[track_caller]
    pub fn call(&self, path: &str, body: Value) -> Value {
        let mut curl = self.home.program("curl");
        let reply = curl.args(["-sS", "--data-binary", "@-"]).arg(self.session.clone() + path).feed(body.to_string());
        let value = reply.json()["value"].take();
        assert!(value.get("stacktrace").is_none(), "{path} {body}: {}", value["message"]);
        value
    }

    pub fn go(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("{PRELUDE} return {expression}"), "args": []}))
    }

    #[track_caller]
    pub fn until(&self, expression: &str, expected: Value) {
        let began = Instant::now();
        eventually_some(expression, || {
            let found = self.value(expression);
            assert!(found == expected || began.elapsed() < HANG / 2, "{expression} is {found}, not {expected}");
            (found == expected).then_some(())
        });
    }

    /// Waits until the elements that show have exactly these texts.
    #[track_caller]
    pub fn shows<const N: usize>(&self, selector: &str, texts: [&str; N]) {
        self.until(&format!("texts({})", json!(selector)), json!(texts[..]));
    }

    #[track_caller]
    pub fn mentions(&self, selector: &str, text: &str) {
        self.until(&format!("texts({}).join().includes({})", json!(selector), json!(text)), json!(true));
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.call("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
    }

    /// Scrolls to the first element that shows, and returns the expression for its middle.
    #[track_caller]
    fn middle_of(&self, selector: &str) -> String {
        let first = format!("all({})[0]", json!(selector));
        self.until(&format!("{first}?.scrollIntoView({{block: 'nearest'}}), {first} !== undefined"), json!(true));
        format!("(({{x, y, width, height}}) => [x + width / 2, y + height / 2])({first}.getBoundingClientRect())")
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.click_at(&self.middle_of(selector));
    }

    /// Turns the wheel by this many pixels, downwards if they are positive.
    pub fn wheel(&self, selector: &str, pixels: i32) {
        let point = self.value(&format!("{}.map(Math.round)", self.middle_of(selector)));
        let actions = json!([{"type": "scroll", "x": point[0], "y": point[1], "deltaX": 0, "deltaY": pixels}]);
        self.call("/actions", json!({"actions": [{"type": "wheel", "id": "wheel", "actions": actions}]}));
    }

    /// Of the page, as a window cannot be as narrow as a phone.
    pub fn resize(&self, width: u32, height: u32) {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}));
        self.until("innerWidth", json!(width));
    }

    pub fn click_at(&self, point: &str) {
        let point = self.value(&format!("{point}.map(Math.round)"));
        let actions = json!([
            {"type": "pointerMove", "x": point[0], "y": point[1]},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.call("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}));
    }

    /// Uncaught errors, breaches of the content security policy, and failed requests, since the last call.
    pub fn errors(&self) -> Vec<String> {
        let log = self.call("/se/log", json!({"type": "browser"}));
        log.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Browser<'_> {
    /// Killing the driver alone would leave Chromium running.
    fn drop(&mut self) {
        let _ = self.home.program("curl").args(["-s", "--max-time", "60", "-X", "DELETE", &self.session]).output();
    }
}
