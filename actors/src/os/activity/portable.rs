//! Other systems do not show what a process waits for. So any idle task with an open input may be waiting for that,
//! and its output has to decide.

use std::collections::HashSet;

use super::found::{Activity, InputSource, Reader, Wait};
use crate::model::ProcessId;
use crate::os::{listeners, process, resources};

pub fn read(command: ProcessId, pids: &[i32], source: InputSource) -> Activity {
    if source == InputSource::None || process::find(command).is_none() {
        return Activity::default();
    }
    let members = pids.iter().filter_map(|&pid| process::look_up(pid).ok()?);
    let members: Vec<_> = members.filter(|member| member.alive && member.session == command.pid).collect();
    let parents: HashSet<_> = members.iter().map(|member| member.parent).collect();
    let ids: Vec<_> = members.iter().map(|member| member.id).collect();
    let youngest_leaf = ids.iter().filter(|id| !parents.contains(&id.pid)).max_by_key(|id| (id.start_ticks, id.pid));
    Activity {
        reader: youngest_leaf.map(|&process| Reader { process, wait: Wait::AmongOthers, sleeps: None, written: None }),
        cpu_secs: resources::read(&ids).iter().map(|used| used.cpu_secs).sum(),
        listens_on_tcp: !listeners::held_by(pids, &listeners::scan().unwrap_or_default()).is_empty(),
        ..Activity::default()
    }
}
