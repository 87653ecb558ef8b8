//! Turns reports of token use into amounts that can be added up, and finds the dispatches that they account for.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use workflow_engine::{Basis, History, Record, Usage};
use workflow_syntax::variables::Variables;

use super::Dispatch;

const PARTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
const TOTAL: &str = "total_tokens";

/// The total, and whichever of its parts were reported.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Tokens(pub BTreeMap<&'static str, u64>);

pub(super) struct Spent<'a> {
    pub(super) record: &'a Record,
    pub(super) agent: String,
    pub(super) tokens: Tokens,
    pub(super) cost_usd: Option<f64>,
}

impl Tokens {
    /// `None` if the report counts no tokens.
    pub fn of(usage: &Variables) -> Option<Self> {
        let count = |name: &str| Some(usage.get(name)?.as_f64()? as u64);
        let mut counts: BTreeMap<_, _> = PARTS.into_iter().filter_map(|name| Some((name, count(name)?))).collect();
        let sum = counts.values().copied().reduce(u64::saturating_add);
        counts.insert(TOTAL, count(TOTAL).or(sum).or(count("subagent_tokens"))?);
        Some(Self(counts))
    }

    pub fn total(&self) -> u64 {
        self.0.get(TOTAL).copied().unwrap_or_default()
    }

    pub fn add(&mut self, other: &Self) {
        for (name, count) in &other.0 {
            let sum = self.0.entry(name).or_default();
            *sum = sum.saturating_add(*count);
        }
    }

    pub fn less(mut self, other: &Self) -> Self {
        for (name, count) in &mut self.0 {
            *count = count.saturating_sub(other.0.get(name).copied().unwrap_or_default());
        }
        self
    }
}

pub(super) fn spent<'a>(records: &[&'a Record], dispatches: &mut [Dispatch]) -> Vec<Spent<'a>> {
    let mut reports: Vec<(&Usage, Spent<'a>)> = Vec::new();
    for record in records {
        let Some(History::ActivityUsage(usage)) = record.history() else { continue };
        let Some(tokens) = Tokens::of(&usage.usage).filter(|_| usage.basis != Basis::Unstated) else { continue };
        let agent = account_for(record, usage, dispatches);
        // Only a launcher reads a price from the client itself.
        let cost_usd = usage.usage.get("cost_usd").filter(|_| usage.is_measured()).and_then(|cost| cost.as_f64());
        reports.push((usage, Spent { record, agent, tokens, cost_usd }));
    }
    let who = |spent: &Spent<'_>| (spent.record.session.clone(), spent.agent.clone());
    let measured: Vec<_> =
        reports.iter().filter(|(usage, _)| usage.is_measured()).map(|(_, spent)| who(spent)).collect();
    // A coordinator may report on a worker whose transcript was read too.
    reports.retain(|(usage, spent)| usage.is_measured() || !measured.contains(&who(spent)));

    let mut so_far = HashMap::<_, Tokens>::new();
    let as_increase = |(usage, mut spent): (&Usage, Spent<'a>)| {
        let counted = so_far.entry(who(&spent)).or_default();
        if usage.basis == Basis::Cumulative {
            spent.tokens = spent.tokens.less(counted);
        }
        counted.add(&spent.tokens);
        spent
    };
    reports.into_iter().map(as_increase).collect()
}

/// Marks the dispatches that a report covers, and returns the agent that it is about.
fn account_for(record: &Record, usage: &Usage, dispatches: &mut [Dispatch]) -> String {
    let mut earlier: Vec<_> = dispatches
        .iter_mut()
        .filter(|dispatch| dispatch.run == record.session && dispatch.span.started_at <= record.at)
        .filter(|dispatch| usage.agent_id.as_ref().is_none_or(|agent| *agent == dispatch.agent))
        .collect();
    let in_activity = earlier.iter().rposition(|dispatch| record.activity.as_ref() == Some(&dispatch.activity));
    let Some(latest) = in_activity.or(earlier.len().checked_sub(1).filter(|_| usage.agent_id.is_some())) else {
        return usage.agent_id.clone().unwrap_or_default();
    };
    earlier[latest].has_usage = true;
    let agent = earlier[latest].agent.clone();
    if usage.basis == Basis::Cumulative || usage.is_measured() {
        for dispatch in earlier.iter_mut().filter(|dispatch| dispatch.agent == agent) {
            dispatch.has_usage = true;
        }
    }
    agent
}
