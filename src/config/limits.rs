//! The `[limits]` table.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use serde::Deserialize;
use taskward::Limits;
use taskward_actors::shared::{check_lock_name, text};
use toml::Spanned;

use super::error::ConfigError;
use super::values::{Bytes, Count, Time};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [limits] table")]
pub struct Table {
    slots: Option<Spanned<Count>>,
    session_slots: Option<Spanned<Count>>,
    queue: Option<Spanned<Count>>,
    task_bytes: Option<Spanned<Bytes>>,
    session_bytes: Option<Spanned<Bytes>>,
    total_bytes: Option<Spanned<Bytes>>,
    evict: Option<Spanned<bool>>,
    timeout: Option<Spanned<Time>>,
    max_timeout: Option<Spanned<Time>>,
    grace: Option<Spanned<Time>>,
    retention: Option<Spanned<Time>>,
    task_memory: Option<Spanned<Bytes>>,
    task_processes: Option<Spanned<Count>>,
}

/// The `[locks]` table: how many tasks may hold each lock at once.
pub type Locks = BTreeMap<String, Spanned<Count>>;

impl Table {
    /// The default limits with this table's on top, or the first error.
    pub(super) fn resolve(self, locks: Locks) -> Result<Limits, ConfigError> {
        let (mut limits, mut given) = (Limits::default(), ExplicitSettings::default());
        given.apply("slots", self.slots, &mut limits.slots);
        given.apply("session_slots", self.session_slots, &mut limits.session_slots);
        given.apply("queue", self.queue, &mut limits.queue);
        given.apply("task_bytes", self.task_bytes, &mut limits.task_bytes);
        given.apply("session_bytes", self.session_bytes, &mut limits.session_bytes);
        given.apply("total_bytes", self.total_bytes, &mut limits.total_bytes);
        given.apply("evict", self.evict, &mut limits.evict);
        given.apply("timeout", self.timeout, &mut limits.timeout);
        given.apply("max_timeout", self.max_timeout, &mut limits.max_timeout);
        given.apply("grace", self.grace, &mut limits.grace);
        given.apply("retention", self.retention, &mut limits.retention);
        given.apply_optional("task_memory", self.task_memory, &mut limits.task_memory);
        given.apply_optional("task_processes", self.task_processes, &mut limits.task_processes);
        limits.locks = locks.into_iter().map(holders).collect::<Result<_, _>>()?;

        if let Some((name, rule)) = limits.fault() {
            return Err(ConfigError { at: given.0.get(name).copied().unwrap_or(0), message: format!("{name} {rule}") });
        }
        given.fits(("session_slots", limits.session_slots), ("slots", limits.slots), |count| count)?;
        given.fits(("task_bytes", limits.task_bytes), ("session_bytes", limits.session_bytes), |size| size)?;
        given.fits(("task_bytes", limits.task_bytes), ("total_bytes", limits.total_bytes), |size| size)?;
        given.fits(("session_bytes", limits.session_bytes), ("total_bytes", limits.total_bytes), |size| size)?;
        given.fits(("timeout", limits.timeout), ("max_timeout", limits.max_timeout), text::duration)?;
        Ok(limits)
    }
}

fn holders((name, count): (String, Spanned<Count>)) -> Result<(String, u32), ConfigError> {
    let at = count.span().start;
    check_lock_name(&name).map_err(|error| ConfigError { at, message: error.message })?;
    match count.into_inner().into() {
        0 => Err(ConfigError { at, message: "a lock must allow at least 1 holder".into() }),
        count => Ok((name, count)),
    }
}

/// The settings that the file names, and the byte at which each one's value begins.
#[derive(Default)]
struct ExplicitSettings(HashMap<&'static str, usize>);

impl ExplicitSettings {
    fn apply<T>(&mut self, name: &'static str, setting: Option<Spanned<impl Into<T>>>, limit: &mut T) {
        if let Some(setting) = setting {
            self.0.insert(name, setting.span().start);
            *limit = setting.into_inner().into();
        }
    }

    fn apply_optional<T>(&mut self, name: &'static str, setting: Option<Spanned<impl Into<T>>>, limit: &mut Option<T>) {
        let setting: Option<Spanned<T>> =
            setting.map(|setting| Spanned::new(setting.span(), setting.into_inner().into()));
        self.apply(name, setting, limit);
    }

    /// The runtime caps an inner limit to its outer one. That suits a default, but would silently undo a setting.
    fn fits<T: Ord, Shown: Display>(
        &self,
        (inner, value): (&str, T),
        (outer, most): (&str, T),
        show: impl Fn(T) -> Shown,
    ) -> Result<(), ConfigError> {
        let Some(&at) = self.0.get(inner).filter(|_| value > most) else { return Ok(()) };
        let source = if self.0.contains_key(outer) { "" } else { " by default" };
        let message = format!("{inner} is above {outer}, which is {}{source}; lower it, or raise {outer}", show(most));
        Err(ConfigError { at, message })
    }
}
