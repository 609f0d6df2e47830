//! The optional configuration file.

pub mod delivery;
mod error;
#[cfg(feature = "fleet")]
pub mod fleet;
mod fusion;
mod limits;
mod secret;
mod text_file;
mod values;

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use error::ConfigError;
pub use fusion::Models;
pub use secret::{Secret, read_secret};
use serde::Deserialize;
use taskward::Limits;
use taskward_actors::shared::text;
pub use text_file::{READ_TIMEOUT, read_text, read_timed_out};
pub use values::parse_duration;

use crate::home::Home;

/// The settings in force: those of the file, and defaults for the rest.
#[derive(Debug, Clone)]
pub struct Config {
    /// Whether a command that needs the daemon may start it.
    pub autostart: bool,
    pub on_session_end: OnSessionEnd,
    /// Whether secrets are masked in results, notices, events and MCP results.
    pub redact: bool,
    pub limits: Limits,
    pub listen: Option<SocketAddr>,
    pub metrics_listen: Option<SocketAddr>,
    pub deliveries: Vec<delivery::Settings>,
    #[cfg(feature = "fleet")]
    pub fleet: Option<fleet::Settings>,
    pub fusion: Option<Models>,
}

/// What the end of an agent's conversation does to its session.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnSessionEnd {
    #[default]
    Keep,
    Stop,
    Close,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    autostart: Option<bool>,
    redact: Option<bool>,
    #[serde(default)]
    on_session_end: OnSessionEnd,
    #[serde(default)]
    limits: limits::Table,
    #[serde(default)]
    locks: limits::Locks,
    #[serde(default)]
    http: HttpTable,
    #[serde(default)]
    delivery: delivery::Tables,
    #[cfg(feature = "fleet")]
    fleet: Option<fleet::Table>,
    fusion: Option<fusion::Table>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [http] table")]
struct HttpTable {
    listen: Option<values::Address>,
    metrics_listen: Option<values::Address>,
}

impl Config {
    /// Reads the home's configuration file. With no file, every setting has its default.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config_file();
        let source = read_text(&path)?.unwrap_or_default();
        Self::parse(&source).map_err(|ConfigError { at, message }| {
            let number = source.bytes().take(at).filter(|&byte| byte == b'\n').count();
            let line = text::abridged(&reveal_odd_spaces(secret::line_without_secrets(&source, number)), 120);
            anyhow!("{}, line {}: `{line}`: {}", path.display(), number + 1, text::abridged(&message, 500))
        })
    }

    fn parse(source: &str) -> Result<Self, ConfigError> {
        let document: Document = toml::from_str(source).map_err(|error| ConfigError {
            at: error.span().map_or(0, |span| span.start),
            message: error.message().to_owned(),
        })?;
        #[cfg(feature = "fleet")]
        document.delivery.check_nats(document.fleet.is_some())?;
        Ok(Self {
            autostart: document.autostart.unwrap_or(true),
            redact: document.redact.unwrap_or(true),
            on_session_end: document.on_session_end,
            limits: document.limits.resolve(document.locks)?,
            listen: document.http.listen.map(Into::into),
            metrics_listen: document.http.metrics_listen.map(Into::into),
            deliveries: document.delivery.resolve()?,
            #[cfg(feature = "fleet")]
            fleet: document.fleet.map(fleet::Table::resolve).transpose()?,
            fusion: document.fusion.map(fusion::Table::resolve).transpose()?,
        })
    }
}

/// A no-break space pasted from a web page looks right, and is not TOML.
fn reveal_odd_spaces(line: &str) -> String {
    let is_odd = |c: char| c.is_whitespace() && !matches!(c, ' ' | '\t');
    line.chars().map(|c| if is_odd(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
