use serde_json::json;
use workflow_engine::Timestamp;
use workflow_insight::report::grouped;
use workflow_service::{Failure, Service};

use crate::commands::figures::counted;
use crate::commands::{Printout, warn_of};
use crate::terminal::table;

const UNITS: [(&str, i64); 5] = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 7 * 86_400)];

/// In milliseconds.
pub(super) fn age(text: &str) -> Result<i64, String> {
    let millis = UNITS.iter().find_map(|(unit, seconds)| {
        Some(i64::from(text.trim().strip_suffix(unit)?.parse::<u32>().ok()?) * seconds * 1000)
    });
    millis.ok_or_else(|| "write a whole number and then s, m (minutes), h, d or w, as in 30d".to_owned())
}

pub(super) fn prune(service: &Service, age_millis: i64, is_dry_run: bool) -> Result<Printout, Failure> {
    let pruned = service.runs()?.prune(Timestamp(service.now().0 - age_millis), is_dry_run)?;
    let rows = pruned.runs.iter().map(|run| [&run.index, &run.workflow, &run.status, &run.slug].map(String::clone));
    let what = format!(
        "{} and {} of the definitions",
        counted(pruned.runs.len(), "ended run"),
        counted(pruned.definitions, "unused version")
    );
    let [before, after] = [pruned.bytes_before, pruned.bytes_after].map(|bytes| grouped(bytes >> 10));
    let summary = match is_dry_run {
        true => format!("Would remove {what}. Nothing was changed."),
        false => format!("Removed {what}. The journal went from {before} to {after} KiB. Planning folders stay."),
    };
    let json = json!({
        "dry_run": is_dry_run,
        "runs": pruned.runs,
        "definitions": pruned.definitions,
        "unreadable": warn_of(&pruned.faults),
        "bytes_before": pruned.bytes_before,
        "bytes_after": pruned.bytes_after,
    });
    Ok(Printout { json, text: format!("{}\n\n{summary}", table(rows, usize::MAX)).trim_start().to_owned() })
}
