//! The tokens here are made up, and are put together at run time so that no scanner takes them for real ones.

use super::*;

const RANDOM: &str = "Zq7Lm2Xv9Rt4Kp8Wn3Yb6Hc1Jd5Fg0SaUe7Oi2Tx9Mr4Nk8Vw3Qy6Bh1Cj5Df0Gs";

fn given(variables: &[(&str, &str)]) -> Redactor {
    Redactor::new(&variables.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

fn masked(text: &str) -> String {
    given(&[]).mask(text).into_owned()
}

#[test]
fn the_values_of_secret_looking_variables_are_masked() {
    let names = "GITHUB_TOKEN PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE OPENAI_API_KEY API_KEY_PROD \
                 DB_PASS npm_config__authToken TOKEN_2 SLACK_WEBHOOK_URL";
    for name in names.split(' ') {
        assert_eq!(given(&[(name, "correct horse")]).mask("<correct horse>"), "<[redacted]>", "{name}");
    }
    assert_eq!(given(&[("PASSWORD", "hunter2\n")]).mask("is hunter2."), "is ***.");
    let slashed = format!("/{}", &RANDOM[..39]);
    assert_eq!(given(&[("AWS_SECRET_ACCESS_KEY", &slashed)]).mask(&slashed), "[redacted]");
    let url = [("DATABASE_URL", "postgres://app:swordfish-42@db/app")];
    assert_eq!(given(&url).mask("bad password swordfish-42 for app"), "bad password [redacted] for app");
}

#[test]
fn other_variables_and_trivial_values_stay() {
    for (name, value) in [
        ("PWD", "project"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-XXXX/agent.1"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/Ann/key.json"),
        ("TOKEN_FILE", "token.txt"),
        ("GIT_AUTHOR_NAME", "Ann Author"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("CACHE_KEY", "linux-x64"),
        ("KEYBOARD", "dvorak"),
        ("MAX_TOKENS", "100000"),
        ("USE_TOKEN", "1"),
        ("HAS_SECRET", "true"),
        ("AUTH", "Disabled"),
        ("TOKEN", ""),
    ] {
        let text = format!("in {value} now");
        assert_eq!(given(&[(name, value)]).mask(&text), text, "{name}");
    }
}

#[test]
fn a_value_of_several_lines_is_masked_and_keeps_its_line_breaks() {
    let redactor = given(&[("SECRET", "first long line\nab\nlast long line")]);
    assert_eq!(redactor.mask("first long line\r\nab\r\nlast long line\r\n"), "[redacted]\r\n**\r\n[redacted]\r\n");
    assert_eq!(redactor.mask("web | last long line\nab\n"), "web | [redacted]\nab\n");
}

#[test]
fn values_that_overlap_or_are_very_long_leave_nothing() {
    let long = format!("{}é", RANDOM).repeat(100);
    let redactor = given(&[("A_TOKEN", "abcdefgh"), ("B_TOKEN", "efghijkl"), ("C_TOKEN", &long)]);
    assert_eq!(redactor.mask(&format!("<abcdefghijkl> <{long}>")), "<[redacted]> <[redacted]>");
}

#[test]
fn a_variable_that_the_command_sets_is_masked_in_it_and_in_its_output() {
    let line = "export API_TOKEN='open sesame'; DB_PASSWORD=$OTHER SORT_KEY=created make";
    let redactor = Redactor::for_request(&Request::shell(line));
    assert_eq!(redactor.mask(line), line.replace("open sesame", "[redacted]"));
    assert_eq!(redactor.mask("sent open sesame"), "sent [redacted]");
}

#[test]
fn well_known_tokens_are_masked_with_no_variable() {
    let shapes = "ghp_:36 github_pat_:60 glpat-:20 xoxb-1-:30 sk_live_:24 sk-ant-api03-:60 sk-:48 npm_:36 AKIA:16 hf_:34 \
                  AIza:35 pypi-AgE:60 eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.:43";
    for (prefix, length) in shapes.split(' ').filter_map(|shape| shape.split_once(':')) {
        let token = format!("{prefix}{}", &RANDOM[..length.parse().unwrap()]);
        assert_eq!(masked(&format!("got \"{token}\", {token}")), "got \"[redacted]\", [redacted]", "{prefix}");
    }
    assert_eq!(masked(&format!("Authorization: Bearer {RANDOM}\n")), "Authorization: Bearer [redacted]\n");
}

#[test]
fn only_the_password_of_a_url_is_masked() {
    assert_eq!(masked("postgres://app:p@ss:w0rd!x@db:5432/app"), "postgres://app:[redacted]@db:5432/app");
    assert_eq!(masked("redis://:12345@cache amqp://a:b@c"), "redis://:***@cache amqp://a:*@c");
    assert_eq!(masked(&format!("https://{RANDOM}@example.com/a.git")), "https://[redacted]@example.com/a.git");
}

#[test]
fn hashes_and_ordinary_text_stay() {
    let text = "\
commit 3f786850e387550fdab836ed7e6dc881de23001b sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
123e4567-e89b-12d3-a456-426614174000 task-Runner2-with-a-very-long-name-that-goes-on sk-learn-is-not-a-token-however-long-it-is
npm_config_registry=http://localhost:4873/@scope/name ssh://git@example.com:22/a http://[::1]:80 http://a:80?to=b@c
https://user:${PASSWORD}@host https://user:$TOKEN@host Bearer authentication-scheme API_TOKEN=$1 MSG.something
if line == \"-----BEGIN RSA PRIVATE KEY-----\" {
    src/http/calls/logs/reader.rs
-----BEGIN CERTIFICATE-----
";
    assert_eq!(masked(text), text);
    assert_eq!(Redactor::off().mask("https://a:password1@b"), "https://a:password1@b");
}

#[test]
fn a_private_key_is_masked_however_it_is_printed() {
    let (begin, end) = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----")).into();
    let key = [&begin, RANDOM, RANDOM, "Zq7=", &end];
    let hidden = [&begin, "[redacted]", "[redacted]", "***", &end];
    for separator in ["\n", "\r\n", "\nweb-1 | "] {
        for part in [0..5, 0..3, 2..5] {
            let [text, expected] =
                [key, hidden].map(|all| format!("one\n{}\ntwo\n", all[part.clone()].join(separator)));
            assert_eq!(masked(&text), expected);
        }
    }
    assert_eq!(masked(&key.join("\\n")), format!("{begin}\\n[redacted]{end}"));
    assert_eq!(masked(&key.join(" ")), format!("{begin} [redacted] {end}"));
}

#[test]
fn an_end_that_may_become_a_secret_is_told_from_one_that_cannot() {
    let redactor = given(&[("TOKEN", "correct horse")]);
    for (text, held) in [
        ("is corr", "corr"),
        ("is ghp_Zq7", "ghp_Zq7"),
        ("at https://ann:swo", "swo"),
        ("is correct horse", ""),
        ("is co", ""),
        ("is corr\n", ""),
        ("on http://localhost:8080", ""),
        ("Password: ", ""),
    ] {
        assert_eq!(&text[redactor.find(text.as_bytes()).unfinished.unwrap_or(text.len())..], held);
    }
}

/// A check that read on from each anchor would take many minutes.
#[test]
fn a_long_text_of_anchors_is_masked_and_never_grows() {
    for unit in
        ["eyJ-", "sk-", "://a:", "A_TOKEN=", "ghp_", "-----END PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----", "a"]
    {
        let text = unit.repeat((1 << 19) / unit.len());
        assert!(given(&[("TOKEN", "aaaaaaaa")]).mask(&text).len() <= text.len(), "{unit}");
    }
}
