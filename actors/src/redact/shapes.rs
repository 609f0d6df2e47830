//! Secrets that are known by their form. One search finds the fixed part of every form, and each is then checked by hand.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::found::Secrets;
use super::{private_keys, variables};

#[derive(Clone, Copy)]
enum Shape {
    /// The anchor, and at least this many characters of the alphabet.
    Token(Alphabet, usize),
    /// Like `Token`, for an anchor that also occurs in words: it must begin one, and the rest must look random.
    Word(Alphabet, usize),
    /// Like `Word`, but the anchor itself is no secret.
    After(Alphabet, usize),
    Jwt,
    Url,
    /// `NAME=value`, where the anchor ends the name.
    Assignment,
    KeyArmor,
}

/// The characters besides ASCII letters and digits.
type Alphabet = &'static [u8];
const PLAIN: Alphabet = b"";
const URL_SAFE: Alphabet = b"_-";
const DOTTED: Alphabet = b"_-.";
const BASE64: Alphabet = b"_-.+/=~";

/// The search is vectorized for at most 64 anchors.
const SHAPES: &[(&[&str], Shape)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Shape::Token(PLAIN, 20)),
    (&["github_pat_"], Shape::Token(URL_SAFE, 22)),
    (&["glpat-", "glrt-"], Shape::Token(DOTTED, 20)),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-1-"], Shape::Token(URL_SAFE, 10)),
    (&["sk_live_", "sk_test_", "rk_live_", "whsec_"], Shape::Token(PLAIN, 16)),
    (&["sk-ant-", "sk-proj-", "pypi-AgE", "dckr_pat_", "GOCSPX-", "tskey-"], Shape::Token(URL_SAFE, 20)),
    (&["dop_v1_", "shpat_", "AGE-SECRET-KEY-"], Shape::Token(PLAIN, 32)),
    (&["npm_"], Shape::Token(PLAIN, 36)),
    (&["AKIA", "ASIA"], Shape::Word(PLAIN, 16)),
    (&["hf_", "gsk_"], Shape::Word(PLAIN, 30)),
    (&["sk-"], Shape::Word(URL_SAFE, 32)),
    (&["AIza"], Shape::Word(URL_SAFE, 35)),
    (&["ya29.", "hvs.", "SG."], Shape::Word(DOTTED, 40)),
    (&["Bearer "], Shape::After(BASE64, 16)),
    (&["ization: Basic "], Shape::After(BASE64, 8)),
    (&["hooks.slack.com/services/"], Shape::After(BASE64, 20)),
    (&["eyJ"], Shape::Jwt),
    (&["://"], Shape::Url),
    (&["TOKEN=", "SECRET=", "PASSWORD=", "PASSWD=", "_KEY="], Shape::Assignment),
    (&["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"], Shape::KeyArmor),
];

/// A user name of this length with no password is a token.
const SHORTEST_URL_TOKEN: usize = 32;
const LONGEST_NAME: usize = 100;

static ANCHORS: LazyLock<(AhoCorasick, Vec<Shape>)> = LazyLock::new(|| {
    let all = SHAPES.iter().flat_map(|(anchors, shape)| anchors.iter().map(move |anchor| (*anchor, *shape)));
    let (anchors, shapes): (Vec<_>, _) = all.unzip();
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::ContiguousNFA));
    (builder.build(anchors).expect("the anchors are few and short"), shapes)
});

pub fn find(text: &[u8]) -> Secrets {
    let mut secrets = Secrets::default();
    if text.is_empty() {
        return secrets;
    }
    let (searcher, shapes) = &*ANCHORS;
    // How far each anchor's check has read. No byte is read twice for one anchor, which keeps the time linear.
    let (mut read_to, mut armor) = (vec![0; shapes.len()], Vec::new());
    for hit in searcher.find_iter(text) {
        let (anchor, index) = (hit.range(), hit.pattern().as_usize());
        if anchor.start < read_to[index] {
            continue;
        }
        let Checked { candidate, is_secret, is_open } = match shapes[index] {
            Shape::Word(..) | Shape::Jwt if !begins_word(text, anchor.start) => continue,
            Shape::Token(alphabet, least) => {
                token(text, anchor.start, anchor.end, alphabet, |rest| rest.len() >= least)
            }
            Shape::Word(alphabet, least) => {
                token(text, anchor.start, anchor.end, alphabet, |rest| is_random(rest, least))
            }
            Shape::After(alphabet, least) => {
                token(text, anchor.end, anchor.end, alphabet, |rest| is_random(rest, least))
            }
            Shape::Jwt => {
                token(text, anchor.start, anchor.end, DOTTED, |rest| rest.len() >= 30 && rest.contains(&b'.'))
            }
            Shape::Url => url_password(text, anchor.end),
            Shape::Assignment => assigned_value(text, anchor.end),
            Shape::KeyArmor => {
                armor.push(anchor);
                continue;
            }
        };
        read_to[index] = candidate.end;
        if is_secret {
            secrets.ranges.push(candidate);
        } else if is_open {
            secrets.may_begin_at(candidate.start);
        }
    }
    private_keys::find(text, &armor, &mut secrets);
    secrets
}

struct Checked {
    candidate: Range<usize>,
    is_secret: bool,
    /// Whether more text could make it one.
    is_open: bool,
}

impl Checked {
    fn harmless(end: usize) -> Self {
        Self { candidate: end..end, is_secret: false, is_open: false }
    }
}

fn run_end(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|&&byte| belongs(byte)).count()
}

/// A `\n` in a quoted string ends a word too.
fn begins_word(text: &[u8], at: usize) -> bool {
    matches!(text[..at], [.., b'\\', b'n' | b't']) || !text[..at].last().is_some_and(u8::is_ascii_alphanumeric)
}

fn is_random(rest: &[u8], least: usize) -> bool {
    rest.len() >= least && rest.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

fn token(text: &[u8], start: usize, rest: usize, alphabet: Alphabet, fits: impl Fn(&[u8]) -> bool) -> Checked {
    let end = run_end(text, rest, |byte| byte.is_ascii_alphanumeric() || alphabet.contains(&byte));
    Checked { candidate: start..end, is_secret: fits(&text[rest..end]), is_open: end == text.len() }
}

fn ends_value(byte: u8) -> bool {
    byte <= b' ' || b"\"'`<>\\".contains(&byte)
}

/// Whether it stands for a secret, as `$TOKEN`, `{password}` and `***` do.
fn is_placeholder(value: &[u8]) -> bool {
    match value {
        [b'$', b'{' | b'(', ..] | [b'{', .., b'}'] | [b'[', .., b']'] => true,
        [b'$', name @ ..] => name.iter().all(|&byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')),
        _ => value.iter().all(|&byte| byte == b'*'),
    }
}

fn url_password(text: &[u8], start: usize) -> Checked {
    let end = run_end(text, start, |byte| byte != b'/' && !ends_value(byte));
    let at_sign = memchr::memrchr(b'@', &text[start..end]).map(|at| start + at);
    let user_info = start..at_sign.unwrap_or(end);
    let candidate = match memchr::memchr(b':', &text[user_info.clone()]) {
        // An IPv6 address.
        _ if text.get(start) == Some(&b'[') => return Checked::harmless(start),
        Some(colon) => start + colon + 1..user_info.end,
        None if user_info.len() >= SHORTEST_URL_TOKEN && !text[user_info.clone()].contains(&b'.') => user_info,
        None => return Checked::harmless(start),
    };
    let password = &text[candidate.clone()];
    let digits = run_end(password, 0, |byte| byte.is_ascii_digit());
    let is_port = (1..=5).contains(&digits)
        && match password.get(digits) {
            Some(b'?' | b'#' | b',') => true,
            next => at_sign.is_none() && !next.is_some_and(u8::is_ascii_alphabetic),
        };
    let may_be_secret = !is_port && !is_placeholder(password);
    Checked { candidate, is_secret: may_be_secret && at_sign.is_some(), is_open: may_be_secret && end == text.len() }
}

fn assigned_value(text: &[u8], start: usize) -> Checked {
    let before = text[..start - 1].iter().rev().take(LONGEST_NAME);
    let length = before.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    if !variables::is_secret_name(&String::from_utf8_lossy(&text[start - 1 - length..start - 1])) {
        return Checked::harmless(start);
    }
    let candidate = match text.get(start) {
        Some(&quote @ (b'"' | b'\'')) => start + 1..run_end(text, start + 1, |byte| byte != quote && byte >= b' '),
        _ => start..run_end(text, start, |byte| !ends_value(byte) && !b";&|()".contains(&byte)),
    };
    let value = &text[candidate.clone()];
    // A quote before a space closes a string, as in `echo "TOKEN=" "$x"`.
    let is_value = !is_placeholder(value) && !value.starts_with(b" ") && !value.starts_with(b"=");
    let is_secret = is_value && variables::may_be_secret(&String::from_utf8_lossy(value));
    Checked { is_open: is_value && candidate.end == text.len(), candidate, is_secret }
}
