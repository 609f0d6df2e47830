//! The secrets that sign a browser in. A link's code is good for one key, and a key for a day of calls.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use taskward::Timestamp;
use taskward_actors::shared::random_token;

const MAX_OF_A_KIND: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Code,
    Key,
}

impl Kind {
    fn lifetime(self) -> Duration {
        match self {
            Self::Code => Duration::from_mins(5),
            Self::Key => Duration::from_hours(24),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Credential {
    kind: Kind,
    secret: String,
    expires: Timestamp,
    /// The only local user who may use it, if that is known.
    user: Option<u32>,
}

impl Credential {
    fn is(&self, kind: Kind, secret: &str) -> bool {
        self.kind == kind && self.secret.as_bytes().ct_eq(secret.as_bytes()).into()
    }

    fn accepts(&self, kind: Kind, secret: &str, user: Option<u32>) -> bool {
        self.is(kind, secret) && !self.time_left().is_zero() && self.user.is_none_or(|own| Some(own) == user)
    }

    fn time_left(&self) -> Duration {
        self.expires.since(Timestamp::now())
    }
}

/// Oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials(Vec<Credential>);

impl Credentials {
    pub fn issue(&mut self, kind: Kind, user: Option<u32>) -> String {
        self.0.retain(|credential| !credential.time_left().is_zero());
        let alike: Vec<usize> = (0..self.0.len()).filter(|&index| self.0[index].kind == kind).collect();
        if alike.len() >= MAX_OF_A_KIND {
            self.0.remove(alike[0]);
        }
        let secret = random_token();
        let expires = (SystemTime::now() + kind.lifetime()).into();
        self.0.push(Credential { kind, secret: secret.clone(), expires, user });
        secret
    }

    /// Trades a code for a key, which only that user can use.
    pub fn redeem(&mut self, code: &str, user: Option<u32>) -> Option<String> {
        let index = self.0.iter().position(|credential| credential.accepts(Kind::Code, code, user))?;
        self.0.remove(index);
        Some(self.issue(Kind::Key, user))
    }

    pub fn accepts(&self, key: &str, user: Option<u32>) -> bool {
        self.0.iter().any(|credential| credential.accepts(Kind::Key, key, user))
    }

    /// Zero for an unknown key.
    pub fn time_left_for(&self, key: &str) -> Duration {
        self.0.iter().find(|credential| credential.is(Kind::Key, key)).map(Credential::time_left).unwrap_or_default()
    }

    /// Until the last of them expires.
    pub fn time_left(&self) -> Duration {
        self.0.iter().map(Credential::time_left).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_links_drops_the_oldest_codes_and_signs_nobody_out() {
        let mut credentials = Credentials::default();
        let code = credentials.issue(Kind::Code, None);
        let key = credentials.redeem(&code, None).unwrap();
        let codes: Vec<_> = (0..=MAX_OF_A_KIND).map(|_| credentials.issue(Kind::Code, None)).collect();
        assert!(credentials.redeem(&codes[0], None).is_none());
        assert!(credentials.redeem(&codes[1], None).is_some());
        assert!(!credentials.time_left_for(&key).is_zero());
    }

    #[test]
    fn another_user_can_neither_use_nor_spend_a_code() {
        let mut credentials = Credentials::default();
        let code = credentials.issue(Kind::Code, Some(1000));
        assert_eq!([credentials.redeem(&code, Some(1001)), credentials.redeem(&code, None)], [None, None]);
        assert!(!credentials.accepts(&code, Some(1000)));
        let key = credentials.redeem(&code, Some(1000)).unwrap();
        assert_eq!([Some(1000), Some(1001), None].map(|user| credentials.accepts(&key, user)), [true, false, false]);
    }

    #[test]
    fn expired_codes_and_keys_are_refused() {
        let mut credentials = Credentials::default();
        let [code, key] = [Kind::Code, Kind::Key].map(|kind| credentials.issue(kind, None));
        credentials.0.iter_mut().for_each(|credential| credential.expires = Timestamp::now());
        assert_eq!((credentials.redeem(&code, None), credentials.accepts(&key, None)), (None, false));
        assert!(credentials.time_left().is_zero());
    }
}
