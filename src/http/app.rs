//! The state that every handler shares.

use std::sync::Arc;

use taskward::Supervisor;
use tokio::sync::Mutex;

use super::body::BodyBudget;
use super::console_access::ConsoleListener;
use super::shutdown::ShutdownState;
use crate::home::Home;
use crate::meter::Meter;

#[derive(Clone)]
pub struct App {
    pub supervisor: Supervisor,
    pub shutdown: ShutdownState,
    #[cfg(feature = "fleet")]
    pub fleet: crate::fleet::Membership,
    pub(super) console: ConsoleListener,
    pub(super) home: Arc<Home>,
    pub(super) meter: Arc<Meter>,
    pub(super) bodies: Arc<BodyBudget>,
    /// Held while the configuration file is read, so that a file that hangs takes only one thread.
    pub(super) config_read: Arc<Mutex<()>>,
}

impl App {
    pub fn new(
        home: Home,
        supervisor: Supervisor,
        meter: Arc<Meter>,
        #[cfg(feature = "fleet")] fleet: crate::fleet::Membership,
    ) -> Self {
        let shutdown = ShutdownState::default();
        Self {
            console: ConsoleListener::new(home.console_file(), shutdown.clone()),
            home: Arc::new(home),
            supervisor,
            shutdown,
            meter,
            bodies: Arc::default(),
            config_read: Arc::default(),
            #[cfg(feature = "fleet")]
            fleet,
        }
    }
}
