//! What a classic tool checks before it acts.

use workflow_corpus::{Activity, TERMINAL, Workflow};

use crate::change::Change;
use crate::refusal::Refusal;
use crate::sessions;
use crate::settings::ToolSet;

/// Refuses a session that its agent may not step: a guided run, or one that the user has aborted.
pub(super) fn check_steppable(change: &Change<'_>) -> Result<(), Refusal> {
    let run = change.index;
    if change.session().guided.is_none() {
        return sessions::refuse_if_aborted(change.run(), &change.session());
    }
    Err(match change.env.settings.tools {
        ToolSet::Classic => format!(
            "Run {run} needs the guided tools, which this server does not offer. Tell the user that it needs `--tools all`."
        ),
        ToolSet::Guided | ToolSet::All => {
            format!("The server steps run {run} itself. Call advance {{\"run\":\"{run}\"}} for its current turn.")
        }
    }
    .into())
}

pub(super) fn current_activity<'a>(change: &Change<'a>, workflow: &'a Workflow) -> Result<&'a Activity, Refusal> {
    match change.session().current_activity() {
        None => Err("No activity is current. The orchestrator enters one with next_activity.".into()),
        Some(TERMINAL) => Err("The workflow is complete, so there is no activity to work on.".into()),
        Some(id) => Ok(workflow.activity(id)?),
    }
}

pub(super) fn version_warning(change: &Change<'_>, workflow: &Workflow) -> Vec<String> {
    let (started, now) = (&change.session().header.workflow_version, &workflow.summary.version);
    let warning =
        format!("The session is on version {started} of `{}`, whose definition is now version {now}.", workflow.name);
    (started != now).then_some(warning).into_iter().collect()
}
