//! Unix sockets at paths of any length, and descriptors sent through them.

use std::fs::{self, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use socket2::{Domain, SockAddr, Socket, Type};

use super::backend::is_portable;
pub use super::system::peer_pid;

const MAX_DESCRIPTORS: usize = 8;
/// On macOS. Linux allows 107.
const LONGEST_ADDRESS: usize = 103;
/// rustix lacks this flag for macOS, which has it since version 11.
const NO_SIGNAL: SendFlags = SendFlags::from_bits_retain(nix::libc::MSG_NOSIGNAL.cast_unsigned());

/// A socket whose path is too long for an address is reached through a short name for its folder.
fn with_short_path<T>(path: &Path, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    if path.as_os_str().len() <= LONGEST_ADDRESS {
        return act(path.into());
    }
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    #[cfg(target_os = "linux")]
    if !is_portable() {
        use rustix::fs::{Mode, OFlags, open};
        let folder = open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        return act(Path::new("/proc/self/fd").join(std::os::fd::AsRawFd::as_raw_fd(&folder).to_string()).join(name));
    }
    // Not in `$TMPDIR`, which may be long itself.
    let target = std::path::absolute(folder)?;
    let link = tempfile::Builder::new().prefix("taskward-").make_in("/tmp", |link| symlink(&target, link))?;
    act(link.path().join(name))
}

/// Listens at `path`, for this user alone.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    with_short_path(path, |short| socket.bind(&SockAddr::unix(short)?))?;
    // Nobody can connect before the `listen`, so it is never open to others.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(-1)?;
    Ok(OwnedFd::from(socket).into())
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    with_short_path(path, UnixStream::connect)
}

/// Whether a failure to connect shows that nothing listens there.
pub fn nobody_listens(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
}

/// Keeps the sender's copy of sockets that have been sent, until it is known that they have arrived.
///
/// macOS can shut a socket down whose only holder is a message in transit. Linux does not, and holds none here.
#[derive(Default)]
pub struct InTransit(Vec<OwnedFd>);

impl InTransit {
    pub fn hold(&mut self, sent: impl Into<OwnedFd>) {
        self.0.extend(is_portable().then(|| sent.into()));
    }

    pub fn release(&mut self) {
        self.0.clear();
    }
}

/// Sends some of `bytes`, with all of `descriptors`. A closed peer is an error, never a signal.
pub fn send(socket: impl AsFd, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::Error::other("too many descriptors for one message"));
    }
    Ok(rustix::io::retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, NO_SIGNAL))?)
}

pub struct Received {
    pub length: usize,
    /// Whether descriptors were sent that this process had no room for. The bytes have arrived all the same.
    pub lost_descriptors: bool,
}

/// Receives into `bytes`, and adds the descriptors that came with them to `descriptors`.
pub fn receive(socket: impl AsFd, bytes: &mut [u8], descriptors: &mut Vec<OwnedFd>) -> io::Result<Received> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = cfg_select! {
        target_os = "linux" => RecvFlags::CMSG_CLOEXEC,
        _ => RecvFlags::empty(),
    };
    let mut read =
        || rustix::io::retry_on_intr(|| recvmsg(&socket, &mut [IoSliceMut::new(bytes)], &mut control, flags));
    let (got, were_refused) = match read() {
        // With no room for the descriptors, macOS drops them and fails, and keeps the bytes for the next read.
        Err(rustix::io::Errno::MSGSIZE | rustix::io::Errno::MFILE) => (read()?, true),
        got => (got?, false),
    };
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(sent) = message {
            for descriptor in sent {
                #[cfg(not(target_os = "linux"))]
                rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC)?;
                descriptors.push(descriptor);
            }
        }
    }
    Ok(Received { length: got.bytes, lost_descriptors: were_refused || got.flags.contains(ReturnFlags::CTRUNC) })
}
