//! Runs a command under an embedded supervisor: `cargo run --example embed -- 'make test'`.

use taskward::{ListQuery, Request, Supervisor, View};

#[tokio::main]
async fn main() -> taskward::Result<()> {
    let line = std::env::args_os().nth(1).unwrap_or("echo hello from the background".into());

    let supervisor = Supervisor::builder().build().await?;
    let mut completions = supervisor.subscribe().await?;
    let job = supervisor.run(Request::shell(line).timeout_secs(600)).await?;
    let sleeper = supervisor.run("sleep 1000").await?;
    println!("{} tasks started", supervisor.list(ListQuery::default()).await?.total);

    let result = job.wait().await?;
    print!("{}", job.logs(View::tail()).await?.text);
    sleeper.stop().await?;
    supervisor.shutdown().await;
    while let Some(ended) = completions.next_completion().await {
        println!(
            "{} ({}): {}, exit code {:?}",
            ended.task.id, ended.task.name, ended.task.status, ended.task.exit_code
        );
    }
    std::process::exit(result.task.exit_code.unwrap_or(1))
}
