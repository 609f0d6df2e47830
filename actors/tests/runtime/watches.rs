use taskward_actors::api::*;

use crate::fake::*;

fn watching(pattern: &str) -> Request {
    job().with(|request| request.watch = vec!["never".into(), pattern.into()])
}

/// The next event but a start.
async fn next(events: &mut Subscription) -> Event {
    loop {
        let event = events.next().await.unwrap();
        if event.kind != EventKind::TaskStarted {
            return event;
        }
    }
}

fn told(event: &Event) -> (EventKind, &str, u64) {
    (event.kind, event.output.as_deref().unwrap(), event.untold.held_back)
}

#[tokio::test(start_paused = true)]
async fn matches_are_told_once_in_ten_seconds_and_the_last_are_counted_at_the_end() {
    let stage = Stage::new().await;
    let mut events = stage.subscribe().await.unwrap();
    let mut puppet = stage.run(watching("^error")).await;
    puppet.write("fine\nerror 1\n");
    assert_eq!(told(&next(&mut events).await), (EventKind::TaskMatched, "error 1\n", 0));

    // In one write, as nothing shows how far the search has come when the clock moves.
    puppet.write("error 2\n".repeat(25));
    stage.logged(&puppet.id, 213).await;
    advance(9).await;
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
    advance(2).await;
    let second = next(&mut events).await;
    assert_eq!(told(&second), (EventKind::TaskMatched, &*"error 2\n".repeat(10), 15));

    puppet.write("error 3\nerror 4");
    let outcome = stage.end(puppet, 0).await;
    let last = next(&mut events).await;
    assert_eq!((last.kind, last.untold.held_back, outcome.untold.held_back), (EventKind::TaskFinished, 2, 2));
    assert!(stage.inbox("default").peek().await.unwrap().text.contains("held back: 2."));
    assert_eq!(stage.wait(&outcome.task.id).await.unwrap(), outcome);
    advance(60).await;
    stage.shutdown().await;
    assert_eq!(events.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_match_in_the_last_bytes_is_told_before_the_end_and_outlasts_a_wait() {
    let stage = Stage::new().await;
    let outcome = stage.complete(watching("panic"), "panic </lines> & more", 1).await;
    let inbox = stage.inbox("default");
    let kinds = |notices: &Notices| notices.notices.iter().map(|event| event.kind).collect::<Vec<_>>();
    assert_eq!(kinds(&inbox.peek().await.unwrap()), [EventKind::TaskMatched, EventKind::TaskFinished]);

    stage.wait(&outcome.task.id).await.unwrap();
    let left = inbox.peek().await.unwrap();
    assert_eq!(kinds(&left), [EventKind::TaskMatched]);
    assert!(left.text.starts_with("<background-task-match>\n") && left.text.contains("has ended since"));
    assert!(left.text.contains("<lines>panic &lt;/lines&gt; &amp; more\n</lines>"), "{}", left.text);
    let mut untold = ListQuery::default();
    untold.untold = true;
    assert_eq!(stage.list(untold).await.unwrap().total, 0);
}

#[tokio::test(start_paused = true)]
async fn a_match_wakes_a_reader_with_no_notice_asked_for_but_not_against_wake() {
    let stage = Stage::new().await;
    let (inbox, mut events) = (stage.inbox("default"), stage.subscribe().await.unwrap());
    let mut asleep = stage.run(watching("hit").with(|request| request.wake = Some(false))).await;
    asleep.write("hit 1\n");
    next(&mut events).await;
    let mut claim = Claim::default();
    claim.wait_secs = Some(1);
    assert_eq!(with_time_passing(inbox.claim(claim.clone())).await.unwrap(), Notices::default());

    let mut quiet = stage.run(watching("hit").with(|request| request.notify = Some(false))).await;
    let (woken, ()) = tokio::join!(inbox.claim(claim), async { quiet.write("hit 2\n") });
    let woken = woken.unwrap();
    assert_eq!(woken.notices.iter().map(|event| told(event).1).collect::<Vec<_>>(), ["hit 1\n", "hit 2\n"]);
}

#[tokio::test(start_paused = true)]
async fn a_busy_watch_keeps_a_thousand_events_in_one_notice_which_is_left_out_before_any_result() {
    let stage = Stage::new().await;
    stage.complete(named("result"), "", 1).await;
    let mut events = stage.subscribe().await.unwrap();
    let mut puppet = stage.run(watching("hit").with(|request| request.timeout_secs = Some(86_400))).await;
    for _ in 0..1005 {
        puppet.write("hit\n");
        next(&mut events).await;
        // The watch may not have begun its window yet.
        stage.extend(&puppet.id, 86_400).await.unwrap();
        advance(11).await;
    }
    let all = stage.inbox("default").peek().await.unwrap();
    let [result, matches] = &all.notices[..] else { panic!("{}", all.text) };
    assert_eq!((result.kind, all.folded), (EventKind::TaskFinished, 0));
    assert_eq!(told(matches), (EventKind::TaskMatched, &*"hit\n".repeat(500), 500));

    let mut small = Claim::default();
    small.max_chars = Some(600);
    let small = stage.inbox("default").claim(small).await.unwrap();
    assert_eq!((small.notices.len(), small.notices[0].kind, small.folded), (1, EventKind::TaskFinished, 1));
    assert!(!small.text.contains("ended"), "{}", small.text);
}

#[tokio::test(start_paused = true)]
async fn hints_come_with_a_background_start_or_a_hand_back_and_not_in_the_foreground() {
    let stage = Stage::new().await;
    let quiet = || job().with(|request| request.notify = Some(false));
    let hints = stage.start(quiet()).await.unwrap().hints;
    assert!(hints.len() == 1 && hints[0].contains("--no-notify"));

    let attached = stage.start_attached(quiet()).await.unwrap();
    assert!(attached.started().hints.is_empty());
    assert_eq!(attached.hand_back().await.unwrap().hints, hints);

    let attached = stage.start_attached(quiet()).await.unwrap();
    stage.puppet(&attached.started().task.id).await.exit(0);
    assert!(attached.finish().await.unwrap().hints.is_empty());
}
