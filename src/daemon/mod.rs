//! The daemon's life: lock the home, serve until asked to stop, and shut down in order.

mod listeners;
mod lock;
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
use crate::http::{self, App};
use crate::meter::Meter;
use crate::stop_marker::{self, StopCause};

/// These threads write heavy output, read logs and scan `/proc`.
const MAX_BLOCKING_THREADS: usize = 64;
const NEVER_RETIRE: Duration = Duration::from_secs(u32::MAX as u64);
/// How long replies in flight may take once the supervisor is down.
const REPLY_DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for unfinished calls to be dropped. Dropping a delivery test kills the program that it runs.
const RUNTIME_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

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
        // The client may be gone already, and the daemon should run anyway.
        let _ = writeln!(io::stdout(), "{line}");
        if let Err(error) = release_stdout() {
            tracing::warn!("cannot let go of the client's pipe: {error}");
        }
    }
    let (runtime, daemon) = started?;
    runtime.block_on(daemon.run());
    runtime.shutdown_timeout(RUNTIME_SHUTDOWN_TIMEOUT);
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
    let lock = lock::lock_home(&home)?;
    home.network_warning().inspect(|warning| tracing::warn!("{warning}"));
    let runtime = runtime().context("cannot start the daemon's threads")?;
    let daemon = runtime.block_on(Daemon::open(home, lock, config, options.detached))?;
    Ok((runtime, daemon))
}

/// One thread runs every actor, as waking another costs more than most of their work.
fn runtime() -> io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime =
        builder.max_blocking_threads(MAX_BLOCKING_THREADS).thread_keep_alive(NEVER_RETIRE).enable_all().build()?;
    // Start one thread now, so that blocking work still gets done while the system refuses new threads.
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
        // Before the supervisor adopts old tasks, so that an address in use changes nothing.
        let listeners = Listeners::bind(&home, &config).await?;
        let meter = Arc::new(Meter::install()?);
        #[cfg(feature = "fleet")]
        let fleet = crate::fleet::Membership::new(config.fleet.as_ref(), &home, &meter);
        let builder = || {
            let builder = Supervisor::builder().folder(home.root()).limits(|limits| *limits = config.limits.clone());
            let builder = builder.redact(config.redact).coordinator(fusion::NAME, Fusion);
            #[cfg(feature = "fleet")]
            let builder = fleet.equip(builder);
            delivery::destinations(&config, &home).into_iter().fold(builder, Builder::destination)
        };
        let supervisor = lock::build_when_free(builder).await?;
        #[cfg(feature = "fleet")]
        fleet.start(&supervisor).await;
        if let Err(error) = folder::remove_file(&home.stop_marker()) {
            tracing::warn!("cannot remove {}: {error}", home.stop_marker().display());
        }
        tracing::info!("taskward {} is serving at {}", env!("CARGO_PKG_VERSION"), home.socket().display());
        let app = App::new(
            home.clone(),
            supervisor,
            meter,
            #[cfg(feature = "fleet")]
            fleet,
        );
        http::restore_web_console(&app).await;
        Ok(Self { app, home, listeners, signals, _lock: lock })
    }

    async fn run(mut self) {
        let (mut servers, _socket_file) = self.listeners.serve(&self.app);
        let App { shutdown, supervisor, .. } = &self.app;
        let cause = tokio::select! {
            () = shutdown.requested() => StopCause::Requested,
            cause = self.signals.stop_signal() => cause,
        };
        shutdown.request(false);
        tracing::info!("shutting down");
        // First, so that a client whose wait ends now can tell this from a crash.
        write_stop_marker(&self.home, cause);
        supervisor
            .shutdown_with(if shutdown.stops_tasks() { Shutdown::StopTasks } else { Shutdown::KeepSurvivors })
            .await;
        #[cfg(feature = "fleet")]
        self.app.fleet.leave().await;
        // Again, as clients wait for the next daemon from the time of the last write.
        write_stop_marker(&self.home, cause);
        shutdown.set_finished();
        let _ = tokio::time::timeout(REPLY_DRAIN_TIMEOUT, async { while servers.join_next().await.is_some() {} }).await;
    }
}

fn write_stop_marker(home: &Home, cause: StopCause) {
    if let Err(error) = stop_marker::write(&home.stop_marker(), cause) {
        tracing::warn!("cannot write {}: {error}", home.stop_marker().display());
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

    async fn stop_signal(&mut self) -> StopCause {
        tokio::select! {
            _ = self.terminate.recv() => StopCause::Terminated,
            _ = self.interrupt.recv() => StopCause::Requested,
        }
    }
}
