//! The secrets that admit a browser. A link's code is good for one key, and a key for a day of calls.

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
struct Pass {
    kind: Kind,
    secret: String,
    expires: Timestamp,
    /// The one local user whom it admits, where that is known.
    user: Option<u32>,
}

impl Pass {
    fn is(&self, kind: Kind, secret: &str) -> bool {
        self.kind == kind && self.secret.as_bytes().ct_eq(secret.as_bytes()).into()
    }

    fn admits(&self, kind: Kind, secret: &str, user: Option<u32>) -> bool {
        self.is(kind, secret) && !self.time_left().is_zero() && self.user.is_none_or(|own| Some(own) == user)
    }

    fn time_left(&self) -> Duration {
        self.expires.since(Timestamp::now())
    }
}

/// Oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Passes(Vec<Pass>);

impl Passes {
    pub fn issue(&mut self, kind: Kind, user: Option<u32>) -> String {
        self.0.retain(|pass| !pass.time_left().is_zero());
        let alike: Vec<usize> = (0..self.0.len()).filter(|&index| self.0[index].kind == kind).collect();
        if alike.len() >= MAX_OF_A_KIND {
            self.0.remove(alike[0]);
        }
        let secret = random_token();
        let expires = (SystemTime::now() + kind.lifetime()).into();
        self.0.push(Pass { kind, secret: secret.clone(), expires, user });
        secret
    }

    /// Trades a code for a key, which is of use to that user alone.
    pub fn redeem(&mut self, code: &str, user: Option<u32>) -> Option<String> {
        let index = self.0.iter().position(|pass| pass.admits(Kind::Code, code, user))?;
        self.0.remove(index);
        Some(self.issue(Kind::Key, user))
    }

    pub fn admits(&self, key: &str, user: Option<u32>) -> bool {
        self.0.iter().any(|pass| pass.admits(Kind::Key, key, user))
    }

    /// Zero for what is no key.
    pub fn time_left_for(&self, key: &str) -> Duration {
        self.0.iter().find(|pass| pass.is(Kind::Key, key)).map(Pass::time_left).unwrap_or_default()
    }

    /// Until the last of them expires.
    pub fn time_left(&self) -> Duration {
        self.0.iter().map(Pass::time_left).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_links_drops_the_oldest_codes_and_signs_nobody_out() {
        let mut passes = Passes::default();
        let code = passes.issue(Kind::Code, None);
        let key = passes.redeem(&code, None).unwrap();
        let codes: Vec<_> = (0..=MAX_OF_A_KIND).map(|_| passes.issue(Kind::Code, None)).collect();
        assert!(passes.redeem(&codes[0], None).is_none());
        assert!(passes.redeem(&codes[1], None).is_some());
        assert!(!passes.time_left_for(&key).is_zero());
    }

    #[test]
    fn a_pass_is_of_no_use_to_another_user_who_does_not_spend_it_either() {
        let mut passes = Passes::default();
        let code = passes.issue(Kind::Code, Some(1000));
        assert_eq!([passes.redeem(&code, Some(1001)), passes.redeem(&code, None)], [None, None]);
        assert!(!passes.admits(&code, Some(1000)));
        let key = passes.redeem(&code, Some(1000)).unwrap();
        assert_eq!([Some(1000), Some(1001), None].map(|user| passes.admits(&key, user)), [true, false, false]);
    }

    #[test]
    fn an_expired_pass_admits_nobody() {
        let mut passes = Passes::default();
        let [code, key] = [Kind::Code, Kind::Key].map(|kind| passes.issue(kind, None));
        passes.0.iter_mut().for_each(|pass| pass.expires = Timestamp::now());
        assert_eq!((passes.redeem(&code, None), passes.admits(&key, None)), (None, false));
        assert!(passes.time_left().is_zero());
    }
}
