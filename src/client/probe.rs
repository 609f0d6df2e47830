//! Calls that never start or replace a daemon. Each returns `None` if none is running.

use serde::de::DeserializeOwned;

use super::autostart::{self, connect_if_listening};
use super::{Client, HttpRequest, Result};
use crate::http::wire::{DeliveryList, Health};

impl Client {
    pub fn health_if_running(&self) -> Result<Option<Health>> {
        self.call_if_running(&HttpRequest::health())
    }

    pub fn deliveries_if_running(&self) -> Result<Option<DeliveryList>> {
        self.call_if_running(&HttpRequest::new("GET", &["deliveries"]))
    }

    fn call_if_running<T: DeserializeOwned>(&self, request: &HttpRequest) -> Result<Option<T>> {
        match connect_if_listening(&self.home)? {
            Some(stream) => request.send(stream)?.json().map(Some),
            None if autostart::daemon_is_alive(&self.home) => Err(autostart::not_answering(&self.home)),
            None => Ok(None),
        }
    }
}
