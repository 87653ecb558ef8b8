//! A person changes a run's course between its questions. Doing the same twice, before the run has moved, is doing it once.

use indexmap::IndexSet;
use serde_json::json;
use workflow_syntax::ContentHash;

use crate::change::Change;
use crate::decide::{Command, execute};
use crate::machine::{MachineEvent, Note};
use crate::person;
use crate::refusal::Refusal;
use crate::state::Status;
use crate::stepping::{answers, going_back};

#[derive(Debug, Clone, Copy)]
pub enum Steering<'a> {
    /// The run goes on as it is, with the note.
    Note,
    /// To one of the [`ways_back`].
    Back(&'a str),
    Stop,
}

/// `note` may be blank, unless it is all that there is to do.
pub fn steer(change: &mut Change<'_>, steering: Steering<'_>, note: &str) -> Result<(), Refusal> {
    let (session, note) = (change.session(), note.trim());
    let Some(machine) = &session.guided else { return steer_classic(change, steering, note) };
    let digest = |seq: u64| ContentHash::of(["steering", &json!([format!("{steering:?}"), note, seq]).to_string()]);
    if machine.amendment_digest == Some(digest(session.header.seq)) {
        return Ok(());
    }
    let status = session.header.status;
    match steering {
        Steering::Back(_) => person::refuse_under_stopped(change)?,
        _ if status != Status::Running => return Err(Refusal::Ended { run: session.index.clone(), status }),
        Steering::Note if note.is_empty() => return Err("The note is empty. Write what the agent should know.".into()),
        Steering::Note | Steering::Stop => {}
    }
    if !note.is_empty() {
        answers::note(change, &Note { text: note.to_owned(), checkpoint: None });
        change.count();
    }
    match steering {
        Steering::Note => {}
        Steering::Back(name) if going_back::find(change, name).is_err() => {
            return Err("The run can no longer go back to that step. Choose another.".into());
        }
        Steering::Back(name) => execute(change, Command::GoBack(name))?,
        Steering::Stop => person::abort(change)?,
    }
    change.emit(MachineEvent::Amended(digest(change.session().header.seq)));
    Ok(())
}

fn steer_classic(change: &mut Change<'_>, steering: Steering<'_>, note: &str) -> Result<(), Refusal> {
    match steering {
        Steering::Back(activity) if note.is_empty() => person::redo(change, activity),
        Steering::Stop if note.is_empty() && change.session().header.status == Status::Aborted => Ok(()),
        Steering::Stop if note.is_empty() => person::abort(change),
        _ => Err("A classic session takes a note only with an answer. Tell its agent yourself.".into()),
    }
}

/// The activities and steps that a run can be sent back to, earliest first.
pub fn ways_back(change: &Change<'_>) -> Vec<String> {
    let session = change.session();
    let (Some(machine), Ok(workflow)) = (&session.guided, change.workflow()) else {
        return session.finished_activities();
    };
    let mut names = IndexSet::new();
    for id in session.tally.route().into_iter().filter(|id| !machine.findings.passed_over.iter().any(|it| it == id)) {
        names.insert(id);
        let (Some(activity), Some(reached)) = (workflow.find_activity(id), session.tally.reached.get(id)) else {
            continue;
        };
        // To go back to the first step is to go back to the activity.
        let steps = activity.steps.iter().skip(1).map(|step| step.id.as_str());
        names.extend(steps.filter(|step| reached.contains(*step)));
    }
    names.into_iter().filter(|name| going_back::find(change, name).is_ok()).map(str::to_owned).collect()
}
