use super::*;

fn numbered(lines: std::ops::Range<usize>, width: usize) -> String {
    lines.map(|n| format!("{n:0digits$}\n", digits = width - 1)).collect()
}

/// Asserts that every view shows `text`, and that none claims a cut.
#[track_caller]
fn assert_shown_whole(log: &Log, text: &str) {
    for view in [View::tail(), View::ends(), View::offset(0).max_bytes(MIB as u64)] {
        let output = log.view(view);
        assert_eq!((output.text.as_str(), output.truncated), (text, false), "{view:?}");
    }
    assert_eq!(log.excerpt(2000), Excerpt { text: text.into(), cut: None });
}

#[test]
fn no_output_reads_as_nothing() {
    let mut log = Log::finished("");
    assert_shown_whole(&log, "");
    assert_shown_whole(log.running_at(0), "");
}

#[test]
fn a_last_line_with_no_newline_is_shown_as_it_is() {
    let log = Log::finished("one\ntwo");
    assert_shown_whole(&log, "one\ntwo");
    let output = log.view(View::tail());
    assert_eq!((output.bytes, output.first_offset, output.next_offset), (7, 0, 7));
}

#[test]
fn of_2500_lines_the_tail_shows_the_last_2000() {
    let (text, note) = Log::finished(numbered(0..2500, 5)).tail(View::tail());
    assert_eq!(text, numbered(500..2500, 5));
    assert!(note.unwrap().contains("2000 lines"));
}

#[test]
fn of_500_lines_of_200_bytes_the_tail_shows_the_whole_lines_in_50_kib() {
    let (text, note) = Log::finished(numbered(0..500, 200)).tail(View::tail());
    assert_eq!(text, numbered(244..500, 200));
    assert!(note.unwrap().contains("256 lines"));
}

#[test]
fn a_log_of_exactly_the_tails_limit_is_not_cut() {
    for raw in [numbered(0..2000, 5), numbered(0..256, 200), "x".repeat(50 * KIB)] {
        assert_eq!(Log::finished(&raw).tail(View::tail()), (raw, None));
    }
}

#[test]
fn of_one_line_of_300_kb_the_tail_shows_its_end() {
    for ending in ["", "\n"] {
        let raw = numbered(0..50_000, 6).replace('\n', " ") + ending;
        let log = Log::finished(&raw);
        let (text, note) = log.tail(View::tail());
        assert_eq!(text.trim_end_matches('\n'), raw[raw.len() - 50 * KIB..].trim_end_matches('\n'));
        assert!(note.unwrap().contains("of the last line"));
        assert_eq!(log.view(View::ends()).text, raw);
        assert_eq!(log.paged(50 * KIB), raw);
        let cut = raw.len() - 2000;
        assert_eq!(log.excerpt(2000), Excerpt { text: raw[cut..].into(), cut: Some(cut as u64) });
    }
}

#[test]
fn ends_shows_all_of_1_mib_and_of_one_byte_more_the_two_halves() {
    let mut raw = numbered(0..MIB / 64, 64);
    let output = Log::finished(&raw).view(View::ends());
    assert!(output.text == raw && !output.truncated);

    raw.push('!');
    let output = Log::finished(&raw).view(View::ends());
    assert!(output.text == format!("{}[1 bytes left out]\n{}", &raw[..MIB / 2], &raw[MIB / 2 + 1..]));
    assert!(output.truncated);
}

#[test]
fn megabytes_of_chinese_and_emoji_are_never_split_wherever_the_log_ends() {
    // Seven bytes a pair, so seven lengths put every cut at every place within both characters.
    let raw = "中🦀".repeat(2 * MIB / 7 + 9);
    let mut log = Log::finished(&raw);
    assert!(log.paged(50 * KIB) == raw);
    for size in raw.len() - 7..raw.len() {
        let (log, end) = (log.running_at(size), raw.floor_char_boundary(size));
        let (text, _) = log.tail(View::tail());
        assert!(text.trim_end() == &raw[raw.ceil_char_boundary(end - 50 * KIB)..end], "at {size}");

        let Excerpt { text, cut } = log.excerpt(2000);
        assert_eq!((text.as_str(), cut), (&raw[end - 7000..end], Some(end as u64 - 7000)));

        let (first_end, last_start) = (raw.floor_char_boundary(MIB / 2), raw.ceil_char_boundary(size - MIB / 2));
        let (first, left_out, last) = (&raw[..first_end], last_start - first_end, &raw[last_start..end]);
        let output = log.view(View::ends());
        assert!(output.text == format!("{first}\n[{left_out} bytes left out]\n{last}"), "at {size}");
        assert_eq!(output.next_offset, end as u64);
    }
}

#[test]
fn an_offset_within_a_character_goes_on_from_the_next_one() {
    let log = Log::finished("🦀中");
    let texts: Vec<String> = (0..=7).map(|offset| log.view(View::offset(offset)).text).collect();
    assert_eq!(texts, ["🦀中", "中", "中", "中", "中", "", "", ""]);
}

#[test]
fn an_incomplete_last_character_is_held_back_until_the_task_ends() {
    let mut log = Log::finished(b"ok \xf0\x9f\xa6");
    assert_shown_whole(log.running_at(6), "ok ");
    assert_eq!(log.view(View::offset(0)).next_offset, 3);
    assert_shown_whole(log.finish(), "ok \u{fffd}");
    assert_eq!(log.view(View::offset(3)).next_offset, 6);
}

#[test]
fn a_last_byte_that_nothing_could_complete_is_shown_at_once() {
    assert_shown_whole(Log::finished(b"ok \xff").running_at(4), "ok \u{fffd}");
}

fn progress_bar(width: usize) -> String {
    (1..=10_000).map(|step| format!("\r\x1b[K\x1b[32m{step:width$}\x1b[0m")).collect()
}

#[test]
fn a_progress_bar_that_redraws_10000_times_is_its_last_state_and_no_cut() {
    let log = Log::finished(format!("begin\n{}\ndone\n", progress_bar(6)));
    assert_shown_whole(&log, "begin\n 10000\ndone\n");
}

#[test]
fn a_progress_bar_longer_than_the_window_still_shows_its_last_state() {
    let (text, note) = Log::finished(format!("begin\n{}\ndone\n", progress_bar(100))).tail(View::tail());
    assert_eq!(text, format!("{:100}\ndone\n", 10_000));
    assert!(note.is_some(), "the line before the bar is left out, so that is a cut");
}

#[test]
fn windows_line_endings_and_a_trailing_return_erase_nothing() {
    assert_shown_whole(&Log::finished("one\r\ntwo\r\r\n50%\r\x1b[0m"), "one\ntwo\n50%");
}

#[test]
fn backspace_and_erase_line_are_followed_and_a_cursor_move_joins_no_words() {
    for (raw, text) in [
        ("10%\x08\x08\x0899%", "99%"),
        ("load 10%\x1b[3D99%", "load 99%"),
        ("b\x08bo\x08old _\x08x", "bold x"),
        ("abc\x08\x08", "abc"),
        ("\x08\x08é漢\x08x", "éx"),
        ("text\r\x1b[K", ""),
        ("text\x1b[2K", ""),
        ("text\x1b[1K\rnew", "new"),
        ("keep this\x1b[5D\x1b[K", "keep"),
        ("gr\x1b[01;31m\x1b[Ke\x1b[m\x1b[Kp", "grep"),
        ("a long state\x1b[1Gshort", "short"),
        ("a long state\x1b[1000Dshort", "short"),
        (">>> ab\r\x1b[4Cx", ">>> xb"),
        ("one\x1b[5Ctwo\x1b[40Gthree", "one two three"),
        ("\x1b[1;1Hone\x1b[2;1H\x1b[2Ktwo\r\x1b[Bthree\rfour", "one two four"),
        ("one \x1b[Ctwo\x1b[H", "one two"),
    ] {
        assert_shown_whole(&Log::finished(format!("{raw}\n")), &format!("{text}\n"));
    }
}

#[test]
fn an_escape_that_never_ends_hides_only_the_rest_of_its_line() {
    let log = Log::finished(format!("a\x1b]0;{}\nb\n", "x".repeat(5000)));
    assert_shown_whole(&log, "a\nb\n");
    assert!(log.paged(100).ends_with("\nb\n"));
}

#[test]
fn a_terabyte_log_is_read_only_at_its_ends() {
    let mut log = Log::finished("first\n");
    log.file.as_file().set_len(1 << 40).unwrap();
    std::os::unix::fs::FileExt::write_all_at(log.file.as_file(), b"\nlast\n", 1 << 40).unwrap();
    let log = log.finish();
    assert_eq!(log.tail(View::tail()).0, "last\n");
    let left_out = log.task.bytes - MIB as u64;
    assert_eq!(log.view(View::ends()).text, format!("first\n[{left_out} bytes left out]\n\nlast\n"));
}

#[test]
fn a_log_that_is_gone_says_so() {
    let output = LogFile::gone(&Task { log_evicted: true, ..Log::finished("hello\n").task });
    assert!(output.text.contains("evicted") && output.truncated, "{output:?}");
    assert_eq!((output.first_offset, output.next_offset), (6, 6));
}

#[test]
fn a_size_or_offset_out_of_range_is_refused_by_name() {
    for (view, field) in [
        (View::tail().max_bytes(0), "max_bytes"),
        (View::ends().max_bytes(MIB as u64 + 1), "max_bytes"),
        (View::offset(11), "offset"),
        (View::offset(u64::MAX), "offset"),
    ] {
        assert!(view.check(10).unwrap_err().to_string().contains(field), "{view:?}");
    }
}
