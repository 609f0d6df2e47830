//! Passing input on, and reporting when the task waits for some.

use super::Runner;
use crate::attempt::message::{AttemptReport, Message};
use crate::attempt::prompts::PromptWatch;
use crate::input::{InputClient, InputRequest, NO_TERMINAL};
use crate::job::{self, Reply};
use crate::launcher::wake;
use crate::model::NeedsInput;
use crate::os::activity::InputSource;

impl Runner {
    /// A reply that is dropped means that the task has ended.
    pub(super) fn send_input(&mut self, request: InputRequest, reply: Reply<()>) {
        // Before the reply, so that the caller never sees the wait that it has just answered.
        if self.prompts.source != InputSource::None && matches!(request, InputRequest::Input { .. }) {
            self.report_wait(None);
            self.watch_for_prompts();
        }
        let refusal = match (&self.input, &request) {
            (Some(input), _) => {
                wake(self.record.identity.keeper);
                return input.send(request, reply);
            }
            (None, _) if self.life.is_stopping() => return,
            (None, InputRequest::Input { .. }) => {
                "takes no input; start it with `stdin.keep_open` (--stdin-open) or `pty`"
            }
            (None, InputRequest::Resize(_)) => NO_TERMINAL,
        };
        job::answer(reply, Err(InputClient::refusal(&self.record.task.id, refusal)));
    }

    /// Starts the watch, in place of any earlier one.
    pub(super) fn watch_for_prompts(&mut self) {
        let Some(command) = self.record.identity.command.filter(|_| !self.life.is_stopping()) else { return };
        self.prompts.serial += 1;
        let (mailbox, serial) = (self.mailbox.clone(), self.prompts.serial);
        let watch = PromptWatch {
            context: self.context.clone(),
            feed: self.meter.feed.clone(),
            command,
            source: self.prompts.source,
            report: move |need| mailbox.send(Message::Prompt(serial, need)),
        };
        self.prompts.watch = Some(self.mailbox.supervise(Message::Panicked, watch.run()));
    }

    pub(super) fn report_wait(&mut self, need: Option<NeedsInput>) {
        self.prompts.is_waiting = need.is_some();
        self.reports.send(AttemptReport::NeedsInput(need));
    }
}
