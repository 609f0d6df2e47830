//! A `nats-server` of one test's own, and a plain client of it.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use async_nats::jetstream::Context;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::message::StreamMessage;
use futures_util::StreamExt;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Run, Running, eventually, require};

const PORT: u16 = 14222;
const CLUSTER_PORT: u16 = 16222;

/// Each has a loopback address of its own, so that its port is still free when it is started again.
pub struct Nats {
    server: Option<Running>,
    pub address: Ipv4Addr,
    folder: TempDir,
    /// The environment variables that its configuration reads.
    pub variables: &'static [(&'static str, &'static str)],
}

impl Nats {
    /// `None` if the program is missing.
    pub fn start() -> Option<Self> {
        Self::with("")
    }

    pub fn with(settings: &str) -> Option<Self> {
        let mut nats = Self::stopped()?;
        nats.configure(settings);
        nats.launch();
        Some(nats)
    }

    pub fn stopped() -> Option<Self> {
        let address = Ipv4Addr::new(127, fastrand::u8(2..255), fastrand::u8(..), fastrand::u8(1..255));
        require("nats-server", "nats-server").then(|| Self {
            server: None,
            address,
            folder: TempDir::new().unwrap(),
            variables: &[],
        })
    }

    pub fn cluster() -> Option<[Self; 3]> {
        let mut all = [Self::stopped()?, Self::stopped()?, Self::stopped()?];
        let routes: Vec<String> = all.iter().map(|nats| format!("nats://{}:{CLUSTER_PORT}", nats.address)).collect();
        for (number, nats) in all.iter_mut().enumerate() {
            let cluster = format!("name: test, listen: \"{}:{CLUSTER_PORT}\", routes: {routes:?}", nats.address);
            nats.configure(&format!("server_name: n{number}\ncluster {{ {cluster} }}"));
            nats.launch();
        }
        Some(all)
    }

    pub fn configure(&self, settings: &str) {
        fs::write(self.dir().join("nats.conf"), format!("{settings}\n")).unwrap();
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn stream_folder(&self, stream: &str) -> PathBuf {
        self.dir().join("jetstream/$G/streams").join(stream)
    }

    /// Waits until a kill would leave a consumer with this many messages delivered and acknowledged.
    pub fn await_consumer_on_disk(&self, stream: &str, consumer: &str, count: u8) {
        let file = self.stream_folder(stream).join("obs").join(consumer).join("o.dat");
        // After a magic number and a version comes the count of acknowledged messages, as a varint.
        eventually("the consumer is on disk", || fs::read(&file).is_ok_and(|state| state.get(2) >= Some(&count)));
    }

    pub fn url(&self) -> String {
        format!("nats://{}:{PORT}", self.address)
    }

    /// Starts it, with whatever it had stored.
    pub fn launch(&mut self) {
        let mut command = Command::new("nats-server");
        command.current_dir(self.dir()).envs(self.variables.iter().copied());
        command.args(["-c", "nats.conf", "-js", "-sd", ".", "-a", &self.address.to_string(), "-p", &PORT.to_string()]);
        let server = self.server.insert(command.begin());
        eventually("nats-server listens", || {
            assert!(server.process.is_alive(), "nats-server exited: {}", server.stderr());
            server.stderr().contains("Server is ready") && TcpStream::connect((self.address, PORT)).is_ok()
        });
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn signal(&self, signal: Signal) {
        self.server.as_ref().unwrap().process.signal(signal);
    }

    pub fn log(&self) -> String {
        self.server.as_ref().map(Running::stderr).unwrap_or_default()
    }

    fn call<T>(&self, call: impl AsyncFnOnce(Context) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async { call(async_nats::jetstream::new(async_nats::connect(self.url()).await.unwrap())).await })
    }

    /// Returns once a stream has it.
    pub fn publish(&self, subject: &str, payload: impl Into<Vec<u8>>) {
        self.call(async |js| js.publish(subject.to_owned(), payload.into().into()).await.unwrap().await.unwrap());
    }

    pub fn create_stream(&self, name: &str, subject: &str) {
        let config = async_nats::jetstream::stream::Config {
            name: name.into(),
            subjects: vec![subject.into()],
            ..Default::default()
        };
        self.call(async |js| js.create_stream(config).await.map(drop).unwrap());
    }

    pub fn delete_stream(&self, name: &str) {
        self.call(async |js| js.delete_stream(name).await.map(drop).unwrap());
    }

    /// Takes messages from a consumer, and does nothing with them.
    pub fn acknowledge_next(&self, stream: &str, consumer: &str, count: usize) {
        self.call(async |js| {
            let consumer: PullConsumer = js.get_consumer_from_stream(consumer, stream).await.unwrap();
            let mut batch = consumer.batch().max_messages(count).messages().await.unwrap();
            for _ in 0..count {
                batch.next().await.unwrap().unwrap().double_ack().await.unwrap();
            }
        });
    }

    pub fn delete_message(&self, stream: &str, message: &StreamMessage) {
        self.call(async |js| js.get_stream(stream).await.unwrap().delete_message(message.sequence).await.unwrap());
    }

    pub fn delete_consumer(&self, stream: &str, name: &str) {
        self.call(async |js| js.delete_consumer_from_stream(name, stream).await.map(drop).unwrap());
    }

    /// All that a stream holds, oldest first. None if there is no such stream.
    pub fn messages(&self, stream: &str) -> Vec<StreamMessage> {
        self.call(async |js| {
            let Ok(stream) = js.get_stream(stream).await else { return vec![] };
            let (state, mut all) = (&stream.cached_info().state, Vec::new());
            for sequence in state.first_sequence.max(1)..=state.last_sequence {
                all.extend(stream.get_raw_message(sequence).await);
            }
            all
        })
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the log of nats-server at {}:\n{}", self.address, self.log());
        }
    }
}
