//! The web console: its port and streams over plain HTTP, and its page in Chromium.

mod access;
mod attention;
mod browser;
mod narrow;
mod page;
mod reading;
mod streams;
mod stress;
mod view;

use std::net::SocketAddr;

use serde_json::json;

use crate::support::{Client, Home};

/// What `taskward console` prints.
pub struct Link {
    url: String,
    address: SocketAddr,
    code: String,
}

impl Link {
    fn parse(url: &str) -> Self {
        let (address, code) = url.trim().strip_prefix("http://").unwrap().split_once("/console/#code=").unwrap();
        Self { url: url.trim().to_owned(), address: address.parse().unwrap(), code: code.to_owned() }
    }

    pub fn new(home: &Home) -> Self {
        Self::parse(&home.run(&["console"]).ok())
    }

    /// A caller with no key.
    fn signed_out(&self) -> Client {
        Client::tcp(self.address).header("Host", &self.address.to_string())
    }

    fn key(&self) -> String {
        let reply = self.signed_out().post("/console/api/sign-in", json!({"code": self.code})).json(200);
        reply["key"].as_str().unwrap().to_owned()
    }

    pub fn sign_in(&self) -> Client {
        self.signed_out().header("Authorization", &format!("Bearer {}", self.key()))
    }
}
