//! Claims decide who may run a request. Whoever first creates its key wins: a worker to run it, or the submitter to
//! withdraw it.

use taskward::Result;

use super::connection::unreachable;
use super::state::Fleet;
use super::streams::CLAIMS;
use super::wire::{self, Claim, Origin};

impl Fleet {
    /// Makes the claim if there is none, and returns the claim that is stored. It is safe to repeat.
    pub(super) async fn claim(&self, origin: &Origin, claim: &Claim) -> Result<Claim> {
        if CLAIMS.create(&self.nats, &origin.to_string(), wire::encode(claim)).await? {
            return Ok(claim.clone());
        }
        self.stored_claim(origin).await?.ok_or_else(|| unreachable(format!("the claim on {origin} cannot be read yet")))
    }

    pub(super) async fn stored_claim(&self, origin: &Origin) -> Result<Option<Claim>> {
        let found = CLAIMS.get(&self.nats, &origin.to_string()).await?;
        Ok(found.map(|value| wire::decode(&value).unwrap_or(Claim::Unreadable)))
    }
}
