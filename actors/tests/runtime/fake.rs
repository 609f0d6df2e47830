//! A launcher with no processes, whose every move is the test's.

use std::collections::HashMap;
use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use taskward_actors::api::*;
use tokio::sync::{mpsc, watch};

#[derive(Debug, PartialEq)]
pub enum Told {
    Terminate,
    Kill,
    Signal(Signal),
}

/// The test's end of a launched task.
pub struct Puppet {
    pub id: TaskId,
    pub reporter: Reporter,
    output: PipeWriter,
    told: mpsc::UnboundedReceiver<Told>,
}

impl Puppet {
    /// At most a pipeful, as nothing reads while the test's thread writes.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.output.write_all(bytes.as_ref()).unwrap();
    }

    pub async fn told(&mut self) -> Told {
        self.told.recv().await.unwrap()
    }

    pub fn exit(self, code: i32) {
        self.reporter.exited(Exit::Code(code));
        self.reporter.emptied();
    }
}

struct Strings {
    told: mpsc::UnboundedSender<Told>,
}

impl Process for Strings {
    fn terminate(&mut self) {
        let _ = self.told.send(Told::Terminate);
    }

    fn kill(&mut self) {
        let _ = self.told.send(Told::Kill);
    }

    fn signal(&mut self, signal: Signal) {
        assert_ne!(signal, Signal::CONT, "the test asked for a panic");
        let _ = self.told.send(Told::Signal(signal));
    }
}

#[derive(Clone, Default)]
struct Fake(Arc<watch::Sender<HashMap<TaskId, Puppet>>>);

#[async_trait]
impl Launcher for Fake {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        match launch.name.as_str() {
            "refuse" => return Err(io::Error::other("no such container")),
            "panic" => panic!("the launcher broke"),
            _ => {}
        }
        let ((reader, output), (sender, told)) = (io::pipe()?, mpsc::unbounded_channel());
        let puppet = Puppet { id: launch.task.clone(), reporter, output, told };
        self.0.send_modify(|puppets| drop(puppets.insert(launch.task, puppet)));
        Ok(Launched::new(Some(4242), reader, Strings { told: sender }))
    }
}

pub struct Stage {
    pub supervisor: Supervisor,
    fake: Fake,
    _clock: std::sync::mpsc::Sender<()>,
}

impl std::ops::Deref for Stage {
    type Target = Supervisor;

    fn deref(&self) -> &Supervisor {
        &self.supervisor
    }
}

impl Stage {
    pub async fn new() -> Self {
        Self::of(Supervisor::builder()).await
    }

    pub async fn with(limits: impl FnOnce(&mut Limits)) -> Self {
        Self::of(Supervisor::builder().limits(limits)).await
    }

    pub async fn of(builder: Builder) -> Self {
        // A paused clock jumps ahead whenever the runtime is idle, as it is while the store works, unless a blocking
        // job is running.
        let (clock, held) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || {
            if held.recv_timeout(Duration::from_secs(120)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                eprintln!("a test hangs");
                std::process::exit(1);
            }
        });
        let fake = Fake::default();
        Self { supervisor: builder.launcher("fake", fake.clone()).build().await.unwrap(), fake, _clock: clock }
    }

    /// Waits until the task is launched.
    pub async fn puppet(&self, id: &TaskId) -> Puppet {
        drop(self.fake.0.subscribe().wait_for(|puppets| puppets.contains_key(id)).await);
        let mut puppet = None;
        self.fake.0.send_modify(|puppets| puppet = puppets.remove(id));
        puppet.unwrap()
    }

    pub async fn run(&self, request: Request) -> Puppet {
        self.puppet(&self.start(request).await.unwrap().task.id).await
    }

    /// Runs a task that writes `output` and exits, and leaves its notice in the inbox.
    pub async fn complete(&self, request: Request, output: impl AsRef<[u8]>, code: i32) -> Outcome {
        let mut puppet = self.run(request).await;
        puppet.write(output);
        self.end(puppet, code).await
    }

    pub async fn end(&self, puppet: Puppet, code: i32) -> Outcome {
        let id = puppet.id.clone();
        puppet.exit(code);
        let mut wait = Wait::default();
        wait.consume = false;
        self.wait_with(&id, wait).await.unwrap()
    }

    pub async fn status(&self, id: &str) -> Status {
        self.task(id).await.unwrap().status
    }

    /// Waits until the log holds this much.
    pub async fn logged(&self, id: &str, bytes: u64) {
        let mut log = self.follow_log(id, 0).await.unwrap();
        let mut seen = 0;
        while seen < bytes {
            seen += log.next().await.unwrap().unwrap().len() as u64;
        }
    }
}

pub fn job() -> Request {
    Request::argv(["job"])
}

pub fn job_in(session: &str) -> Request {
    job().with(|request| request.session = Some(session.into()))
}

pub fn named(name: &str) -> Request {
    job().with(|request| request.name = Some(name.into()))
}

pub async fn advance(secs: u64) {
    tokio::time::advance(Duration::from_secs(secs)).await;
}

/// Runs `work` while the clock moves on, for steps that wait out a timer which the test cannot see being set.
pub async fn with_time_passing<T>(work: impl Future<Output = T>) -> T {
    let pass = async {
        loop {
            tokio::time::advance(Duration::from_millis(20)).await;
            tokio::task::spawn_blocking(|| ()).await.unwrap();
        }
    };
    tokio::select! {
        done = work => done,
        never = pass => never,
    }
}

pub fn files_in(folder: impl AsRef<std::path::Path>) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}
