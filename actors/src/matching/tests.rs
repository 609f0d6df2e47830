use super::patterns::Patterns;
use super::scanner::{Found, OVERLAP, PIECE, Scanner};

fn compile(pattern: &str) -> Result<Patterns, String> {
    Patterns::new(&[pattern.to_owned()])
}

/// What `pattern` finds in output that arrives `step` bytes at a time.
fn scan(pattern: &str, raw: impl AsRef<[u8]>, step: usize) -> Found {
    let (patterns, mut scanner, mut found) = (compile(pattern).unwrap(), Scanner::default(), Found::default());
    for piece in raw.as_ref().chunks(step) {
        scanner.feed(piece, &patterns, &mut found);
        assert!(scanner.next_offset() - scanner.position().offset <= PIECE as u64, "it buffers too much");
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

#[test]
fn classes_that_are_costly_to_expand_are_refused_however_they_are_written() {
    let wide = [r"\p{Any}", r"\P{Any}", r"[\s\S]", r"[\x00-\x{10FFFF}]", "[[^a]b]", "[[:^digit:]a]", r"[\W&&a]"];
    for class in wide {
        for pattern in ["(?i)CLASSES", "(?i:x|(CLASSES){0})", "a(?i)b|CLASSES"] {
            let sources = vec![pattern.replace("CLASSES", &class.repeat(10)); 16];
            let refusal = Patterns::new(&sources).err().unwrap();
            assert!(refusal.contains("`(?i)` applies to classes of more than"), "{class} in {pattern}: {refusal}");
        }
    }
    let refusal = Patterns::new(&vec![r"\p{Age=15.0}".repeat(80); 16]).err().unwrap();
    assert!(refusal.contains("at most 256"), "{refusal}");
}

#[test]
fn only_the_classes_whose_case_is_folded_count_against_the_limit() {
    let wide = r"[\s\S]".repeat(30);
    for pattern in [format!("(?i:error){wide}"), format!("((?i)error){wide}"), format!("(?i)error(?-i){wide}")] {
        assert!(compile(&pattern).is_ok(), "{pattern}");
    }
    assert!(compile(&format!("(?i){}", r"[^a]\S.".repeat(30))).is_ok());
    assert!(compile(r"(?i)error[\s\S]*\p{Greek}[\w.-]+").is_ok());
}

#[test]
fn a_pattern_may_be_slow_if_it_is_long_with_its_repetitions_written_out() {
    let may_be_slow = |pattern| compile(pattern).unwrap().may_be_slow();
    assert!(may_be_slow("[ab]*a[ab]{8000}[cd]") && may_be_slow("((a?){50}){50,}"));
    assert!(!may_be_slow(r"(?i)\b(error|panic)\w*: .{0,200}$"));
}

#[test]
fn matches_found_in_batches_are_kept_and_counted_as_if_found_at_once() {
    let lines: Vec<String> = (0..40).map(|n| format!("{n}\n")).collect();
    for cut in 0..lines.len() {
        let mut found = scan(".", lines[..cut].concat(), 7);
        found.append(scan(".", lines[cut..].concat(), 7));
        let at_once = scan(".", lines.concat(), 7);
        assert_eq!((found.lines, found.more), (at_once.lines, at_once.more));
    }
}
