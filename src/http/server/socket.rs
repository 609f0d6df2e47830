//! A connected socket that hyper reads and writes while the server watches it for a hang-up.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::{TcpStream, UnixStream};

/// With the portable back end, unread bytes end each wait for a hang-up at once. It is then looked for this often.
const PAUSE_WHILE_UNREAD: Duration = Duration::from_millis(100);

/// What tokio's streams can do through a shared reference.
pub trait Socket: AsFd + Send + Sync + 'static {
    fn poll_receive(&self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<usize>>;

    fn poll_send(&self, context: &mut Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<io::Result<usize>>;

    /// Returns once the peer has closed its sending side, even if some of its bytes are unread.
    fn hung_up(&self) -> impl Future<Output = ()> + Send;
}

macro_rules! impl_socket {
    ($stream:ty) => {
        impl Socket for $stream {
            fn poll_receive(&self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<usize>> {
                when_ready(|| self.poll_read_ready(context), || self.try_read_buf(buffer))
            }

            fn poll_send(&self, context: &mut Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
                when_ready(|| self.poll_write_ready(context), || self.try_write_vectored(buffers))
            }

            async fn hung_up(&self) {
                #[cfg(target_os = "linux")]
                if !taskward_actors::os::backend::is_portable() {
                    // This interest is met by urgent data or by a close, and the socket is not registered for urgent data.
                    let _ = self.ready(Interest::PRIORITY).await;
                    return;
                }
                while self.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
                    tokio::time::sleep(PAUSE_WHILE_UNREAD).await;
                }
            }
        }
    };
}

impl_socket!(UnixStream);
impl_socket!(TcpStream);

fn when_ready(
    mut poll_ready: impl FnMut() -> Poll<io::Result<()>>,
    mut transfer: impl FnMut() -> io::Result<usize>,
) -> Poll<io::Result<usize>> {
    loop {
        ready!(poll_ready())?;
        match transfer() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            done => return Poll::Ready(done),
        }
    }
}

pub struct SharedSocket<S>(pub Arc<S>);

impl<S: Socket> AsyncRead for SharedSocket<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.poll_receive(context, buffer).map_ok(drop)
    }
}

impl<S: Socket> AsyncWrite for SharedSocket<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_send(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_send(context, buffers)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(shutdown(&self.0, Shutdown::Write)?))
    }
}
