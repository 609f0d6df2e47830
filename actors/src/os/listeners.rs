//! The TCP sockets that listen, and the processes that hold them.

use std::io;
use std::net::SocketAddr;

use listeners::{Protocol, SocketState};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    pub address: SocketAddr,
    /// The socket's inode, or else a number made of its process and its port.
    pub id: u64,
    /// Known only to a [`scan`].
    pid: Option<i32>,
}

/// Every listener, if the kernel can list them at once. This never blocks.
pub fn from_kernel() -> Option<Vec<Listener>> {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        let listed = super::sock_diag::listeners().ok()?.into_iter();
        return Some(listed.map(|(address, id)| Listener { address, id, pid: None }).collect());
    }
    None
}

/// The listeners of this user's processes. This reads the descriptors of all of them.
pub fn scan() -> io::Result<Vec<Listener>> {
    let sockets = listeners::get_all().map_err(|error| io::Error::other(error.to_string()))?.into_iter();
    let listening = sockets.filter(|open| (open.protocol, open.state) == (Protocol::TCP, SocketState::Listen));
    let listener = |listeners::Listener { process, socket: address, .. }| {
        let id = u64::from(process.pid) << 17 | u64::from(address.is_ipv6()) << 16 | u64::from(address.port());
        Listener { address, id, pid: Some(process.pid.cast_signed()) }
    };
    Ok(listening.map(listener).collect())
}

/// Those of the listeners that one of these processes holds.
pub fn held_by(pids: &[i32], listeners: &[Listener]) -> Vec<Listener> {
    #[cfg(target_os = "linux")]
    if listeners.iter().any(|listener| listener.pid.is_none()) {
        let sockets: std::collections::HashSet<u64> =
            pids.iter().flat_map(|&pid| super::sock_diag::sockets_of(pid)).collect();
        return listeners.iter().filter(|listener| sockets.contains(&listener.id)).copied().collect();
    }
    listeners.iter().filter(|listener| listener.pid.is_some_and(|pid| pids.contains(&pid))).copied().collect()
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::TcpListener;
    use std::os::fd::OwnedFd;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn more_listeners_than_one_datagram_holds_are_all_found_with_their_process() {
        let opened: Vec<_> = (0..150).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let own = held_by(&[std::process::id().cast_signed()], &from_kernel().unwrap());
        for address in opened.iter().map(|listener| listener.local_addr().unwrap()) {
            assert!(own.iter().any(|listener| listener.address == address));
        }
    }

    #[test]
    fn a_scan_finds_a_listener_with_its_process() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut holder = Command::new("sh")
            .args(["-c", "echo; read -r line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(OwnedFd::from(listener))
            .spawn()
            .unwrap();
        holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        // A child that another test is starting holds the socket too, until its exec.
        let is_found =
            || held_by(&[holder.id().cast_signed()], &scan().unwrap()).iter().any(|it| it.address == address);
        assert!((0..1000).any(|_| is_found()));
        holder.wait().unwrap();
    }
}
