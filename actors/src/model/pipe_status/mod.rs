//! The exit codes of a shell line's last pipeline, which its exit status hides.
//!
//! Only the shell knows them. So a line that ends in a pipeline gets one more line, which writes them to a file. A trap
//! would not do: it changes how bash takes signals, and the command's own trap would replace it.

mod grammar;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{OsText, Task};

const KILLED_BY_SIGPIPE: i32 = 128 + 13;
/// Linux takes no longer argument.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

/// Where in the folder `keepers` this attempt's shell writes the codes. `None` if it cannot have a pipeline.
pub fn file_of(task: &Task, keepers: &Path) -> Option<PathBuf> {
    task.command.contains('|').then(|| keepers.join(format!("{}.pipes{}", task.id, task.attempt)))
}

/// `line` for bash, which also writes the codes to `file` if it ends in a pipeline.
pub fn recording(line: OsText, file: &Path) -> OsText {
    let text = line.as_os_str().as_bytes();
    let Ok(file) = shlex::bytes::try_quote(file.as_os_str().as_bytes()) else { return line };
    if !grammar::ends_in_pipeline(text) {
        return line;
    }
    // Subshells leave no variable behind and run no trap. On the left of `&&`, a failure is none to `set -e` or `ERR`.
    // `set -x` traces to the discarded stderr.
    let start = br#"{ (s=$? p=("${PIPESTATUS[@]}"); trap '' XFSZ; umask 77; builtin printf '%s ' "${p[@]}" >|"#;
    let longer = [text, b"\n", start, &file, br#"; builtin exit "$s") && (:); } 2>/dev/null"#].concat();
    if longer.len() > MAX_ARGUMENT_BYTES { line } else { OsString::from_vec(longer).into() }
}

/// The codes that the shell has `written`, if one of them is a failure that `exit_code` hides.
pub fn with_hidden_failure(written: &str, exit_code: i32) -> Option<Vec<i32>> {
    let codes: Vec<i32> = written.split_whitespace().map(|code| code.parse().ok()).collect::<Option<_>>()?;
    hidden_failure(&codes, exit_code).is_some().then_some(codes)
}

/// The index of the first.
fn hidden_failure(codes: &[i32], exit_code: i32) -> Option<usize> {
    let (&last, earlier) = codes.split_last()?;
    // With `pipefail` the exit code is that of the last command that failed.
    let reported = earlier.iter().rposition(|&code| code != 0).filter(|&at| last == 0 && earlier[at] == exit_code);
    (0..earlier.len()).find(|&at| !matches!(earlier[at], 0 | KILLED_BY_SIGPIPE) && Some(at) != reported)
}

/// Says the task's `pipe_status` in words.
pub fn hint(task: &Task) -> Option<String> {
    let (codes, exit_code) = (task.pipe_status.as_ref()?, task.exit_code?);
    let at = hidden_failure(codes, exit_code)?;
    Some(format!(
        "Command {} of {} in the last pipeline failed with code {}, which the exit code {exit_code} hides. To make the \
         task fail with it, begin the line with `set -o pipefail;`.",
        at + 1,
        codes.len(),
        codes[at]
    ))
}
