//! The event as a signed POST, by the Standard Webhooks specification.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use reqwest::header::HeaderMap;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};
use taskward::{Delivery, DeliveryError, Event, async_trait};

use super::endpoint::Endpoint;
use super::error::encoding_error;

pub struct Webhook {
    endpoint: Endpoint,
    signer: standardwebhooks::Webhook,
}

impl Webhook {
    pub fn new(endpoint: Endpoint, secret: &str) -> Result<Self> {
        // The library's own error quotes a byte of the secret, and it would sign with an empty key.
        let signer = standardwebhooks::Webhook::new(secret).ok().filter(|_| secret != "whsec_");
        let advice = "the secret is not base64; make one with `echo whsec_$(openssl rand -base64 32)`";
        Ok(Self { endpoint, signer: signer.context(advice)? })
    }

    /// Each attempt is signed anew, as receivers refuse an old timestamp.
    fn sign(&self, id: &str, body: &[u8]) -> Result<HeaderMap> {
        let now = UNIX_EPOCH.elapsed()?.as_secs().cast_signed();
        let mut headers = HeaderMap::new();
        headers.insert(HEADER_WEBHOOK_ID, id.parse()?);
        headers.insert(HEADER_WEBHOOK_TIMESTAMP, now.into());
        headers.insert(HEADER_WEBHOOK_SIGNATURE, self.signer.sign(id, now, body)?.parse()?);
        Ok(headers)
    }
}

#[async_trait]
impl Delivery for Webhook {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        let body = serde_json::to_vec(event).map_err(encoding_error)?;
        self.endpoint.post(self.sign(&event.id, &body).map_err(encoding_error)?, body).await
    }
}
