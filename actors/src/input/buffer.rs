//! The input that waits for a command to read it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use super::protocol::Answer;
use crate::model::{MAX_INPUT, Size};
use crate::os::poller::Poller;
use crate::os::{pipe, terminal};

/// A command that leaves this much unread gets no more answers to its queries, which would take the room for input.
const MOST_UNREAD_FOR_ANSWERS: usize = 4096;

pub struct InputBuffer {
    /// A pipe's write end or a terminal's master. `None` once it is closed.
    target: Option<File>,
    is_terminal: bool,
    waiting: VecDeque<u8>,
    /// Whether the pipe is to be closed after what waits.
    closing: bool,
    within_line: bool,
}

impl InputBuffer {
    pub fn new(target: OwnedFd, is_terminal: bool, poller: &Poller) -> io::Result<Self> {
        poller.add(&target)?;
        Ok(Self {
            target: Some(target.into()),
            is_terminal,
            waiting: VecDeque::new(),
            closing: false,
            within_line: false,
        })
    }

    /// Takes all of `text`, or none of it.
    pub fn accept(&mut self, text: &[u8], close: bool) -> Answer {
        let Some(target) = self.target.as_ref().filter(|target| !self.closing && !pipe::is_broken(target.as_fd()))
        else {
            let advice = "has its input closed; to send more, start a task with `stdin.keep_open` (--stdin-open)";
            return if text.is_empty() && close { Ok(()) } else { Err(advice.into()) };
        };
        // Closing a terminal types keys, which must not pile up either.
        let adds = !text.is_empty() || (close && self.is_terminal);
        if adds && (self.waiting.len() + text.len().max(1)) as u64 > MAX_INPUT.0 {
            let waiting = Size(self.waiting.len() as u64);
            return Err(format!(
                "has not read {waiting} of input yet, and at most {MAX_INPUT} may wait; nothing was sent, so send it again later"
            ));
        }
        let within_line = text.last().map_or(self.within_line, |last| !b"\r\n".contains(last));
        let end = if close && self.is_terminal { terminal::end_of_input(target, within_line) } else { Ok(vec![]) };
        let end = end.map_err(|error| format!("has a broken terminal: {error}"))?;
        self.waiting.extend(text.iter().chain(&end));
        (self.within_line, self.closing) = (within_line && !close, close && !self.is_terminal);
        Ok(())
    }

    /// Takes the terminal's own answers to queries.
    pub fn accept_answers(&mut self, answers: &str) {
        if self.target.is_some() && self.waiting.len() < MOST_UNREAD_FOR_ANSWERS {
            self.waiting.extend(answers.as_bytes());
        }
    }

    /// The inode of the pipe, if more can be sent through it.
    pub fn open_pipe(&self) -> Option<u64> {
        Some(self.target.as_ref().filter(|_| !self.is_terminal && !self.closing)?.metadata().ok()?.ino())
    }

    /// Writes as much as the command has room for.
    pub fn write(&mut self, poller: &Poller) {
        let Some(target) = &mut self.target else { return };
        while !self.waiting.is_empty() {
            match target.write(self.waiting.as_slices().0) {
                Ok(written @ 1..) => drop(self.waiting.drain(..written)),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return self.close(),
                _ => return poller.notify_when_writable(target),
            }
        }
        self.waiting.shrink_to_fit();
        if self.closing {
            self.close();
        }
    }

    pub fn close(&mut self) {
        (self.target, self.waiting) = (None, VecDeque::new());
    }
}
