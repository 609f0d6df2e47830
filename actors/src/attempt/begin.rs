//! How an attempt gets its process: it launches one, or takes over an earlier actor's.

use std::io;
use std::sync::Arc;

use super::handoff::Handoff;
use super::message::Message;
use crate::context::Context;
use crate::job::{Sender, persist};
use crate::launcher::{LaunchRequests, Launched, Launcher, Reporter, tmux};
use crate::life::process::{Event, Facts};
use crate::metrics::Recovered;
use crate::model::{Cause, Launch, Moment, Record, Request, Status};

pub enum Begin {
    /// Launch it. A request that waited in the queue is read from the store.
    Launch(Option<Box<Request>>),
    /// An earlier supervisor left it running, perhaps with a stop recorded.
    Adopt(Option<Cause>),
    /// Its actor has failed. Take it over only to stop it.
    Abort(Cause),
    /// It was stopped during a backoff. Launch nothing, and end it.
    Cancel(Cause),
}

impl Begin {
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Launch(_) => None,
            Self::Adopt(cause) => cause.clone(),
            Self::Abort(cause) | Self::Cancel(cause) => Some(cause.clone()),
        }
    }

    /// Sends the actor its process, and after that all that the launcher reports of it.
    pub async fn run(self, context: Arc<Context>, record: Record, mailbox: Sender<Message>, requests: LaunchRequests) {
        let launcher = context.launchers.of_task(&record.task.launcher);
        let (reporter, mut reports) = Reporter::channel(requests);
        let launched = match self {
            Self::Launch(request) => launch(&context, &*launcher, &record, request, reporter).await,
            Self::Adopt(cause) => {
                let (launched, outcome) = recover(&context, &*launcher, &record, cause, reporter).await;
                context.metrics.recovered.count(outcome);
                launched
            }
            Self::Abort(cause) => recover(&context, &*launcher, &record, Some(cause), reporter).await.0,
            Self::Cancel(cause) => Launched::over(Facts::unlaunched(cause)),
        };
        let keeps_pane = launched.identity.pane == record.identity.pane;
        let launched = Box::new(Handoff::new(launched, launcher.outlives_supervisor()));
        // The last attempt's pane goes only now, as tmux would end its session with its last pane.
        if let (Some(last), 2..) = (&record.identity.pane, record.task.attempt)
            && !keeps_pane
        {
            Box::pin(tmux::close_pane(last, &record.task.id)).await;
        }
        mailbox.send(Message::Launched(launched));
        while let Some(event) = reports.recv().await.map(|event| *event) {
            let is_last = matches!(event, Event::Emptied(..));
            mailbox.send(Message::Life(event));
            if is_last {
                return;
            }
        }
        mailbox.send(Message::Life(Event::Emptied(None, Moment::now())));
    }
}

async fn launch(
    context: &Context,
    launcher: &dyn Launcher,
    record: &Record,
    request: Option<Box<Request>>,
    reporter: Reporter,
) -> Launched {
    let began = tokio::time::Instant::now();
    let launched = async {
        let request = match request {
            Some(request) => *request,
            None => stored_request(context, record).await?,
        };
        launcher
            .launch(Launch::new(record, request, &context.base_environment, &context.folder.keepers()), reporter)
            .await
    };
    let launched = launched.await.unwrap_or_else(|error| Launched::over(Facts::unlaunched(Cause::unspawned(&error))));
    context.metrics.start_latency.record(began.elapsed());
    launched
}

async fn stored_request(context: &Context, record: &Record) -> io::Result<Request> {
    if !context.launchers.offers(&record.task.launcher) {
        return Err(io::Error::other(format!("this supervisor has no launcher {:?}", record.task.launcher)));
    }
    if !record.task.log_path.exists() {
        return Err(io::Error::other("its log was removed while it waited"));
    }
    let read = || {
        let id = record.task.id.clone();
        context.store.read(move |db| db.request(&id))
    };
    persist("read a request", read).await.ok_or_else(|| io::Error::other("its request is not in the store"))
}

async fn recover(
    context: &Context,
    launcher: &dyn Launcher,
    record: &Record,
    stop: Option<Cause>,
    reporter: Reporter,
) -> (Launched, Recovered) {
    if let Some(found) = launcher.recover(record, reporter.clone()).await {
        let outcome = match &found.facts.cause {
            Some(cause) if cause.status == Status::Lost => Recovered::Lost,
            _ if found.facts.emptied_at.is_some() => Recovered::Finished,
            _ => Recovered::Adopted,
        };
        return (found, outcome);
    }
    match stop.or_else(|| (!record.outlives_supervisor()).then(|| Cause::orphaned(record.handed_back))) {
        Some(cause) => (Launched::over(Facts::unlaunched(cause)), Recovered::Cancelled),
        None => (launch(context, launcher, record, None, reporter).await, Recovered::Requeued),
    }
}
