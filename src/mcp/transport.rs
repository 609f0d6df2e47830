//! Stdin and stdout, with a way to act once a reply is out.
//!
//! A handler cannot know that by itself: the reply to a call that was cancelled a moment later is dropped.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, OnceLock};

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, GetExtensions, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

/// In the extensions of each request: what to do after its reply is written. It may block.
#[derive(Clone, Default)]
pub struct AfterReply(Arc<OnceLock<Box<dyn Fn() + Send + Sync>>>);

impl AfterReply {
    pub fn set(&self, action: impl Fn() + Send + Sync + 'static) {
        let _ = self.0.set(Box::new(action));
    }
}

pub struct Stdio {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    unanswered: HashMap<RequestId, AfterReply>,
}

impl Stdio {
    pub fn new() -> Self {
        let (stdin, stdout) = rmcp::transport::stdio();
        Self { lines: AsyncRwTransport::new(stdin, stdout), unanswered: HashMap::new() }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let after = answered.and_then(|id| self.unanswered.remove(id)).filter(|after| after.0.get().is_some());
        let written = self.lines.send(message);
        async move {
            written.await?;
            if let Some(after) = after {
                tokio::task::spawn_blocking(move || after.0.get().map(|action| action())).await?;
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.lines.receive().await?;
        match &mut message {
            JsonRpcMessage::Request(call) => {
                let after = AfterReply::default();
                call.request.extensions_mut().insert(after.clone());
                self.unanswered.insert(call.id.clone(), after);
            }
            JsonRpcMessage::Notification(told) => {
                if let ClientNotification::CancelledNotification(cancelled) = &told.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.unanswered.remove(id);
                }
            }
            _ => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
