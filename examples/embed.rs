//! Runs a command under an embedded supervisor: `cargo run --example embed -- 'make test'`.

use taskward::{ListQuery, Request, Supervisor, View};

#[tokio::main]
async fn main() -> taskward::Result<()> {
    let line = std::env::args_os().nth(1).unwrap_or("echo hello from the background".into());

    let supervisor = Supervisor::builder().build().await?;
    let mut completions = supervisor.subscribe().await?;
    let job = supervisor.start(Request::shell(line).with(|r| r.timeout_secs = Some(600))).await?.task;
    let sleeper = supervisor.start(Request::argv(["sleep", "1000"])).await?.task;
    println!("{} tasks started", supervisor.list(ListQuery::default()).await?.total);

    let result = supervisor.wait(&job.id).await?;
    print!("{}", supervisor.output(&job.id, View::tail()).await?.text);
    supervisor.stop(&sleeper.id).await?;
    supervisor.shutdown().await;
    while let Some(ended) = completions.next_completion().await {
        println!(
            "{} ({}): {}, exit code {:?}",
            ended.task.id, ended.task.name, ended.task.status, ended.task.exit_code
        );
    }
    std::process::exit(result.task.exit_code.unwrap_or(1))
}
