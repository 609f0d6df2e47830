//! `attach`. Keys, calls, output and signals each have a thread, so that the detach key works whatever the others await.

mod terminal;

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Result, ensure};
use nix::sys::signal::{SigSet, Signal};
use taskward::{ErrorCode, Status, Stream, Task};

use self::terminal::RawMode;
use super::{Caller, Exit, output, render, values};
use crate::client::{Client, Deadline, Failure};

/// How much of the earlier output is shown again.
const REPLAY_BYTES: u64 = 16 * 1024;
const BELL: &[u8] = b"\x07";

const EXAMPLES: &str = "\
Examples:
  taskward attach repl                      Press Ctrl-] to detach and leave the task running
  taskward attach --detach-key ctrl-q repl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name. It must have been run with --pty
    #[arg(value_parser = values::task)]
    task: String,
    /// The key that detaches: ctrl- and a letter, as in ctrl-q
    #[arg(long, value_name = "KEY", default_value = "ctrl-]", value_parser = control_key)]
    detach_key: u8,
}

enum Action {
    Type(Vec<u8>),
    Resize,
    /// Comes after all keys that were pressed before it.
    Detach,
}

enum End {
    Detached,
    Signalled(Signal),
    TaskEnded,
    Failed(Failure),
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        ensure!(!caller.json, "--json cannot be used with attach; leave it out");
        let task = caller.find_unfinished(&self.task)?;
        let id = task.id.clone();
        ensure!(task.pty, "task {id} has no terminal; run it with --pty, or use `taskward logs --follow` and `send`");
        ensure!(task.status == Status::Running, "task {id} is not running ({}); see `taskward logs {id}`", task.status);
        ensure!(io::stdin().is_terminal(), "stdin is not a terminal; use `taskward logs --follow` and `send`");
        let key = char::from(self.detach_key + b'@');
        output::hint(format_args!("attached to {id} ({}); Ctrl-{key} detaches", render::name(&task)));

        match relay(&caller.client, task, self.detach_key)? {
            End::Detached => output::hint(format_args!("detached from {id}, which is still running")),
            End::Signalled(signal) => return Ok(Exit::by_signal(signal as u8)),
            End::Failed(failure) => return Err(failure.into()),
            End::TaskEnded => {
                let task = caller.client.task(&id)?;
                output::hint(render::result(&task));
                if task.session == caller.session {
                    // Its owner has seen how it ended. If this fails, the only harm is one extra notice.
                    let _ = caller.client.wait(&id, Deadline::now());
                }
                return Ok(Exit::of(&task));
            }
        }
        Ok(Exit::SUCCESS)
    }
}

fn relay(client: &Client, task: Task, detach_key: u8) -> Result<End> {
    let signals =
        SigSet::from_iter([Signal::SIGWINCH, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT]);
    // Before any thread, so that all of them leave these to the one that waits for them.
    signals.thread_block()?;
    let _raw = RawMode::enter()?;
    let ((actions, queue), (ends, first_end)) = (mpsc::channel(), mpsc::channel());
    actions.send(Action::Resize)?;
    let spawn = |part: Box<dyn FnOnce() -> End + Send>| {
        let ends = ends.clone();
        thread::Builder::new().spawn(move || ends.send(part())).map(drop)
    };
    let (caller, viewer, id, resizes) = (client.clone(), client.clone(), task.id.clone(), actions.clone());
    spawn(Box::new(move || make_calls(&caller, &id, &queue)))?;
    spawn(Box::new(move || show_output(&viewer, task)))?;
    spawn(Box::new(move || handle_signals(&signals, &resizes)))?;
    spawn(Box::new(move || read_keys(detach_key, &actions)))?;
    Ok(first_end.recv()?)
}

fn read_keys(detach_key: u8, actions: &Sender<Action>) -> End {
    let mut keys = [0; 4096];
    while let Ok(length @ 1..) = io::stdin().read(&mut keys) {
        let detach_at = keys[..length].iter().position(|&key| key == detach_key);
        let _ = actions.send(Action::Type(keys[..detach_at.unwrap_or(length)].to_vec()));
        if detach_at.is_some() {
            break;
        }
    }
    let _ = actions.send(Action::Detach);
    // The keys before it get this long to arrive, should the daemon not answer.
    thread::sleep(std::time::Duration::from_secs(2));
    End::Detached
}

fn make_calls(client: &Client, id: &str, queue: &Receiver<Action>) -> End {
    for action in queue {
        let called = match (action, terminal::size()) {
            (Action::Type(keys), _) if !keys.is_empty() => client.input(id, &keys, false),
            (Action::Resize, Some(size)) => client.resize(id, size),
            (Action::Detach, _) => break,
            _ => continue,
        };
        match called {
            Ok(_) => {}
            // Keys that may have arrived are not sent twice. If the task has ended, its output says so next.
            Err(Failure::ConnectionLost) => drop(output::bytes(BELL)),
            Err(Failure::Refused(error)) if error.code == ErrorCode::Conflict => drop(output::bytes(BELL)),
            Err(failure) => return End::Failed(failure),
        }
    }
    End::Detached
}

fn show_output(client: &Client, task: Task) -> End {
    let from = task.bytes.saturating_sub(REPLAY_BYTES);
    let copied = client.copy_log(task, Stream::Stdout, from, true, |offset, piece| {
        // The replay begins with a line, and not within a character or an escape sequence.
        let line_start = || piece.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        output::bytes(&piece[if offset == from && from > 0 { line_start() } else { 0 }..])
    });
    copied.map_or_else(End::Failed, |_| End::TaskEnded)
}

fn handle_signals(signals: &SigSet, actions: &Sender<Action>) -> End {
    loop {
        match signals.wait() {
            Ok(Signal::SIGWINCH) => drop(actions.send(Action::Resize)),
            Ok(signal) => return End::Signalled(signal),
            Err(error) => return End::Failed(anyhow::Error::new(error).into()),
        }
    }
}

fn control_key(text: &str) -> Result<u8, &'static str> {
    match text.to_ascii_uppercase().as_bytes() {
        [b'C', b'T', b'R', b'L', b'-', key @ b'@'..=b'_'] => Ok(key - b'@'),
        _ => Err("write it as ctrl- and a letter or one of @ [ \\ ] ^ _"),
    }
}
