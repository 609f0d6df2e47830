//! Telling a keeper which processes are its task's, from a scan that all keepers share.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::link::OrderSender;
use super::shared_scan;
use crate::keeper::protocol::Order;
use crate::membership::Membership;
use crate::model::{ProcessId, ProcessIdentity, TaskId};

/// A longer list might not reach the keeper in one piece. It then scans for itself.
const MOST_LISTED_DESCENDANTS: usize = if cfg!(target_os = "linux") { 200 } else { 100 };

pub enum Lister {
    DescendantsOf(Option<ProcessId>),
    /// For a keeper that is no subreaper.
    Members(Mutex<Membership>),
}

impl Lister {
    pub fn new(task: &TaskId, identity: &ProcessIdentity) -> Arc<Self> {
        Arc::new(match identity.no_subreaper {
            true => Self::Members(Membership::new(task, identity.command).into()),
            false => Self::DescendantsOf(identity.keeper),
        })
    }

    pub async fn answer(self: Arc<Self>, orders: OrderSender) {
        let listed = self.list().await.filter(|all| all.len() <= MOST_LISTED_DESCENDANTS);
        orders.send(&Order::Descendants(listed));
    }

    async fn list(&self) -> Option<Vec<ProcessId>> {
        match self {
            Self::DescendantsOf(keeper) => {
                let table = shared_scan::process_table().await;
                let keeper = keeper.filter(|keeper| table.get(keeper.pid).is_some_and(|entry| entry.id == *keeper))?;
                Some(table.with_descendants(table.children_of(keeper.pid)).iter().map(|entry| entry.id).collect())
            }
            Self::Members(membership) => {
                Some(membership.lock().await.ids_in(&*shared_scan::process_table_with_task_ids().await))
            }
        }
    }
}
