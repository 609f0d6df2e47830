//! How far the daemon's shutdown has come. The daemon and its handlers both watch this.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct ShutdownState(watch::Sender<State>);

#[derive(Default)]
struct State {
    requested: bool,
    stop_tasks: bool,
    /// The supervisor has shut down.
    finished: bool,
}

impl ShutdownState {
    pub fn is_requested(&self) -> bool {
        self.0.borrow().requested
    }

    /// Whether the shutdown also stops the tasks that would survive it.
    pub fn stops_tasks(&self) -> bool {
        self.0.borrow().stop_tasks
    }

    /// Asks the daemon to shut down. Only the first such call has an effect.
    pub fn request(&self, stop_tasks: bool) {
        self.0.send_modify(|state| {
            if !state.requested {
                *state = State { requested: true, stop_tasks, finished: false };
            }
        });
    }

    pub fn set_finished(&self) {
        self.0.send_modify(|state| state.finished = true);
    }

    pub async fn requested(&self) {
        self.until(|state| state.requested).await;
    }

    pub async fn finished(&self) {
        self.until(|state| state.finished).await;
    }

    async fn until(&self, reached: fn(&State) -> bool) {
        // It cannot fail while `self` holds the sender.
        let _ = self.0.subscribe().wait_for(reached).await;
    }
}
