//! A raw HTTP client. It speaks HTTP/1.0, so a body is never chunked and ends with its connection.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};
use taskward_actors::os;

use super::HANG;

trait Socket: Read + Write + Send {}
impl<T: Read + Write + Send> Socket for T {}

#[derive(Clone)]
enum Address {
    Unix(PathBuf),
    Tcp(SocketAddr),
}

#[derive(Clone)]
pub struct Client {
    address: Address,
    headers: String,
}

impl Client {
    pub(super) fn unix(socket: PathBuf) -> Self {
        Self { address: Address::Unix(socket), headers: String::new() }
    }

    pub fn tcp(address: SocketAddr) -> Self {
        Self { address: Address::Tcp(address), headers: String::new() }
    }

    /// A client that sends this header too.
    pub fn header(&self, name: &str, value: &str) -> Self {
        Self { address: self.address.clone(), headers: format!("{}{name}: {value}\r\n", self.headers) }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, "")
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.call("DELETE", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.call("PUT", path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.call("PATCH", path, body.to_string())
    }

    /// Starts a task, and returns its id.
    #[track_caller]
    pub fn start(&self, request: Value) -> String {
        self.post("/v1/tasks", request).json(201)["id"].as_str().unwrap().to_owned()
    }

    /// Waits until the task with this id is final. Its notice stays.
    #[track_caller]
    pub fn result(&self, id: &str) -> Value {
        self.post(&format!("/v1/tasks/{id}/wait"), json!({"consume": false})).json(200)
    }

    pub fn call(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.open(method, path, body).finish()
    }

    /// Sends a request and holds the connection, without waiting for any of the reply.
    pub fn open(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Stream {
        self.try_open(method, path, body).expect("the daemon listens")
    }

    pub fn try_open(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> io::Result<Stream> {
        let (body, headers) = (body.as_ref(), &self.headers);
        let head = format!("{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        self.try_send(&[head.as_bytes(), body].concat())
    }

    /// Sends exactly these bytes.
    pub fn send(&self, request: &[u8]) -> Stream {
        self.try_send(request).expect("the daemon listens")
    }

    fn try_send(&self, request: &[u8]) -> io::Result<Stream> {
        let mut socket = self.connect()?;
        // A server may refuse a request before it has read all of it. Its reply tells.
        let _ = socket.write_all(request);
        Ok(Stream { reader: BufReader::new(socket), head: None })
    }

    fn connect(&self) -> io::Result<Box<dyn Socket>> {
        match &self.address {
            Address::Unix(path) => {
                let socket = os::socket::connect(path)?;
                socket.set_read_timeout(Some(HANG))?;
                Ok(Box::new(socket))
            }
            Address::Tcp(address) => {
                let socket = TcpStream::connect(address)?;
                socket.set_read_timeout(Some(HANG))?;
                Ok(Box::new(socket))
            }
        }
    }
}

/// A reply that is still arriving. Dropping it hangs up.
pub struct Stream {
    reader: BufReader<Box<dyn Socket>>,
    head: Option<Reply>,
}

impl Stream {
    /// Waits for the status and the headers. The body of what it returns is empty.
    pub fn head(&mut self) -> &Reply {
        let reader = &mut self.reader;
        self.head.get_or_insert_with(|| {
            let mut lines = std::iter::from_fn(|| read_line(reader)).take_while(|line| !line.is_empty());
            let status = lines.next().expect("a reply").split(' ').nth(1).unwrap().parse().unwrap();
            Reply { status, headers: lines.collect(), body: Vec::new() }
        })
    }

    /// The body's next line without its ending, or `None` at the body's end.
    pub fn line(&mut self) -> Option<String> {
        self.head();
        read_line(&mut self.reader)
    }

    /// The body's next line, as JSON.
    pub fn json_line(&mut self) -> Value {
        let line = self.line().expect("another line");
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line:?}"))
    }

    /// Waits until the server has closed the connection, whatever it sent.
    pub fn wait_closed(mut self) {
        io::copy(&mut self.reader, &mut io::sink()).expect("the connection is closed");
    }

    /// Waits for the end. The reply's body is what has not been read yet.
    pub fn finish(mut self) -> Reply {
        self.head();
        let mut reply = self.head.unwrap();
        if let Err(error) = self.reader.read_to_end(&mut reply.body) {
            // A server that closes with some of the request unread resets the connection after its reply.
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset, "the reply did not end: {reply:?}");
        }
        reply
    }
}

fn read_line(reader: &mut impl BufRead) -> Option<String> {
    reader.lines().next().map(|line| line.expect("a line of the reply"))
}

pub struct Reply {
    pub status: u16,
    headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Asserts the status, and returns the body as JSON.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// Asserts the status and the error's code, and returns its message.
    #[track_caller]
    pub fn error(&self, status: u16, code: &str) -> String {
        let error = &self.json(status)["error"];
        assert_eq!(error["code"], code, "{self:?}");
        error["message"].as_str().unwrap().to_owned()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.2000}", self.status, self.text())
    }
}
