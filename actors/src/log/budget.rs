//! The byte budgets that tasks share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::metrics::{BudgetMetrics, Level};
use crate::model::{Cause, CauseKind, Size};

/// The limit that has no room left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Full {
    Task(Size),
    Session(Size),
    Total(Size),
}

impl Full {
    pub fn describe(self) -> String {
        match self {
            Self::Task(limit) => format!("its output passed the task's limit of {limit} (task_bytes)"),
            Self::Session(limit) => format!("the session's logs fill their limit of {limit} (session_bytes)"),
            Self::Total(limit) => format!("all logs together fill their limit of {limit} (total_bytes)"),
        }
    }

    pub fn cause(self) -> Cause {
        Cause::new(CauseKind::OutputLimit, self.describe())
    }
}

/// The bytes in use, by session and in all.
///
/// One lock covers both sums. With an atomic for each, a writer could be refused for bytes that another had
/// taken from the first and was about to give back.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Books>>);

struct Books {
    total: Pool,
    sessions: HashMap<String, Pool>,
    /// The session that is nearest its limit, and how near.
    fullest: (String, f64),
    log_bytes: Level,
    _log_bytes_limit: Level,
    max_ratio: metrics::Gauge,
}

#[derive(Default, Clone, Copy)]
struct Pool {
    used: u64,
    limit: u64,
}

impl Pool {
    fn room(self) -> u64 {
        self.limit.saturating_sub(self.used)
    }

    fn ratio(self) -> f64 {
        self.used as f64 / self.limit.max(1) as f64
    }
}

impl Books {
    fn room(&self, session: &str) -> Result<u64, Full> {
        // A session with no account has no logs yet, so only the total can be in its way.
        let own = self.sessions.get(session).copied().unwrap_or(Pool { used: 0, limit: u64::MAX });
        match (own.room(), self.total.room()) {
            (0, _) => Err(Full::Session(Size(own.limit))),
            (_, 0) => Err(Full::Total(Size(self.total.limit))),
            (own, total) => Ok(own.min(total)),
        }
    }

    fn change(&mut self, session: &str, change: impl Fn(u64) -> u64) {
        self.total.used = change(self.total.used);
        self.log_bytes.set(self.total.used);
        if let Some(pool) = self.sessions.get_mut(session) {
            pool.used = change(pool.used);
        }
        self.rank(session);
    }

    /// Looks at every session only when the fullest one has shrunk.
    fn rank(&mut self, changed: &str) {
        let ratio = self.sessions.get(changed).map_or(0.0, |pool| pool.ratio());
        if ratio > self.fullest.1 {
            self.fullest = (changed.to_owned(), ratio);
        } else if changed == self.fullest.0 && ratio < self.fullest.1 {
            let fullest = self.sessions.iter().max_by(|a, b| a.1.ratio().total_cmp(&b.1.ratio()));
            self.fullest = fullest.map(|(name, pool)| (name.clone(), pool.ratio())).unwrap_or_default();
        }
        self.max_ratio.set(self.fullest.1);
    }
}

impl Ledger {
    pub fn new(total_bytes: Size, metrics: &BudgetMetrics) -> Self {
        let mut log_bytes_limit = Level::new(metrics.log_bytes_limit.clone());
        log_bytes_limit.set(total_bytes.0);
        Self(Arc::new(Mutex::new(Books {
            total: Pool { used: 0, limit: total_bytes.0 },
            sessions: HashMap::new(),
            fullest: (String::new(), 0.0),
            log_bytes: Level::new(metrics.log_bytes.clone()),
            _log_bytes_limit: log_bytes_limit,
            max_ratio: metrics.session_max_ratio.clone(),
        })))
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens the session's account, or changes its limit.
    pub fn set_limit(&self, session: &str, limit: Size) {
        let mut books = self.books();
        books.sessions.entry(session.to_owned()).or_default().limit = limit.0;
        books.rank(session);
    }

    /// Closes the account of a session that has no logs.
    pub fn forget(&self, session: &str) {
        self.books().sessions.remove(session);
    }

    pub fn used(&self, session: &str) -> u64 {
        self.books().sessions.get(session).map_or(0, |pool| pool.used)
    }

    /// How much the session could write now.
    pub fn room(&self, session: &str) -> Result<u64, Full> {
        self.books().room(session)
    }

    pub fn account(&self, session: &str) -> Account {
        Account { ledger: self.clone(), session: session.to_owned() }
    }
}

/// One session's part of the ledger.
#[derive(Clone)]
pub struct Account {
    ledger: Ledger,
    session: String,
}

impl Account {
    pub fn has_room(&self) -> bool {
        self.ledger.room(&self.session).is_ok()
    }

    pub fn room(&self) -> u64 {
        self.ledger.room(&self.session).unwrap_or(0)
    }

    /// Takes as much of `wanted` as there is room for.
    pub fn take(&self, wanted: u64) -> Result<u64, Full> {
        let mut books = self.ledger.books();
        let granted = books.room(&self.session)?.min(wanted);
        books.change(&self.session, |used| used + granted);
        Ok(granted)
    }

    /// Counts bytes that are on disk already, room or not.
    pub fn charge(&self, bytes: u64) {
        self.ledger.books().change(&self.session, |used| used + bytes);
    }

    pub fn refund(&self, bytes: u64) {
        self.ledger.books().change(&self.session, |used| used.saturating_sub(bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Eight writers take odd amounts until they are refused. Returns what each session got, and the refusals.
    fn race(ledger: &Ledger) -> ([u64; 2], Vec<Full>) {
        std::thread::scope(|scope| {
            let write = |seed: u64| {
                let (account, mut random) =
                    (ledger.account(["a", "b"][seed as usize % 2]), fastrand::Rng::with_seed(seed));
                let mut taken = 0;
                loop {
                    match account.take(random.u64(1..5000)) {
                        Ok(granted) => taken += granted,
                        Err(full) => return (taken, full),
                    }
                }
            };
            let writers: Vec<_> = (0..8).map(|seed| scope.spawn(move || write(seed))).collect();
            let (mut sums, mut refusals) = ([0; 2], vec![]);
            for (index, writer) in writers.into_iter().enumerate() {
                let (taken, full) = writer.join().unwrap();
                sums[index % 2] += taken;
                refusals.push(full);
            }
            (sums, refusals)
        })
    }

    fn ledger(total: u64, each: u64) -> Ledger {
        let ledger = Ledger::new(Size(total), &BudgetMetrics::register());
        ["a", "b"].iter().for_each(|session| ledger.set_limit(session, Size(each)));
        ledger
    }

    #[test]
    fn concurrent_writers_fill_their_sessions_to_the_byte() {
        let (sums, refusals) = race(&ledger(u64::MAX, 10_000_019));
        assert_eq!(sums, [10_000_019; 2]);
        assert_eq!(refusals, [Full::Session(Size(10_000_019)); 8]);
    }

    #[test]
    fn concurrent_writers_fill_the_total_to_the_byte() {
        let ledger = ledger(10_000_019, u64::MAX);
        let (sums, refusals) = race(&ledger);
        assert_eq!(sums[0] + sums[1], 10_000_019);
        assert_eq!([ledger.used("a"), ledger.used("b")], sums);
        assert_eq!(refusals, [Full::Total(Size(10_000_019)); 8]);
    }

    #[test]
    fn the_fullest_session_is_found_again_when_it_shrinks() {
        let ledger = ledger(1000, 100);
        ledger.account("a").charge(80);
        ledger.account("b").charge(50);
        assert_eq!(ledger.books().fullest, ("a".into(), 0.8));
        ledger.account("a").refund(70);
        assert_eq!(ledger.books().fullest, ("b".into(), 0.5));
    }
}
