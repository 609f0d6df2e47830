//! A task that outlives its host, and a delivery of the host's own.
//!
//! `survive FOLDER 'COMMAND'` starts the command and dies with no shutdown. `survive FOLDER` adopts it, and tells how it
//! ended.

use taskward::{Delivery, DeliveryError, Event, ListQuery, Request, Supervisor, async_trait};

struct Print;

#[async_trait]
impl Delivery for Print {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        if let Some(task) = &event.task {
            print!("{} {}: {}", task.id, task.status, event.output.as_deref().unwrap_or_default());
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Before the runtime starts any thread.
    taskward::use_keeper();

    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().ok_or("usage: survive FOLDER ['COMMAND']")?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let supervisor = Supervisor::builder().folder(folder).delivery("print", Print).build().await?;
        if let Some(line) = arguments.next() {
            println!("{} started", supervisor.start(Request::shell(line)).await?.task.id);
            std::process::exit(0);
        }
        for task in supervisor.list(ListQuery::default()).await?.tasks {
            supervisor.wait(&task.id).await?;
        }
        supervisor.shutdown().await;
        Ok(())
    })
}
