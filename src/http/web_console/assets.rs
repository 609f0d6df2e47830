//! The page's files, built into the program.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::http::app::App;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($(($name, $kind, include_str!(concat!("../../../dashboards/console/", $name)))),+),+]
    };
}

/// Each file's name, media type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css", "detail.css", "frame.css", "list.css", "output.css", "overview.css";
    "text/javascript; charset=utf-8": "actions.js", "address.js", "api.js", "backlog.js", "colours.js", "connection.js",
        "detail.js", "dom.js", "errors.js", "excerpt.js", "format.js", "keys.js", "lanes.js", "list.js", "log.js",
        "main.js", "meters.js", "notice.js", "output.js", "rows.js", "side.js", "state.js", "task.js", "theme.js",
        "timeline.js", "usage.js", "waiting.js";
};

pub fn router() -> Router<App> {
    FILES.iter().fold(Router::new(), |router, &(name, kind, text)| {
        let path = format!("/console/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(([(CONTENT_TYPE, kind)], text)))
    })
}
