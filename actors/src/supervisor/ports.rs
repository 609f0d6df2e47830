//! Waiting until a task's port is ready.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Supervisor, Wait};
use crate::inspection::{Holder, holder_of, listening, own_listeners};
use crate::job::backoff;
use crate::model::{Error, Record, Result, Status, TaskId, check_range};
use crate::os::listeners::Listener;
use crate::registry::Query;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// On loopback, only a listener with a full backlog takes this long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A development server may compile the page first.
const LONGEST_HTTP_WAIT: Duration = Duration::from_secs(30);
const MAX_PATH_BYTES: usize = 2048;
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

#[derive(Default)]
pub struct PortVerdict {
    /// The port, if it is ready.
    pub port: Option<u16>,
    /// Who listens on it, if that is not the task.
    pub listener: Option<String>,
    /// The port and the HTTP status of a GET that was answered with neither 2xx nor 3xx.
    pub failed_get: Option<(u16, u16)>,
}

pub fn check_port_fields(wait: &Wait) -> Result<()> {
    wait.port.map(|port| check_range("port", port.into(), 1, u16::MAX.into())).transpose()?;
    let is_path = |path: &String| {
        path.starts_with('/') && path.len() <= MAX_PATH_BYTES && path.bytes().all(|byte| byte.is_ascii_graphic())
    };
    if !wait.http.as_ref().is_none_or(is_path) {
        let rule = "with no spaces, in ASCII, and of at most";
        return Err(Error::invalid(format!("http: give a path such as /health, {rule} {MAX_PATH_BYTES} bytes")));
    }
    Ok(())
}

impl Supervisor {
    /// Nothing announces a new listener, so this is the one wait that has to ask again and again.
    pub(super) async fn await_port(&self, id: &TaskId, wait: &Wait, deadline: Instant) -> Result<PortVerdict> {
        let (mut holders, mut verdict) = (HashMap::new(), PortVerdict::default());
        for tries in 1.. {
            let found = self.find_again(id).await?;
            let Some(mut progress) = found.watcher else { break };
            let (task, record) = (&found.task, progress.now().record);
            // Unless the task's command runs, whoever listens is no reason to go ahead.
            if task.status == Status::Running && !task.stopping && task.restart_at.is_none() {
                tokio::select! {
                    tried = self.try_ports(&record, wait, deadline, &mut holders) => verdict = tried?,
                    _ = progress.end_within(None) => {}
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if verdict.port.is_some() || left.is_zero() {
                break;
            }
            progress.end_within(Some(backoff(tries, LONGEST_PAUSE).min(left))).await;
        }
        Ok(verdict)
    }

    /// `holders` has those of the listeners, by id, that earlier tries have found not to be the task's.
    async fn try_ports(
        &self,
        record: &Record,
        wait: &Wait,
        deadline: Instant,
        holders: &mut HashMap<u64, Holder>,
    ) -> Result<PortVerdict> {
        let answers =
            async |addresses: Vec<SocketAddr>| first_that_answers(addresses, wait.http.as_deref(), deadline).await;
        let is_new = |listener: &Listener| !record.earlier_listeners.contains(&listener.id);
        let mut all = listening().await;
        all.retain(|listener| wait.port.map_or(is_new(listener), |port| listener.address.port() == port));
        let own = own_listeners(record, all.clone()).await;
        if !own.is_empty() || wait.port.is_none() {
            return Ok(answers(own.iter().flat_map(loopback_addresses).collect()).await);
        }
        // A port that the kernel forwards has no listener.
        if let (Some(port), true) = (wait.port, all.is_empty()) {
            let verdict = answers(LOOPBACK.map(|ip| (ip, port).into()).into()).await;
            // If a listener has appeared just now, the next try finds out whose it is.
            let has_listener = listening().await.iter().any(|it| it.address.port() == port);
            return Ok(if has_listener { PortVerdict::default() } else { verdict });
        }
        let mut verdict = PortVerdict::default();
        for listener in all {
            if let Entry::Vacant(unknown) = holders.entry(listener.id) {
                let holder = holder_of(listener, self.query(Query::WithProcesses).await?).await;
                // It may have closed, or have proved the task's own, since it was listed.
                let is_own = matches!(&holder, Holder::Task(task) if task.id == record.task.id);
                if is_own || !listening().await.contains(&listener) {
                    continue;
                }
                unknown.insert(holder);
            }
            let holder = &holders[&listener.id];
            let since = if is_new(&listener) { "" } else { ", since before this task began" };
            verdict.listener = Some(format!("{holder}{since}"));
            if is_new(&listener) && !matches!(holder, Holder::Task(_)) {
                verdict = PortVerdict { listener: verdict.listener, ..answers(loopback_addresses(&listener)).await };
            }
            if verdict.port.is_some() {
                break;
            }
        }
        Ok(verdict)
    }
}

/// Where this listener can be reached on loopback, if anywhere.
fn loopback_addresses(&Listener { address, .. }: &Listener) -> Vec<SocketAddr> {
    let ip = match address.ip().to_canonical() {
        ip if ip.is_unspecified() => LOOPBACK[usize::from(ip.is_ipv6())],
        ip => ip,
    };
    Vec::from_iter(ip.is_loopback().then(|| (ip, address.port()).into()))
}

/// Finds the first address that accepts a connection, and, if there is a `path`, answers its GET with 2xx or 3xx.
async fn first_that_answers(addresses: Vec<SocketAddr>, path: Option<&str>, deadline: Instant) -> PortVerdict {
    let now = Instant::now();
    let give_up = deadline.clamp(now + CONNECT_TIMEOUT, now + LONGEST_HTTP_WAIT);
    let try_one = async |address: SocketAddr| {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.ok()?.ok()?;
        // A socket can be given the very port that it calls, and then connects to itself.
        stream.local_addr().ok().filter(|own| own.port() != address.port())?;
        let Some(path) = path else { return Some((address.port(), None)) };
        let status = timeout_at(give_up, http_status(stream, address.port(), path)).await.ok()??;
        Some((address.port(), Some(status)))
    };
    // Side by side, as a port that speaks no HTTP may never answer.
    let mut tries: FuturesUnordered<_> = addresses.into_iter().map(try_one).collect();
    let mut verdict = PortVerdict::default();
    while let Some(answer) = tries.next().await {
        match answer {
            Some((port, None | Some(200..400))) => return PortVerdict { port: Some(port), ..PortVerdict::default() },
            Some((port, Some(status))) => verdict.failed_get = Some((port, status)),
            None => {}
        }
    }
    verdict
}

/// It follows no redirect, so nothing but this port is ever called.
async fn http_status(mut stream: TcpStream, port: u16, path: &str) -> Option<u16> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost:{port}\r\nAccept: */*\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.ok()?;
    let mut status_line = [0; "HTTP/1.1 200 ".len()];
    stream.read_exact(&mut status_line).await.ok()?;
    let mut response = httparse::Response::new(&mut []);
    response.parse(&status_line).ok()?;
    response.code
}
