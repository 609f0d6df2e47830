//! Whether a task that reads its input waits for an answer, or only listens for keys while it works or serves.

use std::time::Duration;

use super::shown::Layout;
use crate::os::activity::{Activity, TerminalMode, Wait};

/// The time between the two samples that a verdict takes.
pub const SAMPLE_GAP: Duration = Duration::from_millis(400);
/// A task that uses more of one processor than this is at work.
const BUSY_SHARE: f64 = 0.1;

pub fn needs_input(before: &Activity, now: &Activity, layout: Layout, is_service: bool) -> bool {
    let (Some(earlier), Some(reader)) = (&before.reader, &now.reader) else { return false };
    let is_busy =
        (before.is_running && now.is_running) || now.cpu_secs - before.cpu_secs > BUSY_SHARE * SAMPLE_GAP.as_secs_f64();
    let is_asking = layout == Layout::Prompt || now.mode == TerminalMode::Password;
    match reader.wait {
        _ if earlier.process != reader.process => false,
        Wait::Unanswerable => true,
        Wait::OnlyInput if is_asking || layout == Layout::Question => true,
        _ if is_busy => false,
        // A debugger within a server, say.
        _ if is_asking => true,
        _ if now.listens_on_tcp => false,
        // Many watchers read their input only to learn of its end, so a service must also show a menu.
        Wait::OnlyInput if is_service => layout == Layout::Menu,
        Wait::OnlyInput => earlier.sleeps == reader.sleeps,
        Wait::AmongOthers => match layout {
            Layout::Lines => false,
            Layout::Menu => now.mode == TerminalMode::Keys,
            Layout::FullScreen | Layout::Question | Layout::Prompt => true,
        },
    }
}
