//! `report` with no run.

use serde_json::json;
use workflow_engine::duration_text;
use workflow_insight::report::{Report, Total, WorkflowRow, by_workflow, dollars, grouped};
use workflow_service::{Failure, Service};
use workflow_store::journal::Filter;
use workflow_store::runs::StoreError;

use crate::commands::{Printout, warn_of};
use crate::terminal::table;

/// Of the runs that changed last. A child counts as part of the run that started it.
pub(super) fn printout(service: &Service, limit: usize) -> Result<Printout, Failure> {
    let runs = service.runs()?;
    let mut faults = runs.import_new_folders()?;
    let mut listings = runs.list(&Filter::default())?;
    listings.retain(|listing| listing.index == listing.run);
    listings.sort_by_key(|listing| std::cmp::Reverse(listing.updated_at));
    let mut reports = Vec::new();
    for listing in listings.iter().take(limit) {
        match runs.view_with_records(&listing.index) {
            Ok((run, records)) => reports.push(Report::of(&run, &records, &listing.index, service.now())),
            Err(error @ StoreError::Journal(_)) => return Err(error.into()),
            Err(fault) => faults.push(fault),
        }
    }
    let (workflows, has_more) = (by_workflow(&reports), listings.len() > limit);
    let headings =
        ["Workflow", "Runs", "Running", "Completed", "Failed", "Aborted", "Time", "Waiting", "Sent", "Tokens", "Cost"];
    let mut text = table([headings.map(str::to_owned)].into_iter().chain(workflows.iter().map(cells)), 1);
    text +=
        "\n\nTime and Waiting are medians of the completed runs, and the rest are sums. A + marks one that lacks some.";
    if has_more {
        text += &format!("\nThese are the latest {limit} of {} runs. Raise --limit for more.", listings.len());
    } else if listings.is_empty() {
        text = format!("No runs to report on in {}.", service.world.folders.present(service.world.folders.workspace()));
    }
    Ok(Printout { json: json!({ "workflows": workflows, "has_more": has_more, "unreadable": warn_of(&faults) }), text })
}

fn cells(row: &WorkflowRow) -> [String; 11] {
    let [runs, running, completed, failed, aborted] =
        [row.runs, row.running, row.completed, row.failed, row.aborted].map(|count| grouped(count as u64));
    let [time, waiting] = [row.median_elapsed_ms, row.median_waiting_ms]
        .map(|millis| millis.map_or(if row.completed == 0 { "-" } else { "unknown" }.to_owned(), duration_text));
    let (sent, tokens, cost) = (sum(&row.sent_chars, grouped), sum(&row.tokens, grouped), sum(&row.cost_usd, dollars));
    [row.workflow.clone(), runs, running, completed, failed, aborted, time, waiting, sent, tokens, cost]
}

fn sum<T: Copy>(total: &Total<T>, text: fn(T) -> String) -> String {
    total.sum.map_or("unknown".to_owned(), |sum| text(sum) + if total.is_whole { "" } else { "+" })
}
