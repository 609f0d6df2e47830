//! The `taskward` program.

mod config;
mod daemon;
mod home;
mod http;

fn main() -> anyhow::Result<()> {
    taskward::use_keeper();
    anyhow::ensure!(std::env::args().nth(1).as_deref() == Some("serve"), "usage: taskward serve");
    daemon::serve(home::Home::locate()?, daemon::ServeOptions::default())
}
