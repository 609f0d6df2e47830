//! The `[[delivery]]` tables. Only their form is checked here: a URL or a secret that does not work disables only its
//! own delivery, and the daemon still starts.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use taskward::{EventKind, Gates};
use taskward_actors::shared::{check_session_name, text};
use toml::{Spanned, Value};

use super::error::{ConfigError, Setting, error_at};
use super::secret::{Secret, secret};
use super::values::Time;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

/// One delivery's settings.
#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub enabled: bool,
    pub gates: Gates,
    pub give_up_after: Option<Duration>,
    /// For one attempt.
    pub timeout: Duration,
    pub target: Target,
}

impl fmt::Debug for Settings {
    /// Leaves out the target, whose URL or command may hold a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub enum Target {
    Webhook {
        address: Address,
        secret: Option<Secret>,
    },
    Ntfy {
        address: Address,
        topic: Option<String>,
        token: Option<Secret>,
    },
    Desktop,
    Command {
        program: String,
        arguments: Vec<String>,
    },
    /// With no access of its own, it has the fleet's.
    #[cfg(feature = "fleet")]
    Nats {
        access: Option<super::fleet::Access>,
        subject: Option<String>,
    },
}

#[derive(Clone)]
pub struct Address {
    pub url: String,
    pub allow_http: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Webhook,
    Ntfy,
    Desktop,
    Command,
    #[cfg(feature = "fleet")]
    Nats,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[delivery]] table")]
struct Table {
    name: Spanned<String>,
    kind: Spanned<Kind>,
    enabled: Option<bool>,
    only_on_error: Option<bool>,
    min_duration: Option<Time>,
    sessions: Setting<Vec<String>>,
    events: Setting<Vec<String>>,
    include_output: Option<bool>,
    give_up_after: Option<Time>,
    timeout: Setting<Time>,
    url: Setting<String>,
    allow_http: Setting<bool>,
    secret_file: Setting<PathBuf>,
    secret_env: Setting<String>,
    topic: Setting<String>,
    subject: Setting<String>,
    token_file: Setting<PathBuf>,
    token_env: Setting<String>,
    command: Setting<String>,
    /// Any value, as serde would quote a string that it refuses, and with it any secret in the command.
    argv: Setting<Value>,
}

#[derive(Default)]
pub struct Tables(Vec<Table>);

impl<'de> Deserialize<'de> for Tables {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

/// Only so that `[delivery]`, the likeliest mistake, gets better advice than "expected a sequence".
impl<'de> Visitor<'de> for Tables {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tables that each begin with [[delivery]], in double brackets")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(tables)).map(Self)
    }
}

impl Tables {
    #[cfg(feature = "fleet")]
    pub(super) fn check_nats(&self, has_fleet: bool) -> Result<(), ConfigError> {
        let lacks_server =
            |table: &&Table| matches!(table.kind.get_ref(), Kind::Nats) && table.url.is_none() && !has_fleet;
        let refusal =
            |table: &Table| error_at(&table.kind, "this kind needs a `url`, or a [fleet] whose servers it can use");
        self.0.iter().find(lacks_server).map(refusal).map_or(Ok(()), Err)
    }

    /// Every delivery's settings, or the first error.
    pub(super) fn resolve(self) -> Result<Vec<Settings>, ConfigError> {
        let mut all: Vec<Settings> = Vec::new();
        for table in self.0 {
            if all.iter().any(|earlier| earlier.name == *table.name.get_ref()) {
                return Err(error_at(&table.name, "an earlier delivery has this name; give each its own"));
            }
            all.push(table.resolve()?);
        }
        Ok(all)
    }
}

impl Table {
    fn resolve(mut self) -> Result<Settings, ConfigError> {
        let name = self.name.get_ref().clone();
        if name.is_empty() || text::one_line(&name, text::MAX_NAME_CHARS) != name {
            return Err(error_at(&self.name, "a name is one line of 1 to 200 characters, with no space at either end"));
        }
        let target = self.take_target()?;
        self.refuse_other_kinds_keys()?;
        let defaults = Gates::default();
        let mut gates = defaults.clone();
        gates.only_on_error = self.only_on_error.unwrap_or(defaults.only_on_error);
        gates.min_duration = self.min_duration.map_or(defaults.min_duration, Into::into);
        gates.include_output = self.include_output.unwrap_or(defaults.include_output);
        gates.sessions = self.sessions.map(sessions).transpose()?;
        gates.events = self.events.map_or(Ok(defaults.events), events)?;
        Ok(Settings {
            name,
            enabled: self.enabled.unwrap_or(true),
            gates,
            give_up_after: self.give_up_after.map(Into::into),
            timeout: self.timeout.map_or(Ok(DEFAULT_TIMEOUT), timeout)?,
            target,
        })
    }

    /// Takes the keys of this kind out of the table.
    fn take_target(&mut self) -> Result<Target, ConfigError> {
        Ok(match self.kind.get_ref() {
            Kind::Webhook => Target::Webhook {
                address: self.take_address()?,
                secret: secret("secret", self.secret_file.take(), self.secret_env.take())?,
            },
            Kind::Ntfy => Target::Ntfy {
                address: self.take_address()?,
                topic: self.topic.take().map(Spanned::into_inner),
                token: secret("token", self.token_file.take(), self.token_env.take())?,
            },
            #[cfg(feature = "fleet")]
            Kind::Nats => {
                let access = self.url.take().map(|url| {
                    super::fleet::Access::of_server(
                        &url,
                        secret("token", self.token_file.take(), self.token_env.take())?,
                    )
                });
                Target::Nats {
                    access: access.transpose()?,
                    subject: self.subject.take().map(super::fleet::subject).transpose()?,
                }
            }
            Kind::Desktop => Target::Desktop,
            Kind::Command => match (self.command.take(), self.argv.take()) {
                (Some(line), None) => shell_line(line)?,
                (None, Some(words)) => argv(&words)?,
                (Some(_), Some(words)) => return Err(error_at(&words, "give `command` or `argv`, and not both")),
                (None, None) => return Err(error_at(&self.kind, "this kind needs `command` (a shell line) or `argv`")),
            },
        })
    }

    fn take_address(&mut self) -> Result<Address, ConfigError> {
        let url = self.url.take().ok_or_else(|| error_at(&self.kind, "this kind needs a `url`"))?;
        Ok(Address { url: url.into_inner(), allow_http: self.allow_http.take().is_some_and(Spanned::into_inner) })
    }

    fn refuse_other_kinds_keys(&self) -> Result<(), ConfigError> {
        fn refuse<T>(key: &Setting<T>, kinds: &str) -> Result<(), ConfigError> {
            key.as_ref().map_or(Ok(()), |key| Err(error_at(key, format!("this key is only for kind {kinds}"))))
        }
        refuse(&self.url, "webhook, ntfy or nats")?;
        refuse(&self.allow_http, "webhook or ntfy")?;
        refuse(&self.secret_file, "webhook")?;
        refuse(&self.secret_env, "webhook")?;
        refuse(&self.topic, "ntfy")?;
        refuse(&self.token_file, "ntfy, or nats with a `url`")?;
        refuse(&self.token_env, "ntfy, or nats with a `url`")?;
        refuse(&self.subject, "nats")?;
        refuse(&self.command, "command")?;
        refuse(&self.argv, "command")
    }
}

fn shell_line(line: Spanned<String>) -> Result<Target, ConfigError> {
    if line.get_ref().trim().is_empty() || line.get_ref().contains('\0') {
        return Err(error_at(&line, "expected a shell line that is not blank and has no NUL"));
    }
    Ok(Target::Command { program: "/bin/sh".into(), arguments: vec!["-c".into(), "--".into(), line.into_inner()] })
}

fn argv(value: &Spanned<Value>) -> Result<Target, ConfigError> {
    let words: Vec<String> = value.get_ref().clone().try_into().unwrap_or_default();
    match words.split_first() {
        Some((program, arguments)) if !program.is_empty() && !words.iter().any(|word| word.contains('\0')) => {
            Ok(Target::Command { program: program.clone(), arguments: arguments.to_vec() })
        }
        _ => Err(error_at(value, "expected a list of strings with no NUL, as in [\"logger\", \"-t\", \"taskward\"]")),
    }
}

fn sessions(names: Spanned<Vec<String>>) -> Result<Vec<String>, ConfigError> {
    if names.get_ref().is_empty() {
        return Err(error_at(&names, "an empty list lets nothing through; leave the key out for all sessions"));
    }
    let checked = names.get_ref().iter().try_for_each(|name| check_session_name(name));
    checked.map_err(|error| error_at(&names, error.message))?;
    Ok(names.into_inner())
}

fn events(names: Spanned<Vec<String>>) -> Result<Vec<EventKind>, ConfigError> {
    let known = [
        EventKind::TaskStarted,
        EventKind::TaskMatched,
        EventKind::TaskNeedsInput,
        EventKind::TaskHeartbeat,
        EventKind::TaskRestarting,
        EventKind::TaskFinished,
        EventKind::TurnFinished,
    ];
    let find = |name: &String| known.into_iter().find(|kind| kind.to_string() == *name);
    let kinds: Option<Vec<_>> = names.get_ref().iter().map(find).collect();
    let refusal = || error_at(&names, format!("expected one or more of {:?}", known.map(|kind| kind.to_string())));
    kinds.filter(|kinds| !kinds.is_empty()).ok_or_else(refusal)
}

fn timeout(time: Spanned<Time>) -> Result<Duration, ConfigError> {
    let refusal = error_at(&time, format!("timeout must be above 0, and at most {}", text::duration(MAX_TIMEOUT)));
    Some(time.into_inner().into()).filter(|time: &Duration| !time.is_zero() && *time <= MAX_TIMEOUT).ok_or(refusal)
}
