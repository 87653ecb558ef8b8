//! Many runs, summed up by workflow.

use std::collections::BTreeMap;

use serde::Serialize;
use workflow_engine::Status;

use super::Report;

#[derive(Debug, Serialize)]
pub struct WorkflowRow {
    pub workflow: String,
    pub runs: usize,
    pub running: usize,
    pub completed: usize,
    pub failed: usize,
    pub aborted: usize,
    /// Of the completed runs that recorded their times.
    pub median_elapsed_ms: Option<u64>,
    pub median_waiting_ms: Option<u64>,
    pub sent_chars: Total<u64>,
    pub tokens: Total<u64>,
    pub cost_usd: Total<f64>,
}

#[derive(Debug, Serialize)]
pub struct Total<T> {
    /// `None` if no run recorded any.
    pub sum: Option<T>,
    /// Whether every run recorded all of it.
    pub is_whole: bool,
}

/// In order of name.
pub fn by_workflow(reports: &[Report]) -> Vec<WorkflowRow> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for report in reports {
        groups.entry(report.workflow.as_str()).or_default().push(report);
    }
    groups.into_iter().map(|(workflow, reports)| row(workflow, &reports)).collect()
}

fn row(workflow: &str, reports: &[&Report]) -> WorkflowRow {
    let count = |status| reports.iter().filter(|report| report.status == status).count();
    let timed = || reports.iter().filter(|report| report.status == Status::Completed && !report.unrecorded.times);
    let has_all_usage = |report: &Report| report.total.dispatches_without_usage == 0;
    let sent = |report: &Report| Some(report.total.sent_chars).filter(|sent| *sent > 0 || !report.unrecorded.sent);
    let tokens = |report: &Report| report.total.usage.as_ref().map(|tokens| tokens.total());
    WorkflowRow {
        workflow: workflow.to_owned(),
        runs: reports.len(),
        running: count(Status::Running),
        completed: count(Status::Completed),
        failed: count(Status::Failed),
        aborted: count(Status::Aborted),
        median_elapsed_ms: median(timed().map(|report| report.elapsed_ms).collect()),
        median_waiting_ms: median(timed().map(|report| report.waiting_ms).collect()),
        sent_chars: total(reports, sent, |report| !report.unrecorded.sent, u64::saturating_add),
        tokens: total(reports, tokens, has_all_usage, u64::saturating_add),
        cost_usd: total(reports, |report| report.total.cost_usd, has_all_usage, |a, b| a + b),
    }
}

fn total<T>(
    reports: &[&Report],
    amount: impl Fn(&Report) -> Option<T>,
    is_whole: impl Fn(&Report) -> bool,
    add: impl Fn(T, T) -> T,
) -> Total<T> {
    Total {
        sum: reports.iter().filter_map(|report| amount(report)).reduce(add),
        is_whole: reports.iter().all(|report| amount(report).is_some() && is_whole(report)),
    }
}

fn median(mut values: Vec<u64>) -> Option<u64> {
    values.sort_unstable();
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
