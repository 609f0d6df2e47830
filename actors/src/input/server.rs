//! Holds the writing end of a command's stdin, or its terminal, and serves requests for it. Nothing here blocks.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use super::buffer::InputBuffer;
use super::protocol::{Answer, InputRequest, NO_TERMINAL};
use super::terminal_relay::TerminalRelay;
use crate::json_lines::{self, LineReader};
use crate::life::process::Event;
use crate::model::{OsText, Stdin};
use crate::os::poller::Poller;
use crate::os::spawn::InputEnd;

/// Readable when [`InputServer::step`] has something to do.
pub struct InputServer {
    poller: Poller,
    buffer: InputBuffer,
    relay: Option<TerminalRelay>,
    client: Option<(UnixStream, LineReader)>,
    /// Events about the command's end. They wait until its last terminal output is in the output pipe.
    held: VecDeque<Event>,
}

fn bytes_of(text: Option<&OsText>) -> &[u8] {
    text.map_or(&[], |text| text.as_os_str().as_bytes())
}

impl InputServer {
    pub fn new(input_end: InputEnd, stdin: Option<&Stdin>) -> io::Result<Self> {
        let poller = Poller::new()?;
        let (mut buffer, relay) = match input_end {
            InputEnd::Pipe(pipe) => (InputBuffer::new(pipe.into(), false, &poller)?, None),
            InputEnd::Terminal(terminal, output) => (
                InputBuffer::new(terminal.master.try_clone()?, true, &poller)?,
                Some(TerminalRelay::new(terminal, output, &poller)?),
            ),
        };
        if let Some(Stdin { text, keep_open }) = stdin {
            buffer.accept(bytes_of(text.as_ref()), !keep_open).map_err(io::Error::other)?;
        }
        let mut server = Self { poller, buffer, relay, client: None, held: VecDeque::new() };
        server.step([]);
        Ok(server)
    }

    /// Makes a socket for a client, in place of any earlier one. An unfinished request on that one is dropped.
    pub fn connect(&mut self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        self.poller.add(&ours)?;
        self.poller.notify_when_readable(&ours);
        self.client = Some((ours, LineReader::default()));
        Ok(theirs)
    }

    /// Does a bounded amount of what can be done now. Takes process events, and returns those that need not wait.
    pub fn step(&mut self, events: impl IntoIterator<Item = Event>) -> Vec<Event> {
        self.poller.clear();
        for event in events {
            self.relay.iter_mut().for_each(TerminalRelay::begin_flush);
            self.held.push_back(event);
        }
        self.serve_client();
        self.relay.take_if(|relay| !relay.relay(&self.poller));
        if let Some(answers) = self.relay.as_mut().and_then(|relay| relay.due_answers(&self.poller)) {
            self.buffer.accept_answers(&answers);
        }
        self.buffer.write(&self.poller);
        if self.relay.as_ref().is_some_and(TerminalRelay::is_flushing) {
            return vec![];
        }
        if self.held.iter().any(|event| matches!(event, Event::Emptied(..))) {
            self.end_input();
            self.relay = None;
        }
        self.held.drain(..).collect()
    }

    /// Ends the input. A terminal is still relayed, for as long as any process has it open.
    pub fn end_input(&mut self) {
        self.buffer.close();
        self.client = None;
        self.relay.iter_mut().for_each(TerminalRelay::release_terminal);
    }

    pub fn has_terminal(&self) -> bool {
        self.relay.is_some()
    }

    /// The inode of the command's stdin, if that is a pipe and more can be sent.
    pub fn open_pipe(&self) -> Option<u64> {
        self.buffer.open_pipe()
    }

    fn serve_client(&mut self) {
        let Some((socket, mut reader)) = self.client.take() else { return };
        if !reader.fill(&socket).unwrap_or_else(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return;
        }
        while let Some(request) = reader.next() {
            // A client sends nothing more until it has this, so the socket has room.
            let _ = (&socket).write_all(&json_lines::encode(&self.answer(request)));
        }
        self.poller.notify_when_readable(&socket);
        self.client = Some((socket, reader));
    }

    fn answer(&mut self, request: InputRequest) -> Answer {
        match (request, &mut self.relay) {
            (InputRequest::Input { text, close }, Some(relay)) => {
                self.buffer.accept(&relay.filter_input(bytes_of(Some(&text))), close)
            }
            (InputRequest::Input { text, close }, None) => self.buffer.accept(bytes_of(Some(&text)), close),
            (InputRequest::Resize(size), Some(relay)) => {
                relay.resize(size).map_err(|error| format!("has a broken terminal: {error}"))
            }
            (InputRequest::Resize(_), None) => Err(NO_TERMINAL.into()),
        }
    }
}

impl AsFd for InputServer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
