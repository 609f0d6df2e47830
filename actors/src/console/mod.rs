//! The far end of a command's input, and of its terminal. Nothing here ever blocks.
//!
//! A keeper holds the console, so a supervisor's crash gives the command no end of input and no hang-up. For the direct
//! launcher a job holds it. A supervisor reaches it by a [`Line`], apart from the keeper's link, so that no amount of
//! input can get in the way of a stop.

mod keyboard;
mod line;
mod screen;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use self::keyboard::Keyboard;
use self::line::Answer;
pub use self::line::{Ask, Line};
use self::screen::Screen;
use crate::keeper::protocol::{self, Inbound};
use crate::life::process::Event;
use crate::model::{OsText, Stdin};
use crate::os::alarm::{Alarm, READABLE};
use crate::os::spawn::FarEnd;

pub const NO_TERMINAL: &str = "has no terminal; start it with `pty`";

/// Readable when [`Console::step`] has something to do.
pub struct Console {
    alarm: Alarm,
    keyboard: Keyboard,
    screen: Option<Screen>,
    caller: Option<(UnixStream, Inbound)>,
    /// News of the command's end, which waits until all that it showed before is in the output pipe.
    held: VecDeque<Event>,
}

fn bytes_of(text: Option<&OsText>) -> &[u8] {
    text.map_or(&[], |text| text.as_os_str().as_bytes())
}

impl Console {
    pub fn new(far_end: FarEnd, stdin: Option<&Stdin>) -> io::Result<Self> {
        let alarm = Alarm::new()?;
        let (mut keyboard, screen) = match far_end {
            FarEnd::Pipe(pipe) => (Keyboard::new(pipe.into(), false, &alarm)?, None),
            FarEnd::Terminal(terminal, output) => (
                Keyboard::new(terminal.master.try_clone()?, true, &alarm)?,
                Some(Screen::new(terminal, output, &alarm)?),
            ),
        };
        if let Some(Stdin { text, keep_open }) = stdin {
            keyboard.accept(bytes_of(text.as_ref()), !keep_open).map_err(io::Error::other)?;
        }
        let mut console = Self { alarm, keyboard, screen, caller: None, held: VecDeque::new() };
        console.step([]);
        Ok(console)
    }

    /// Makes a socket for a [`Line`], in place of any earlier one. Half an ask on that one is dropped with it.
    pub fn connect(&mut self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        self.alarm.add(&ours)?;
        self.alarm.set(&ours, READABLE);
        self.caller = Some((ours, Inbound::default()));
        Ok(theirs)
    }

    /// Does a bounded amount of what can be done now. Takes `news` of the processes, and returns what may be told.
    pub fn step(&mut self, news: impl IntoIterator<Item = Event>) -> Vec<Event> {
        self.alarm.silence();
        for event in news {
            self.screen.iter_mut().for_each(Screen::begin_flush);
            self.held.push_back(event);
        }
        self.serve_caller();
        self.keyboard.write(&self.alarm);
        self.screen.take_if(|screen| !screen.relay(&self.alarm));
        if self.screen.as_ref().is_some_and(Screen::is_flushing) {
            return vec![];
        }
        if self.held.iter().any(|event| matches!(event, Event::Emptied(..))) {
            self.let_go();
            self.screen = None;
        }
        self.held.drain(..).collect()
    }

    /// Ends the input. A terminal is still relayed, for as long as any process has it open.
    pub fn let_go(&mut self) {
        self.keyboard.unplug();
        self.caller = None;
        self.screen.iter_mut().for_each(Screen::let_go);
    }

    pub fn has_screen(&self) -> bool {
        self.screen.is_some()
    }

    fn serve_caller(&mut self) {
        let Some((socket, mut inbound)) = self.caller.take() else { return };
        if !inbound.fill(&socket).unwrap_or_else(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return;
        }
        while let Some(ask) = inbound.next() {
            // A line sends nothing more until it has this, so the socket has room.
            let _ = (&socket).write_all(&protocol::encode(&self.answer(ask)));
        }
        self.alarm.set(&socket, READABLE);
        self.caller = Some((socket, inbound));
    }

    fn answer(&mut self, ask: Ask) -> Answer {
        match (ask, &self.screen) {
            (Ask::Input { text, close }, _) => self.keyboard.accept(bytes_of(Some(&text)), close),
            (Ask::Resize(size), Some(screen)) => {
                screen.resize(size).map_err(|error| format!("has a broken terminal: {error}"))
            }
            (Ask::Resize(_), None) => Err(NO_TERMINAL.into()),
        }
    }
}

impl AsFd for Console {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }
}
