//! Breaking off a client's calls from another thread.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, anyhow};

use super::Result;

/// Holds the connection of a client that makes one call at a time, so that another thread can close it.
#[derive(Default)]
pub struct Canceller(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Unused,
    Open(UnixStream),
    Cancelled,
}

impl Canceller {
    /// Ends the call under way, as the caller's death would, and fails all later ones.
    pub fn cancel(&self) {
        if let State::Open(stream) = std::mem::replace(&mut *self.state(), State::Cancelled) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub(super) fn register(&self, stream: &UnixStream) -> Result<()> {
        let mut state = self.state();
        if matches!(*state, State::Cancelled) {
            return Err(anyhow!("the call was cancelled").into());
        }
        *state = State::Open(stream.try_clone().context("cannot keep hold of the connection")?);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
