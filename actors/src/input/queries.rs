//! Answers what a program asks of its terminal, such as where the cursor is.
//!
//! Each query gets one answer. A real terminal that may be attached gets a moment to give it, and if its answer comes
//! after this one's, it is dropped. So nothing has to keep track of who is attached, and a crash changes nothing.

use std::time::{Duration, Instant};

use super::cursor::Cursor;
use crate::model::Pty;

const ESCAPE: u8 = 0x1b;
/// How long a real terminal gets to answer.
const ATTACHED_WAIT: Duration = Duration::from_millis(500);
/// How long a program gets to turn the echo off, so that the answer does not show in its output.
const ECHO_WAIT: Duration = Duration::from_millis(50);
/// Further queries get no answer until these have had theirs.
const MOST_PENDING: usize = 256;
/// The height and width of a character, in pixels.
const CELL: (u32, u32) = (16, 8);

#[derive(Clone, Copy)]
enum Query {
    Fixed(&'static str),
    /// With the marker that its answer begins with.
    Cursor(&'static str),
    /// With the first number of its answer, and the size of a character in its unit.
    Size(u8, (u32, u32)),
}

const PRIMARY_ATTRIBUTES: Query = Query::Fixed("\x1b[?1;2c");
const SECONDARY_ATTRIBUTES: Query = Query::Fixed("\x1b[>0;0;0c");
/// Each without its leading escape. The colours are those of the text, the background and the cursor.
const QUERIES: &[(&str, Query)] = &[
    ("[6n", Query::Cursor("")),
    ("[?6n", Query::Cursor("?")),
    ("[5n", Query::Fixed("\x1b[0n")),
    ("[c", PRIMARY_ATTRIBUTES),
    ("[0c", PRIMARY_ATTRIBUTES),
    ("[>c", SECONDARY_ATTRIBUTES),
    ("[>0c", SECONDARY_ATTRIBUTES),
    ("[14t", Query::Size(4, CELL)),
    ("[16t", Query::Fixed("\x1b[6;16;8t")),
    ("[18t", Query::Size(8, (1, 1))),
    ("[19t", Query::Size(9, (1, 1))),
    ("]10;?\x07", Query::Fixed("\x1b]10;rgb:ffff/ffff/ffff\x07")),
    ("]10;?\x1b\\", Query::Fixed("\x1b]10;rgb:ffff/ffff/ffff\x1b\\")),
    ("]11;?\x07", Query::Fixed("\x1b]11;rgb:0000/0000/0000\x07")),
    ("]11;?\x1b\\", Query::Fixed("\x1b]11;rgb:0000/0000/0000\x1b\\")),
    ("]12;?\x07", Query::Fixed("\x1b]12;rgb:ffff/ffff/ffff\x07")),
    ("]12;?\x1b\\", Query::Fixed("\x1b]12;rgb:ffff/ffff/ffff\x1b\\")),
];

/// What two answers to one query have in common.
type Kind = [u8; 3];

pub struct Responder {
    size: Pty,
    cursor: Cursor,
    /// The end of the output, if more could make it a query.
    unfinished: Vec<u8>,
    /// The answers that have not been typed yet, and when they will be.
    pending: Vec<(Kind, String)>,
    due: Option<Instant>,
    /// Every kind of answer that has been asked for.
    asked: Vec<Kind>,
    may_be_attached: bool,
}

impl Responder {
    pub fn new(size: Pty) -> Self {
        let (unfinished, pending, asked) = Default::default();
        Self { size, cursor: Cursor::new(size), unfinished, pending, due: None, asked, may_be_attached: false }
    }

    /// Whoever attaches sets the size first.
    pub fn resize(&mut self, size: Pty) {
        (self.size, self.may_be_attached) = (size, true);
        self.cursor.resize(size);
    }

    /// Notes the queries in the next piece of output.
    pub fn scan(&mut self, piece: &[u8]) {
        if self.unfinished.is_empty() && !piece.contains(&ESCAPE) {
            return self.cursor.follow(piece);
        }
        let output = [&std::mem::take(&mut self.unfinished), piece].concat();
        let (mut followed, mut end) = (0, output.len());
        for at in (0..output.len()).filter(|&at| output[at] == ESCAPE) {
            let rest = &output[at + 1..];
            if !may_be_query(rest) {
                continue;
            }
            if let Some(&(_, query)) = QUERIES.iter().find(|(text, _)| rest.starts_with(text.as_bytes())) {
                self.cursor.follow(&output[std::mem::replace(&mut followed, at)..at]);
                self.prepare_answer(query);
            } else if QUERIES.iter().any(|(text, _)| text.as_bytes().starts_with(rest)) {
                (self.unfinished, end) = (output[at..].to_vec(), at);
                break;
            }
        }
        self.cursor.follow(&output[followed..end]);
    }

    fn prepare_answer(&mut self, query: Query) {
        if self.pending.len() >= MOST_PENDING {
            return;
        }
        let answer = match query {
            Query::Fixed(answer) => answer.to_owned(),
            Query::Cursor(marker) => {
                let (row, column) = self.cursor.position();
                format!("\x1b[{marker}{row};{column}R")
            }
            Query::Size(code, (height, width)) => {
                format!("\x1b[{code};{};{}t", self.size.rows * height, self.size.cols * width)
            }
        };
        let Some((kind, _)) = answer_at(answer.as_bytes()) else { return };
        if !self.asked.contains(&kind) {
            self.asked.push(kind);
        }
        self.pending.push((kind, answer));
    }

    /// Returns input without the answers that nothing waits for: late ones, and those to output that was shown again.
    pub fn filter_input(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(input.len());
        while let Some((&first, rest)) = input.split_first() {
            let Some((kind, length)) = answer_at(input).filter(|(kind, _)| self.asked.contains(kind)) else {
                kept.push(first);
                input = rest;
                continue;
            };
            self.may_be_attached = true;
            if let Some(index) = self.pending.iter().position(|(pending, _)| *pending == kind) {
                // A terminal answers in order, so it has passed over those before.
                self.pending.drain(..=index);
                self.due = None;
                kept.extend(&input[..length]);
            }
            input = &input[length..];
        }
        kept
    }

    /// The answers to type now, if any, or else how long to wait before the next call.
    pub fn take_answers(&mut self, now: Instant, echoes: impl FnOnce() -> bool) -> Result<String, Option<Duration>> {
        if self.pending.is_empty() {
            return Err(None);
        }
        let due = *self.due.get_or_insert_with(|| match self.may_be_attached {
            true => now + ATTACHED_WAIT,
            false if echoes() => now + ECHO_WAIT,
            false => now,
        });
        if now < due {
            return Err(Some(due - now));
        }
        (self.due, self.may_be_attached) = (None, false);
        Ok(std::mem::take(&mut self.pending).into_iter().map(|(_, answer)| answer).collect())
    }
}

/// Rules most control sequences out by their final byte, so that output with many of them stays fast.
fn may_be_query(sequence: &[u8]) -> bool {
    let Some(rest) = sequence.strip_prefix(b"[") else { return true };
    rest.iter().take(3).find(|byte| byte.is_ascii_alphabetic()).map_or(rest.len() < 3, |last| b"nct".contains(last))
}

/// The kind and length of the answer that `input` begins with.
fn answer_at(input: &[u8]) -> Option<(Kind, usize)> {
    match input {
        [ESCAPE, b'[', rest @ ..] => {
            let length = rest.iter().take_while(|byte| (b'0'..=b'?').contains(byte)).count();
            let (first, last) = (*rest[..length].first()?, *rest.get(length)?);
            let variant = if last == b't' || !first.is_ascii_digit() { first } else { 0 };
            Some(([b'[', variant, last], length + 3))
        }
        [ESCAPE, b']', b'1', colour, b';', rest @ ..] => {
            let length = rest.iter().take_while(|byte| byte.is_ascii_graphic()).count();
            let end = [&b"\x07"[..], b"\x1b\\"].into_iter().find(|end| rest[length..].starts_with(end))?;
            Some(([b']', b'1', *colour], 5 + length + end.len()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(responder: &mut Responder) -> String {
        responder.take_answers(Instant::now(), || false).unwrap_or_default()
    }

    #[test]
    fn every_query_gets_one_answer_however_the_output_is_split() {
        let output: String = QUERIES.iter().map(|(query, _)| format!("\x1b[31mé\x1b{query}\x1b[0m")).collect();
        let answers_in_pieces = |length| {
            let mut responder = Responder::new(Pty::default());
            output.as_bytes().chunks(length).for_each(|piece| responder.scan(piece));
            assert_eq!(responder.pending.len(), QUERIES.len());
            answers(&mut responder)
        };
        let whole = answers_in_pieces(output.len());
        assert!(whole.starts_with("\x1b[1;2R\x1b[?1;3R\x1b[0n") && whole.contains("\x1b[8;24;80t"), "{whole:?}");
        (1..20).for_each(|length| assert_eq!(answers_in_pieces(length), whole));
    }

    #[test]
    fn an_attached_terminal_answers_first_and_a_late_answer_is_dropped() {
        let (mut responder, now) = (Responder::new(Pty::default()), Instant::now());
        assert_eq!(responder.filter_input(b"\x1b[1;2R"), b"\x1b[1;2R", "before any query, this is a key");
        responder.resize(Pty::default());
        responder.scan(b"\x1b[6n");
        assert_eq!(responder.take_answers(now, || false), Err(Some(ATTACHED_WAIT)));
        assert_eq!(responder.filter_input(b"a\x1b[7;7R\x1b[8;8R\x1b[A"), b"a\x1b[7;7R\x1b[A");
        assert_eq!(responder.take_answers(now + ATTACHED_WAIT, || false), Err(None));

        responder.scan(b"\x1b]11;?\x07");
        assert_eq!(responder.take_answers(now, || false), Err(Some(ATTACHED_WAIT)));
        assert!(responder.take_answers(now + ATTACHED_WAIT, || false).is_ok());
        responder.scan(b"\x1b[5n");
        assert_eq!(answers(&mut responder), "\x1b[0n", "nobody answered, so nobody is waited for");
        assert_eq!(responder.filter_input(b"\x1b]11;rgb:1/2/3\x1b\\\x1b[0nb"), b"b");
    }

    #[test]
    fn random_output_on_any_size_leaves_the_cursor_on_the_screen() {
        let parts =
            ["\x1b[6n", "\x1b[", "\x1b]", "\x1b", "9", ";", "H", "r", "L", "@", "b", "漢", "\n", "\x1b[?1049h", "x"];
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..200 {
            let mut size = || Pty { rows: random.u32(1..5), cols: random.u32(1..5) };
            let (mut responder, size) = (Responder::new(size()), size());
            for step in 0..100 {
                if step == 50 {
                    responder.resize(size);
                }
                responder.scan(parts[random.usize(..parts.len())].as_bytes());
            }
            let (row, column) = responder.cursor.position();
            assert!((1..=size.rows).contains(&row) && (1..=size.cols).contains(&column));
        }
    }
}
