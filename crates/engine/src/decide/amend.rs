//! `amend_run`: the user says something in mid-run, sends the run back, or cancels it.

use serde::Deserialize;
use serde_json::json;

use super::{control, report, turns};
use crate::change::Change;
use crate::machine::{AgentId, MachineEvent, Note};
use crate::refusal::Refusal;
use crate::sessions;
use crate::state::Status;
use crate::stepping::{answers, going_back};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Amend {
    pub agent: Option<String>,
    pub note: String,
    pub back_to: Option<String>,
    pub cancel: bool,
    pub cursor: Option<String>,
}

pub(super) fn amend(change: &mut Change<'_>, agent: AgentId, request: &Amend) -> Result<(), Refusal> {
    let back_to = request.back_to.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let digest = report::digest(json!([request.note, back_to, request.cancel]));
    if change.machine()?.amendment_digest == Some(digest) {
        return turns::repeat(change, agent);
    }
    check(change, request, back_to.is_some())?;
    let target = back_to.map(|name| going_back::find(change, name)).transpose()?;
    record_note(change, &request.note);
    if request.cancel {
        sessions::abort_with_notice(change);
    }
    if let Some(target) = &target {
        control::send_back(change, target)?;
    }
    change.emit(MachineEvent::Amended(digest));
    // A dispatch outlives any move of the run but this one, whose worker it names.
    if target.is_some() { turns::issue(change, agent) } else { turns::repeat(change, agent) }
}

fn check(change: &Change<'_>, request: &Amend, goes_back: bool) -> Result<(), Refusal> {
    if request.note.trim().is_empty() {
        return Err("`note` is empty. Call amend_run again with what the user said, in their words.".into());
    }
    if request.cancel && goes_back {
        return Err("Pass `back_to` to go back or `cancel` to end the run, not both.".into());
    }
    let (run, session) = (change.run(), change.session());
    let status = session.header.status;
    // The user may well want a failed run to try again, unless one above it has stopped too.
    if let Some(held_to) = if status == Status::Failed { run.ancestors(&session).next() } else { Some(&session) } {
        sessions::refuse_if_aborted(run, held_to)?;
    }
    if status != Status::Running && !goes_back {
        let advice = "To take it up again, call amend_run with `back_to`. For new work, call start_run.";
        return Err(format!("Run {} has {}, so nothing was changed. {advice}", change.index, status.name()).into());
    }
    Ok(())
}

pub(super) fn record_note(change: &mut Change<'_>, text: &str) {
    answers::note(change, &Note { text: text.to_owned(), checkpoint: None });
    change.count();
}
