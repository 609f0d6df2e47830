//! Masking secrets in text that leaves the machine or reaches a model. The log on disk stays raw.

mod found;
mod private_keys;
mod shapes;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use found::{Secrets, marker};
use values::Values;

use crate::model::{OsText, Request};

/// Masks the secrets of one task. It is cheap to clone, and compiles nothing until it is given some text.
#[derive(Clone)]
pub struct Redactor(Option<Arc<Values>>);

impl Redactor {
    /// Masks nothing.
    pub fn off() -> Self {
        Self(None)
    }

    /// For a task that was given these variables.
    pub fn new(env: &BTreeMap<String, OsText>) -> Self {
        Self::knowing(env, "")
    }

    /// Also knows the variables that the request's shell line sets, as in `API_TOKEN=… make deploy`.
    pub fn for_request(request: &Request) -> Self {
        let line = request.command.as_ref().map(|line| line.as_os_str().to_string_lossy());
        Self::knowing(&request.env, &line.unwrap_or_default())
    }

    fn knowing(env: &BTreeMap<String, OsText>, line: &str) -> Self {
        let mut values = Values::default();
        for (name, value) in env {
            let value = value.as_os_str().to_string_lossy();
            if variables::is_secret(name, &value) {
                values.add(&value);
            } else if value.contains("://") {
                values.add_found_in(&value, shapes::find(value.as_bytes()));
            }
        }
        values.add_found_in(line, shapes::find(line.as_bytes()));
        Self(Some(Arc::new(values)))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// `text` must be whole: a secret that a cut has split is not found. The result is never longer.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let ranges = self.find(text.as_bytes()).ranges;
        if ranges.is_empty() {
            return text.into();
        }
        let (mut masked, mut copied) = (String::new(), 0);
        for range in ranges {
            masked.extend([&text[copied..range.start], marker(range.len())]);
            copied = range.end;
        }
        (masked + &text[copied..]).into()
    }

    /// Where the secrets are. It takes linear time.
    pub fn find(&self, text: &[u8]) -> Secrets {
        let Some(values) = self.0.as_ref().filter(|_| !text.is_empty()) else { return Secrets::default() };
        let mut secrets = shapes::find(text);
        values.find(text, &mut secrets);
        secrets.tidied(text)
    }
}
