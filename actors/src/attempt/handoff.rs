//! A launched command on its way to the actor.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::launcher::Launched;

/// Kills the command if it never arrives, as when the actor has failed or has given the launch up.
pub struct Handoff {
    launched: Option<Launched>,
    /// A keeper decides for itself what becomes of its task.
    has_keeper: bool,
}

impl Handoff {
    pub fn new(launched: Launched, has_keeper: bool) -> Self {
        Self { launched: Some(launched), has_keeper }
    }

    pub fn accept(mut self) -> Launched {
        self.launched.take().expect("only this method and the drop take it")
    }
}

impl Drop for Handoff {
    fn drop(&mut self) {
        if let Some(mut process) = self.launched.take().and_then(|launched| launched.process)
            && !self.has_keeper
        {
            // A host's launcher that panics here, during another panic, would abort the process.
            let _ = catch_unwind(AssertUnwindSafe(|| process.kill()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::launcher::Process;
    use crate::model::Signal;

    struct Kills(mpsc::Sender<()>);

    impl Process for Kills {
        fn terminate(&mut self) {}

        fn kill(&mut self) {
            self.0.send(()).unwrap();
        }

        fn signal(&mut self, _: Signal) {}
    }

    #[test]
    fn a_command_is_killed_if_nobody_takes_it_and_it_has_no_keeper() {
        let (kill, kills) = mpsc::channel();
        let launched = || Launched::new(None, std::io::pipe().unwrap().0, Kills(kill.clone()));
        drop(Handoff::new(launched(), false).accept());
        drop(Handoff::new(launched(), true));
        assert_eq!(kills.try_iter().count(), 0);
        drop(Handoff::new(launched(), false));
        assert_eq!(kills.try_iter().count(), 1);
    }
}
