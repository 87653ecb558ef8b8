//! What agents say that they spent.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use workflow_syntax::variables::Variables;

use super::replies::receipt;
use crate::change::Change;
use crate::json::pruned;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Basis, History, Record, Session, Spending, Usage, UsageTotals};

#[derive(Debug, Clone, Deserialize)]
pub struct RecordUsage {
    pub activity: String,
    pub usage: Variables,
    #[serde(default)]
    pub basis: Option<Basis>,
    #[serde(default)]
    pub agent_id: Option<String>,
}

pub fn record_usage(change: &mut Change<'_>, request: &RecordUsage) -> Result<Reply, Refusal> {
    let usage = Usage {
        usage: request.usage.clone(),
        basis: request.basis.unwrap_or(Basis::Delta),
        agent_id: request.agent_id.clone(),
    };
    change.emit_about(&request.activity, History::ActivityUsage(usage));
    change.count();
    let body = json!({
        "status": "recorded",
        "activity": request.activity,
        "session_index": change.index,
        "usage_events": change.session().tally.count("activity_usage"),
        "message": "Usage recorded.",
    });
    receipt(change, body, &[])
}

/// The `usage` view, less its children. `history` is the session's own.
pub(super) fn view(session: &Session, history: &[&Record], agent_id: Option<&str>) -> Value {
    let (mut entered, mut exited) = (IndexMap::new(), IndexMap::new());
    let mut reports = Vec::new();
    for record in history {
        match record.history() {
            Some(History::ActivityEntered) => drop(entered.entry(&record.activity).or_insert(record.at)),
            Some(History::ActivityExited) => drop(exited.insert(&record.activity, record.at)),
            Some(History::ActivityUsage(usage)) => reports.push((*record, usage)),
            _ => {}
        }
    }
    let is_unreported = |id: &&String| reports.iter().all(|(record, _)| record.activity.as_ref() != Some(id));
    let without_usage: Vec<_> = session.header.completed_activities.iter().filter(is_unreported).collect();
    reports.retain(|(_, usage)| agent_id.is_none_or(|id| usage.agent_id.as_deref() == Some(id)));

    let (mut spending, mut latest) = (Spending::default(), IndexMap::<_, Variables>::new());
    for (record, usage) in &reports {
        if usage.basis == Basis::Delta {
            spending.add(record.activity.as_deref().unwrap_or_default(), usage);
        } else if usage.basis == Basis::Cumulative {
            let counts = usage
                .usage
                .iter()
                .filter(|(name, count)| UsageTotals::COUNTS.contains(&name.as_str()) && count.is_number());
            let agent = usage.agent_id.as_deref().unwrap_or("unattributed");
            latest.entry(agent).or_default().extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        }
    }
    let rows = reports.iter().map(|(record, usage)| {
        let wall_clock = exited
            .get(&record.activity)
            .zip(entered.get(&record.activity))
            .map(|(end, start)| end.millis_since(*start));
        let row = json!({
            "activity": record.activity,
            "timestamp": record.at,
            "usage": usage.usage,
            "basis": usage.basis,
            "agentId": usage.agent_id,
            "wall_clock_ms": wall_clock,
        });
        pruned(row, &["agentId", "wall_clock_ms"])
    });
    let times = history.iter().map(|record| record.at);
    let view = json!({
        "rows": rows.collect::<Value>(),
        "totals": spending.usage,
        "cumulative_latest_by_agent": latest,
        "unstated_basis": reports.iter().filter(|(_, usage)| usage.basis == Basis::Unstated).count(),
        "elapsed_ms": times.clone().max().zip(times.min()).map(|(last, first)| last.millis_since(first)),
        "wall_clock_ms_not_additive": true,
        "activities_without_usage": without_usage,
    });
    pruned(view, &["elapsed_ms"])
}
