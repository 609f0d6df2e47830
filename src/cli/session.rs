use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use taskward::{Session, SessionChange, Size};
use taskward_actors::shared::{check_session_name, text};

use super::render::{self, plain};
use super::{Caller, Exit, stop, values};

const EXAMPLES: &str = "\
Examples:
  taskward session list
  taskward session set --slots 2          Run at most two of this session's tasks at once
  taskward session set --lease 10m        Stop its tasks if the session is unused for ten minutes
  taskward session set --lease default    Remove the lease
  taskward session close review";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions that have tasks or limits of their own
    List,
    /// Show a session's limits and current usage
    Show(Which),
    /// Change a session's limits and renew its lease. Give `default` as a value to reset that limit
    Set {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        limits: Limits,
    },
    /// Stop all of a session's tasks
    Stop(Which),
    /// Stop a session's tasks without sending notices, delete its logs and reset its limits
    Close(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The session [default: the current session]
    #[arg(value_parser = |name: &str| check_session_name(name).map(|()| name.to_owned()))]
    name: Option<String>,
}

#[derive(clap::Args)]
struct Limits {
    /// How many of the session's tasks may run at once
    /// [default: limits.session_slots in config.toml, or 8]
    #[arg(long, value_name = "COUNT", value_parser = or_default(u32::from_str), verbatim_doc_comment)]
    slots: Option<Setting<u32>>,
    /// The size limit of each task's log, unless `run --task-bytes` sets another
    /// [default: limits.task_bytes, or 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = or_default(Size::from_str), verbatim_doc_comment)]
    task_bytes: Option<Setting<Size>>,
    /// The size limit of all the session's logs together
    /// [default: limits.session_bytes, or 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = or_default(Size::from_str), verbatim_doc_comment)]
    session_bytes: Option<Setting<Size>>,
    /// Whether the oldest logs of the session's ended tasks may be deleted to make
    /// room: true or false [default: limits.evict, or true]
    #[arg(long, value_name = "BOOL", value_parser = or_default(bool::from_str), verbatim_doc_comment)]
    evict: Option<Setting<bool>>,
    /// Stop the session's tasks if this long passes, such as 10m, without a new
    /// task or a `session set` [default: no lease]
    #[arg(long, value_name = "DURATION", value_parser = or_default(values::seconds), verbatim_doc_comment)]
    lease: Option<Setting<u64>>,
}

/// `None` stands for the default. The alias keeps clap from reading `Option<Option<T>>` as a flag with no value.
type Setting<T> = Option<T>;

fn or_default<T, E: Display>(parse: fn(&str) -> Result<T, E>) -> impl Fn(&str) -> Result<Setting<T>, String> + Clone {
    move |text| (text != "default").then(|| parse(text)).transpose().map_err(|error| error.to_string())
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let Caller { client, session, .. } = caller;
        let name = |which: Which| which.name.unwrap_or_else(|| session.clone());
        match self.action {
            Action::List => caller.show(&client.sessions()?, |list| table(&list.sessions))?,
            Action::Show(which) => caller.show(&client.session(&name(which))?, describe)?,
            Action::Set { which, limits } => {
                caller.show(&client.change_session(&name(which), &limits.into())?, describe)?
            }
            Action::Stop(which) => return stop::show(caller, &client.stop_session(&name(which), session)?),
            Action::Close(which) => return stop::show(caller, &client.close_session(&name(which))?),
        }
        Ok(Exit::SUCCESS)
    }
}

impl From<Limits> for SessionChange {
    fn from(limits: Limits) -> Self {
        let mut change = Self::default();
        change.slots = limits.slots;
        change.task_bytes = limits.task_bytes;
        change.session_bytes = limits.session_bytes;
        change.evict = limits.evict;
        change.lease_secs = limits.lease;
        change
    }
}

fn table(sessions: &[Session]) -> String {
    let row = |session: &Session| {
        vec![
            plain(&session.name),
            session.running.to_string(),
            session.slots.to_string(),
            session.queued.to_string(),
            logs(session),
            session.lease_expires_at.map_or("-".into(), String::from),
        ]
    };
    render::table(&["NAME", "RUNNING", "SLOTS", "QUEUED", "LOGS", "LEASE ENDS"], sessions.iter().map(row))
}

fn describe(session: &Session) -> String {
    render::fields([
        ("name", Some(plain(&session.name))),
        ("running", Some(session.running.to_string())),
        ("slots", Some(session.slots.to_string())),
        ("queued", Some(session.queued.to_string())),
        ("logs", Some(logs(session))),
        ("task bytes", Some(session.task_bytes.to_string())),
        ("evict", Some(session.evict.to_string())),
        ("lease", session.lease_secs.map(Duration::from_secs).map(text::duration)),
        ("lease ends", session.lease_expires_at.map(String::from)),
    ])
}

fn logs(session: &Session) -> String {
    format!("{} of {}", Size(session.log_bytes), session.session_bytes)
}
