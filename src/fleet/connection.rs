//! A connection to NATS that keeps reconnecting. While it is down, calls fail with the reason and do not wait.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::{Client, ConnectError, ConnectOptions, Event, ServerError, jetstream};
use backon::Retryable;
use taskward::{Error, ErrorCode, Result, Size};
use tokio::sync::{SetOnce, broadcast, watch};

use super::retry::PAUSES;
use crate::config::fleet::{Access, Login};
use crate::config::read_secret;

/// How long to wait for an answer from NATS or from a node.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// The part of the server's size limit that is reserved for a message's headers.
const HEADER_ROOM: usize = 1024;
const PING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq)]
enum State {
    /// The first attempt has not ended.
    Connecting,
    Up,
    Down(String),
}

#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    /// Set by the first connection. The client itself makes all later ones.
    client: SetOnce<(Client, jetstream::Context)>,
    servers: String,
    state: watch::Sender<State>,
    /// The server's permission errors, which it sends separately and not as replies.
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

impl Connection {
    /// Returns at once, and connects in the background.
    pub fn open(options: ConnectOptions, servers: &[String], name: &str) -> Self {
        let (state, denials) = (watch::Sender::new(State::Connecting), broadcast::Sender::new(64));
        let connection = Self(Arc::new(Shared { client: SetOnce::new(), servers: servers.join(", "), state, denials }));
        let (listener, shared, servers) = (connection.0.clone(), connection.0.clone(), servers.to_vec());
        let options = options
            .name(format!("taskward {name}"))
            .custom_inbox_prefix(format!("_INBOX.{name}"))
            .ping_interval(PING_INTERVAL)
            .request_timeout(Some(REPLY_TIMEOUT))
            .event_callback(move |event| {
                listener.handle_event(event);
                async {}
            });
        // The client could retry this too, but would not say why it fails.
        tokio::spawn(async move {
            let connect = || options.clone().connect(servers.clone());
            let note = |error: &ConnectError, _| drop(shared.state.send_replace(State::Down(error.to_string())));
            if let Ok(client) = connect.retry(PAUSES).notify(note).await {
                let mut jetstream = jetstream::new(client.clone());
                jetstream.set_timeout(REPLY_TIMEOUT);
                let _ = shared.client.set((client, jetstream));
            }
        });
        connection
    }

    pub async fn client(&self) -> &Client {
        &self.0.client.wait().await.0
    }

    pub async fn jetstream(&self) -> &jetstream::Context {
        &self.0.client.wait().await.1
    }

    pub async fn await_up(&self) {
        let _ = self.0.state.subscribe().wait_for(|state| *state == State::Up).await;
    }

    /// Returns when the connection is next lost or made.
    pub async fn changed(&self) {
        let _ = self.0.state.subscribe().changed().await;
    }

    /// The largest payload that the server takes, once it has said so.
    pub fn max_payload(&self) -> usize {
        self.0.client.get().map_or(usize::MAX, |(client, _)| client.max_payload().saturating_sub(HEADER_ROOM).max(1))
    }

    /// Runs `call`. Fails early if the connection is down or breaks, or NATS denies a subject that contains `subject`.
    pub async fn attempt<T>(&self, subject: &str, call: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut state, mut denials) = (self.0.state.subscribe(), self.0.denials.subscribe());
        let down = |why: &str| unreachable(format!("NATS at {} cannot be reached: {why}", self.0.servers));
        let settled = async { state.wait_for(|state| *state != State::Connecting).await.map(|state| state.clone()) };
        match tokio::time::timeout(REPLY_TIMEOUT, settled).await {
            Ok(Ok(State::Up)) => {}
            Ok(Ok(State::Down(why))) => return Err(down(&why)),
            _ => return Err(down("it does not answer")),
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
            _ = state.changed() => Err(down("the connection was lost")),
        }
    }

    /// Like [`Self::attempt`], for a call to JetStream's API about a stream.
    ///
    /// `operation` is what precedes the stream's name in the call's subject, so that the denial of another call does not
    /// fail this one. It is empty for a call that uses several subjects.
    pub async fn call_api<T, E: Display>(
        &self,
        operation: &str,
        stream: &str,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let failed = |error| unreachable(format!("JetStream cannot serve the stream {stream}: {error}"));
        self.attempt(&format!("{operation}.{stream}"), async { call.await.map_err(failed) }).await
    }

    /// Returns once a stream has the message. False if it had to be the first on its subject, and was not.
    pub async fn store(&self, subject: &str, message: PublishMessage) -> Result<bool> {
        let stored = async { self.jetstream().await.send_publish(subject.to_owned(), message).await?.await };
        let checked = async {
            match stored.await {
                Ok(_) => Ok(true),
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
                Err(error) if error.kind() == PublishErrorKind::MaxPayloadExceeded => Err(self.too_large()),
                Err(error) => Err(unreachable(format!("JetStream did not store a message to {subject}: {error}"))),
            }
        };
        self.attempt(subject, checked).await
    }

    pub fn too_large(&self) -> Error {
        let limit = Size(self.max_payload() as u64);
        ErrorCode::TooLarge.with(format!("the message is past the {limit} that the NATS server's max_payload leaves"))
    }
}

impl Shared {
    fn handle_event(&self, event: Event) {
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
