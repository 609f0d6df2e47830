//! Posting JSON to a configured URL.
//!
//! A URL's credentials, path and query may be secrets, so errors name only its origin. They quote no reply either,
//! as servers echo what they were sent.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Client, Response, redirect};
use taskward::DeliveryError;
use taskward_actors::shared::text;
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::config::delivery::Address;

pub struct Endpoint {
    pub url: Url,
    timeout: Duration,
    /// Made at the first event, as loading the system's certificates takes time and memory.
    client: OnceCell<Client>,
}

impl Endpoint {
    pub fn new(address: &Address, timeout: Duration) -> Result<Self> {
        let url = Url::parse(&address.url).context("url: expected one such as https://example.com/hook")?;
        match url.scheme() {
            "https" => {}
            "http" => ensure!(
                address.allow_http || is_loopback(&url),
                "url: plain HTTP is only for loopback; use https, or set `allow_http = true`"
            ),
            _ => bail!("url: it must begin with https:// or http://"),
        }
        Ok(Self { url, timeout, client: OnceCell::new() })
    }

    /// Makes one attempt. The reply's status is the whole answer: its body is never read.
    pub async fn post(&self, headers: HeaderMap, json: Vec<u8>) -> Result<(), DeliveryError> {
        let origin = self.url.origin().ascii_serialization();
        let client = self.client.get_or_try_init(|| self.build_client()).await;
        let client = client.map_err(|error| DeliveryError::Retry(format!("cannot set up HTTP: {error:#}")))?;
        let request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").headers(headers);
        match request.body(json).timeout(self.timeout).send().await {
            Ok(reply) => interpret_reply(&origin, &reply),
            Err(error) if error.is_timeout() => {
                Err(DeliveryError::Retry(format!("{origin} did not answer within {}", text::duration(self.timeout))))
            }
            Err(error) => {
                let error = anyhow::Error::new(error.without_url());
                Err(DeliveryError::Retry(format!("cannot reach {origin}: {}", error.root_cause())))
            }
        }
    }

    async fn build_client(&self) -> Result<Client> {
        // Fails only if it is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("taskward/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            // A kept connection needs a timer to close it, and an idle daemon has none.
            .pool_max_idle_per_host(0)
            .pool_idle_timeout(None);
        if is_loopback(&self.url) {
            builder = builder.no_proxy();
        }
        if self.url.scheme() == "http" {
            // So that plain HTTP works on a system with no certificates.
            builder = builder.tls_certs_only([]);
        }
        Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

fn interpret_reply(origin: &str, reply: &Response) -> Result<(), DeliveryError> {
    let said = format!("{origin} answered {}", reply.status());
    let error = match reply.status().as_u16() {
        200..300 => return Ok(()),
        400 | 413 | 415 | 422 => return Err(DeliveryError::Rejected(said)),
        410 => return Err(DeliveryError::Gone(format!("{said}; nothing more is sent until the daemon restarts"))),
        300..400 => format!("{said}; redirects are not followed, so set `url` to the final address"),
        401 | 403 => format!("{said}; check the secret or token"),
        _ => said,
    };
    let asked = reply.headers().get(RETRY_AFTER).and_then(|value| pause(value.to_str().ok()?, SystemTime::now()));
    Err(match asked {
        Some(pause) => DeliveryError::RetryAfter(error, pause),
        None => DeliveryError::Retry(error),
    })
}

/// `Retry-After` is a number of seconds, or a date.
fn pause(retry_after: &str, now: SystemTime) -> Option<Duration> {
    let until_date = || httpdate::parse_http_date(retry_after).ok()?.duration_since(now).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(url: &str, allow_http: bool) -> bool {
        Endpoint::new(&Address { url: url.into(), allow_http }, Duration::MAX).is_ok()
    }

    #[test]
    fn plain_http_needs_loopback_or_the_setting() {
        for url in ["http://127.9.0.1:80/", "http://LOCALHOST/", "http://[::1]/", "http://[::ffff:127.0.0.1]/"] {
            assert!(is_allowed(url, false), "{url}");
        }
        for url in ["http://a.invalid/", "http://localhost.invalid/", "http://127.0.0.1@a.invalid/"] {
            assert!(!is_allowed(url, false) && is_allowed(url, true), "{url}");
        }
        assert!(is_allowed("https://a.invalid/", false));
        for url in ["file:///hook", "ftp://localhost/", "localhost:80/hook", "/hook", "https://", ""] {
            assert!(!is_allowed(url, true), "{url}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_to_come() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(60);
        assert_eq!(pause("7", now), Some(Duration::from_secs(7)));
        assert_eq!(pause("Thu, 01 Jan 1970 00:01:30 GMT", now), Some(Duration::from_secs(30)));
        for useless in ["Thu, 01 Jan 1970 00:00:30 GMT", "-1", "soon", ""] {
            assert_eq!(pause(useless, now), None);
        }
    }
}
