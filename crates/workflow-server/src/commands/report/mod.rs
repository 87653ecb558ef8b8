mod overview;

use std::io::Write;

use anyhow::Result;
use workflow_engine::{DispatchKind, duration_text};
use workflow_insight::report::{self, Cost, Group, Row, Unrecorded, figure, grouped};
use workflow_service::{Failure, Service};
use workflow_store::clock::{Clock, SystemClock};

use super::{Outcome, Printout, run_index};
use crate::options::Options;
use crate::terminal::table;

/// Show where a run's time, text and tokens went, or sum up recent runs by workflow
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server report
  workflow-server report K3F7QA
  workflow-server report K3F7QA --json")]
pub(crate) struct Report {
    /// A run, or a session of the reference server in this workspace
    #[arg(value_parser = run_index)]
    run: Option<String>,
    /// With no run, sum up no more than this many
    #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "run")]
    limit: usize,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        Printout::or_refusal(self.printout(&options.service()?), self.json, out)
    }

    fn printout(&self, service: &Service) -> Result<Printout, Failure> {
        let Some(index) = &self.run else { return overview::printout(service, self.limit) };
        let (run, records) = service.runs()?.view_with_records(index)?;
        let report = report::Report::of(&run, &records, index, SystemClock.now());
        let parts =
            [summary(&report), tables(&report)].into_iter().chain(commands(&report)).chain(without_usage(&report));
        Ok(Printout { text: parts.collect::<Vec<_>>().join("\n\n"), json: report.to_json() })
    }
}

fn summary(report: &report::Report) -> String {
    let (total, unrecorded) = (&report.total, report.unrecorded);
    let [elapsed, waiting] = [report.elapsed_ms, report.waiting_ms]
        .map(|millis| if millis == 0 && unrecorded.times { "unknown".to_owned() } else { duration_text(millis) });
    let [fresh, resumed, sent, saved] = counts(total, unrecorded);
    let share = if unrecorded.saved { String::new() } else { format!(" ({}%)", total.saved_percent()) };
    let parts = total.usage.iter().flat_map(|tokens| &tokens.0).filter(|(name, _)| **name != "total_tokens");
    let words = |name: &str| name.trim_end_matches("_tokens").trim_end_matches("_input").replace('_', " ");
    let parts: Vec<_> = parts.map(|(name, count)| format!("{} {}", grouped(*count), words(name))).collect();
    let parts = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    let facts = [
        ("Run", format!("{} of {}, {}", report.run, report.workflow, report.status.name())),
        ("Time", format!("{elapsed}, of which {waiting} waiting on people")),
        ("Text", format!("{sent} characters sent, {saved} saved{share}")),
        ("Dispatches", format!("{fresh} fresh, {resumed} resumed")),
        ("Tokens", total.tokens_text() + &parts),
    ];
    let price = total.cost_usd.map(|_| ("Cost", total.price_text()));
    table(facts.into_iter().chain(price).map(|(name, value)| [name.to_owned(), value]), usize::MAX)
}

fn tables(report: &report::Report) -> String {
    let heading = |name| {
        [name, "Time", "Waiting", "Fresh", "Resumed", "Sent", "Saved", "Tokens", "Cost"]
            .map(|text: &str| text.to_owned())
    };
    let row = |row: &Row| cells(report.row_label(row), row.elapsed_ms, row.waiting_ms, &row.cost, report.unrecorded);
    let groups = [("one dispatch", &report.single_dispatch), ("several", &report.multi_dispatch)];
    let group = |(name, group): (&str, &Group)| {
        cells(
            format!("{name} ({})", group.activities),
            group.elapsed_ms,
            group.waiting_ms,
            &group.cost,
            report.unrecorded,
        )
    };
    let mut lines = vec![heading("Activity")];
    lines.extend(report.activities.iter().map(row));
    lines.extend([Default::default(), heading("Activities with")]);
    lines.extend(groups.into_iter().filter(|(_, group)| group.activities > 0).map(group));
    lines.extend([Default::default(), heading("Worker")]);
    lines.extend(report.workers.iter().map(row));
    if report.total.cost_usd.is_none() {
        for [.., price] in &mut lines {
            price.clear();
        }
    }
    table(lines, 1)
}

fn counts(cost: &Cost, unrecorded: Unrecorded) -> [String; 4] {
    [
        figure(cost.fresh_dispatches, unrecorded.dispatches),
        figure(cost.resumed_dispatches, unrecorded.dispatches),
        figure(cost.sent_chars, unrecorded.sent),
        figure(cost.saved_chars, unrecorded.saved),
    ]
}

fn cells(name: String, elapsed_ms: u64, waiting_ms: u64, cost: &Cost, unrecorded: Unrecorded) -> [String; 9] {
    let [fresh, resumed, sent, saved] = counts(cost, unrecorded);
    [name, time(elapsed_ms), time(waiting_ms), fresh, resumed, sent, saved, cost.tokens_text(), cost.price_text()]
}

fn commands(report: &report::Report) -> Option<String> {
    if report.commands.is_empty() {
        return None;
    }
    let mut lines = vec![["Command", "Last result", "Runs", "Failed", "Time"].map(str::to_owned)];
    for row in &report.commands {
        let place = if row.activity == row.step { row.step.clone() } else { format!("{}/{}", row.activity, row.step) };
        let name = report.label(&row.run, &place);
        let source = if row.observed { "" } else { " (reported by the agent)" };
        let result = format!("{}{source}", row.last_result);
        lines.push([name, result, grouped(row.runs), grouped(row.failures), time(row.elapsed_ms)]);
    }
    Some(table(lines, 2))
}

fn time(millis: u64) -> String {
    if millis == 0 { "-".to_owned() } else { duration_text(millis) }
}

fn without_usage(report: &report::Report) -> Option<String> {
    let (missing, all) = (report.total.dispatches_without_usage, report.total.dispatches());
    let rows = report.spans.dispatches.iter().filter(|dispatch| !dispatch.has_usage).map(|dispatch| {
        let kind = if dispatch.kind == DispatchKind::Fresh { "fresh" } else { "resumed" };
        [format!("  {}", report.label(&dispatch.run, &dispatch.agent)), kind.to_owned(), dispatch.activity.clone()]
    });
    (missing > 0).then(|| format!("No usage on record for {missing} of {all} dispatches:\n{}", table(rows, usize::MAX)))
}
