//! The views of a log: hard cases, and random logs against a naive version.

mod cases;
mod masking;
mod naive;
mod properties;

use std::io::Write;

use tempfile::NamedTempFile;

use super::{Excerpt, LogFile, Output, View};
use crate::model::{Status, Task};
use crate::redact::Redactor;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A task and its log on disk.
struct Log {
    file: NamedTempFile,
    task: Task,
    redactor: Redactor,
}

impl Log {
    fn finished(raw: impl AsRef<[u8]>) -> Self {
        let (mut file, raw) = (NamedTempFile::new().unwrap(), raw.as_ref());
        file.write_all(raw).unwrap();
        Self { task: crate::fuzz::task_with(file.path(), raw.len()), file, redactor: Redactor::off() }
    }

    /// Makes it the log of a running task that was looked at when it had logged `bytes`.
    fn running_at(&mut self, bytes: usize) -> &Self {
        (self.task.status, self.task.bytes) = (Status::Running, bytes as u64);
        self
    }

    fn finish(&mut self) -> &Self {
        (self.task.status, self.task.bytes) = (Status::Succeeded, self.file.as_file().metadata().unwrap().len());
        self
    }

    fn view(&self, view: View) -> Output {
        view.check(self.task.bytes).unwrap();
        crate::fuzz::view_of(&self.task, view, &self.redactor)
    }

    /// A tail's text, and apart from it the last line that a cut one must have.
    fn tail(&self, view: View) -> (String, Option<String>) {
        let Output { mut text, truncated, .. } = self.view(view);
        let note = truncated.then(|| text.split_off(text.rfind("[showing ").expect("a note on the cut")));
        if let Some(note) = &note {
            assert!(note.contains(self.file.path().to_str().unwrap()) && note.lines().count() == 1, "{note}");
        }
        (text, note)
    }

    fn excerpt(&self, chars: usize) -> Excerpt {
        LogFile::open(&self.task).unwrap().masked(&self.redactor).unwrap().excerpt(chars as u32).unwrap()
    }

    /// All of the text, read page by page.
    fn paged(&self, page_bytes: usize) -> String {
        let (mut text, mut offset) = (String::new(), 0);
        loop {
            let page = self.view(View::offset(offset).max_bytes(page_bytes as u64));
            text += &page.text;
            if !page.truncated {
                return text;
            }
            assert!(page.next_offset > offset, "stuck at {offset}");
            offset = page.next_offset;
        }
    }
}
