//! Tokens and their cost. A figure that nobody reported is unknown, never zero.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One figure for each kind of token. Null is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Figures<T> {
    /// Input that was neither read from a cache nor written to one.
    input: Option<T>,
    output: Option<T>,
    cache_read: Option<T>,
    cache_write: Option<T>,
    total: Option<T>,
}

/// What calls of models have used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ModelUsage")]
pub struct Usage {
    tokens: Figures<u64>,
    /// In US dollars.
    cost: Figures<f64>,
}

trait Amount: Copy + Default {
    fn plus(self, other: Self) -> Self;
}

impl Amount for u64 {
    fn plus(self, other: Self) -> Self {
        self.saturating_add(other)
    }
}

impl Amount for f64 {
    /// Rounded far below any price, so that 0.1 and 0.2 make 0.3.
    fn plus(self, other: Self) -> Self {
        (((self + other) * 1e12).round() / 1e12).min(Self::MAX)
    }
}

impl<T: Copy> Figures<T> {
    fn all(self) -> [Option<T>; 5] {
        [self.input, self.output, self.cache_read, self.cache_write, self.total]
    }
}

fn sum_if_known<T: Amount>(amounts: &[Option<T>]) -> Option<T> {
    amounts.iter().try_fold(T::default(), |sum, amount| Some(sum.plus((*amount)?)))
}

fn sum_of_known<T: Amount>(amounts: &[Option<T>]) -> Option<T> {
    amounts.iter().flatten().copied().reduce(T::plus)
}

fn combine<T: Amount>(rows: impl Iterator<Item = Figures<T>>, sum: fn(&[Option<T>]) -> Option<T>) -> Figures<T> {
    let completed = |row: Figures<T>| Figures { total: row.total.or_else(|| sum_if_known(&row.all()[..4])), ..row };
    let rows: Vec<_> = rows.map(|row| completed(row).all()).collect();
    let [input, output, cache_read, cache_write, total] =
        std::array::from_fn(|kind| sum(&rows.iter().map(|row| row[kind]).collect::<Vec<_>>()));
    Figures { input, output, cache_read, cache_write, total }
}

impl Usage {
    pub fn has_negative_cost(&self) -> bool {
        self.cost.all().into_iter().flatten().any(|cost| cost < 0.0)
    }

    /// The sums, each unknown unless every attempt reported its part.
    pub fn of_all(attempts: &[Self]) -> Self {
        Self {
            tokens: combine(attempts.iter().map(|usage| usage.tokens), sum_if_known),
            cost: combine(attempts.iter().map(|usage| usage.cost), sum_if_known),
        }
    }

    /// The sums of what was reported, which are lower bounds of the true sums.
    pub fn at_least(attempts: &[Self]) -> Self {
        Self {
            tokens: combine(attempts.iter().map(|usage| usage.tokens), sum_of_known),
            cost: combine(attempts.iter().map(|usage| usage.cost), sum_of_known),
        }
    }

    /// The totals, for people.
    pub fn describe(&self, at_least: &Self) -> String {
        fn figure<T>(exact: Option<T>, least: Option<T>, show: fn(T) -> String) -> String {
            let least = || least.map(|least| format!("at least {}", show(least)));
            exact.map(show).or_else(least).unwrap_or_else(|| "unknown".into())
        }
        let tokens = figure(self.tokens.total, at_least.tokens.total, |tokens| tokens.to_string());
        let cost = figure(self.cost.total, at_least.cost.total, |cost| match format!("${cost:.4}") {
            rounded if rounded == "$0.0000" => format!("${cost}"),
            rounded => rounded,
        });
        format!("tokens: {tokens}, cost: {cost}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shown(attempts: Value) -> String {
        let attempts: Vec<Usage> = serde_json::from_value(attempts).unwrap();
        Usage::of_all(&attempts).describe(&Usage::at_least(&attempts))
    }

    #[test]
    fn what_was_not_reported_is_unknown_and_never_zero() {
        let known = json!({"tokens": {"total": 10}, "cost": {"total": 0.1}});
        assert_eq!(shown(json!([known, known, known])), "tokens: 30, cost: $0.3000");
        assert_eq!(shown(json!([known, {}])), "tokens: at least 10, cost: at least $0.1000");
        assert_eq!(shown(json!([{}, {}])), "tokens: unknown, cost: unknown");
        assert_eq!(shown(json!([{"tokens": {"total": 0}, "cost": {"total": 0}}])), "tokens: 0, cost: $0");
    }

    #[test]
    fn a_missing_total_is_worked_out_only_from_all_four_parts() {
        let parts = json!({"input": 1, "output": 2, "cache_read": 4, "cache_write": 8});
        assert_eq!(shown(json!([{"tokens": parts, "cost": {"input": 1, "output": 2}}])), "tokens: 15, cost: unknown");
    }

    #[test]
    fn huge_and_tiny_figures_stay_numbers() {
        let extreme = json!({"tokens": {"total": u64::MAX}, "cost": {"total": 0.00001}});
        assert_eq!(shown(json!([extreme, extreme])), format!("tokens: {}, cost: $0.00002", u64::MAX));
    }
}
