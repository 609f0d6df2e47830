//! The one request that a worker is in the middle of taking.
//!
//! It is written before the claim and removed once the task is recorded. So a worker that crashes between the two knows
//! which claim is its own and has yet to be run, and nothing else ever starts a claimed request.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, Request, Result};
use taskward_actors::folder;

use super::claims::Claim;
use super::wire::{self, Origin};

#[derive(Serialize, Deserialize)]
pub struct Taking {
    pub origin: Origin,
    pub claim: Claim,
    /// The request, or why it cannot be read.
    pub request: Result<Request, String>,
    /// A power cut can take back the task's record and leave this file, so it counts only in its own boot.
    pub boot_id: String,
}

pub struct Journal(pub PathBuf);

impl Journal {
    pub fn write(&self, taking: &Taking) -> Result<()> {
        let file = folder::private_file().truncate(true).open(&self.0);
        file.and_then(|mut file| file.write_all(&wire::encode(taking))).map_err(|error| self.failed(&error))
    }

    /// A file that was cut short is as good as none, as no claim had followed it.
    pub fn read(&self) -> Result<Option<Taking>> {
        match std::fs::read(&self.0) {
            Ok(bytes) => Ok(wire::decode(&bytes).ok()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failed(&error)),
        }
    }

    pub fn holds(&self, origin: &Origin) -> Result<bool> {
        Ok(self.read()?.is_some_and(|taking| taking.origin == *origin))
    }

    pub fn clear(&self) -> Result<()> {
        folder::remove_file(&self.0).map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &io::Error) -> taskward::Error {
        ErrorCode::Storage.with(format!("cannot use {}: {error}", self.0.display()))
    }
}
