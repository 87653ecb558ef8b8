use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use workflow_delivery::Ledger;
use workflow_syntax::ContentHash;

use super::Session;
use crate::settings::Settings;
use crate::time::Timestamp;

/// What one agent's context window has been through.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Context {
    pub ledger: Ledger,
    /// A turn's number, and the pieces that went out with it.
    pub offered: (u64, Vec<ContentHash>),
    /// The client's name for the window that holds what the ledger lists, if the client gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
    pub dispatches: u64,
    /// When the latest of them was.
    #[serde(default)]
    pub dispatched_at: Timestamp,
    /// The activities delivered to it.
    pub activities: BTreeSet<String>,
    /// The activities it has been seen in, delivered or not.
    pub seen_in: BTreeSet<String>,
    pub delivered_chars: u64,
    /// Each activity and step that it was sent a technique for.
    pub started_steps: BTreeSet<(String, String)>,
    /// Each activity that it was refused, and the limit.
    pub refusals: BTreeSet<(String, String)>,
}

/// Where a context stands against the batch bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Standing {
    pub activities: usize,
    pub max_activities: usize,
    pub delivered_chars: u64,
    pub budget_chars: u64,
    pub may_continue: bool,
}

impl Session {
    /// The contexts that were dispatched and have not returned. A classic one returns when its activity is left.
    pub fn workers(&self) -> impl Iterator<Item = (&String, &Arc<Context>)> {
        self.contexts.iter().filter(|(id, context)| match &self.guided {
            Some(machine) => machine.active_workers().any(|(_, worker)| worker.to_string() == **id),
            None => context.dispatches > 0 && context.dispatched_at >= self.visit.entered_at,
        })
    }

    pub fn standing(&self, agent_id: &str, context_tokens: u64, settings: &Settings) -> Standing {
        let context = self.context(agent_id);
        let (activities, max_activities) = (context.activities.len(), settings.batch_max_activities);
        let (delivered_chars, budget_chars) = (context.delivered_chars, settings.batch_budget(context_tokens));
        let has_room = activities < max_activities && delivered_chars <= budget_chars;
        let may_continue = agent_id == self.header.agent_id || activities == 0 || has_room;
        Standing { activities, max_activities, delivered_chars, budget_chars, may_continue }
    }
}
