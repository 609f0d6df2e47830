//! How far the daemon is on its way out. The daemon and its handlers both watch this.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Phase(watch::Sender<State>);

#[derive(Default)]
struct State {
    leaving: bool,
    stop_tasks: bool,
    /// The supervisor has shut down.
    down: bool,
}

impl Phase {
    pub fn is_serving(&self) -> bool {
        !self.0.borrow().leaving
    }

    /// Whether the daemon takes even the tasks that would survive with it.
    pub fn stops_tasks(&self) -> bool {
        self.0.borrow().stop_tasks
    }

    /// Asks the daemon to leave. Only the first such call has an effect.
    pub fn leave(&self, stop_tasks: bool) {
        self.0.send_modify(|state| {
            if !state.leaving {
                *state = State { leaving: true, stop_tasks, down: false };
            }
        });
    }

    pub fn set_down(&self) {
        self.0.send_modify(|state| state.down = true);
    }

    pub async fn leaving(&self) {
        self.until(|state| state.leaving).await;
    }

    pub async fn down(&self) {
        self.until(|state| state.down).await;
    }

    async fn until(&self, reached: fn(&State) -> bool) {
        // It cannot fail while `self` holds the sender.
        let _ = self.0.subscribe().wait_for(reached).await;
    }
}
