//! Reading request bodies, within limits on their size, their time and the memory that they take together.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::EXPECT;
use futures_util::StreamExt;
use taskward::{ErrorCode, Result};
use taskward_actors::shared::text;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use super::server::REQUEST_TIMEOUT;

/// A body up to this size never waits. Like a connection's buffers, its memory is bounded by the connection limit.
const SMALL_BYTES: usize = 16 << 10;
const MEDIUM_BYTES: usize = 128 << 10;
const MAX_BYTES: usize = 1 << 20;
/// How much the medium bodies may take together while they arrive, and likewise the large ones.
const BUDGET_BYTES: usize = 16 << 20;
/// How long the rest of a refused body is read and dropped.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// The memory for bodies that are still arriving. Each size has its own, so stalled senders never delay a smaller size.
pub struct BodyBudget {
    medium: Semaphore,
    large: Semaphore,
}

impl Default for BodyBudget {
    fn default() -> Self {
        Self { medium: Semaphore::new(BUDGET_BYTES), large: Semaphore::new(BUDGET_BYTES) }
    }
}

impl BodyBudget {
    pub async fn read(&self, body: Body, headers: &HeaderMap) -> Result<Vec<u8>> {
        let too_large = || ErrorCode::TooLarge.with("the body is past the limit of 1 MiB; pass large input in a file");
        let (declared, deadline) = (body.size_hint().exact(), Instant::now() + REQUEST_TIMEOUT);
        let mut pieces = body.into_data_stream();
        if declared.is_some_and(|declared| declared > MAX_BYTES as u64) {
            // Reading would send "100 Continue" to a client that has asked whether to go on.
            if !headers.contains_key(EXPECT) {
                discard(pieces);
            }
            return Err(too_large());
        }
        let capacity = declared.map_or(MAX_BYTES, |declared| declared as usize);
        let (mut bytes, mut reservation) = (Vec::new(), None);
        let late = |_| {
            ErrorCode::InvalidRequest.with(format!("the body took over {} to arrive", text::duration(REQUEST_TIMEOUT)))
        };
        while let Some(piece) = timeout_at(deadline, pieces.next()).await.map_err(late)? {
            let piece = piece
                .map_err(|error| ErrorCode::InvalidRequest.with(format!("the body did not arrive whole: {error}")))?;
            let length = bytes.len() + piece.len();
            if length > MAX_BYTES {
                discard(pieces);
                return Err(too_large());
            }
            if length > SMALL_BYTES && reservation.is_none() {
                reservation = self.reserve(capacity, deadline).await;
                if reservation.is_none() {
                    discard(pieces);
                    return Err(ErrorCode::Overloaded.with("the daemon is receiving too many large bodies; try again"));
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    /// Reserves a whole body at once. Bodies that each held a part could block each other.
    async fn reserve(&self, bytes: usize, deadline: Instant) -> Option<SemaphorePermit<'_>> {
        let budget = if bytes <= MEDIUM_BYTES { &self.medium } else { &self.large };
        timeout_at(deadline, budget.acquire_many(bytes as u32)).await.ok()?.ok()
    }
}

/// Many clients send everything before they read. If the connection closed, they would see a broken pipe and no error.
fn discard(mut rest: BodyDataStream) {
    tokio::spawn(timeout(DISCARD_TIMEOUT, async move { while let Some(Ok(_)) = rest.next().await {} }));
}
