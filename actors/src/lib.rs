//! A background-task supervisor.
