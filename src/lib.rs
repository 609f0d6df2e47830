//! Runs commands in the background, within limits, and says once, truthfully, how each ended.
//!
//! ```
//! use taskward::{Status, Supervisor};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> taskward::Result<()> {
//! let supervisor = Supervisor::builder().build().await?;
//! let result = supervisor.run("echo hello; exit 3").await?.wait().await?;
//! assert_eq!((result.task.status, result.task.exit_code), (Status::Failed, Some(3)));
//! assert_eq!(result.output, "hello\n");
//! supervisor.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! Begin at [`Supervisor::run`], which takes a shell line or a [`Request`], and returns a [`TaskHandle`].
//! For tasks that cannot escape a stop and that outlive a crash of the host, call
//! [`use_keeper`] and give the builder a [folder](Builder::folder). A host can bring its own [`Launcher`] and
//! [`Delivery`].
//!
//! The default features, `cli` and `fleet`, build the `taskward` program. A host that embeds the library can turn them
//! off.

#[doc(inline)]
pub use taskward_actors::api::*;

// So that `cargo test` runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
