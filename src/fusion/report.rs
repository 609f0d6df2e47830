//! The line on stderr in which a child gives its answer's length and hash, and its usage.

use anyhow::{Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskward_actors::shared::text;

use super::usage::Usage;
use crate::input_error::invalid_input;

pub const RECORD_SEPARATOR: char = '\u{1e}';
const PREFIX: &str = "\u{1e}taskward-report";
const MAX_LINE_BYTES: usize = 4096;
/// The stop reasons that providers give for a complete answer.
const NORMAL_STOPS: [&str; 4] = ["stop", "end_turn", "stop_sequence", "completed"];

/// What a child said of its own call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct ModelReport {
    /// 1, if given.
    #[serde(default, skip_serializing)]
    version: Option<u32>,
    provider: String,
    model: String,
    stop_reason: String,
    /// The length of all that it wrote to stdout.
    answer_bytes: u64,
    /// The SHA-256 of the same, in hexadecimal.
    answer_sha256: String,
    pub usage: Option<Usage>,
}

impl ModelReport {
    /// The report in `stderr`, if it has one. It may follow a progress bar that left its line open.
    pub fn find(stderr: &str) -> Result<Option<Self>> {
        let mut reports = stderr.split(PREFIX).skip(1).map(|rest| rest.lines().next().unwrap_or_default());
        let Some(line) = reports.next() else { return Ok(None) };
        ensure!(reports.next().is_none(), "it wrote more than one report");
        ensure!(line.len() <= MAX_LINE_BYTES, "its report is past the limit of {MAX_LINE_BYTES} bytes");
        let invalid = |error: &dyn std::fmt::Display| anyhow!("its report is not valid: {}", invalid_input(error));
        let json: serde_json::Value =
            serde_json::from_str(line).map_err(|error| anyhow!("its report is not JSON: {error}"))?;
        let report: Self = serde_path_to_error::deserialize(json).map_err(|error| invalid(&error))?;
        ensure!(report.version.is_none_or(|version| version == 1), invalid(&"version: must be 1"));
        ensure!(!report.usage.is_some_and(|usage| usage.has_negative_cost()), invalid(&"usage.cost: is negative"));
        Ok(Some(report))
    }

    /// Fails unless `answer` is the model's complete answer.
    pub fn check(&self, answer: &[u8]) -> Result<()> {
        if !NORMAL_STOPS.iter().any(|normal| normal.eq_ignore_ascii_case(&self.stop_reason)) {
            bail!("the model did not finish: its stop reason is {:?}", text::abridged(&self.stop_reason, 60));
        }
        let (written, reported) = (answer.len() as u64, self.answer_bytes);
        ensure!(written == reported, "its answer has {written} bytes, and its report says {reported}");
        let hash: String = hmac_sha256::Hash::hash(answer).iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(hash.eq_ignore_ascii_case(&self.answer_sha256), "its answer does not match the SHA-256 in its report");
        Ok(())
    }
}

/// `stderr` as it would be with no report.
pub fn without_reports(stderr: &str) -> String {
    let kept = stderr.lines().filter_map(|line| line.split(PREFIX).next()).filter(|line| !line.is_empty());
    kept.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Of `abc`, from FIPS 180-2.
    const HASH: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    fn line(change: Value) -> String {
        let mut report =
            json!({"provider": "p", "model": "m", "stop_reason": "stop", "answer_bytes": 3, "answer_sha256": HASH});
        report.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        format!("{PREFIX} {report}\r\n")
    }

    fn verdict(stderr: &str) -> String {
        let checked = ModelReport::find(stderr).and_then(|report| report.unwrap().check(b"abc"));
        checked.map_or_else(|error| error.to_string(), |()| "good".into())
    }

    #[test]
    fn a_report_is_found_among_other_output_in_any_providers_spelling() {
        let report = line(json!({"stop_reason": "STOP", "answer_sha256": HASH.to_uppercase(), "version": 1}));
        assert_eq!(verdict(&format!("loading\n99%{report}bye")), "good");
        assert!(ModelReport::find("taskward-report {}\n\u{1e}{}\n").unwrap().is_none());
    }

    #[test]
    fn each_fault_of_a_report_is_named() {
        let faults = [
            (line(json!({"stop_reason": "length"})), r#"its stop reason is "length""#),
            (line(json!({"answer_bytes": 4})), "has 3 bytes, and its report says 4"),
            (line(json!({"answer_sha256": "00"})), "does not match the SHA-256"),
            (line(json!({"usage": {"tokens": {"input": -1}}})), "usage.tokens.input: "),
            (line(json!({"usage": {"cost": {"total": -1}}})), "usage.cost: is negative"),
            (line(json!({"usage": {"input_tokens": 1}})), "unknown field `input_tokens`"),
            (line(json!({"version": 2})), "version: must be 1"),
            (line(json!({"model": "m".repeat(5000)})), "past the limit"),
            (line(json!({})).repeat(2), "more than one report"),
            (format!("{PREFIX} {{\"provider\n"), "is not JSON"),
        ];
        for (stderr, fault) in faults {
            assert!(verdict(&stderr).contains(fault), "{fault}: {}", verdict(&stderr));
        }
    }
}
