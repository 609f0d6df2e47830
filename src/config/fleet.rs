//! The `[fleet]` table. Only its form is checked here: a secret or a certificate that does not work disables the fleet,
//! and the daemon still starts.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use taskward_actors::pool::check_name;
use toml::Spanned;
use url::Url;

use super::error::{ConfigError, Setting, error_at};
use super::secret::{Secret, secret};
use super::values::{Count, Time};

const DEFAULT_SILENCE: Duration = Duration::from_secs(15);
const SILENCES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3600);

#[derive(Clone)]
pub struct Settings {
    pub access: Access,
    node: Option<String>,
    pub pools: Vec<String>,
    /// How long a node may fail to answer before its tasks are `unreachable`.
    pub silence: Duration,
}

impl fmt::Debug for Settings {
    /// Leaves out the access, in case a secret was written in place of a variable's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("node", &self.node).field("pools", &self.pools).finish_non_exhaustive()
    }
}

/// How to connect to a NATS server or cluster.
#[derive(Clone)]
pub struct Access {
    pub servers: Vec<String>,
    pub login: Login,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// For the streams that this daemon creates.
    pub replicas: usize,
}

#[derive(Clone)]
pub enum Login {
    None,
    Token(Secret),
    User(String, Secret),
    Credentials(Secret),
}

impl Settings {
    pub fn node(&self) -> Result<String> {
        self.node.clone().map_or_else(host_name, Ok)
    }
}

/// The host's name, changed into a valid node name.
pub fn host_name() -> Result<String> {
    let name = nix::unistd::gethostname()?.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    check_name("node", &name)?;
    Ok(name)
}

impl Access {
    /// One server, for a delivery that has its own.
    pub(super) fn of_server(url: &Spanned<String>, token: Option<Secret>) -> Result<Self, ConfigError> {
        let (servers, login) = (vec![server(url)?], token.map_or(Login::None, Login::Token));
        Ok(Self { servers, login, ca_file: None, identity: None, replicas: 1 })
    }

    /// If so, every server must use TLS, including those that are discovered later.
    pub fn needs_tls(&self) -> bool {
        self.ca_file.is_some() || self.identity.is_some() || self.servers.iter().any(|url| url.starts_with("tls:"))
    }

    /// The variable that holds its secret, which no child may see.
    pub fn secret_variable(&self) -> Option<&String> {
        match &self.login {
            Login::Token(Secret::Variable(name)) | Login::User(_, Secret::Variable(name)) => Some(name),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [fleet] table")]
pub struct Table {
    /// Any value, as serde would quote a string that it refuses, and with it any password in the URL.
    servers: Spanned<toml::Value>,
    node: Setting<String>,
    #[serde(default)]
    pools: Vec<Spanned<String>>,
    silence: Setting<Time>,
    replicas: Setting<Count>,
    user: Setting<String>,
    password_file: Setting<PathBuf>,
    password_env: Setting<String>,
    token_file: Setting<PathBuf>,
    token_env: Setting<String>,
    credentials_file: Setting<PathBuf>,
    ca_file: Option<PathBuf>,
    cert_file: Setting<PathBuf>,
    key_file: Setting<PathBuf>,
}

impl Table {
    pub(super) fn resolve(mut self) -> Result<Settings, ConfigError> {
        let urls: Vec<String> = self.servers.get_ref().clone().try_into().unwrap_or_default();
        if urls.is_empty() {
            return Err(error_at(
                &self.servers,
                "expected a list of one or more URLs, as in [\"nats://127.0.0.1:4222\"]",
            ));
        }
        let servers = urls.into_iter().map(|url| server(&Spanned::new(self.servers.span(), url)));
        let servers = servers.collect::<Result<Vec<_>, _>>()?;
        let identity = match (self.cert_file.take(), self.key_file.take()) {
            (Some(certificate), Some(key)) => Some((certificate.into_inner(), key.into_inner())),
            (Some(lone), None) | (None, Some(lone)) => {
                return Err(error_at(&lone, "give both `cert_file` and `key_file`"));
            }
            (None, None) => None,
        };
        let login = self.take_login()?;
        let replicas = bounded(self.replicas, 1..=5, "replicas must be from 1 to 5")?;
        let replicas = replicas.unwrap_or(if servers.len() >= 3 { 3 } else { 1 }) as usize;
        let mut pools = self.pools.into_iter().map(|pool| name("pools", pool)).collect::<Result<Vec<_>, _>>()?;
        pools.sort_unstable();
        pools.dedup();
        Ok(Settings {
            access: Access { servers, login, ca_file: self.ca_file, identity, replicas },
            node: self.node.map(|node| name("node", node)).transpose()?,
            pools,
            silence: bounded(self.silence, SILENCES, "silence must be from 1s to 1h")?.unwrap_or(DEFAULT_SILENCE),
        })
    }

    fn take_login(&mut self) -> Result<Login, ConfigError> {
        let spans = [self.user.as_ref().map(Spanned::span), self.credentials_file.as_ref().map(Spanned::span)];
        let spans =
            spans.into_iter().chain([&self.password_file, &self.token_file].map(|key| key.as_ref().map(Spanned::span)));
        let spans = spans.chain([&self.password_env, &self.token_env].map(|key| key.as_ref().map(Spanned::span)));
        let at = spans.flatten().map(|span| span.start).max().unwrap_or_default();
        let password = secret("password", self.password_file.take(), self.password_env.take())?;
        let token = secret("token", self.token_file.take(), self.token_env.take())?;
        match (self.user.take(), password, token, self.credentials_file.take()) {
            (None, None, None, None) => Ok(Login::None),
            (Some(user), Some(password), None, None) => Ok(Login::User(user.into_inner(), password)),
            (None, None, Some(token), None) => Ok(Login::Token(token)),
            (None, None, None, Some(file)) => Ok(Login::Credentials(Secret::File(file.into_inner()))),
            _ => {
                let ways =
                    "`user` with `password_file` or `password_env`; `token_file` or `token_env`; `credentials_file`";
                Err(ConfigError { at, message: format!("give one way to log in: {ways}") })
            }
        }
    }
}

fn bounded<K: Into<T>, T: PartialOrd>(
    key: Setting<K>,
    range: std::ops::RangeInclusive<T>,
    rule: &str,
) -> Result<Option<T>, ConfigError> {
    let check = |key: Spanned<K>| {
        let refusal = error_at(&key, rule);
        Some(key.into_inner().into()).filter(|value| range.contains(value)).ok_or(refusal)
    };
    key.map(check).transpose()
}

fn name(key: &str, name: Spanned<String>) -> Result<String, ConfigError> {
    check_name(key, name.get_ref()).map_err(|error| error_at(&name, error.message))?;
    Ok(name.into_inner())
}

fn server(text: &Spanned<String>) -> Result<String, ConfigError> {
    let given = text.get_ref().trim();
    let url = Url::parse(&if given.contains("://") { given.to_owned() } else { format!("nats://{given}") });
    match url.ok().filter(|url| ["nats", "tls"].contains(&url.scheme()) && url.has_host()) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url.into()),
        Some(_) => Err(error_at(text, "a URL is shown in errors, so it must hold no login; use the keys for that")),
        None => Err(error_at(text, "expected a URL as in \"nats://127.0.0.1:4222\", or with tls://")),
    }
}

/// A prefix for the subjects of a `nats` delivery.
pub(super) fn subject(subject: Spanned<String>) -> Result<String, ConfigError> {
    if !subject.get_ref().split('.').all(|word| check_name("subject", word).is_ok()) {
        return Err(error_at(
            &subject,
            "expected words of letters, digits, - and _ with dots between, as in \"ci.events\"",
        ));
    }
    Ok(subject.into_inner())
}
