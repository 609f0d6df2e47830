//! Heartbeats, and the folding of one task's unread notices.

use taskward_actors::api::*;

use crate::fake::*;

/// Writes `output`, lets `secs` pass, and returns the next event of this kind.
async fn raise(stage: &Stage, puppet: &mut Puppet, output: &str, secs: u64, kind: EventKind) -> Event {
    let mut events = stage.subscribe().await.unwrap();
    // A call to the task's actor, so that it has set its timers before the clock moves.
    let logged = stage.extend(&puppet.id, 3600).await.unwrap().bytes;
    puppet.write(output);
    stage.logged(&puppet.id, logged + output.len() as u64).await;
    advance(secs).await;
    let event = events.next().await.unwrap();
    assert_eq!(event.kind, kind);
    event
}

#[tokio::test(start_paused = true)]
async fn heartbeats_have_only_new_output_fold_while_unread_and_give_way_to_the_result() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| (r.heartbeat_secs, r.notice_chars) = (Some(60), Some(10)))).await;
    for (output, told) in [("one\n", "one\n"), ("", ""), ("two\n", "two\n"), ("far too long\nthree\n", "ong\nthree\n")]
    {
        let event = raise(&stage, &mut puppet, output, 60, EventKind::TaskHeartbeat).await;
        assert_eq!(event.output.as_deref(), Some(told));
        if told == "two\n" {
            let inbox = stage.inbox("default").peek().await.unwrap();
            assert_eq!((inbox.notices.len(), inbox.waking), (1, vec![event.seq]));
            assert!(inbox.text.contains("<output>one\ntwo\n</output>"), "{}", inbox.text);
        }
    }
    stage.end(puppet, 0).await;
    let inbox = stage.inbox("default").peek().await.unwrap();
    assert_eq!(inbox.notices.iter().map(|notice| notice.kind).collect::<Vec<_>>(), [EventKind::TaskFinished]);
}

#[tokio::test(start_paused = true)]
async fn heartbeats_less_than_a_minute_apart_are_refused() {
    let refusal = Stage::new().await.start(job().with(|r| r.heartbeat_secs = Some(59))).await.unwrap_err();
    assert!(refusal.message.starts_with("heartbeat_secs") && refusal.message.contains("60"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn unread_matches_are_one_notice_which_after_the_result_does_not_promise_one() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| r.watch = vec!["^error".into()])).await;
    raise(&stage, &mut puppet, "error 1\n", 0, EventKind::TaskMatched).await;
    raise(&stage, &mut puppet, "error 2\n", 10, EventKind::TaskMatched).await;
    let inbox = stage.inbox("default");
    let before = inbox.peek().await.unwrap().text;
    assert!(
        before.contains("<lines>error 1\nerror 2\n</lines>") && before.contains("not its final result"),
        "{before}"
    );

    let id = stage.end(puppet, 0).await.task.id;
    stage.wait(&id).await.unwrap();
    let after = inbox.claim(Claim::default()).await.unwrap();
    assert!(after.text.contains("has ended since") && !after.text.contains("final result"), "{}", after.text);
    assert_eq!((after.notices.len(), inbox.acknowledge(&after.claim.unwrap()).await.unwrap()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_claim_of_the_oldest_notice_takes_the_matches_that_fold_into_it_and_leaves_the_rest_free() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| r.watch = vec!["^error".into()])).await;
    raise(&stage, &mut puppet, "error 1\n", 0, EventKind::TaskMatched).await;
    stage.complete(job(), "another task", 0).await;
    raise(&stage, &mut puppet, "error 2\n", 10, EventKind::TaskMatched).await;
    let (inbox, mut oldest) = (stage.inbox("default"), Claim::default());
    oldest.oldest_only = true;
    for expected in [&["error 1\nerror 2\n"][..], &["another task"], &[]] {
        let taken = inbox.claim(oldest.clone()).await.unwrap().notices;
        assert_eq!(Vec::from_iter(taken.into_iter().flat_map(|notice| notice.output)), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_block_keeps_within_a_limit_in_bytes() {
    let stage = Stage::new().await;
    stage.complete(job(), "🦀".repeat(2000), 0).await;
    let mut claim = Claim::default();
    claim.max_bytes = Some(3000);
    let text = stage.inbox("default").claim(claim).await.unwrap().text;
    assert!((2900..=3000).contains(&text.len()) && text.ends_with("</background-task-notification>\n"), "{text}");
}
