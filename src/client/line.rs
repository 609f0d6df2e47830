//! Breaking off a client's calls from another thread.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, anyhow};

use super::Result;

/// The connection of a client that makes one call at a time.
#[derive(Default)]
pub struct Line(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Unused,
    Open(UnixStream),
    HungUp,
}

impl Line {
    /// Ends the call under way, as the caller's death would, and fails all later ones.
    pub fn hang_up(&self) {
        if let State::Open(stream) = std::mem::replace(&mut *self.state(), State::HungUp) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub(super) fn carry(&self, stream: &UnixStream) -> Result<()> {
        let mut state = self.state();
        if matches!(*state, State::HungUp) {
            return Err(anyhow!("the call was cancelled").into());
        }
        *state = State::Open(stream.try_clone().context("cannot keep hold of the connection")?);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
