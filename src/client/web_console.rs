//! Opening and closing the web console.

use super::{Client, HttpRequest, Result};
use crate::http::wire::{ConsoleBody, ConsoleLink, Empty};

impl Client {
    pub fn open_web_console(&self, port: Option<u16>, same_user: bool) -> Result<ConsoleLink> {
        self.call(&HttpRequest::new("POST", &["console"]).body(&ConsoleBody { port, same_user })?)
    }

    pub fn close_web_console(&self) -> Result<Empty> {
        self.call(&HttpRequest::new("DELETE", &["console"]))
    }
}
