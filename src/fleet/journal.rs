//! The file that holds the one request that a worker is claiming.
//!
//! It is written before the claim and removed once the task is recorded. A worker that crashes in between reads it to
//! learn which claim is its own and has not been run. Nothing else ever starts a request that is claimed already.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, Request, Result};
use taskward_actors::folder;

use super::wire::{self, Claim, Origin};

#[derive(Serialize, Deserialize)]
pub struct PendingClaim {
    pub origin: Origin,
    pub claim: Claim,
    /// The request, or why it cannot be read.
    pub request: Result<Request, String>,
    /// A power cut can lose the task's record and keep this file, so the entry is trusted only in the same boot.
    pub boot_id: String,
}

pub struct Journal(pub PathBuf);

impl Journal {
    pub fn write(&self, pending: &PendingClaim) -> Result<()> {
        let file = folder::private_file().truncate(true).open(&self.0);
        file.and_then(|mut file| file.write_all(&wire::encode(pending))).map_err(|error| self.failed(&error))
    }

    /// A truncated file counts as none, because the claim is made only after the write.
    pub fn read(&self) -> Result<Option<PendingClaim>> {
        match std::fs::read(&self.0) {
            Ok(bytes) => Ok(wire::decode(&bytes).ok()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failed(&error)),
        }
    }

    pub fn holds(&self, origin: &Origin) -> Result<bool> {
        Ok(self.read()?.is_some_and(|pending| pending.origin == *origin))
    }

    pub fn clear(&self) -> Result<()> {
        folder::remove_file(&self.0).map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &io::Error) -> taskward::Error {
        ErrorCode::Storage.with(format!("cannot use {}: {error}", self.0.display()))
    }
}
