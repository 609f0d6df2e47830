//! The `[fusion]` table.

use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use super::error::ConfigError;

/// The shell line of each model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Models {
    pub candidates: [String; 3],
    pub evaluator: String,
    pub merger: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [fusion] table")]
pub struct Table {
    candidates: Spanned<Value>,
    evaluator: Spanned<Value>,
    merger: Spanned<Value>,
}

impl Table {
    pub fn resolve(self) -> Result<Models, ConfigError> {
        let error_at =
            |setting: &Spanned<Value>, message: &str| ConfigError { at: setting.span().start, message: message.into() };
        let one = |setting: &Spanned<Value>| {
            line(setting.get_ref()).ok_or_else(|| error_at(setting, "expected one shell line, as in \"llm -m MODEL\""))
        };
        let lines =
            self.candidates.get_ref().as_array().and_then(|all| all.iter().map(line).collect::<Option<Vec<_>>>());
        let candidates = lines.and_then(|lines| lines.try_into().ok()).ok_or_else(|| {
            error_at(&self.candidates, "expected a list of exactly three shell lines, none blank; they may be the same")
        })?;
        Ok(Models { candidates, evaluator: one(&self.evaluator)?, merger: one(&self.merger)? })
    }
}

fn line(value: &Value) -> Option<String> {
    value.as_str().filter(|line| !line.trim().is_empty() && !line.contains('\0')).map(str::to_owned)
}
