//! What is in `dashboards/`, with a real Prometheus and a real browser.

pub mod console;
mod prometheus;

/// One that takes every event, and one that takes none.
const DELIVERIES: &str = r#"
[[delivery]]
name = "sound"
kind = "command"
command = "cat"
[[delivery]]
name = "broken"
kind = "command"
command = "false"
"#;
