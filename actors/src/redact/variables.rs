//! Which variables look as if they hold a secret.

/// A shorter value turns up in ordinary text too often.
pub const SHORTEST_VALUE: usize = 6;

/// Anywhere in a name, also at the end of a longer word such as `PGPASSWORD`.
const SECRET_WORDS: &str = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS APIKEY ACCESSKEY \
                            SECRETKEY PRIVATEKEY AUTHKEY SSHPASS";
/// Only as a name's last word.
const SECRET_ENDINGS: &str = "KEY KEYS PASS PWD PW PAT AUTH AUTHORIZATION BEARER JWT COOKIE SALT CREDS WEBHOOK";
/// Before `KEY`, anywhere in a name.
const SECRET_KEYS: &str = "API ACCESS PRIVATE SIGNING ENCRYPTION MASTER LICENSE";
const PLAIN_KEYS: &str = "PUBLIC PUB PUBLISHABLE CACHE SORT PRIMARY FOREIGN PARTITION IDEMPOTENCY PROJECT";
/// A name that ends so says something about a secret, and does not hold it.
const PLAIN_ENDINGS: &str = "FILE PATH DIR SOCK ID NAME USER USERNAME TYPE METHOD MODE URL URI ENDPOINT HOST HELPER \
                             PROVIDER BACKEND STORE COMMAND CMD PROMPT LENGTH LIMIT BUDGET TTL EXPIRY ENABLED REGION";
const PLAIN_VALUES: &str = "enabled disabled default required optional always undefined password secret";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

pub fn is_secret(name: &str, value: &str) -> bool {
    may_be_secret(value) && is_secret_name(name)
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [] | ["PWD"] | ["GIT", "CONFIG", "KEY"] => false,
        [.., "WEBHOOK", "URL"] => true,
        [.., kind, "KEY"] if is_among(kind, PLAIN_KEYS) => false,
        [.., last] if is_among(last, PLAIN_ENDINGS) => false,
        [.., last] => {
            is_among(last, SECRET_ENDINGS)
                || words.iter().any(|word| SECRET_WORDS.split(' ').any(|secret| word.ends_with(secret)))
                || words.windows(2).any(|pair| pair[1] == "KEY" && is_among(pair[0], SECRET_KEYS))
        }
    }
}

/// False for a switch, a short value or a path.
pub fn may_be_secret(value: &str) -> bool {
    let value = value.trim();
    value.len() >= SHORTEST_VALUE && !is_among(value, PLAIN_VALUES) && !is_path(value)
}

fn is_path(value: &str) -> bool {
    // One in 64 random keys begins with a slash.
    let is_base64 = || {
        value.len() >= 20
            && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
            && value.bytes().filter(u8::is_ascii_uppercase).count() * 6 >= value.len()
    };
    ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && !is_base64()
}
