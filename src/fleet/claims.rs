//! Who may run a request. The first to create its key decides that for good: one worker, or the submitter for nobody.

use serde::{Deserialize, Serialize};
use taskward::Result;

use super::Fleet;
use super::link::unreachable;
use super::streams::CLAIMS;
use super::wire::{self, Origin};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// The token tells one taking from any other, even by the same node.
    Taken {
        node: String,
        token: String,
    },
    Withdrawn {},
    /// Of another version, or deleted by hand. It still keeps everyone else from the request.
    #[serde(skip)]
    Unreadable,
}

impl Fleet {
    /// Makes the claim if there is none, and returns the one that stands. It is safe to repeat.
    pub(super) async fn claim(&self, origin: &Origin, claim: &Claim) -> Result<Claim> {
        if CLAIMS.create(&self.link, &origin.to_string(), wire::encode(claim)).await? {
            return Ok(claim.clone());
        }
        self.standing_claim(origin)
            .await?
            .ok_or_else(|| unreachable(format!("the claim on {origin} cannot be read yet")))
    }

    pub(super) async fn standing_claim(&self, origin: &Origin) -> Result<Option<Claim>> {
        let found = CLAIMS.get(&self.link, &origin.to_string()).await?;
        Ok(found.map(|value| wire::decode(&value).unwrap_or(Claim::Unreadable)))
    }
}
