use std::sync::Mutex;
use std::time::Duration;

use taskward_actors::api::*;
use tokio::sync::mpsc;

use crate::fake::*;

type Script = Box<dyn FnMut(&Event) -> Result<(), DeliveryError> + Send>;

/// Answers as its script says, and passes on what it accepts.
struct Scripted(Mutex<Script>, mpsc::UnboundedSender<Event>);

#[async_trait]
impl Delivery for Scripted {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        (self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner))(event)?;
        let _ = self.1.send(event.clone());
        Ok(())
    }
}

struct Hangs;

#[async_trait]
impl Delivery for Hangs {
    async fn deliver(&self, _: &Event) -> Result<(), DeliveryError> {
        std::future::pending().await
    }
}

struct Received(mpsc::UnboundedReceiver<Event>);

impl Received {
    async fn name(&mut self) -> String {
        let event = with_time_passing(self.0.recv()).await.unwrap();
        event.task.map(|task| task.name).or(event.turn.map(|turn| turn.summary)).unwrap()
    }
}

fn scripted(script: impl FnMut(&Event) -> Result<(), DeliveryError> + Send + 'static) -> (Scripted, Received) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Scripted(Mutex::new(Box::new(script)), sender), Received(receiver))
}

fn is_named(event: &Event, name: &str) -> bool {
    event.task.as_ref().is_some_and(|task| task.name == name)
}

async fn status_when(stage: &Stage, name: &str, holds: impl Fn(&DeliveryStatus) -> bool) -> DeliveryStatus {
    loop {
        let all = stage.deliveries().await.unwrap();
        if let Some(status) = all.into_iter().find(|status| status.name == name && holds(status)) {
            return status;
        }
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_hangs_fails_or_panics_delays_no_other_and_catches_up_in_order() {
    let (mut failures, mut panics) = (0..4, 0..3);
    let (flaky, mut from_flaky) =
        scripted(move |_| failures.next().map_or(Ok(()), |_| Err(DeliveryError::Retry("down".into()))));
    let (buggy, mut from_buggy) = scripted(move |_| panics.next().map_or(Ok(()), |_| panic!("a bug")));
    let (sound, mut from_sound) = scripted(|_| Ok(()));
    let builder = Supervisor::builder().delivery("hangs", Hangs).delivery("flaky", flaky).delivery("buggy", buggy);
    let stage = Stage::of(builder.delivery("sound", sound)).await;
    for name in ["a", "b", "c"] {
        stage.complete(named(name), "", 0).await;
        assert!(is_named(&from_sound.0.recv().await.unwrap(), name), "with the clock standing still");
    }
    let status = status_when(&stage, "flaky", |status| status.state == DeliveryState::Retrying).await;
    assert_eq!((status.backlog, status.last_error.as_deref()), (3, Some("down")));

    for received in [&mut from_flaky, &mut from_buggy] {
        assert_eq!([received.name().await, received.name().await, received.name().await], ["a", "b", "c"]);
    }
    let status = status_when(&stage, "buggy", |status| status.state == DeliveryState::Idle).await;
    assert!(status.delivered == 3 && status.last_error.unwrap().contains("a bug"));
    assert_eq!(status_when(&stage, "hangs", |_| true).await.backlog, 3);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_is_never_accepted_is_given_up_visibly_and_blocks_nothing() {
    let (picky, mut received) = scripted(|event| match event {
        _ if is_named(event, "rejected") => Err(DeliveryError::Rejected("too large".into())),
        _ if is_named(event, "poison") => Err(DeliveryError::Retry("error 500".into())),
        _ if is_named(event, "last") => Err(DeliveryError::Gone("unsubscribed".into())),
        _ => Ok(()),
    });
    let destination = Destination::new("picky", picky).give_up_after(Duration::from_secs(5));
    let stage = Stage::of(Supervisor::builder().destination(destination)).await;
    for name in ["rejected", "poison", "fine"] {
        stage.complete(named(name), "", 0).await;
    }
    assert_eq!(received.name().await, "fine");
    let status = status_when(&stage, "picky", |status| status.backlog == 0).await;
    assert_eq!((status.given_up, status.delivered), (2, 1));
    assert!(status.last_error.as_ref().unwrap().starts_with("gave up event evt_"), "{status:?}");

    stage.complete(named("last"), "", 0).await;
    assert_eq!(status_when(&stage, "picky", |status| status.state == DeliveryState::Disabled).await.backlog, 1);
}

#[tokio::test(start_paused = true)]
async fn a_destination_resumes_after_a_restart_and_a_new_one_starts_from_now() {
    let folder = tempfile::tempdir().unwrap();
    let builder = || Supervisor::builder().folder(folder.path());
    let (down, mut before) =
        scripted(|e| if is_named(e, "sent") { Ok(()) } else { Err(DeliveryError::Retry("down".into())) });
    let stage = Stage::of(builder().delivery("old", down)).await;
    stage.complete(named("sent"), "", 0).await;
    stage.complete(named("owed"), "", 0).await;
    assert_eq!(before.name().await, "sent");
    stage.shutdown().await;

    let ((old, mut from_old), (new, mut from_new)) = (scripted(|_| Ok(())), scripted(|_| Ok(())));
    let stage = Stage::of(builder().delivery("old", old).delivery("new", new)).await;
    stage.complete(named("later"), "", 0).await;
    assert_eq!([from_old.name().await, from_old.name().await, from_new.name().await], ["owed", "later", "later"]);
}

#[tokio::test(start_paused = true)]
async fn gates_choose_events_errors_ignore_the_duration_and_turns_pass_the_same_gates() {
    let ((all, mut from_all), (slow, mut from_slow)) = (scripted(|_| Ok(())), scripted(|_| Ok(())));
    let slow = Destination::new("slow", slow).gates(|gates| {
        (gates.min_duration, gates.sessions) = (Duration::from_secs(3600), Some(vec!["default".into()]));
        gates.include_output = false;
    });
    let stage = Stage::of(Supervisor::builder().delivery("all", all).destination(slow)).await;
    let mut events = stage.subscribe().await.unwrap();
    let turn = |summary: &str, duration_secs, model_calls| {
        let mut turn = Turn::default();
        (turn.summary, turn.duration_secs, turn.model_calls) = (summary.into(), duration_secs, model_calls);
        stage.notify_turn(turn)
    };
    stage.complete(named("silent").with(|r| r.notify = Some(false)), "", 1).await;
    stage.complete(named("quick"), "", 0).await;
    stage.complete(named("elsewhere").with(|r| r.session = Some("other".into())), "", 1).await;
    assert_eq!(turn("no model", 7200.0, Some(0)).await.unwrap(), None);
    turn("short turn", 1.0, Some(2)).await.unwrap();
    turn("long turn", 7200.0, None).await.unwrap();
    stage.complete(named("broke"), "secret", 1).await;

    for name in ["quick", "elsewhere", "short turn", "long turn", "broke"] {
        assert_eq!(from_all.name().await, name);
    }
    assert_eq!(from_slow.name().await, "long turn");
    let event = from_slow.0.recv().await.unwrap();
    assert!(is_named(&event, "broke") && event.output.is_none());
    assert_eq!(events.next_completion().await.unwrap().task.name, "silent");
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_reads_late_misses_nothing_and_can_resume_from_any_event() {
    let stage = Stage::new().await;
    let mut events = stage.subscribe().await.unwrap();
    for _ in 0..100 {
        stage.complete(job(), "", 0).await;
    }
    for seq in 1..=200 {
        let event = events.next().await.unwrap();
        assert_eq!((event.seq, event.kind), (seq, [EventKind::TaskFinished, EventKind::TaskStarted][seq as usize % 2]));
    }
    assert_eq!(stage.subscribe_after(Some(150), None).await.unwrap().next().await.unwrap().seq, 151);
    assert_eq!(stage.subscribe_after(Some(201), None).await.unwrap_err().code, ErrorCode::InvalidRequest);
}
