//! The tmux launcher: a keeper in a tagged pane, which shows the log.
//!
//! tmux expands formats in most of its arguments, so none of them holds a user's text.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::time::timeout;

use super::own_thread::on_own_thread;
use crate::model::{Error, Launch, OsText, Pane, Request, Result, TaskId, base_environment};
use crate::{keeper, os};

const SESSION: &str = "taskward";
const TAG: &str = "@taskward_task";
/// How long tmux, or a keeper that it started, may take to answer.
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// How long a start waits to learn whether tmux is installed.
const SEARCH_TIME: Duration = Duration::from_secs(1);
const UNTAGGED: &str = "This tmux has no pane options (they came with 3.0), so the task's pane could not be tagged. \
    Taskward will never close it by id: it closes by itself when the task ends.";

/// The `tmux` on the task's `PATH`, or else on the supervisor's.
async fn find_program(env: &BTreeMap<String, OsText>) -> io::Result<Option<PathBuf>> {
    let path = env.get("PATH").map(|path| path.as_os_str().to_owned()).or_else(|| std::env::var_os("PATH"));
    let search = move || {
        let absolute = path.iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute());
        Ok(absolute.map(|folder| folder.join("tmux")).find(|program| program.is_file()))
    };
    on_own_thread(search, drop).await
}

/// If the search hangs or fails, the task is accepted. Its launch searches again, and can be stopped.
pub async fn check_installed(request: &Request) -> Result<()> {
    match timeout(SEARCH_TIME, find_program(&request.env)).await {
        Ok(Ok(None)) => Err(Error::invalid("launcher: tmux is not on the PATH; install tmux, or use another launcher")),
        _ => Ok(()),
    }
}

struct Tmux {
    program: OsText,
    env: BTreeMap<String, OsText>,
}

impl Tmux {
    /// Runs one tmux command and returns what it printed.
    async fn run(&self, arguments: &[&OsStr]) -> io::Result<Vec<u8>> {
        let mut command = Command::new(self.program.as_os_str());
        // A server that this starts passes its environment on to the user's own panes.
        command.args(arguments).env_clear().envs(self.env.iter().map(|(name, value)| (name, value.as_os_str())));
        os::spawn::isolate(command.current_dir("/").stdin(Stdio::null()), None);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let runtime = tokio::runtime::Handle::current();
        let spawn = move || {
            let _context = runtime.enter();
            tokio::process::Command::from(command).kill_on_drop(true).spawn()
        };
        let output = async { on_own_thread(spawn, drop).await?.wait_with_output().await };
        let output = timeout(ANSWER_TIME, output).await.map_err(|_| no_answer("tmux"))??;
        if !output.status.success() {
            return Err(io::Error::other(format!("tmux said: {}", String::from_utf8_lossy(&output.stderr).trim())));
        }
        Ok(output.stdout.trim_ascii_end().to_vec())
    }

    /// Opens a window for the keeper in Taskward's session, which it creates if need be.
    async fn open_window(&self, task: &TaskId, socket: &Path) -> io::Result<Pane> {
        let (program, target) = (os::spawn::own_program_for_others()?, format!("={SESSION}:"));
        let rest = ["-d", "-n", task, "-P", "-F", "#{pane_id} #{socket_path}"];
        let keeper = [program.as_os_str(), keeper::FLAG.as_ref(), socket.as_os_str()];
        let arguments = |verb: [&str; 3]| -> Vec<std::ffi::OsString> {
            // Without -u, tmux replaces what is not ASCII in the path that it prints.
            ["-u"].iter().chain(&verb).chain(&rest).map(Into::into).chain(keeper.map(Into::into)).collect()
        };
        let (window, session) = (arguments(["new-window", "-t", &target]), arguments(["new-session", "-s", SESSION]));
        let mut outcome = Err(no_answer("tmux"));
        // Another task may create the session, or close its last pane, between any two of these.
        for attempt in [&window, &session].repeat(4) {
            outcome = self.run(&attempt.iter().map(AsRef::as_ref).collect::<Vec<_>>()).await;
            if outcome.as_ref().map_or_else(|error| error.kind() == io::ErrorKind::TimedOut, |_| true) {
                break;
            }
        }
        let printed = outcome?;
        let space = printed.iter().position(|&byte| byte == b' ').filter(|_| printed.starts_with(b"%"));
        let (id, socket) = printed.split_at(space.ok_or_else(|| io::Error::other("tmux named no pane"))?);
        let (id, socket) = (String::from_utf8_lossy(id).into_owned(), OsStr::from_bytes(&socket[1..]).into());
        Ok(Pane { program: self.program.clone(), socket, id })
    }

    async fn on_server(&self, pane: &Pane, arguments: &[&str]) -> io::Result<Vec<u8>> {
        let server = ["-S".as_ref(), pane.socket.as_os_str()];
        self.run(&server.into_iter().chain(arguments.iter().map(OsStr::new)).collect::<Vec<_>>()).await
    }
}

fn no_answer(who: &str) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("{who} did not answer within {} s", ANSWER_TIME.as_secs()))
}

/// Starts a keeper in a new pane of the caller's tmux server. Returns the link to it, the pane if it could be
/// tagged, and hints.
pub async fn open_pane(
    launch: &Launch,
    socket: &Path,
    listener: &UnixListener,
) -> io::Result<(UnixStream, Option<Pane>, Vec<String>)> {
    let program = find_program(&launch.env).await?.ok_or_else(|| io::Error::other("tmux is not on the PATH"))?;
    let mut env = base_environment();
    for name in ["TMUX_TMPDIR", "TMUX"] {
        let value = launch.env.get(name).cloned();
        // The supervisor's own $TMUX is only that of whoever happened to start it.
        let value = value.or_else(|| std::env::var_os(name).filter(|_| name != "TMUX").map(Into::into));
        env.extend(value.map(|value| (name.to_owned(), value)));
    }
    let tmux = Tmux { program: program.into(), env };
    let pane = tmux.open_window(&launch.task, socket).await?;

    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener.try_clone()?)?;
    let (link, _) = timeout(ANSWER_TIME, listener.accept()).await.map_err(|_| no_answer("the pane's keeper"))??;

    // The keeper waits for its launch spec, so the pane is certain to be the task's still.
    let tag = ["set-option", "-p", "-t", &pane.id, TAG, &launch.task];
    Ok(match tmux.on_server(&pane, &tag).await {
        Ok(_) => (link.into_std()?, Some(pane), vec![]),
        Err(_) => (link.into_std()?, None, vec![UNTAGGED.into()]),
    })
}

/// Has the pane stay, with its last output, after its keeper has gone.
pub async fn keep_readable(pane: &Pane, task: &TaskId) {
    if_tagged(pane, task, &format!("set-option -p -t {} remain-on-exit on", pane.id)).await;
}

pub async fn close_pane(pane: &Pane, task: &TaskId) {
    if_tagged(pane, task, &format!("kill-pane -t {}", pane.id)).await;
}

/// Runs a tmux command if the pane still carries the task's tag. The server checks and acts in one step.
async fn if_tagged(pane: &Pane, task: &TaskId, command: &str) {
    let is_tagged = format!("#{{==:#{{{TAG}}},{task}}}");
    let tmux = Tmux { program: pane.program.clone(), env: base_environment() };
    // It fails if the pane or its server is gone already.
    let _ = tmux.on_server(pane, &["if-shell", "-F", "-t", &pane.id, &is_tagged, command]).await;
}
