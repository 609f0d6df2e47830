//! Places at which a test can have the supervisor killed. They do nothing without the `crash-points` feature.

/// Dies, as by `kill -9`, if `TASKWARD_CRASH_AT` names this point.
pub fn point(name: &str) {
    if cfg!(feature = "crash-points") && std::env::var_os("TASKWARD_CRASH_AT").is_some_and(|at| at == name) {
        let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL);
    }
}
