//! The TCP sockets that listen, and the processes that hold them.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use procfs::process::{FDTarget, Process};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

/// The kernel makes no datagram of a dump larger than the buffer that it has seen us read with.
const DATAGRAM_BYTES: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    pub address: SocketAddr,
    /// Identifies the socket.
    pub inode: u64,
}

/// Every listener in this network namespace. It never blocks, and is a hundred times as fast as `/proc/net/tcp`.
pub fn all() -> io::Result<Vec<Listener>> {
    let socket =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    let mut listeners = Vec::new();
    for (family, socket_id) in [(AF_INET, SocketId::new_v4()), (AF_INET6, SocketId::new_v6())] {
        let (extensions, states) = (ExtensionFlags::empty(), StateFlags::LISTEN);
        let request = InetRequest { family, protocol: IPPROTO_TCP, extensions, states, socket_id };
        let mut message = NetlinkMessage::from(SockDiagMessage::InetRequest(request));
        message.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        send(&socket, &bytes, SendFlags::empty())?;
        receive_dump(&socket, &mut listeners)?;
    }
    Ok(listeners)
}

fn receive_dump(socket: &OwnedFd, listeners: &mut Vec<Listener>) -> io::Result<()> {
    let mut datagram = [0; DATAGRAM_BYTES];
    loop {
        let (length, _) = recv(socket, &mut datagram[..], RecvFlags::DONTWAIT)?;
        let mut rest = &datagram[..length];
        while !rest.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).map_err(io::Error::other)?;
            rest = rest.get(message.header.length as usize..).unwrap_or_default();
            // Anything else ends the dump: its end, or the refusal of a kernel without IPv6.
            let NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) = message.payload else {
                return Ok(());
            };
            let SocketId { source_address, source_port, .. } = found.header.socket_id;
            listeners
                .push(Listener { address: (source_address, source_port).into(), inode: found.header.inode.into() });
        }
    }
}

/// The inodes of the process's sockets. None are found for a process that has gone, or is another user's.
pub fn sockets_of(pid: i32) -> impl Iterator<Item = u64> {
    let descriptors = Process::new(pid).and_then(|process| process.fd()).into_iter().flatten().flatten();
    descriptors.filter_map(|descriptor| match descriptor.target {
        FDTarget::Socket(inode) => Some(inode),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn more_listeners_than_one_datagram_holds_are_all_found_with_their_process() {
        let opened: Vec<_> = (0..150).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let (found, own) = (all().unwrap(), Vec::from_iter(sockets_of(std::process::id().cast_signed())));
        for address in opened.iter().map(|listener| listener.local_addr().unwrap()) {
            assert!(found.iter().any(|listener| listener.address == address && own.contains(&listener.inode)));
        }
    }
}
