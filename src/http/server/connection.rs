//! What a handler and the server tell each other about a connection.

use std::sync::Arc;

use taskward::{Error, Result};
use tokio::sync::Notify;

#[derive(Clone)]
pub struct Connection {
    /// Why no call on it may wait, if it was accepted into the room that is reserved for short calls.
    cannot_wait: Option<Error>,
    began_waiting: Arc<Notify>,
}

impl Connection {
    pub(super) fn new(cannot_wait: Option<Error>) -> Self {
        Self { cannot_wait, began_waiting: Arc::default() }
    }

    pub(super) fn is_for_one_short_call(&self) -> bool {
        self.cannot_wait.is_some()
    }

    pub fn begin_waiting(&self) -> Result<()> {
        self.cannot_wait.clone().map_or(Ok(()), Err)?;
        self.began_waiting.notify_one();
        Ok(())
    }

    /// Returns once a call on this connection has begun to wait.
    pub(super) async fn waiting(&self) {
        self.began_waiting.notified().await;
    }
}
