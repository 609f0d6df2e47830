use fastrand::Rng;

use super::naive::{self, Piece, text, visible};
use super::*;

/// A random log, finished or caught running at any byte.
struct Case {
    rng: Rng,
    raw: Vec<u8>,
    pieces: Vec<Piece>,
    log: Log,
    size: usize,
    /// What to print when it fails.
    label: String,
}

fn cases() -> impl Iterator<Item = Case> {
    (0..1000).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let (raw, pieces) = naive::random_output(&mut rng);
        let (mut log, mut size) = (Log::finished(&raw), raw.len());
        if rng.bool() {
            size = rng.usize(..=size);
            log.running_at(size);
        }
        let label = format!("seed {seed}, {size} bytes of \"{}\"", raw.escape_ascii());
        Case { rng, raw, pieces, log, size, label }
    })
}

fn is_between(pieces: &[Piece], offset: usize) -> bool {
    offset == 0 || pieces.iter().any(|piece| piece.end == offset)
}

fn with_newline(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") }
}

#[test]
fn the_tail_is_the_naive_tail_and_has_a_note_exactly_when_it_is_cut() {
    for Case { mut rng, pieces, log, size, label, .. } in cases() {
        let (lines, bytes) = (rng.usize(1..12), rng.usize(1..150));
        let all = text(&visible(&pieces, 0, size));
        let kept = naive::tail(&all, lines, bytes);
        let expected = if kept == all { (all, false) } else { (with_newline(&kept), true) };
        let (shown, note) = log.tail(View::last_lines(lines as u64).max_bytes(bytes as u64));
        assert_eq!((shown, note.is_some()), expected, "{lines} lines or {bytes} bytes, {label}");
    }
}

#[test]
fn the_excerpt_is_the_last_characters_and_its_cut_counts_the_bytes_before_them() {
    for Case { mut rng, pieces, log, size, label, .. } in cases() {
        let (chars, all) = (rng.usize(..60), visible(&pieces, 0, size));
        let (dropped, kept) = all.split_at(all.len().saturating_sub(chars));
        let Excerpt { text: shown, cut } = log.excerpt(chars);
        assert_eq!((&shown, cut.is_some()), (&text(kept), !dropped.is_empty()), "{chars} characters, {label}");
        if let (Some(cut), Some(last_dropped)) = (cut.map(|cut| cut as usize), dropped.last()) {
            assert!(cut >= last_dropped.end, "cut at {cut}, {label}");
            assert_eq!(text(&visible(&pieces, cut, size)), shown, "cut at {cut}, {label}");
        }
    }
}

#[test]
fn ends_is_all_that_fits_or_two_halves_with_the_count_between_them() {
    for Case { mut rng, raw, pieces, log, size, label } in cases() {
        let half = rng.usize(1..150);
        let output = log.view(View::ends().max_bytes(2 * half as u64));
        assert_eq!(output.truncated, size > 2 * half, "halves of {half}, {label}");
        if !output.truncated {
            assert_eq!(output.text, text(&visible(&pieces, 0, size)), "{label}");
            continue;
        }
        let begins_character = |&offset: &usize| raw.get(offset).is_none_or(|byte| byte & 0xc0 != 0x80);
        let first_end = (0..=half).rfind(begins_character).unwrap();
        let aligned = (size - half..).find(begins_character).unwrap().min(size);
        let last_start = (0..=aligned).rfind(|&offset| is_between(&pieces, offset)).unwrap();
        let (first, last) = (text(&visible(&pieces, 0, first_end)), text(&visible(&pieces, last_start, size)));
        let expected =
            format!("{}[{} bytes left out]\n{last}", with_newline(&first), last_start.saturating_sub(first_end));
        assert_eq!(output.text, expected, "halves of {half}, {label}");
    }
}

#[test]
fn pages_of_any_size_have_no_gap_and_no_repeat_while_the_log_grows() {
    for Case { mut rng, raw, pieces, mut log, label, .. } in cases() {
        let (mut size, mut offset, largest_page) = (0, 0, rng.u64(1..80));
        loop {
            let is_final = size == raw.len() && rng.bool();
            let log = if is_final { log.finish() } else { log.running_at(size) };
            let page_bytes = rng.u64(1..=largest_page);
            let page = log.view(View::offset(offset as u64).max_bytes(page_bytes));
            let (next, label) = (page.next_offset as usize, format!("{page:?} from {offset}, {label}"));

            assert!((offset..=size).contains(&next) && is_between(&pieces, next), "{label}");
            assert_eq!(page.text, text(&visible(&pieces, offset, next)), "{label}");
            assert!(page.text.len() as u64 <= 3 * page_bytes.max(2), "{label}");
            let is_more = |from| pieces.iter().any(|piece| piece.start == from && piece.end <= size);
            assert!(next > offset || !is_more(offset), "no progress in {label}");
            assert!(page.truncated || !is_more(next), "more could be read after {label}");
            if is_final && !page.truncated {
                break;
            }
            (offset, size) = (next, raw.len().min(size + rng.usize(..20)));
        }
    }
}

#[test]
fn reading_on_from_any_view_starts_after_its_last_whole_piece() {
    for Case { pieces, log, size, label, .. } in cases() {
        let end = pieces.iter().map(|piece| piece.end).rfind(|&end| end <= size).unwrap_or(0);
        for view in [View::last_lines(1), View::ends().max_bytes(4), View::offset(0)] {
            assert_eq!(log.view(view).next_offset, end as u64, "{view:?}, {label}");
        }
    }
}

#[test]
fn binary_output_gives_no_control_character_and_pages_to_its_end() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let byte =
            |rng: &mut Rng| if rng.bool() { rng.u8(..) } else { *rng.choice(b"\x1b\x1b[]P\\\r\n\xe4\xb8").unwrap() };
        let log = Log::finished((0..rng.usize(..400)).map(|_| byte(&mut rng)).collect::<Vec<_>>());
        let size = rng.usize(1..100);
        let views = [View::tail(), View::ends()].map(|view| log.view(view.max_bytes(size as u64)).text);
        for text in [&views[0], &views[1], &log.paged(size), &log.excerpt(size).text] {
            assert!(text.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'), "seed {seed}: {text:?}");
        }
    }
}
