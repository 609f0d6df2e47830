//! The daemon's life: claim the home, serve until asked to leave, and leave in order.

mod claim;
mod listeners;
mod logging;
mod token;

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use listeners::Listeners;
use nix::sys::signal::Signal::SIGXFSZ;
use taskward::{Builder, Shutdown, Supervisor};
use taskward_actors::{folder, os};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::config::Config;
use crate::delivery;
use crate::fusion::{self, Fusion};
use crate::home::Home;
use crate::http::App;
use crate::meter::Meter;

/// They write floods of output, read views and search `/proc`.
const MAX_HELPER_THREADS: usize = 64;
const FOR_GOOD: Duration = Duration::from_secs(u32::MAX as u64);
/// How long replies in flight may take once the supervisor is down.
const LAST_REPLIES: Duration = Duration::from_secs(2);
/// How long the calls that are left get to be dropped. That is what kills a program that a delivery test is running.
const LAST_DROPS: Duration = Duration::from_secs(5);

/// What the command line adds to the configuration file.
#[derive(Debug, Clone, Default)]
pub struct ServeOptions {
    pub listen: Option<SocketAddr>,
    pub metrics_listen: Option<SocketAddr>,
    /// A client started this daemon, and reads one line from its stdout: `ready`, or why it is not.
    pub detached: bool,
}

/// Runs the daemon until it is shut down.
pub fn serve(home: Home, options: ServeOptions) -> Result<()> {
    let started = start(home, &options);
    if options.detached {
        let line = started.as_ref().map_or_else(|error| format!("{error:#}").replace('\n', " "), |_| "ready".into());
        // The client may be gone already, and the daemon is of use all the same.
        let _ = writeln!(io::stdout(), "{line}");
        if let Err(error) = release_stdout() {
            tracing::warn!("cannot let go of the client's pipe: {error}");
        }
    }
    let (runtime, daemon) = started?;
    runtime.block_on(daemon.run());
    runtime.shutdown_timeout(LAST_DROPS);
    Ok(())
}

fn start(home: Home, options: &ServeOptions) -> Result<(Runtime, Daemon)> {
    logging::start(&home, options.detached)?;
    let mut config = Config::load(&home)?;
    config.listen = options.listen.or(config.listen);
    config.metrics_listen = options.metrics_listen.or(config.metrics_listen);
    if let Err(error) = os::spawn::raise_file_limit() {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    os::names::use_built_in_sources();
    let lock = claim::lock_home(&home)?;
    let runtime = runtime().context("cannot start the daemon's threads")?;
    let daemon = runtime.block_on(Daemon::open(home, lock, config, options.detached))?;
    Ok((runtime, daemon))
}

/// One thread runs every actor, as waking another costs more than most of their work.
fn runtime() -> io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(MAX_HELPER_THREADS).thread_keep_alive(FOR_GOOD).enable_all().build()?;
    // With one helper in hand, work that blocks still gets done while the system refuses new threads.
    runtime.block_on(runtime.spawn_blocking(|| ()))?;
    Ok(runtime)
}

fn release_stdout() -> io::Result<()> {
    Ok(nix::unistd::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

struct Daemon {
    home: Home,
    app: App,
    listeners: Listeners,
    signals: Signals,
    /// Last, so that the socket is unlinked before a successor can bind its own.
    _lock: File,
}

impl Daemon {
    async fn open(home: Home, lock: File, config: Config, detached: bool) -> Result<Self> {
        let signals = Signals::catch(detached).context("cannot handle signals")?;
        // Before the supervisor takes up old tasks, so that an address in use changes nothing.
        let listeners = Listeners::bind(&home, &config).await?;
        let meter = Arc::new(Meter::install()?);
        #[cfg(feature = "fleet")]
        let fleet = crate::fleet::Membership::new(config.fleet.as_ref(), &home, &meter);
        let builder = || {
            let builder = Supervisor::builder().folder(home.root()).limits(|limits| *limits = config.limits.clone());
            let builder = builder.coordinator(fusion::NAME, Fusion);
            #[cfg(feature = "fleet")]
            let builder = fleet.equip(builder);
            delivery::destinations(&config, &home).into_iter().fold(builder, Builder::destination)
        };
        let supervisor = claim::build_when_free(builder).await?;
        #[cfg(feature = "fleet")]
        fleet.start(&supervisor).await;
        if let Err(error) = folder::remove_file(&home.stopped_mark()) {
            tracing::warn!("cannot remove {}: {error}", home.stopped_mark().display());
        }
        tracing::info!("taskward {} is serving at {}", env!("CARGO_PKG_VERSION"), home.socket().display());
        let app = App::new(
            home.clone(),
            supervisor,
            meter,
            #[cfg(feature = "fleet")]
            fleet,
        );
        app.door.restore(&app).await;
        Ok(Self { app, home, listeners, signals, _lock: lock })
    }

    async fn run(mut self) {
        let (mut servers, _socket_file) = self.listeners.serve(&self.app);
        let App { phase, supervisor, .. } = &self.app;
        tokio::select! {
            () = phase.leaving() => {}
            () = self.signals.asked_to_leave() => phase.leave(false),
        }
        tracing::info!("shutting down");
        // First, so that a client whose wait ends now can tell this from a crash.
        if let Err(error) = folder::private_file().open(self.home.stopped_mark()) {
            tracing::warn!("cannot write {}: {error}", self.home.stopped_mark().display());
        }
        supervisor.shutdown_with(if phase.stops_tasks() { Shutdown::StopTasks } else { Shutdown::KeepSurvivors }).await;
        #[cfg(feature = "fleet")]
        self.app.fleet.leave().await;
        phase.set_down();
        let _ = tokio::time::timeout(LAST_REPLIES, async { while servers.join_next().await.is_some() {} }).await;
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch(detached: bool) -> io::Result<Self> {
        // A handler stays when its stream is dropped, which ignores the signal without passing that on to children.
        // Past a file size limit, a write should fail its task and not end the daemon.
        drop(signal(SignalKind::from_raw(SIGXFSZ as i32))?);
        if detached {
            drop(signal(SignalKind::hangup())?);
        }
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn asked_to_leave(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
