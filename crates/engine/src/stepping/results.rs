//! Judges how a command ended, and records that as its result.

use serde_json::{Value, json};
use workflow_syntax::ContentHash;

use super::boundary;
use super::commands::CommandStep;
use crate::change::Change;
use crate::evidence::Documents;
use crate::jobs::{Ending, Outcome};
use crate::json::byte_size;
use crate::machine::{BranchId, CommandEvent, CommandFinding, Finding, Next, Pass};
use crate::refusal::Refusal;
use crate::state::{History, Session, Source, StepMark};
use crate::time::duration_text;
use crate::{evidence, variables};

const TEXT_CHARS: usize = 120;
/// Every snapshot carries the passes, so a check whose result is larger than this is run again instead.
const MAX_KEPT_RESULT_BYTES: usize = 32 << 10;

/// `files_before` is the mark of the files that a check began on.
pub(crate) fn record_observed(
    change: &mut Change<'_>,
    step: &CommandStep<'_>,
    outcome: &Outcome,
    files_before: Option<&str>,
) -> Result<(), Refusal> {
    let mut finding = judge(change, step, &outcome.ending)?;
    finding.were_files_changing = files_before.is_some() && files_before != finding.files.as_deref();
    let result = result_of(outcome, &finding);
    if let Some(files) = files_before.filter(|_| finding.is_ok && byte_size(&result) <= MAX_KEPT_RESULT_BYTES) {
        let inputs = inputs_digest(change, step, files)?;
        change.emit(CommandEvent::Passed(Pass { inputs, result: result.clone() }));
    }
    record(change, step, finding, result);
    Ok(())
}

/// The agent ran the command, and says that it ended so.
pub(crate) fn record_reported(change: &mut Change<'_>, step: &CommandStep<'_>, exit_code: i32) -> Result<(), Refusal> {
    void_passes(change, step)?;
    let outcome = Outcome::silent(Ending::Exited(exit_code));
    let finding = CommandFinding { is_observed: false, ..judge(change, step, &outcome.ending)? };
    let result = result_of(&outcome, &finding);
    record(change, step, finding, result);
    Ok(())
}

/// Takes the result of an earlier pass of this check on these files, if there is one.
pub(crate) fn reuse_pass(
    change: &mut Change<'_>,
    step: &CommandStep<'_>,
    files: Option<&str>,
) -> Result<bool, Refusal> {
    let Some(files) = files else { return Ok(false) };
    let (inputs, machine) = (inputs_digest(change, step, files)?, change.machine()?);
    let Some(Pass { result, .. }) = machine.commands.passes.iter().find(|pass| pass.inputs == inputs) else {
        return Ok(false);
    };
    let exit_code = result["exit_code"].as_i64().unwrap_or_default() as i32;
    let mut finding = judge(change, step, &Ending::Exited(exit_code))?;
    finding.verdict += " on these same files earlier, and was not run again";
    record(change, step, finding, result.clone());
    Ok(true)
}

/// Until its outcome is in, an earlier result must not stand for a command. If none ever comes, this is what is shown.
pub(crate) fn record_start(change: &mut Change<'_>, step: &CommandStep<'_>) -> Result<(), Refusal> {
    void_passes(change, step)?;
    let finding = finding_for(change, step, "began, and has not been seen to finish".to_owned())?;
    change.emit(Finding::Command(finding));
    Ok(())
}

fn void_passes(change: &mut Change<'_>, step: &CommandStep<'_>) -> Result<(), Refusal> {
    if !step.is_check() && !change.machine()?.commands.passes.is_empty() {
        change.emit(CommandEvent::PassesVoided);
    }
    Ok(())
}

/// The step's latest result in the branch.
pub fn last_finding<'s>(session: &'s Session, branch: BranchId, step: &str) -> Option<&'s CommandFinding> {
    session.guided.as_ref()?.findings.commands.iter().rfind(|finding| finding.step == step && finding.branch == branch)
}

fn record(change: &mut Change<'_>, step: &CommandStep<'_>, finding: CommandFinding, mut result: Value) {
    let mut after = (*change.session().variables).clone();
    after.insert(step.command.result.clone(), result.clone());
    // The command has run, so its result cannot be refused. The log still has what is dropped.
    if variables::within_limits(&after).is_err() {
        result["json"] = Value::Null;
    }
    variables::assign(change, step.workflow, &step.command.result, result, Source::Command);
    change.emit(History::StepCompleted(StepMark { step_id: step.step.id.clone(), agent_id: None }));
    let next =
        if finding.is_ok { Next::Walk } else { Next::Failed { attempt: step.attempt, may_fix: finding.has_started } };
    change.emit(Finding::Command(finding));
    boundary::go(change, next);
}

fn judge(change: &Change<'_>, step: &CommandStep<'_>, ending: &Ending) -> Result<CommandFinding, Refusal> {
    let (is_ok, verdict) = match (ending, step.command.expects_failure) {
        (Ending::Exited(0), false) => (true, "passed".to_owned()),
        (Ending::Exited(0), true) => (false, "succeeded, but was expected to fail".to_owned()),
        (Ending::Exited(126), _) => (false, "failed with exit code 126 (a program could not be run)".to_owned()),
        (Ending::Exited(127), _) => (false, "failed with exit code 127 (a program was not found)".to_owned()),
        // This is how a shell reports that a program which it ran was ended by a signal.
        (Ending::Exited(code @ 129..=192), true) => (false, format!("was ended by signal {}", code - 128)),
        (Ending::Exited(code), true) => (true, format!("failed as expected, with exit code {code}")),
        (Ending::Exited(code), false) => (false, format!("failed with exit code {code}")),
        (Ending::Signalled(signal), _) => (false, format!("was ended by signal {signal}")),
        (Ending::TimedOut, _) => (false, format!("timed out after {}", duration_text(step.command.timeout_millis))),
        (Ending::NotStarted(reason), _) => (false, format!("could not start: {}", reason.trim_end_matches('.'))),
    };
    let has_started = !matches!(ending, Ending::NotStarted(_));
    Ok(CommandFinding { is_ok, has_started, files: change.env.site.files(), ..finding_for(change, step, verdict)? })
}

fn finding_for(change: &Change<'_>, step: &CommandStep<'_>, verdict: String) -> Result<CommandFinding, Refusal> {
    Ok(CommandFinding {
        activity: change.session().header.current_activity.clone(),
        step: step.step.id.clone(),
        branch: change.branch,
        text: evidence::one_line(step.text(change)?.trim(), TEXT_CHARS),
        verdict,
        is_ok: false,
        is_observed: true,
        has_started: true,
        files: None,
        were_files_changing: false,
    })
}

fn result_of(outcome: &Outcome, finding: &CommandFinding) -> Value {
    let exit_code = if let Ending::Exited(code) = outcome.ending { Some(code) } else { None };
    let output = if let Ending::NotStarted(reason) = &outcome.ending { reason } else { &outcome.output };
    json!({
        "ok": finding.is_ok,
        "exit_code": exit_code,
        "output": output,
        "log": outcome.log,
        "json": outcome.json,
        "observed": finding.is_observed,
    })
}

fn inputs_digest(change: &Change<'_>, step: &CommandStep<'_>, files: &str) -> Result<ContentHash, Refusal> {
    let order = step.order(change)?;
    let texts: Vec<_> = order.env.iter().map(|(_, value)| value.as_str()).chain([order.text.as_str()]).collect();
    // The mark leaves out the planning folder, which a check may well be about.
    let documents = Documents::of(change).named_in(&texts);
    Ok(ContentHash::of(["pass", &json!([order.text, order.env, order.expects_failure, files, documents]).to_string()]))
}
