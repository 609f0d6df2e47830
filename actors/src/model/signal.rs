use std::fmt;
use std::str::FromStr;

use nix::sys::signal::Signal as Known;
use serde::{Deserialize, Serialize};

use super::{Error, Result};

/// A Unix signal. It is written without its `SIG`, as in `TERM`, or as a number if it has no name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(into = "String", try_from = "String")]
pub struct Signal(i32);

impl Signal {
    /// SIGINT.
    pub const INT: Self = Self(Known::SIGINT as i32);
    /// SIGTERM.
    pub const TERM: Self = Self(Known::SIGTERM as i32);
    /// SIGKILL.
    pub const KILL: Self = Self(Known::SIGKILL as i32);
    /// SIGCONT.
    pub const CONT: Self = Self(Known::SIGCONT as i32);

    /// The signal with this number, if there is one.
    pub fn from_number(number: i32) -> Option<Self> {
        (1..=64).contains(&number).then_some(Self(number))
    }

    /// Its number on this system.
    pub fn number(self) -> i32 {
        self.0
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Known::try_from(self.0) {
            Ok(known) => f.write_str(known.as_str().trim_start_matches("SIG")),
            Err(_) => self.0.fmt(f),
        }
    }
}

impl FromStr for Signal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_uppercase();
        let named = format!("SIG{}", name.trim_start_matches("SIG")).parse::<Known>().map(|known| known as i32);
        named.ok().or_else(|| text.parse().ok()).and_then(Self::from_number).ok_or_else(|| {
            Error::invalid(format!("unknown signal {text:?}; use a name such as INT, TERM, HUP or USR1"))
        })
    }
}

impl From<Signal> for String {
    fn from(signal: Signal) -> Self {
        signal.to_string()
    }
}

impl TryFrom<String> for Signal {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
