//! Compatibility with the released commit, checked against a real build of it.

mod clients;
mod examples;
mod keepers;
mod stored;
mod upgrade;

use serde_json::Value;

/// Asserts that `today` has every field of `released`, with the same value. It may have more fields.
#[track_caller]
fn assert_keeps(released: &Value, today: &Value, place: &str) {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => {
            for (name, value) in released {
                let kept = today.get(name).unwrap_or_else(|| panic!("{place} has lost its field `{name}`"));
                assert_keeps(value, kept, &format!("{place}.{name}"));
            }
        }
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => {
            for (index, (value, kept)) in released.iter().zip(today).enumerate() {
                assert_keeps(value, kept, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(today, released, "{place} differs: today's is left, and the release's right"),
    }
}

/// What `seq 1 LAST` prints.
fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

/// A `[fusion]` table whose models are shell lines. The merger runs `before_merging` first.
fn fusion_config(before_merging: &str) -> String {
    let review = serde_json::json!({"strengths": ["clear"], "limits": ["short"], "risks": []});
    let evaluation = serde_json::json!({
        "candidates": {"A": review, "B": review, "C": review},
        "agreements": ["up"], "conflicts": [], "synthesis_plan": ["begin with the compass"],
    });
    let model = |line: &str| format!("cat >/dev/null; echo called >>calls; {line}");
    format!(
        "[fusion]\ncandidates = {:?}\nevaluator = {:?}\nmerger = {:?}\n",
        ["echo one", "echo two", "echo three"].map(model),
        model(&format!("echo '{evaluation}'")),
        model(&format!("{before_merging}; echo merged")),
    )
}
