//! The notices that each session has yet to acknowledge. Any notice but a result has the status `running`.

use rusqlite::{Result, Row, params};

use super::events::event;
use crate::model::{Event, Status, TaskId, Timestamp, Untold};
use crate::store::sql::Db;

const SHOWN: usize = 32;
/// The notices of the session `?1`: those of the claim `?2`, or all if that is null.
const IS_CHOSEN: &str = "inbox.session = ?1 AND (?2 IS NULL OR claim = ?2)";
/// Whether no hold is on a notice at the time `?2`. A hold that begins in the future is void: the clock was set back.
pub const NOTICE_IS_FREE: &str = "?2 NOT BETWEEN held_from AND held_until - 1";

/// A session's notices: the newest in full, and the older ones counted.
#[derive(Default)]
pub struct Waiting {
    pub results: Vec<Event>,
    pub series: Vec<Series>,
    pub folded: Vec<(Status, u64)>,
}

/// All the unread notices of one kind that one task raised while it ran.
pub struct Series {
    pub newest: Event,
    /// The others, newest first.
    pub earlier: Vec<Earlier>,
    pub has_task_ended: bool,
}

pub struct Earlier {
    pub output: String,
    pub output_cut: Option<u64>,
    pub untold: Untold,
}

impl Db {
    /// The notices of one claim, or with `None` all of them. Results come first, so that nothing crowds them out.
    pub fn notices(&self, session: &str, claim: Option<&str>) -> Result<Waiting> {
        let is_result = format!("{IS_CHOSEN} AND status != 'running'");
        let chosen = format!("SELECT event FROM inbox WHERE {is_result} ORDER BY event DESC LIMIT {SHOWN}");
        let newest = format!("SELECT seq, event FROM events WHERE seq IN ({chosen})");
        let results = self.all(&newest, params![session, claim], event)?;
        let rest =
            format!("SELECT status, count(*) FROM inbox WHERE {is_result} AND event NOT IN ({chosen}) GROUP BY status");
        let mut folded = self.all(&rest, params![session, claim], |row| Ok((row.get(0)?, row.get(1)?)))?;

        let sql = format!(
            "SELECT max(seq) FROM inbox JOIN events ON seq = inbox.event WHERE {IS_CHOSEN} AND status = 'running'
                GROUP BY task, type ORDER BY type != 'task.needs_input', 1 DESC"
        );
        let newest_of_series: Vec<u64> = self.all(&sql, params![session, claim], |row| row.get(0))?;
        let (shown, left_out) = newest_of_series.split_at(newest_of_series.len().min(SHOWN - results.len()));
        folded.extend((!left_out.is_empty()).then_some((Status::Running, left_out.len() as u64)));
        let series = shown.iter().filter_map(|&seq| self.series(session, claim, seq).transpose());
        Ok(Waiting { results, series: series.collect::<Result<_>>()?, folded })
    }

    fn series(&self, session: &str, claim: Option<&str>, newest: u64) -> Result<Option<Series>> {
        let sql = format!(
            "SELECT events.event ->> 'output', events.event ->> 'output_cut', events.event ->> 'held_back',
                    events.event ->> 'unsearched_bytes'
                FROM events JOIN inbox ON seq = inbox.event
                WHERE {IS_CHOSEN} AND (task, type) = (SELECT task, type FROM events WHERE seq = ?3) AND seq < ?3
                ORDER BY seq DESC"
        );
        let earlier = self.all(&sql, params![session, claim, newest], earlier)?;
        let sql = "SELECT events.seq, event, settled_at NOT NULL FROM events JOIN tasks ON tasks.seq = task
            WHERE events.seq = ?";
        self.one(sql, [newest], |row| Ok(Series { newest: event(row)?, earlier, has_task_ended: row.get(2)? }))
    }

    /// The task's newest event whose notice has left the inbox.
    pub fn last_read_notice(&self, id: &TaskId) -> Result<Option<Event>> {
        let sql = "SELECT seq, event FROM events WHERE task = (SELECT seq FROM tasks WHERE id = ?) AND pushed
            AND type IN ('task.matched', 'task.heartbeat') AND seq NOT IN (SELECT event FROM inbox)
            ORDER BY seq DESC LIMIT 1";
        self.one(sql, [id], event)
    }

    /// Whether a notice that may wake a reader is free to be claimed.
    pub fn can_wake(&self, session: &str, now: Timestamp) -> Result<bool> {
        let sql = format!("SELECT 1 FROM inbox WHERE session = ?1 AND wake AND {NOTICE_IS_FREE} LIMIT 1");
        Ok(self.value::<bool>(&sql, params![session, now])?.is_some())
    }

    /// The `seq` of each notice for which [`Self::can_wake`] holds.
    pub fn waking(&self, session: &str, now: Timestamp) -> Result<Vec<u64>> {
        let sql = format!("SELECT event FROM inbox WHERE session = ?1 AND wake AND {NOTICE_IS_FREE} ORDER BY event");
        self.all(&sql, params![session, now], |row| row.get(0))
    }

    /// When the next held notice that may wake a reader becomes free.
    pub fn next_release(&self, session: &str) -> Result<Option<Timestamp>> {
        self.value("SELECT min(held_until) FROM inbox WHERE session = ? AND wake", [session])
    }

    /// Whether the session has any notice, free or not.
    pub fn has_notices(&self, session: &str) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM inbox WHERE session = ? LIMIT 1", [session])?.is_some())
    }
}

fn earlier(row: &Row) -> Result<Earlier> {
    let count = |column| row.get::<_, Option<u64>>(column).map(Option::unwrap_or_default);
    let untold = Untold { held_back: count(2)?, unsearched_bytes: count(3)? };
    Ok(Earlier { output: row.get::<_, Option<String>>(0)?.unwrap_or_default(), output_cut: row.get(1)?, untold })
}
