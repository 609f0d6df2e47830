use super::Patterns;
use super::scanner::{Found, OVERLAP, PIECE, Scanner};

fn compile(pattern: &str) -> Result<Patterns, String> {
    Patterns::new(&[pattern.to_owned()])
}

/// What `pattern` finds in output that arrives `step` bytes at a time.
fn scan(pattern: &str, raw: impl AsRef<[u8]>, step: usize) -> Found {
    let (patterns, mut scanner, mut found) = (compile(pattern).unwrap(), Scanner::default(), Found::default());
    for piece in raw.as_ref().chunks(step) {
        scanner.feed(piece, &patterns, &mut found);
        assert!(scanner.next_offset() - scanner.position().offset <= PIECE as u64, "it holds too much");
    }
    scanner.match_tail(&patterns, &mut found);
    found
}

#[test]
fn a_line_matches_as_a_reader_sees_it_however_it_is_split() {
    let cases: [(&str, &[u8], &[&str]); 7] = [
        ("^ready on 80$", b"boot\n\x1b[32mready\x1b[0m on \x1b[1m80\x1b[m\r\nmore\n", &["ready on 80"]),
        (">>> $", b"Python\n>>> ", &[">>> "]),
        ("(?i)PRÊT", "pas\nprêt ✓\n".as_bytes(), &["prêt ✓"]),
        ("done", b"10%\rdone\rwiped\n", &["done"]),
        ("a.b", b"a\xffb\na\nb\n", &["a\u{FFFD}b"]),
        ("32m|title", b"\x1b[32mgreen\x1b]0;title\x07\n\x1b[32", &[]),
        (".*", b"\n\r\n\x1b[K\none\r\n", &["one"]),
    ];
    for (pattern, raw, lines) in cases {
        for step in 1..=raw.len() {
            assert_eq!(scan(pattern, raw, step).lines, lines, "{pattern} in steps of {step}");
        }
    }
}

#[test]
fn ten_lines_are_kept_and_the_rest_counted() {
    let found = scan("7$", (0..1000).map(|n| format!("{n}\n")).collect::<String>(), 333);
    assert_eq!((found.lines.len(), &*found.lines[9], found.more), (10, "97", 90));
}

#[test]
fn a_match_is_found_once_wherever_it_lies_in_an_endless_line() {
    let mut random = fastrand::Rng::with_seed(5);
    let needle = format!("<{}>", "=".repeat(OVERLAP - 2));
    let near_cuts = (0..24).flat_map(|n| [PIECE - OVERLAP - 20 + n, PIECE - 4 + n]);
    for before in near_cuts.chain([0, 5 * PIECE]) {
        let line = format!("{}{needle}{}{needle}", "x".repeat(before), "x".repeat(PIECE));
        let found = scan("<=+>", &line, random.usize(1..2 * PIECE));
        assert_eq!((found.lines.len(), found.more), (1, 0), "after {before} bytes");
        assert!(found.lines[0].contains("<==") && found.lines[0].chars().count() == 500);
        assert_eq!(scan("<=+>", &line[..before + OVERLAP + 50], 4096).lines.len(), 1, "after {before} bytes");
    }
}

#[test]
fn the_cuts_in_a_long_line_are_not_its_ends_and_split_no_character_or_colour() {
    let line = format!("a{}z\n", "é\x1b[1mx".repeat(PIECE / 2));
    assert_eq!(scan(r"^[^a]|[^z]$|\bx|x\b|[1m\x{FFFD}]", &line, 1000), Found::default());
    assert_eq!(scan("xz$", &line, 1000).lines.len(), 1);
    assert_eq!(scan("ready", format!("\x1b]{}\nready", "x".repeat(3 * PIECE)), 1000).lines, ["ready"]);
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_ends() {
    assert_eq!(scan("^(a+)+b", "a".repeat(20 * PIECE), 4096), Found::default());
}

#[test]
fn a_scanner_that_resumes_at_a_position_repeats_and_misses_nothing() {
    let (raw, patterns) = (b"hit 1 hit\nmiss\n\x1b[1mhit 2\r\nno hit\nhit 3\n", compile("^hit|t hit").unwrap());
    for crash in 0..raw.len() {
        let (mut first, mut found) = (Scanner::default(), Found::default());
        first.feed(&raw[..crash], &patterns, &mut found);
        first.match_tail(&patterns, &mut found);
        let position = first.position();
        Scanner::at(position).feed(&raw[position.offset as usize..], &patterns, &mut found);
        assert_eq!(found.lines.len(), 3, "a crash after {crash} bytes: {found:?}");
    }
}

#[test]
fn a_wrong_pattern_is_refused_with_its_position_and_one_past_a_limit_with_that() {
    let too_long = "a".repeat(1025);
    let cases = [
        ("prêt (on", "at character 6, unclosed group"),
        ("*.rs", "at character 1"),
        (r"a\p{Nope}", "at character 2"),
        ("a(?=b)", "look-around"),
        (r"ready\n", "line break"),
        ("", "1 to 1024 bytes"),
        (&too_long, "1 to 1024 bytes"),
        ("((a{1000}){1000}){1000}", "more than 2"),
    ];
    for (pattern, why) in cases {
        let refusal = compile(pattern).err().unwrap();
        assert!(refusal.contains(why), "{refusal}");
    }
    assert!(Patterns::new(&vec!["a".to_owned(); 17]).err().unwrap().contains("at most 16"));
    assert!(compile(r"\w{40}(\n|$)").is_ok());
}
