//! One step of logging where the keeper does the writing. The limits are still the supervisor's to keep.

use std::sync::{Mutex, PoisonError};

use tokio_util::sync::CancellationToken;

use crate::launcher::KeeperLog;
use crate::life::process::GIVE_UP_AFTER;
use crate::log::{Allowance, Grant, LogWriter, Pumped};
use crate::meter::Meter;
use crate::model::{Cause, CauseKind, Stream};

/// A flood is granted this much at a time, before it has been printed, as an order for each pipeful would be slow.
const FLOOD_GRANT: u64 = 2 << 20;
/// With less room than this in the shared budgets, such a grant could make them seem full to another task.
const ROOM_FOR_FLOOD_GRANTS: u64 = 16 * FLOOD_GRANT;

/// How much to ask for in a flood, when this much is `waiting`.
pub fn flood_grant(meter: &Meter, waiting: u64) -> u64 {
    if waiting > 0 && meter.account.room() >= ROOM_FOR_FLOOD_GRANTS { FLOOD_GRANT } else { waiting }
}

/// Gives the unused part of a grant back, also if the wait for the keeper is dropped.
struct Spending<'a> {
    meter: &'a Meter,
    grant: Grant,
    written: u64,
}

impl Drop for Spending<'_> {
    fn drop(&mut self) {
        self.meter.spend(self.grant.stream, self.grant.bytes, self.written);
    }
}

/// Has up to `wanted` bytes logged. Nothing else may change the logs meanwhile.
pub async fn pump(
    keeper: &KeeperLog,
    writer: &Mutex<Option<LogWriter>>,
    meter: &Meter,
    sealed: &CancellationToken,
    stream: Stream,
    wanted: u64,
) -> Pumped {
    let writer = || writer.lock().unwrap_or_else(PoisonError::into_inner);
    let reserved = writer().as_mut().map_or(Err(Pumped::Moved(0)), |writer| writer.reserve(stream, wanted, meter));
    let mut spending = match reserved {
        Ok(grant) => Spending { meter, grant, written: 0 },
        Err(outcome) => return outcome,
    };
    let too_late = async {
        sealed.cancelled().await;
        tokio::time::sleep(GIVE_UP_AFTER).await;
    };
    let logged = tokio::select! {
        logged = keeper.write(spending.grant) => logged,
        () = too_late => Err(Cause::new(CauseKind::LogFailed, "its keeper did not log the last output")),
    };
    let told = logged.as_ref().ok().copied();
    spending.written = writer().as_mut().map_or(0, |writer| writer.record(spending.grant, told));
    logged.map_or_else(Pumped::Fault, |_| Pumped::Moved(spending.written))
}
