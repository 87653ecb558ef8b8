//! The actions that take several runs.

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use workflow_service::{Failure, Service};
use workflow_store::runs::{Blame, Resealed};

use crate::commands::{Outcome, Printout, print_json};

/// One that is refused does not stop the rest. If the store fails, it would for them too.
pub(super) fn each(
    names: &[String],
    as_json: bool,
    out: &mut dyn Write,
    act: impl Fn(&str) -> Result<Printout, Failure>,
) -> Result<Outcome> {
    if let [only] = names {
        return Printout::or_refusal(act(only), as_json, out);
    }
    let (mut done, mut refused, mut fault) = (Vec::new(), Vec::new(), None);
    for name in names {
        match act(name) {
            Ok(printout) if as_json => done.push(printout.json),
            Err(failure) if failure.blame() == Blame::Server => {
                fault = Some(failure);
                break;
            }
            result => {
                refused.extend(result.as_ref().err().map(|error| json!({ "run": name, "error": error.to_string() })));
                Printout::or_refusal(result, false, out)?;
            }
        }
    }
    if as_json {
        print_json(out, &json!({ "runs": done, "refused": refused }))?;
    }
    match fault {
        Some(fault) => Printout::or_refusal(Err(fault), as_json, out),
        None => Ok(if refused.is_empty() { Outcome::Success } else { Outcome::Failure }),
    }
}

pub(super) fn abort(service: &Service, run: &str) -> Result<Printout, Failure> {
    service.abort(run)?;
    Ok(Printout {
        json: json!({ "run": run, "status": "aborted" }),
        text: format!("Aborted run {run}. Its files stay."),
    })
}

pub(super) fn reseal(service: &Service, name: &str, may_go_back: bool) -> Result<Printout, Failure> {
    let folder = service.folder_named(name)?;
    let Resealed { run, copy } = service.runs()?.reseal(&folder, may_go_back)?;
    let folders = &service.world.folders;
    let (folder, copy) = (folders.present(&folder), copy.map(|copy| folders.present(&copy)));
    let kept = copy.as_ref().map(|copy| format!(" The run as it was is kept as {copy}")).unwrap_or_default();
    let text = format!("Sealed session.json in {folder}. Run {run} goes on from it.{kept}");
    Ok(Printout { json: json!({ "run": run, "folder": folder, "copy": copy }), text })
}
