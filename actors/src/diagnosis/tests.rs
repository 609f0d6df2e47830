use std::ops::Range;

use super::rules::{Classifier, Kind};
use super::search::{CHUNK, WINDOW, passages};
use crate::model::escaped_chars;

/// Each passage's line number and text.
fn found_in(log: &[u8], before: u64, room: usize) -> Vec<(u64, String)> {
    let read = |Range { start, end }| Ok(&log[start as usize..end as usize]);
    let found = passages(read, 0..log.len() as u64, 0..before, room).unwrap();
    let text = |bytes| String::from_utf8_lossy(read(bytes).unwrap()).into_owned();
    found.into_iter().map(|passage| (passage.line, text(passage.bytes))).collect()
}

fn found(log: &str, room: usize) -> Vec<(u64, String)> {
    found_in(log.as_bytes(), u64::MAX, room)
}

fn steps(count: usize) -> String {
    "   Compiling part v1.0.0\n".repeat(count)
}

/// A different word for each number.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

const DIAGNOSTICS: &[&str] = &[
    "In file included from a.c:1:\nb.h: In function 'f':\nb.h:2:3: error: no x\n    2 |   x;\n      |   ^\nb.h:2:3: note: once\n",
    "error[E0308]: mismatched types\n --> src/a.rs:1:2\n  |\n1 | 3\n  | ^ expected `bool`\n  = note: so\n",
    "thread 'sums' panicked at src/a.rs:4:5:\nassertion `left == right` failed\n  left: 2\n right: 3\n",
    "# example.com/app\n./main.go:7:2: undefined: x\n",
    "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 2, want 3\n",
    "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    f()\nKeyError: 'port'\n",
    "____ test_sum ____\n\n    def test_sum():\n>       assert 2 == 3\nE       assert 2 == 3\n\ntest_a.py:2: AssertionError\n",
    "src/a.ts(1,7): error TS2322: Type 'A' is not assignable to type 'B'.\n  Property 'x' is missing.\n",
    "/app/src/a.js\n  3:8  error  'x' is defined but never used  no-unused-vars\n",
    "  ● sums\n\n    Expected: 3\n    Received: 2\n\n      at Object.toBe (a.test.js:4:6)\n",
    " FAIL  a.test.js > sums\nAssertionError: expected 2 to be 3\n\n- Expected\n+ Received\n\n- 3\n+ 2\n\n ❯ a.test.js:1:3\n",
    "  1) Cart sums:\n     AssertionError: expected 2 to equal 3\n      at Context.it (test/a.js:4:6)\n",
    "[ERROR] /app/A.java:[1,28] cannot find symbol\n  symbol:   variable x\n",
    "* What went wrong:\nExecution failed for task ':app:jar'.\n> Entry a.txt is a duplicate\n",
    "npm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree\n",
    "  × No solution found when resolving dependencies:\n  ╰─▶ Because a depends on b>=2, there is none.\n",
    "#8 0.412 a.c:1:1: error: no x\n#8 0.412     1 | x\n",
    "2026-03-01T10:00:00.1234567Z ##[error]a.py:1:1: F401 unused import\n",
    "\x1b[1m\x1b[31merror\x1b[0m\x1b[1m: no linker\x1b[0m\r\n",
    "/usr/bin/ld: a.o: in function `main':\na.c:(.text+0x5): undefined reference to `f'\n",
];

#[test]
fn each_tools_diagnostic_is_kept_whole_with_its_line_number() {
    for diagnostic in DIAGNOSTICS {
        let log = [&steps(50), *diagnostic, &steps(50)].concat();
        assert_eq!(found(&log, 2400), [(51, diagnostic.to_string())]);
    }
}

#[test]
fn warnings_passing_tests_and_counts_of_zero_are_no_errors() {
    let harmless = "a.c:1:2: warning: unused variable 'error' [-Wunused]\n    1 | int error;\ngcc -Werror -c error.c\n\
        warning: this function can fail: see the error\ntest reports_an_error ... ok\n  ✓ throws TypeError: no name\n\
        test_a.py::test_error[fail] PASSED [ 50%]\n--- PASS: TestFailure (0.00s)\nok 3 - error: is shown\n\
        test result: ok. 9 passed; 0 failed\nTests run: 4, Failures: 0, Errors: 0\nFound no errors\n";
    assert_eq!(found(&harmless.repeat(30), 2400), []);
    let error = "b.c:1:2: error: no x\n";
    assert_eq!(found(&[error, &harmless.repeat(1000)].concat(), 2400), [(1, error.to_owned())]);
}

#[test]
fn a_count_of_failures_is_not_taken_for_a_count_of_none() {
    let mut classifier = Classifier::new();
    let kinds = ["4 passed, 0 failed", "4 passed, 10 failed"].map(|line| classifier.classify(line.as_bytes()).0);
    assert_eq!(kinds, [Kind::Progress, Kind::Verdict]);
}

#[test]
fn a_distinct_error_is_shown_before_thousands_of_repeats() {
    let repeat = |number| format!("src/{0}.c:1:2: error: unknown type name '{0}'\n", word(number));
    let repeats = |numbers: Range<usize>| numbers.map(repeat).collect::<String>();
    let other = "src/x.c:9:1: error: too few arguments\n";
    let found = found(&[&repeats(0..3000), other, &repeats(3000..6000)].concat(), 300);
    assert!(found[0].0 == 1 && found.contains(&(3001, other.to_owned())), "{found:?}");
}

#[test]
fn with_no_error_the_lines_above_a_failed_step_are_shown() {
    let step = "Line 3 is too long\nThe year in LICENSE is old\nmake: *** [Makefile:2: lint] Error 1\n";
    assert_eq!(found(&[&steps(9), step, &steps(9)].concat(), 2400), [(10, step.to_owned())]);
}

#[test]
fn what_is_shown_elsewhere_is_not_returned_and_takes_no_room() {
    let (first, second) = ("error: the first\n", "error: the second\n  with a long explanation\n");
    let log = [first, &steps(9), second].concat();
    let before = (log.len() - second.len() - 5) as u64;
    assert_eq!(found_in(log.as_bytes(), before, 40), [(1, first.to_owned())]);
}

#[test]
fn a_log_past_the_window_is_searched_at_both_ends_in_small_reads_and_its_lines_are_counted() {
    let filler = format!("ok {}\n", "-".repeat(1020)).repeat((WINDOW + CHUNK * 2) as usize >> 10);
    let log = ["error: early\n", &filler, "error: in the middle\n", &filler, "error: late\n"].concat();
    let read = |Range { start, end }| {
        assert!(end - start <= CHUNK);
        Ok(&log[start as usize..end as usize])
    };
    let lines: Vec<u64> =
        passages(read, 0..log.len() as u64, 0..u64::MAX, 2400).unwrap().iter().map(|p| p.line).collect();
    assert_eq!(lines, [1, log.lines().count() as u64]);
}

#[test]
fn a_line_of_many_chunks_counts_as_one() {
    let log = format!("{}\n{}error: no\n", "x".repeat(CHUNK as usize * 3), steps(1));
    assert_eq!(found(&log, 2400), [(3, "error: no\n".to_owned())]);
}

#[test]
fn a_huge_line_of_errors_does_not_crowd_out_the_error_before_it() {
    let piece = |number| format!("error: {:9}", word(number)).repeat(CHUNK as usize / 16);
    let log = format!("a.c:1:1: error: no x\n{}", (0..70).map(piece).collect::<String>());
    assert_eq!(found(&log, 2400)[0].0, 1);
}

#[test]
fn passages_of_any_log_are_in_order_truly_numbered_and_within_the_room() {
    let mut random = fastrand::Rng::with_seed(13);
    let odd: [&[u8]; 7] = [b"\n", b"\r", b"\x1b", b"\x1b[", b"\xff", b"<&> ", b"exit code 2\n"];
    let pieces: Vec<&[u8]> = DIAGNOSTICS.iter().map(|text| text.as_bytes()).chain(odd).collect();
    for _ in 0..40 {
        let log: Vec<u8> =
            (0..random.usize(..60)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
        let (before, room) = (random.u64(..=log.len() as u64), random.usize(..1500));
        let read = |Range { start, end }| Ok(&log[start as usize..end as usize]);
        let (mut end, mut chars) = (0, 0);
        for passage in passages(read, 0..log.len() as u64, 0..before, room).unwrap() {
            let earlier = &log[..passage.bytes.start as usize];
            assert!(end <= passage.bytes.start && passage.bytes.start <= before);
            assert!(earlier.last().is_none_or(|&byte| byte == b'\n'));
            assert_eq!(passage.line, 1 + earlier.iter().filter(|&&byte| byte == b'\n').count() as u64);
            end = passage.bytes.end;
            for raw in read(passage.bytes).unwrap().split_inclusive(|&byte| byte == b'\n') {
                let mut plain = Vec::new();
                super::line::strip(raw, &mut plain);
                chars += escaped_chars(plain) + 1;
            }
        }
        assert!(chars <= room);
    }
}
