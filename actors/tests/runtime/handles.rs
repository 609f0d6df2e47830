//! A task's handle and the request builder, with real processes.

use taskward_actors::api::*;

#[tokio::test]
async fn a_shell_line_is_run_and_awaited_in_one_expression() -> Result<()> {
    let supervisor = Supervisor::builder().build().await?;
    let result = supervisor.run("echo hello; exit 3").await?.wait().await?;
    assert_eq!((result.task.exit_code, &*result.output), (Some(3), "hello\n"));
    let found = supervisor.handle(&result.task.id).await?;
    assert_eq!(found.logs(View::tail()).await?.text, "hello\n");
    supervisor.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn a_handle_sends_input_follows_output_restarts_and_stops() -> Result<()> {
    let supervisor = Supervisor::builder().build().await?;
    let request = Request::shell(r#"read -r name; echo "$GREETING $name"; cat"#)
        .name("greeter")
        .env("GREETING", "hello")
        .label("kind", "test")
        .timeout_secs(600)
        .stdin(Stdin::open());
    let task = supervisor.run(request).await?;
    let started = &task.started().task;
    assert_eq!((&*started.name, started.timeout_secs, &*started.labels["kind"]), ("greeter", 600, "test"));

    let mut output = task.follow().await?;
    task.send("you\n").await?;
    assert_eq!(output.next().await?.as_deref(), Some(&b"hello you\n"[..]));
    task.close_input().await?;
    assert_eq!((output.next().await?, task.status().await?.status), (None, Status::Succeeded));

    let again = task.restart().await?;
    assert_ne!(again.id(), task.id());
    assert_eq!(again.stop().await?.status, Status::Cancelled);
    supervisor.shutdown().await;
    Ok(())
}
