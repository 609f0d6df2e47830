use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::Supervisor;
use crate::input::{InputClient, InputRequest};
use crate::model::{OsText, Pty, Result, Task, check_input};
use crate::pool::Call;
use crate::task;

impl Supervisor {
    /// Gives input to a running task that has a terminal or an open stdin, and with `close` ends its input after that.
    ///
    /// It does not wait for the task to read. Up to 1 MiB may wait, and a call that would pass that is refused whole.
    /// On a terminal `close` types the EOF character, and more may follow.
    pub async fn input(&self, id: &str, text: impl AsRef<[u8]>, close: bool) -> Result<Task> {
        let text = OsText::from(OsStr::from_bytes(text.as_ref()));
        check_input("text", &text)?;
        self.send_input(id, InputRequest::Input { text, close }).await
    }

    /// Changes the size of a running task's terminal.
    pub async fn resize(&self, id: &str, size: Pty) -> Result<Task> {
        size.check()?;
        self.send_input(id, InputRequest::Resize(size)).await
    }

    /// Returns the task as it was before, so that its `bytes` are the offset of whatever it answers.
    async fn send_input(&self, id: &str, ask: InputRequest) -> Result<Task> {
        let task = self.task(id).await?;
        if task.is_on_pool() {
            let call = match ask {
                InputRequest::Input { text, close } => Call::Input { text, close },
                InputRequest::Resize(size) => Call::Resize(size),
            };
            let is_input = matches!(call, Call::Input { .. });
            let task = self.change_on_node(task, call).await?;
            if let Some(live) = self.live(&task.id).await?.filter(|_| is_input) {
                live.actor.send(task::Message::InputSent);
            }
            return Ok(task);
        }
        let asked = self.ask_task(&task.id, |reply| task::Message::Input(ask, reply)).await?;
        asked.ok_or_else(|| {
            InputClient::refusal(&task.id, "has ended or is ending, and takes no input; rerun it instead")
        })?;
        Ok(task)
    }
}
