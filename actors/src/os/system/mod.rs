//! The questions that each system answers in its own way. `linux` and `macos` have the same functions.

// Also built for the tests on Linux, so that what a Mac relies on is run there too.
#[cfg(any(target_os = "macos", test))]
mod library;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;
