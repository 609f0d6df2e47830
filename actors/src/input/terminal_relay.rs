//! Relays a terminal into the output pipe, from where it is logged like any other output.

use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::time::Instant;

use super::queries::Responder;
use crate::model::Pty;
use crate::os::poller::{Poller, PollerTimer};
use crate::os::terminal::{self, Terminal};

const PIECE_BYTES: usize = 4096;
const PIECES_AT_A_TIME: usize = 16;
/// More than a terminal holds. A flush ends after this much, even if other processes keep writing.
const FLUSH_BYTES: usize = 256 * 1024;

pub struct TerminalRelay {
    master: File,
    /// Held so that the terminal stays up while the command has closed it, as it may open `/dev/tty` again.
    slave: Option<OwnedFd>,
    output: PipeWriter,
    /// What has been read, and has had no room in the pipe.
    piece: Vec<u8>,
    to_flush: usize,
    responder: Responder,
    answers_timer: Option<PollerTimer>,
}

impl TerminalRelay {
    pub fn new(Terminal { master, slave }: Terminal, output: PipeWriter, poller: &Poller) -> io::Result<Self> {
        poller.add(&master).and_then(|()| poller.add(&output))?;
        let responder = Responder::new(terminal::size(&master)?);
        Ok(Self {
            master: master.into(),
            slave: Some(slave),
            output,
            piece: Vec::new(),
            to_flush: 0,
            responder,
            answers_timer: None,
        })
    }

    pub fn resize(&mut self, size: Pty) -> io::Result<()> {
        terminal::resize(&self.master, size).map(|()| self.responder.resize(size))
    }

    /// Returns `text` without the answers to queries that have been answered already.
    pub fn filter_input(&mut self, text: &[u8]) -> Vec<u8> {
        self.responder.filter_input(text)
    }

    /// The answers to the command's queries that are to be typed now.
    pub fn due_answers(&mut self, poller: &Poller) -> Option<String> {
        let now = Instant::now();
        let answers = self.responder.take_answers(now, || terminal::echoes(&self.master));
        self.answers_timer = None;
        let Err(Some(wait)) = answers else { return answers.ok() };
        self.answers_timer = poller.notify_after(wait).ok();
        // With no timer, an early answer is better than none.
        self.answers_timer.is_none().then(|| self.responder.take_answers(now + wait, || false).ok()).flatten()
    }

    pub fn begin_flush(&mut self) {
        self.to_flush = FLUSH_BYTES;
    }

    /// Whether something that was shown before [`Self::begin_flush`] may not be in the pipe yet.
    pub fn is_flushing(&self) -> bool {
        self.to_flush > 0
    }

    /// From now on the terminal closes with the last process that has it open.
    pub fn release_terminal(&mut self) {
        self.slave = None;
    }

    /// Returns false once either side is gone.
    pub fn relay(&mut self, poller: &Poller) -> bool {
        for _ in 0..PIECES_AT_A_TIME {
            if self.piece.is_empty() {
                let mut piece = [0; PIECE_BYTES];
                match self.master.read(&mut piece) {
                    Ok(length @ 1..) => {
                        self.responder.scan(&piece[..length]);
                        self.piece.extend(&piece[..length]);
                    }
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        self.to_flush = 0;
                        poller.notify_when_readable(&self.master);
                        return true;
                    }
                    _ => return false,
                }
            }
            match self.output.write(&self.piece) {
                Ok(written) => self.to_flush = self.to_flush.saturating_sub(self.piece.drain(..written).count()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => return false,
            }
        }
        poller.notify_when_writable(&self.output);
        true
    }
}
