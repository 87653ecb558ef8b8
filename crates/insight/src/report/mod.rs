//! Where a run's time, text and tokens went. The `report` command and the dashboard show the same figures.
//!
//! Invariant: usage that nobody recorded is `None`, and is never added in as zero.

mod commands;
mod overview;
mod spans;
mod unrecorded;
mod usage;

use std::iter::Sum;

use indexmap::IndexMap;
use serde::Serialize;
use workflow_corpus::ModelSize;
use workflow_engine::{DispatchKind, Record, Run, Status, Timestamp, document};

pub use commands::CommandRow;
pub use overview::{Total, WorkflowRow, by_workflow};
pub use spans::{Dispatch, Span, Spans, Wait, agent_of};
pub use unrecorded::{Unrecorded, figure};
pub use usage::Tokens;

/// Of a session and everything started under it.
#[derive(Debug, Serialize)]
pub struct Report {
    pub run: String,
    pub workflow: String,
    pub status: Status,
    /// Up to now, if it has not ended.
    #[serde(flatten)]
    pub span: Span,
    pub elapsed_ms: u64,
    /// The time during which any question was open.
    pub waiting_ms: u64,
    pub total: Cost,
    /// Activities for which a worker was dispatched once, or one carried on from the activity before.
    pub single_dispatch: Group,
    pub multi_dispatch: Group,
    pub activities: Vec<Row>,
    pub workers: Vec<Row>,
    pub commands: Vec<CommandRow>,
    #[serde(flatten)]
    pub spans: Spans,
    #[serde(skip)]
    pub unrecorded: Unrecorded,
}

/// An activity, over all its visits, or an agent.
#[derive(Debug, Default, Serialize)]
pub struct Row {
    pub run: String,
    /// Empty for what was sent before any activity began.
    pub id: String,
    /// For a worker of a branch, that branch's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelSize>,
    pub elapsed_ms: u64,
    pub waiting_ms: u64,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub activities: usize,
    pub elapsed_ms: u64,
    pub waiting_ms: u64,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Cost {
    pub fresh_dispatches: u64,
    pub resumed_dispatches: u64,
    pub dispatches_without_usage: u64,
    pub sent_chars: u64,
    pub saved_chars: u64,
    pub usage: Option<Tokens>,
    /// In US dollars, as the clients priced it.
    pub cost_usd: Option<f64>,
}

/// By session and id, in order of appearance.
#[derive(Default)]
struct Rows(IndexMap<(String, String), Row>);

impl Report {
    pub fn of(run: &Run, records: &[Record], index: &str, now: Timestamp) -> Self {
        let (timeline, unrecorded) = (document::timeline(records), Unrecorded::of(run, records));
        let family: Vec<_> = run.family(index).collect();
        let is_ours = |record: &&Record| family.iter().any(|session| session.index == record.session);
        let mut records: Vec<_> = timeline.into_iter().filter(is_ours).collect();
        // An import lists one session after another.
        records.sort_by_key(|record| record.at);

        let header = run.session(index).map(|session| session.header.clone()).unwrap_or_default();
        let is_running = |index: &str| run.session(index).is_some_and(|found| found.header.status == Status::Running);
        let mut spans = Spans::of(&records, is_running, now);
        let spent = usage::spent(&records, &mut spans.dispatches);
        let last_visit = spans.visits.iter().map(|visit| visit.span.ended_at).max();
        let last_call = Timestamp(header.ts.saturating_mul(1000)).max(header.started_at);
        let ended_at = Some(last_visit.unwrap_or(last_call)).filter(|_| !is_running(index));
        let span = Span { started_at: header.started_at, ended_at: ended_at.unwrap_or(now) };
        let (mut activities, mut workers) = rows(&records, &spans, spent);
        for rows in [&mut activities, &mut workers] {
            rows.sort_by_key(|row| run.sessions.get_index_of(&row.run));
        }
        let group = |is_multi: bool| {
            let is_member = |row: &&Row| !row.id.is_empty() && (row.cost.dispatches() > 1) == is_multi;
            Group::of(&activities.iter().filter(is_member).collect::<Vec<_>>())
        };
        Self {
            run: index.to_owned(),
            workflow: header.workflow_id,
            status: header.status,
            span,
            elapsed_ms: span.millis(),
            waiting_ms: spans.waiting().iter().map(Span::millis).sum(),
            total: activities.iter().map(|row| &row.cost).sum(),
            single_dispatch: group(false),
            multi_dispatch: group(true),
            activities,
            workers,
            commands: commands::rows(&records),
            spans,
            unrecorded,
        }
    }

    /// `unrecorded` lists the fields that are only lower bounds. Where one is 0, it is `null`.
    pub fn to_json(&self) -> serde_json::Value {
        let (mut json, fields) = (serde_json::json!(self), self.unrecorded.fields());
        unrecorded::blank(&mut json, &fields);
        json["unrecorded"] = fields.into();
        json
    }

    /// An activity's or an agent's name, with its run if that is a child.
    pub fn label(&self, run: &str, id: &str) -> String {
        let id = if id.is_empty() { "(other)" } else { id };
        if run == self.run { id.to_owned() } else { format!("{run}/{id}") }
    }

    /// The same, with a worker's branch and model.
    pub fn row_label(&self, row: &Row) -> String {
        let details: Vec<_> = row.branch.as_deref().into_iter().chain(row.model.map(ModelSize::name)).collect();
        let label = self.label(&row.run, &row.id);
        if details.is_empty() { label } else { format!("{label} ({})", details.join(", ")) }
    }
}

fn rows(records: &[&Record], spans: &Spans, spent: Vec<usage::Spent<'_>>) -> (Vec<Row>, Vec<Row>) {
    let (mut activities, mut workers) = (Rows::default(), Rows::default());
    for visit in &spans.visits {
        activities.at(&visit.run, &visit.activity).elapsed_ms += visit.span.millis();
    }
    for wait in &spans.waits {
        activities.at(&wait.run, &wait.activity).waiting_ms += wait.span.millis();
    }
    for dispatch in &spans.dispatches {
        let row = workers.at(&dispatch.run, &dispatch.agent);
        (row.branch, row.model) = (dispatch.branch.clone(), dispatch.model);
        row.elapsed_ms += dispatch.span.millis();
        let waits = spans.waits.iter().filter(|wait| wait.run == dispatch.run && wait.branch_id == dispatch.branch_id);
        row.waiting_ms += waits.map(|wait| wait.span.overlap(dispatch.span)).sum::<u64>();
    }
    let mut charge = |run: &str, activity: Option<&str>, agent: &str, cost: Cost| {
        activities.at(run, activity.unwrap_or_default()).cost.add(&cost);
        workers.at(run, agent).cost.add(&cost);
    };
    for dispatch in &spans.dispatches {
        charge(&dispatch.run, Some(&dispatch.activity), &dispatch.agent, Cost::of(dispatch));
    }
    for (record, text) in records.iter().filter_map(|record| Some((record, record.text_cost()?))) {
        let cost = Cost { sent_chars: text.sent, saved_chars: text.saved, ..Cost::default() };
        charge(&record.session, record.activity.as_deref(), text.agent_id, cost);
    }
    for usage::Spent { record, agent, tokens, cost_usd } in spent {
        let cost = Cost { usage: Some(tokens), cost_usd, ..Cost::default() };
        charge(&record.session, record.activity.as_deref(), &agent, cost);
    }
    (activities.0.into_values().collect(), workers.0.into_values().collect())
}

impl Rows {
    fn at(&mut self, run: &str, id: &str) -> &mut Row {
        let new = |(run, id): &(String, String)| Row { run: run.clone(), id: id.clone(), ..Row::default() };
        self.0.entry((run.to_owned(), id.to_owned())).or_insert_with_key(new)
    }
}

impl Group {
    fn of(rows: &[&Row]) -> Self {
        Self {
            activities: rows.len(),
            elapsed_ms: rows.iter().map(|row| row.elapsed_ms).sum(),
            waiting_ms: rows.iter().map(|row| row.waiting_ms).sum(),
            cost: rows.iter().map(|row| &row.cost).sum(),
        }
    }
}

impl Cost {
    fn of(dispatch: &Dispatch) -> Self {
        Self {
            fresh_dispatches: (dispatch.kind == DispatchKind::Fresh).into(),
            resumed_dispatches: (dispatch.kind == DispatchKind::Resume).into(),
            dispatches_without_usage: (!dispatch.has_usage).into(),
            ..Self::default()
        }
    }

    fn add(&mut self, other: &Self) {
        self.fresh_dispatches += other.fresh_dispatches;
        self.resumed_dispatches += other.resumed_dispatches;
        self.dispatches_without_usage += other.dispatches_without_usage;
        self.sent_chars += other.sent_chars;
        self.saved_chars += other.saved_chars;
        if let Some(tokens) = &other.usage {
            self.usage.get_or_insert_default().add(tokens);
        }
        if let Some(dollars) = other.cost_usd {
            *self.cost_usd.get_or_insert_default() += dollars;
        }
    }

    pub fn dispatches(&self) -> u64 {
        self.fresh_dispatches + self.resumed_dispatches
    }

    /// Of the text that would have gone out with no ledger.
    pub fn saved_percent(&self) -> u64 {
        (100 * self.saved_chars).checked_div(self.sent_chars + self.saved_chars).unwrap_or_default()
    }

    /// With `+` if some dispatches are missing from it.
    pub fn tokens_text(&self) -> String {
        let more = if self.dispatches_without_usage > 0 { "+" } else { "" };
        self.usage.as_ref().map_or("unknown".to_owned(), |tokens| format!("{}{more}", grouped(tokens.total())))
    }

    pub fn price_text(&self) -> String {
        self.cost_usd.map_or("unknown".to_owned(), dollars)
    }
}

impl<'a> Sum<&'a Cost> for Cost {
    fn sum<I: Iterator<Item = &'a Cost>>(costs: I) -> Self {
        let mut total = Self::default();
        for cost in costs {
            total.add(cost);
        }
        total
    }
}

/// With a comma between thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 { "<$0.01".to_owned() } else { format!("${amount:.2}") }
}
