//! Who is at the other end of a TCP connection within this machine.

use std::net::SocketAddrV4;

/// The kernel's table changes while it is read, and can skip a row while sockets come and go.
const READS: usize = 3;

/// The user whose open socket at `client` is connected to `server`.
pub fn client_user(client: SocketAddrV4, server: SocketAddrV4) -> Option<u32> {
    (0..READS).find_map(|_| super::system::client_user(client, server))
}

#[cfg(test)]
mod tests {
    use std::net::{SocketAddr, TcpListener, TcpStream};
    use std::time::{Duration, Instant};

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
        // A child that another test is starting holds the socket too, until its exec.
        let began = Instant::now();
        while client_user(client, server).is_some() {
            assert!(began.elapsed() < Duration::from_secs(60), "the closed connection still has a user");
        }
    }
}
