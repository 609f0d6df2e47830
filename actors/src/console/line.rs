//! The supervisor's line to a console: one ask at a time, each a line of JSON with a line in answer.

use std::io;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use crate::job::{self, Job, Reply};
use crate::keeper::protocol;
use crate::model::{Error, ErrorCode, OsText, Pty, TaskId};

/// Part of the keeper's protocol: add to it, and change nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Input { text: OsText, close: bool },
    Resize(Pty),
}

/// A refusal goes on from the words "the task".
pub type Answer = Result<(), String>;

pub struct Line {
    asks: mpsc::UnboundedSender<(Ask, Reply<()>)>,
    _job: Job,
}

impl Line {
    pub fn open(task: TaskId, socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let mut socket = BufReader::with_capacity(256, tokio::net::UnixStream::from_std(socket)?);
        let (asks, mut queue) = mpsc::unbounded_channel::<(Ask, Reply<()>)>();
        let job = job::spawn(async move {
            while let Some((ask, reply)) = queue.recv().await {
                // A failure drops the reply, which tells the caller that the task has ended.
                if let Ok(answer) = exchange(&mut socket, &ask).await {
                    job::answer(reply, answer.map_err(|why| Self::refusal(&task, &why)));
                }
            }
        });
        Ok(Self { asks, _job: job })
    }

    pub fn ask(&self, ask: Ask, reply: Reply<()>) {
        let _ = self.asks.send((ask, reply));
    }

    pub fn refusal(task: &TaskId, why: &str) -> Error {
        ErrorCode::Conflict.with(format!("task {task} {why}"))
    }
}

async fn exchange(socket: &mut BufReader<tokio::net::UnixStream>, ask: &Ask) -> io::Result<Answer> {
    socket.write_all(&protocol::encode(ask)).await?;
    let mut answer = Vec::new();
    socket.read_until(b'\n', &mut answer).await?;
    Ok(serde_json::from_slice(&answer)?)
}
