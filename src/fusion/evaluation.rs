//! The evaluator's reply, and the schema that it must fit.

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input_error::invalid_input;

/// A comparison of the answers A, B and C.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluation {
    candidates: Candidates,
    /// Points that two or three of the answers make.
    agreements: Vec<String>,
    /// Points on which they contradict each other: who says what, and which is right, if that can be told.
    conflicts: Vec<String>,
    /// The steps by which to write the best answer: what to take from which, and what to correct or drop.
    #[schemars(length(min = 1))]
    synthesis_plan: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "UPPERCASE", expecting = "an object with A, B and C")]
struct Candidates {
    a: Review,
    b: Review,
    c: Review,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with strengths, limits and risks")]
struct Review {
    /// What it gets right, or does better than the others.
    strengths: Vec<String>,
    /// What it leaves out, or leaves unclear.
    limits: Vec<String>,
    /// What is wrong or unsupported in it, and could mislead.
    risks: Vec<String>,
}

impl Evaluation {
    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Reads the object in a reply. Models like to put a code fence or a sentence around it, which does no harm.
    pub fn read(reply: &str) -> Result<Self> {
        let braced = reply.find('{').zip(reply.rfind('}')).and_then(|(first, last)| reply.get(first..=last));
        let json: Value = serde_json::from_str(braced.context("it holds no JSON object")?)
            .map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
        let evaluation: Self = serde_path_to_error::deserialize(&json).map_err(invalid_input)?;
        // serde also fills a struct from an array, which the schema does not allow.
        ensure!(serde_json::to_value(&evaluation)? == json, "candidates: has an array where an object belongs");
        ensure!(!evaluation.synthesis_plan.is_empty(), "synthesis_plan: is empty, and needs at least one step");
        Ok(evaluation)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn valid() -> Value {
        let review = json!({"strengths": ["short"], "limits": [], "risks": []});
        let candidates = json!({"A": review, "B": review, "C": review});
        json!({"candidates": candidates, "agreements": [], "conflicts": [], "synthesis_plan": ["take A"]})
    }

    #[test]
    fn a_fence_or_a_sentence_around_the_object_is_ignored() {
        let read = Evaluation::read(&format!("\u{feff}Here it is:\r\n```json\r\n{:#}\r\n```\r\n", valid())).unwrap();
        assert_eq!(json!(read), valid());
    }

    #[test]
    fn each_schema_violation_is_reported_with_its_path() {
        let changed = |at: &str, value: Value| {
            let mut reply = valid();
            *reply.pointer_mut(at).unwrap() = value;
            reply.to_string()
        };
        let faults = [
            ("} B is best {".to_owned(), "no JSON object"),
            ("{'candidates': 1}".to_owned(), "not valid JSON"),
            (changed("/candidates/B/risks", json!("none")), "candidates.B.risks: invalid type"),
            (changed("/candidates/C", json!({"strengths": [], "limits": []})), "candidates.C: missing field `risks`"),
            (changed("/candidates/A", json!([[], [], []])), "an array where an object belongs"),
            (changed("/synthesis_plan", json!([])), "synthesis_plan: is empty"),
            (valid().to_string().replace("\"C\"", "\"D\""), "unknown field `D`"),
        ];
        for (reply, fault) in faults {
            let error = Evaluation::read(&reply).err().unwrap().to_string();
            assert!(error.contains(fault), "{fault}: {error}");
        }
    }
}
