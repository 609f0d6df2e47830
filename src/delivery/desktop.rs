//! The event as a notification on the desktop.

use std::process::Command;

use quick_xml::escape::partial_escape;
use taskward::{Delivery, DeliveryError, Event, async_trait};

use super::message::Message;
use super::runner::Runner;

/// About what a popup shows.
const BODY_BYTES: usize = 300;

pub struct Desktop {
    pub runner: Runner,
}

#[async_trait]
impl Delivery for Desktop {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        let message = Message::of(event);
        let notifier = if cfg!(target_os = "macos") { osascript } else { notify_send };
        let ran = self.runner.run(notifier(&message.title, &message.body(BODY_BYTES)), &[]).await;
        ran.map_err(|failure| DeliveryError::Retry(failure.message))
    }
}

/// The program expands backslashes in the body, and the desktop then reads it as markup. A title is plain text.
fn notify_send(title: &str, body: &str) -> Command {
    let mut command = Command::new("notify-send");
    command.args(["--app-name=Taskward", "--", title, &partial_escape(body).replace('\\', r"\\")]);
    command
}

fn osascript(title: &str, body: &str) -> Command {
    let mut command = Command::new("osascript");
    let display = "display notification (item 2 of argv) with title (item 1 of argv)";
    command.args(["-e", "on run argv", "-e", display, "-e", "end run", "--", title, body]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn osascript_gets_text_as_arguments_and_never_as_script() {
        let (title, body) = ("-e \" & beep & \"", "a\\b\n<i>\"c\"\u{2028}");
        let (command, plain) = (osascript(title, body), osascript("", ""));
        let arguments: Vec<_> = command.get_args().collect();
        let (script, text) = arguments.split_at(6);
        assert_eq!(script, plain.get_args().take(6).collect::<Vec<_>>());
        assert_eq!(text, ["--", title, body]);
    }
}
