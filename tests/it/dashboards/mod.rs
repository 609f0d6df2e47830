//! What is in `dashboards/`, with a real Prometheus and a real browser.

pub mod console;
mod prometheus;
