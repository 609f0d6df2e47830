//! JSON Schema counts `30.0` as a whole number, and some clients and models write it so. serde does not.

use serde_json::Value;

/// Above this a float no longer holds every whole number.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Rewrites each `30.0` as `30`. Returns whether there was one.
pub fn drop_zero_fractions(json: &mut Value) -> bool {
    let in_each = |found, item| drop_zero_fractions(item) || found;
    match json {
        Value::Array(items) => items.iter_mut().fold(false, in_each),
        Value::Object(fields) => fields.values_mut().fold(false, in_each),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= LARGEST_EXACT);
            whole.map(|float| *number = (float as i64).into()).is_some()
        }
        _ => false,
    }
}
