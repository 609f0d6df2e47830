//! Folding the unread matches, or heartbeats, of one task into one notice.

use crate::model::{Event, EventKind};
use crate::store::Earlier;

/// Earlier output is added to the newest event's for as long as the whole stays within this.
const FOLDED_CHARS: usize = 2000;

/// `earlier` is newest first. The result has the id and the task of the newest event.
pub fn fold(mut newest: Event, earlier: Vec<Earlier>) -> Event {
    if newest.kind == EventKind::TaskNeedsInput {
        return newest;
    }
    let mut text = newest.output.take().unwrap_or_default();
    let mut has_room = true;
    for Earlier { output, output_cut, untold } in earlier {
        has_room = has_room && text.chars().count() + output.chars().count() <= FOLDED_CHARS;
        if has_room {
            text.insert_str(0, &output);
            newest.output_cut = output_cut;
        } else if newest.kind == EventKind::TaskMatched {
            newest.untold.held_back += output.lines().count() as u64;
        }
        newest.untold.held_back += untold.held_back;
        newest.untold.unsearched_bytes += untold.unsearched_bytes;
    }
    Event { output: Some(text), ..newest }
}
