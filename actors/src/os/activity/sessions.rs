//! Which processes are in which session. This opens no file for each process, so it costs far less than the process table.

use std::io;

use nix::unistd::{Pid, getsid};

/// Each process's session and pid, in order.
pub struct Sessions(Vec<(i32, i32)>);

impl Sessions {
    pub fn read() -> io::Result<Self> {
        let mut all = Vec::new();
        for pid in crate::os::system::pids()? {
            all.extend(getsid(Some(Pid::from_raw(pid))).map(|session| (session.as_raw(), pid)));
        }
        all.sort_unstable();
        Ok(Self(all))
    }

    pub fn members(&self, session: i32) -> Vec<i32> {
        let from_first = &self.0[self.0.partition_point(|&(other, _)| other < session)..];
        from_first.iter().map_while(|&(other, pid)| (other == session).then_some(pid)).collect()
    }
}
