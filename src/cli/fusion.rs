//! `fusion`. The run is handed back at once and then awaited, so that it goes on through a crash of the daemon.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{SigSet, Signal};
use serde::Serialize;
use taskward::{EventKind, Outcome, Status, Stream, TaskId};
use taskward_actors::shared::{MAX_INPUT, clean_text};

use super::{Caller, Exit, output, render, run, values};
use crate::client::Deadline;
use crate::fusion::{Manifest, Question};

const EXAMPLES: &str = "\
Examples:
  taskward fusion 'Is a B-tree right for a busy log?'    Wait, and print the answer
  taskward fusion --background - <question.md            Print a task id. The answer comes in its notice

Name the models under [fusion] in config.toml. They are asked within one task, which Ctrl-C stops.";
/// How long the last line of progress may trail the result.
const LAST_PROGRESS: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the task's id, and do not wait for the answer
    #[arg(long)]
    background: bool,
    /// A name that other commands accept in place of the id
    /// [default: the start of the question]
    #[arg(long, verbatim_doc_comment)]
    name: Option<String>,
    /// The folder that the models' commands run in [default: the current folder]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Stop the task after this long, such as 90s or 10m
    /// [default: limits.timeout in config.toml, or 30m]
    #[arg(long, value_name = "DURATION", value_parser = values::seconds, verbatim_doc_comment)]
    timeout: Option<u64>,
    /// Send no notice when the task ends, either to the inbox or to deliveries
    #[arg(long)]
    no_notify: bool,
    /// Put the notice in the inbox, but do not wake an idle agent or
    /// `taskward inbox --wait`
    #[arg(long, verbatim_doc_comment)]
    no_wake: bool,
    /// Make this call safe to repeat: if this session has already started a task with
    /// this key, use that task and start nothing
    #[arg(long, value_name = "KEY", verbatim_doc_comment)]
    idempotency_key: Option<String>,
    /// What to ask, or - to read it from stdin
    #[arg(required = true)]
    question: Vec<String>,
}

#[derive(Serialize)]
struct Answered {
    #[serde(flatten)]
    outcome: Outcome,
    answer: Option<String>,
    manifest: Option<Manifest>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let question = Question {
            question: if self.question == ["-"] { read_question()? } else { self.question.join(" ") },
            session: Some(caller.session.clone()),
            name: self.name,
            timeout_secs: self.timeout,
            notify: self.no_notify.then_some(false),
            wake: self.no_wake.then_some(false),
            idempotency_key: self.idempotency_key,
            ..Question::default()
        };
        question.check()?;
        if self.background {
            run::announce(caller, &caller.client.start_fusion(question, self.cwd)?)?;
            return Ok(Exit::SUCCESS);
        }
        // Opened first, so that no progress event is missed.
        let mut events = caller.client.events(Some(&caller.session), None)?;
        let started = caller.client.start_fusion(question, self.cwd)?;
        started.hints.iter().for_each(output::hint);
        let id = started.task.id;
        let interruption = stop_on_signal(caller, &id)?;

        let ((showing, shown), run) = (mpsc::channel::<()>(), id.clone());
        let is_over = started.task.status.is_final();
        thread::Builder::new().spawn(move || {
            let _showing = showing;
            while !is_over && let Ok(Some(event)) = events.next_before(Deadline::NEVER) {
                match event.task.filter(|task| task.id == run) {
                    Some(task) if task.status.is_final() => return,
                    Some(task) if event.kind == EventKind::TaskProgressed => {
                        task.progress.iter().for_each(output::hint)
                    }
                    _ => {}
                }
            }
        })?;
        let outcome =
            caller.client.wait(&id, Deadline::NEVER).with_context(|| format!("while waiting for run {id}"))?;
        let _ = shown.recv_timeout(LAST_PROGRESS);
        let exit = interruption.try_recv().map_or(Exit::of(&outcome.task), |signal| Exit::by_signal(signal as u8));
        print(caller, outcome).map(|()| exit)
    }
}

fn read_question() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT.0).read_to_end(&mut bytes).context("cannot read the question")?;
    let (question, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // A question that was cut at the limit is refused later, for its length.
    ensure!(
        !malformed || bytes.len() as u64 == MAX_INPUT.0,
        "the question is not UTF-8; convert it, for example with iconv"
    );
    Ok(question.into_owned())
}

/// Models cost money, so an interrupt stops the run. A second one ends this process at once.
fn stop_on_signal(caller: &Caller, run: &TaskId) -> Result<mpsc::Receiver<Signal>> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block()?;
    let (client, session, run, (tell, told)) =
        (caller.client.clone(), caller.session.clone(), run.clone(), mpsc::channel());
    thread::Builder::new().spawn(move || {
        let _ = signals.wait().map(|signal| tell.send(signal));
        let _ = signals.thread_unblock();
        let _ = client.stop(&run, &session);
        // Only this thread lets the second signal through.
        loop {
            thread::park();
        }
    })?;
    Ok(told)
}

fn print(caller: &Caller, outcome: Outcome) -> Result<()> {
    let answer = (outcome.task.status == Status::Succeeded).then(|| whole_answer(caller, &outcome)).transpose()?;
    if caller.json {
        let manifest = caller.client.manifest(&outcome.task.id).ok();
        return caller.show(&Answered { outcome, answer, manifest }, |_| String::new());
    }
    let Some(mut answer) = answer else {
        output::error(format_args!("{}\n{}", render::result(&outcome.task), outcome.output));
        return Ok(());
    };
    if io::stdout().is_terminal() {
        answer = clean_text(answer.as_bytes());
    }
    answer.extend((!answer.ends_with('\n')).then_some('\n'));
    output::bytes(answer.as_bytes()).context("cannot write the answer")
}

fn whole_answer(caller: &Caller, outcome: &Outcome) -> Result<String> {
    let mut bytes = Vec::new();
    let copied = caller.client.copy_log(outcome.task.clone(), Stream::Stdout, 0, false, |_, piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    });
    match copied {
        Ok(_) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        // The result outlasts an evicted log.
        Err(_) if outcome.output_cut.is_none() => Ok(outcome.output.clone()),
        Err(failure) => Err(failure.into()),
    }
}
