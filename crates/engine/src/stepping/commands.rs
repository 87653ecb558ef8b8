//! A command step, from when the branch reaches it: who runs it, and what follows a failure.

use workflow_corpus::{Command, CommandSource, OnFail, Purpose, Step, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, lookup};

use super::asking::{self, CONTINUE, RETRY};
use super::consent::{self, Runner};
use super::script::Script;
use super::{boundary, files, results};
use crate::change::Change;
use crate::jobs::{Ending, Order, Outcome};
use crate::machine::{Attempt, Commands, Item, Job, MachineEvent, Next, Plan, Reason, Wait};
use crate::refusal::Refusal;
use crate::{evidence, questions, sessions, variables};

/// How much of a failed command's output the user is shown with the question.
const LINES_SHOWN: usize = 12;
const LINE_CHARS: usize = 200;

pub(crate) struct CommandStep<'a> {
    pub(crate) workflow: &'a Workflow,
    pub(crate) step: &'a Step,
    pub(crate) command: &'a Command,
    pub(crate) attempt: Attempt,
}

impl<'a> CommandStep<'a> {
    pub(crate) fn at(change: &Change<'a>, attempt: Attempt) -> Result<Self, Refusal> {
        let script = Script::current(change)?;
        let found = script.steps.get(attempt.step.0).and_then(|step| Some((*step, step.command()?)));
        let (step, command) = found.ok_or("The command that the run is at is no longer defined.")?;
        Ok(Self { workflow: script.workflow, step, command, attempt })
    }

    pub(crate) fn is_check(&self) -> bool {
        self.command.purpose == Purpose::Check
    }

    pub(crate) fn text(&self, change: &Change<'_>) -> Result<String, Refusal> {
        Ok(text_of(self.command, &change.machine()?.commands).unwrap_or_default().to_owned())
    }

    pub(crate) fn order(&self, change: &Change<'_>) -> Result<Order, Refusal> {
        Ok(Order {
            branch: change.branch,
            step: self.step.id.clone(),
            passes: Script::current(change)?.passes(),
            text: self.text(change)?,
            env: filled_env(self.workflow, self.command, &change.session().variables),
            timeout_millis: self.command.timeout_millis,
            expects_failure: self.command.expects_failure,
        })
    }

    /// The long format would leave the reference in, and the command would act on the wrong thing.
    fn missing_value(&self, variables: &Variables) -> Option<String> {
        self.command.env.iter().filter(|_| !self.workflow.is_short()).find_map(|(name, text)| {
            let mut paths = template::placeholders(text).map(|(_, path)| path);
            let path = paths.find(|path| lookup(variables, path).is_none_or(|value| value.is_null()))?;
            Some(format!("{name} in its `env` needs `{path}`, which has no value"))
        })
    }

    pub(crate) fn ask_interrupted(&self, change: &mut Change<'_>) -> Result<(), Refusal> {
        let message = format!(
            "The server stopped while step `{}` was running, so it is not known how far this command got:\n\n{}",
            self.step.id,
            consent::quoted(&self.text(change)?)
        );
        variables::lapse(change, self.workflow, &self.command.result);
        let options = [(RETRY, "Run it again"), (CONTINUE, "Go on without running it again")];
        asking::ask(change, &self.step.id, message, &options, Reason::Command(self.attempt))
    }

    fn ask_failed(&self, change: &mut Change<'_>, sentence: &str, has_started: bool) -> Result<(), Refusal> {
        let session = change.session();
        let output = session.variables.get(&self.command.result).and_then(|result| result["output"].as_str());
        let lines: Vec<_> = output.filter(|_| has_started).unwrap_or_default().trim_end().lines().collect();
        let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].iter();
        let last: String = last.map(|line| format!("\n    {}", evidence::one_line(line, LINE_CHARS))).collect();
        let output = if last.is_empty() { last } else { format!(" Its output ends:\n{last}") };
        let options = [(RETRY, "Try again"), (CONTINUE, "Go on although it failed")];
        asking::ask(change, &self.step.id, format!("{sentence}{output}"), &options, Reason::Command(self.attempt))
    }
}

/// `None` for a project command that the project lacks.
pub(crate) fn text_of<'t>(command: &'t Command, commands: &'t Commands) -> Option<&'t str> {
    match &command.source {
        CommandSource::Text(text) => Some(text),
        CommandSource::Project { name, .. } => commands.project.get(name)?.text.as_deref(),
    }
}

pub(crate) fn filled_env(workflow: &Workflow, command: &Command, variables: &Variables) -> Vec<(String, String)> {
    command.env.iter().map(|(name, text)| (name.clone(), workflow.fill(text, variables))).collect()
}

/// The output in which an agent that ran the step's command says how it ended.
pub(crate) fn exit_code_output(step: &Step) -> String {
    format!("{}_exit_code", step.id.replace('-', "_"))
}

pub(super) fn reach(change: &mut Change<'_>, attempt: Attempt) -> Result<(), Refusal> {
    let step = CommandStep::at(change, attempt)?;
    let again = Next::Command(attempt);
    match (consent::runner_of(change, step.command)?, step.missing_value(&change.session().variables)) {
        (Runner::Unknown, _) => {
            let mut plan = Plan { then: again, ..Plan::default() };
            consent::add_proposals(change, &mut plan)?;
            change.emit(MachineEvent::Waiting(Wait::Report(plan)));
        }
        (Runner::Undecided, _) => consent::decide(change, Some(step.step), again)?,
        (Runner::Nobody { is_agreed }, _) => skip(change, &step, is_agreed)?,
        (_, Some(fault)) => results::record_observed(change, &step, &Outcome::silent(Ending::NotStarted(fault)), None)?,
        (Runner::Server, None) => {
            change.emit(MachineEvent::Waiting(Wait::Job(Job { attempt, lease: None, starts: 0 })))
        }
        (Runner::Agent, None) => change.emit(MachineEvent::Waiting(Wait::Report(Plan {
            items: vec![Item::Run(attempt)],
            steps: vec![step.step.id.clone()],
            expects: vec![exit_code_output(step.step)],
            ..Plan::default()
        }))),
    }
    Ok(())
}

fn skip(change: &mut Change<'_>, step: &CommandStep<'_>, is_agreed: bool) -> Result<(), Refusal> {
    let source = if is_agreed { "" } else { ", as reported by the agent" };
    let remark = format!("Step `{}` was skipped: the project has no such command{source}.", step.step.id);
    evidence::remark(change, step.attempt.step, remark)?;
    variables::lapse(change, step.workflow, &step.command.result);
    boundary::go(change, Next::Walk);
    Ok(())
}

/// A fix while any are left, and then what `on_fail` says.
pub(super) fn follow_failure(change: &mut Change<'_>, attempt: Attempt, may_fix: bool) -> Result<(), Refusal> {
    let step = CommandStep::at(change, attempt)?;
    let (id, command) = (&step.step.id, step.command);
    let finding = results::last_finding(&change.session(), change.branch, id).cloned();
    let finding = finding.ok_or("The command's result is not on record.")?;
    if may_fix && command.fix.is_some() && attempt.fixes < command.max_fixes {
        let mut plan = Plan {
            items: vec![Item::Fix(attempt)],
            steps: vec![format!("{id}-fix")],
            then: Next::Command(Attempt { fixes: attempt.fixes + 1, ..attempt }),
            ..Plan::default()
        };
        files::watch(change, &Script::current(change)?, &mut plan);
        change.emit(MachineEvent::Waiting(Wait::Report(plan)));
        return Ok(());
    }
    let fixes = match attempt.fixes {
        0 => String::new(),
        1 => ", after 1 fix".to_owned(),
        count => format!(", after {count} fixes"),
    };
    let sentence = format!("Step `{id}` {}{fixes}.", finding.verdict);
    match command.on_fail {
        OnFail::Continue => go_past(change, attempt),
        OnFail::Ask if !questions::is_run_unattended(change) => step.ask_failed(change, &sentence, finding.has_started),
        OnFail::Ask | OnFail::Fail => {
            sessions::fail(change, sentence);
            Ok(())
        }
    }
}

/// Goes on from a command that has not passed.
pub(super) fn go_past(change: &mut Change<'_>, attempt: Attempt) -> Result<(), Refusal> {
    // Only a step's last result is shown, so a later pass of the loop would hide this one.
    let step = CommandStep::at(change, attempt)?.step;
    if Script::current(change)?.loop_round(step).is_some() {
        let id = &step.id;
        evidence::remark(
            change,
            attempt.step,
            format!("The loop went on at least once without `{id}` having passed."),
        )?;
    }
    boundary::go(change, Next::Walk);
    Ok(())
}
