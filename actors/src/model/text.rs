//! Users' text, made safe to show.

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
    with_ellipsis(one_line(text, max_chars + 1), max_chars)
}

/// Like [`abridged`], but keeps line breaks and indentation, which give a shell script its meaning.
pub fn abridged_lines(text: &str, max_chars: usize) -> String {
    let spaced = text.trim().chars().map(|c| if c != '\n' && c.is_whitespace() && !is_plain(c) { ' ' } else { c });
    with_ellipsis(spaced.filter(|&c| c == '\n' || is_plain(c)).take(max_chars + 1).collect(), max_chars)
}

fn with_ellipsis(text: String, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text;
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Drops the first line of a text that was cut within it, unless that would leave little else.
pub fn without_partial_line(text: &str) -> &str {
    text.split_once('\n').filter(|(part, rest)| part.len() < 2 * rest.len() / 3).map_or(text, |(_, rest)| rest)
}

/// A duration as people write it, such as `1m 30s`. Only short ones keep their milliseconds.
pub fn duration(duration: std::time::Duration) -> String {
    let millis = if duration.as_secs() < 1 { duration.subsec_millis() } else { 0 };
    humantime::format_duration(std::time::Duration::new(duration.as_secs(), millis * 1_000_000)).to_string()
}
