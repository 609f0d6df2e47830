//! The supervisor's connection to a task's input server. It sends one request at a time.

use std::io;
use std::os::unix::net::UnixStream;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::protocol::{Answer, InputRequest};
use crate::job::{self, Job, Reply};
use crate::json_lines;
use crate::model::{Error, ErrorCode, TaskId};

pub struct InputClient {
    requests: mpsc::UnboundedSender<(InputRequest, Reply<()>)>,
    _job: Job,
}

impl InputClient {
    pub fn open(task: TaskId, socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let mut socket = BufReader::with_capacity(256, tokio::net::UnixStream::from_std(socket)?);
        let (requests, mut queue) = mpsc::unbounded_channel::<(InputRequest, Reply<()>)>();
        let job = job::spawn(async move {
            while let Some((request, reply)) = queue.recv().await {
                // A failure drops the reply, which tells the caller that the task has ended.
                if let Ok(answer) = exchange(&mut socket, &request).await {
                    job::answer(reply, answer.map_err(|why| Self::refusal(&task, &why)));
                }
            }
        });
        Ok(Self { requests, _job: job })
    }

    pub fn send(&self, request: InputRequest, reply: Reply<()>) {
        let _ = self.requests.send((request, reply));
    }

    pub fn refusal(task: &TaskId, why: &str) -> Error {
        ErrorCode::Conflict.with(format!("task {task} {why}"))
    }
}

async fn exchange(socket: &mut BufReader<tokio::net::UnixStream>, request: &InputRequest) -> io::Result<Answer> {
    socket.write_all(&json_lines::encode(request)).await?;
    let mut answer = Vec::new();
    socket.read_until(b'\n', &mut answer).await?;
    Ok(serde_json::from_slice(&answer)?)
}
