//! The end of a task's output, for its notice.

use super::reader::{Excerpt, LogFile};
use crate::model::{Stream, Task};
use crate::redact::Redactor;

const STDERR_HEADING: &str = "[stderr]\n";

impl LogFile {
    /// The last `chars` characters of the task's output.
    pub async fn excerpt_of(task: &Task, chars: u32, redactor: &Redactor) -> Excerpt {
        if task.logs().all(|(_, _, extent)| extent.bytes == 0) {
            return Excerpt::default();
        }
        let (task, redactor) = (task.clone(), redactor.clone());
        crate::job::blocking(move || match task.clone().seen_by(Stream::Stderr) {
            Ok(stderr) if stderr.bytes > 0 => of_both(&task, &stderr, chars, &redactor),
            _ => of_one(&task, chars, &redactor),
        })
        .await
    }
}

/// A log that cannot be read must not hold up a result.
fn of_one(task: &Task, chars: u32, redactor: &Redactor) -> Excerpt {
    let read = LogFile::open(task).and_then(|log| log.masked(redactor)?.excerpt(chars));
    read.unwrap_or(Excerpt { text: String::new(), cut: Some(task.bytes) })
}

/// Stderr says why a task failed. So it gets at least half of the room, and comes last: a cut takes from the front.
fn of_both(stdout: &Task, stderr: &Task, chars: u32, redactor: &Redactor) -> Excerpt {
    let length = |excerpt: &Excerpt| excerpt.text.chars().count() as u32;
    let heading = STDERR_HEADING.len() as u32 + 1;
    let (room, share) =
        chars.checked_sub(heading).filter(|&room| room > heading).map_or((chars, 0), |room| (room, room / 2));
    let second = of_one(stderr, room - length(&of_one(stdout, share, redactor)), redactor);
    let Excerpt { mut text, cut } = of_one(stdout, if share == 0 { 0 } else { room - length(&second) }, redactor);
    if share > 0 {
        super::view::end_line(&mut text);
        text += STDERR_HEADING;
    }
    Excerpt { text: text + &second.text, cut: cut.into_iter().chain(second.cut).reduce(|a, b| a + b) }
}
