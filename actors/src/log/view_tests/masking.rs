//! No view shows a part of a secret, wherever it is cut. Only the secrets here have the letters of [`SECRET_LETTERS`].

use fastrand::Rng;

use super::*;
use crate::model::Overflow;
use crate::os::hole;

const SECRET_LETTERS: &str = "QWXZJ";
/// Up to three characters of a value at the end of a growing log are taken for chance, so each has a plain start.
const PLAIN_START: &str = "val";

fn secret(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| char::from(*rng.choice(SECRET_LETTERS.as_bytes()).unwrap())).collect()
}

fn key(rng: &mut Rng, lines: usize) -> String {
    let body: String = (0..lines).map(|_| secret(rng, 64) + "\n").collect();
    format!("\n-----BEGIN PRIVATE KEY-----\n{body}{}=\n-----END PRIVATE KEY-----\n", secret(rng, 7))
}

fn with_value(raw: impl AsRef<[u8]>, value: &str) -> Log {
    Log { redactor: Redactor::new(&[("API_TOKEN".into(), value.into())].into()), ..Log::finished(raw) }
}

/// Secrets of every kind, in colour or not, between other output.
fn random_log(rng: &mut Rng, separators: &[&str]) -> Log {
    let value = format!("{PLAIN_START}{}é {}", secret(rng, 9), secret(rng, 9));
    let mut raw = String::new();
    for _ in 0..rng.usize(1..6) {
        let text = match rng.u8(..5) {
            0 => value.clone(),
            1 => format!("ghp_{}", secret(rng, 36)),
            2 => format!("https://ann:{}@host/", secret(rng, 12)),
            3 => key(rng, 2),
            _ => "plain 漢字".to_owned(),
        };
        let colours = rng.u8(..2) * 20;
        for c in text.chars() {
            raw.extend((rng.u8(..100) < colours).then_some("\x1b[1;31m\x1b[K"));
            raw.push(c);
        }
        raw += rng.choice(separators).unwrap();
    }
    with_value(raw, &value)
}

#[track_caller]
fn assert_hidden(text: &str, log: &Log) {
    let text = text.split("[showing ").next().unwrap();
    let raw = || std::fs::read(log.file.path()).unwrap().escape_ascii().to_string();
    assert!(!text.contains(|c| SECRET_LETTERS.contains(c)), "{text:?} at {} bytes of {}", log.task.bytes, raw());
}

#[test]
fn no_cut_of_a_finished_or_growing_log_shows_a_part_of_a_secret() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut log = random_log(&mut rng, &[" ", "\n", "\r\n", "\r", " \x08\x08\x08", "\x1b[3;1H"]);
        let whole = log.task.bytes as usize;
        for round in 0..8 {
            let size = if round == 0 { whole } else { log.running_at(rng.usize(..=whole)).task.bytes as usize };
            let (bytes, offset) = (rng.u64(1..200), rng.u64(..=size as u64));
            for view in [View::tail(), View::ends(), View::offset(offset)] {
                assert_hidden(&log.view(view.max_bytes(bytes)).text, &log);
            }
            assert_hidden(&log.excerpt(bytes as usize).text, &log);
            let end = (offset + bytes).min(size as u64);
            assert_hidden(&LogFile::open(&log.task).unwrap().text(offset, end, &log.redactor).unwrap(), &log);
        }
    }
}

#[test]
fn pages_that_follow_a_growing_log_add_up_to_the_masked_whole() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut log = random_log(&mut rng, &[" ", "\n"]);
        let (whole, expected) = (log.task.bytes as usize, log.view(View::ends()).text);
        let (mut text, mut offset, mut size) = (String::new(), 0, 0);
        while offset < whole as u64 {
            size = whole.min(size + rng.usize(..40));
            let log = if size == whole { log.finish() } else { log.running_at(size) };
            let page = log.view(View::offset(offset).max_bytes(rng.u64(1..60)));
            (text, offset) = (text + &page.text, page.next_offset);
        }
        assert_hidden(&text, &log);
        // The first letters of a secret that were shown before it could be known stand for those of its marker.
        let outside_markers = |text: &str| text.replace(|c| "[redacted]valghp".contains(c), "");
        assert_eq!(outside_markers(&text), outside_markers(&expected), "seed {seed}");
    }
}

#[test]
fn a_secret_is_replaced_and_the_text_around_it_stays() {
    let log = with_value("a \x1b[1mvalQW\x1b[0mXZJQWXZ b\ntyped valQWXX\x08ZJQWXZ\n", "valQWXZJQWXZ");
    assert_eq!(log.view(View::tail()).text, "a [redacted] b\ntyped [redacted]\n");
}

#[test]
fn a_page_in_the_middle_of_a_large_key_shows_none_of_it() {
    let log = with_value(key(&mut Rng::with_seed(1), 400), "");
    assert_eq!(log.view(View::offset(29 + 200 * 65).max_bytes(130)).text, "[redacted]\n[redacted]\n");
}

#[test]
fn a_secret_that_a_stop_has_cut_short_is_masked() {
    let mut log = with_value("is valQWXZJQWX", "valQWXZJQWXZ");
    log.task.status = Status::OutputLimit;
    assert_eq!(log.view(View::tail()).text, "is [redacted]");
}

#[test]
fn the_rest_of_a_secret_whose_beginning_was_dropped_is_hidden() {
    let (mut rng, block) = (Rng::with_seed(1), hole::block_size(Log::finished("").file.as_file()).unwrap());
    for text in [format!("ghp_{}\n", secret(&mut rng, 100)), key(&mut rng, 5)] {
        let mut log = with_value(format!("{}{text}after\n", " ".repeat(block as usize - 50)), "");
        hole::punch(log.file.as_file(), 0, block).unwrap();
        log.task.overflow = Overflow::KeepTail;
        let shown = log.view(View::offset(0)).text;
        assert_hidden(&shown, &log);
        assert!(shown.ends_with("\nafter\n"), "{shown}");
    }
}
