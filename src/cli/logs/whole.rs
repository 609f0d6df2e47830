//! Printing all of a log from an offset, however long it is.

use std::io;

use taskward::{Status, Stream, Task};

use super::cleaner::Cleaner;
use crate::cli::output;
use crate::client::{Client, Failure, Result, ViewQuery};

const PAGE_BYTES: u64 = 1 << 20;

/// Each way of printing returns the task's status at the end.
pub struct Printer<'a> {
    pub client: &'a Client,
    pub stream: Stream,
    pub offset: u64,
    /// Whether to go on until the task ends.
    pub follow: bool,
}

impl Printer<'_> {
    pub fn raw(&self, task: Task) -> Result<Status> {
        self.each_piece(task, output::bytes)
    }

    pub fn cleaned(&self, task: Task) -> Result<Status> {
        let mut cleaner = Cleaner::default();
        let status = self.each_piece(task, |piece| output::bytes(cleaner.feed(piece).as_bytes()));
        print(&cleaner.finish())?;
        status
    }

    /// Only the daemon knows the task's secrets, so this reads its pages. A follow of the raw log tells when a line is whole.
    pub fn masked(&self, task: Task) -> Result<Status> {
        let (mut task, mut next) = (task, self.offset);
        let id = task.id.clone();
        if self.follow {
            let print_lines = |offset: u64, piece: &[u8]| match piece.iter().rposition(|&byte| byte == b'\n') {
                Some(newline) => {
                    self.print_pages(&id, &mut next, offset + newline as u64 + 1).map_err(|failure| match failure {
                        Failure::Sink(error) => error,
                        other => io::Error::other(other),
                    })
                }
                None => Ok(()),
            };
            task = self.client.copy_log(task, self.stream, self.offset, true, print_lines)?;
        }
        // Only its node knows how long a pooled task's log is now.
        let end = self.client.view(&id, self.page(next, 1))?.bytes;
        self.print_pages(&id, &mut next, end).map(|()| task.status)
    }

    fn print_pages(&self, id: &str, next: &mut u64, end: u64) -> Result<()> {
        while *next < end {
            let page = self.client.view(id, self.page(*next, PAGE_BYTES.min(end - *next)))?;
            print(&page.text)?;
            *next = page.next_offset;
            if !page.truncated {
                break;
            }
        }
        Ok(())
    }

    fn page(&self, offset: u64, bytes: u64) -> ViewQuery<'static> {
        let (offset, max_bytes) = (Some(offset), Some(bytes));
        ViewQuery { stream: self.stream, offset, max_bytes, redact: Some("true"), ..ViewQuery::default() }
    }

    fn each_piece(&self, task: Task, mut sink: impl FnMut(&[u8]) -> io::Result<()>) -> Result<Status> {
        let mut note_gap = output::gaps(self.offset);
        let copied = self.client.copy_log(task, self.stream, self.offset, self.follow, |offset, piece| {
            note_gap(offset, piece);
            sink(piece)
        });
        Ok(copied?.status)
    }
}

fn print(text: &str) -> Result<()> {
    output::bytes(text.as_bytes()).map_err(Failure::Sink)
}
