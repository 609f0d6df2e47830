//! A connection to NATS, which keeps reconnecting, and whose calls fail with a reason in place of waiting for it.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::{Client, ConnectError, ConnectOptions, Event, ServerError, jetstream};
use backon::{ExponentialBuilder, Retryable};
use taskward::{Error, ErrorCode, Result, Size};
use tokio::sync::{SetOnce, broadcast, watch};

use crate::config::fleet::{Access, Login};
use crate::config::read_secret;

/// How long NATS or a node gets to answer.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// What a message's headers may take of the server's limit.
const HEADER_ROOM: usize = 1024;
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

#[derive(Clone, PartialEq)]
enum State {
    /// The first attempt has not ended.
    Connecting,
    Up,
    Down(String),
}

#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    /// Set by the first connection. The client itself makes all later ones.
    connection: SetOnce<(Client, jetstream::Context)>,
    servers: String,
    state: watch::Sender<State>,
    /// The server's complaints about permissions. It sends them apart from any reply.
    denials: broadcast::Sender<String>,
}

pub fn unreachable(message: impl Into<String>) -> Error {
    ErrorCode::Unreachable.with(message)
}

/// The options that `access` asks for. Its files are in or relative to `folder`.
pub fn options(access: &Access, folder: &Path) -> anyhow::Result<ConnectOptions> {
    let readable = |key: &str, file: &Path| {
        let path = folder.join(file);
        std::fs::File::open(&path).with_context(|| format!("{key}: cannot read {}", path.display())).map(|_| path)
    };
    let mut options = match &access.login {
        Login::None => ConnectOptions::new(),
        Login::Token(token) => ConnectOptions::with_token(read_secret("token", token, folder)?),
        Login::User(user, password) => {
            ConnectOptions::with_user_and_password(user.clone(), read_secret("password", password, folder)?)
        }
        Login::Credentials(file) => {
            ConnectOptions::with_credentials(&(read_secret("credentials", file, folder)? + "\n"))
                .context("credentials_file: it is not a NATS .creds file")?
        }
    };
    if let Some(file) = &access.ca_file {
        options = options.add_root_certificates(readable("ca_file", file)?);
    }
    if let Some((certificate, key)) = &access.identity {
        options = options.add_client_certificate(readable("cert_file", certificate)?, readable("key_file", key)?);
    }
    Ok(options.require_tls(access.needs_tls()))
}

impl Link {
    /// Returns at once, and connects in the background.
    pub fn open(options: ConnectOptions, servers: &[String], name: &str) -> Self {
        let (state, denials) = (watch::Sender::new(State::Connecting), broadcast::Sender::new(64));
        let link = Self(Arc::new(Shared { connection: SetOnce::new(), servers: servers.join(", "), state, denials }));
        let (heard, shared, servers) = (link.0.clone(), link.0.clone(), servers.to_vec());
        let options = options
            .name(format!("taskward {name}"))
            .custom_inbox_prefix(format!("_INBOX.{name}"))
            .ping_interval(PING_INTERVAL)
            .request_timeout(Some(PATIENCE))
            .event_callback(move |event| {
                heard.hear(event);
                async {}
            });
        // The client could retry this too, but would not say why it fails.
        tokio::spawn(async move {
            let connect = || options.clone().connect(servers.clone());
            let note = |error: &ConnectError, _| drop(shared.state.send_replace(State::Down(error.to_string())));
            if let Ok(client) = connect.retry(PAUSES).notify(note).await {
                let mut jetstream = jetstream::new(client.clone());
                jetstream.set_timeout(PATIENCE);
                let _ = shared.connection.set((client, jetstream));
            }
        });
        link
    }

    pub async fn client(&self) -> &Client {
        &self.0.connection.wait().await.0
    }

    pub async fn jetstream(&self) -> &jetstream::Context {
        &self.0.connection.wait().await.1
    }

    pub async fn await_up(&self) {
        let _ = self.0.state.subscribe().wait_for(|state| *state == State::Up).await;
    }

    /// The largest payload that the server takes, once it has said so.
    pub fn max_payload(&self) -> usize {
        self.0
            .connection
            .get()
            .map_or(usize::MAX, |(client, _)| client.max_payload().saturating_sub(HEADER_ROOM).max(1))
    }

    /// Runs `call`, unless NATS is away, goes away, or denies a subject that contains `subject`.
    pub async fn attempt<T>(&self, subject: &str, call: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut state, mut denials) = (self.0.state.subscribe(), self.0.denials.subscribe());
        let away = |why: &str| unreachable(format!("NATS at {} cannot be reached: {why}", self.0.servers));
        let settled = async { state.wait_for(|state| *state != State::Connecting).await.map(|state| state.clone()) };
        match tokio::time::timeout(PATIENCE, settled).await {
            Ok(Ok(State::Up)) => {}
            Ok(Ok(State::Down(why))) => return Err(away(&why)),
            _ => return Err(away("it does not answer")),
        }
        let denied = async {
            loop {
                match denials.recv().await {
                    Ok(denial) if denial.contains(subject) => return denial,
                    _ => {}
                }
            }
        };
        tokio::select! {
            biased;
            denial = denied => Err(ErrorCode::InvalidRequest.with(format!("NATS does not allow this node that: {denial}"))),
            done = call => done,
            _ = state.changed() => Err(away("the connection was lost")),
        }
    }

    /// Like [`Link::attempt`], for a call to JetStream's API about a stream.
    pub async fn manage<T, E: Display>(&self, stream: &str, call: impl Future<Output = Result<T, E>>) -> Result<T> {
        let failed = |error| unreachable(format!("JetStream cannot serve the stream {stream}: {error}"));
        self.attempt(stream, async { call.await.map_err(failed) }).await
    }

    /// Returns once a stream has the message. False if the message expected to be its subject's first, and was not.
    pub async fn store(&self, subject: &str, message: PublishMessage) -> Result<bool> {
        let stored = async { self.jetstream().await.send_publish(subject.to_owned(), message).await?.await };
        let judged = async {
            match stored.await {
                Ok(_) => Ok(true),
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
                Err(error) if error.kind() == PublishErrorKind::MaxPayloadExceeded => Err(self.too_large()),
                Err(error) => Err(unreachable(format!("JetStream did not store a message to {subject}: {error}"))),
            }
        };
        self.attempt(subject, judged).await
    }

    pub fn too_large(&self) -> Error {
        let limit = Size(self.max_payload() as u64);
        ErrorCode::TooLarge.with(format!("the message is past the {limit} that the NATS server's max_payload leaves"))
    }
}

impl Shared {
    fn hear(&self, event: Event) {
        let down = match event {
            Event::Connected => return drop(self.state.send_replace(State::Up)),
            Event::ServerError(ServerError::Other(denial)) if denial.starts_with("Permissions Violation") => {
                return drop(self.denials.send(denial));
            }
            Event::Disconnected | Event::Closed => "the connection was lost".to_owned(),
            // While it is up, an error is about one message.
            Event::ClientError(_) if *self.state.borrow() == State::Up => return,
            Event::ClientError(error) => format!("the connection was lost, and a new one fails ({error})"),
            _ => return,
        };
        self.state.send_replace(State::Down(down));
    }
}

/// Repeats `attempt` while it fails in a way that `may_pass`, and logs the first failure.
pub async fn persist_while<T, F: Future<Output = Result<T>>>(
    doing: &str,
    may_pass: fn(&Error) -> bool,
    attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut is_first = true;
    let warn = |error: &Error, _| {
        if std::mem::take(&mut is_first) && error.code != ErrorCode::Closed {
            tracing::warn!("cannot {doing}, and will try again: {error}");
        }
    };
    attempt.retry(PAUSES).when(may_pass).notify(warn).await
}

/// Repeats `attempt` until it works.
pub async fn persist<T, F: Future<Output = Result<T>>>(doing: &str, mut attempt: impl FnMut() -> F) -> T {
    loop {
        if let Ok(value) = persist_while(doing, |_| true, &mut attempt).await {
            return value;
        }
    }
}
