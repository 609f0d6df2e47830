//! Who is at the other end of a TCP connection within this machine.

use std::fs;
use std::net::SocketAddrV4;

/// The kernel's table is no snapshot, and can skip a row while sockets come and go.
const READS: usize = 3;

/// The user whose open socket at `client` is connected to `server`.
pub fn client_user(client: SocketAddrV4, server: SocketAddrV4) -> Option<u32> {
    let spelt = |end: SocketAddrV4| format!("{:08X}:{:04X}", u32::from_ne_bytes(end.ip().octets()), end.port());
    let (client, server) = (spelt(client), spelt(server));
    (0..READS).find_map(|_| {
        fs::read_to_string("/proc/net/tcp").ok()?.lines().find_map(|row| {
            match row.split_whitespace().collect::<Vec<_>>()[..] {
                // A socket that has been closed has no inode, and shows as root's.
                [_, from, to, _, _, _, _, user, _, inode, ..] if from == client && to == server && inode != "0" => {
                    user.parse().ok()
                }
                _ => None,
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use std::net::{SocketAddr, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_connection_has_its_user_and_a_closed_one_has_none() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (Ok(SocketAddr::V4(client)), Ok(SocketAddr::V4(server))) = (stream.local_addr(), stream.peer_addr()) else {
            panic!("the connection has no IPv4 ends");
        };
        assert_eq!(client_user(client, server), Some(nix::unistd::geteuid().as_raw()));
        drop(stream);
        assert_eq!(client_user(client, server), None);
    }
}
