//! Users' text, made safe to show on one line.

/// Names and descriptions are cut here.
pub const MAX_NAME_CHARS: usize = 200;

/// `text` without control characters, on one line of at most `max_chars`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let spaced = text.trim().chars().map(|c| if c.is_whitespace() && !is_plain(c) { ' ' } else { c });
    spaced.filter(|&c| is_plain(c)).take(max_chars).collect()
}

fn is_plain(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}')
}

/// Like [`one_line`], and ends with an ellipsis where something was cut.
pub fn abridged(text: &str, max_chars: usize) -> String {
    let line = one_line(text, max_chars + 1);
    if line.chars().count() <= max_chars {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// A duration as people write it, such as `1m 30s`. Only short ones keep their milliseconds.
pub fn duration(duration: std::time::Duration) -> String {
    let millis = if duration.as_secs() < 1 { duration.subsec_millis() } else { 0 };
    humantime::format_duration(std::time::Duration::new(duration.as_secs(), millis * 1_000_000)).to_string()
}
