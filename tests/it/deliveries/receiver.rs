//! A loopback HTTP server that records each call, and answers as its test says.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use rustix::net;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::support::eventually_some;

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    /// The method, the target and the version.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    /// What it was answered.
    pub reply: String,
}

impl Call {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The name of its task, or the summary of its turn.
    pub fn subject(&self) -> String {
        let event = self.json();
        event["task"]["name"].as_str().or(event["turn"]["summary"].as_str()).unwrap_or_default().to_owned()
    }
}

/// A whole reply. `head` is a status, and may go on with headers.
pub fn reply(head: &str) -> String {
    format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n")
}

pub struct Receiver {
    listener: TcpListener,
    calls: Arc<Mutex<Vec<Call>>>,
    tls: Option<Arc<ServerConfig>>,
}

impl Receiver {
    /// One that holds its port, and refuses connections until it is opened.
    pub fn down() -> Self {
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
        Self { listener: socket.into(), calls: Arc::default(), tls: None }
    }

    pub fn accepting() -> Self {
        Self::answering(|_| reply("204 No Content"))
    }

    pub fn answering(answer: impl FnMut(&Call) -> String + Send + 'static) -> Self {
        Self::down().open(answer)
    }

    pub fn with_tls(mut self, config: ServerConfig) -> Self {
        self.tls = Some(Arc::new(config));
        self
    }

    /// Each answer is sent as it is, and the connection then held until the caller hangs up.
    pub fn open(self, mut answer: impl FnMut(&Call) -> String + Send + 'static) -> Self {
        net::listen(&self.listener, 128).unwrap();
        let (listener, calls, tls) = (self.listener.try_clone().unwrap(), self.calls.clone(), self.tls.clone());
        let mut record = move |mut call: Call| {
            call.reply = answer(&call);
            calls.lock().unwrap().push(call.clone());
            call.reply
        };
        thread::spawn(move || {
            while let Ok((socket, _)) = listener.accept() {
                // A caller that is killed, or distrusts the certificate, leaves in the middle.
                let _ = match tls.clone() {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &mut record),
                    None => serve(socket, &mut record),
                };
            }
        });
        self
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.listener.local_addr().unwrap())
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Call> {
        eventually_some(&format!("{count} calls have come"), || (self.count() >= count).then(|| self.calls()))
    }

    pub fn subjects(&self) -> Vec<String> {
        self.calls().iter().map(Call::subject).collect()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let _ = net::shutdown(&self.listener, net::Shutdown::Both);
    }
}

fn serve(socket: impl Read + Write, record: &mut impl FnMut(Call) -> String) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = head.next().unwrap_or_default();
    let headers: HashMap<String, String> = head
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())))
        .collect();
    let mut body = vec![0; headers.get("content-length").ok_or(io::ErrorKind::UnexpectedEof)?.parse().unwrap()];
    reader.read_exact(&mut body)?;
    let body = String::from_utf8(body).unwrap();
    let reply = record(Call { at: Instant::now(), line, headers, body, reply: String::new() });
    reader.get_mut().write_all(reply.as_bytes())?;
    reader.get_mut().flush()?;
    io::copy(&mut reader, &mut io::sink()).map(drop)
}
