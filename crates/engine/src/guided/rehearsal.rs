//! A guided run with no turns, ledger or text: only its stepping. It is cheap to copy, so a search can try many ways.
//!
//! It takes one branch at a time, since no result depends on their order.

use std::sync::Arc;

use workflow_corpus::{Loop, Step, Workflow};
use workflow_syntax::variables::Variables;

use crate::change::{Change, Draft, Environment};
use crate::decide::{Start, open_run};
use crate::jobs::Outcome;
use crate::machine::{Branch, Effect, Machine, MachineEvent, Origin, Reason, Wait};
use crate::questions::{self, Decision, Question};
use crate::refusal::Refusal;
use crate::state::{Decider, Run, Session};
use crate::stepping::commands::CommandStep;
use crate::stepping::script::Script;
use crate::stepping::{self, Trail, answers, results, work};
use crate::time::Timestamp;

const INDEX: &str = "DRYRUN";

/// A run that is waiting for a report, an answer or a command's outcome, or has ended.
#[derive(Clone)]
pub struct Rehearsal<'a> {
    run: Run,
    /// As the branch in hand sees it.
    session: Arc<Session>,
    env: Environment<'a>,
    workflow: &'a Workflow,
    trail: Trail,
}

/// What a rehearsal is waiting for.
#[derive(Debug, Clone, Copy)]
pub enum Stop<'r, 'a> {
    /// A report on these technique steps.
    Work {
        steps: &'r [String],
        expects: &'r [String],
    },
    Checkpoint(&'a Step),
    /// The outcome of this command step.
    Command(&'a Step),
    /// The engine's own question, such as about an activity that keeps coming round or does not load.
    Blocked(&'r str),
    Ended,
}

/// Where a run stands, whatever its variables hold and however often a conditional loop has gone round.
/// Positions sort in the order of the workflow's text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    activity: Option<usize>,
    /// For each list of steps under way, in the trunk and then in each branch down to the one in hand: the item of a
    /// `forEach` or the branch's place among its siblings, the step, and its next action.
    frames: Vec<(u64, usize, Option<usize>)>,
    is_working: bool,
    /// At a command, how many fixes it has had, and whether it is being run.
    command: Option<(u64, bool)>,
    /// Asking for a value that a report lacked is a position of its own.
    asked_for: Vec<String>,
    leaving: Option<String>,
    skipped: Vec<String>,
}

impl<'a> Rehearsal<'a> {
    /// What comes with an answer that needs a note.
    pub const NOTE: &'static str = "<note>";

    pub fn start(env: Environment<'a>, workflow: &'a Workflow, start: &Start, folder: &str) -> Result<Self, Refusal> {
        let unopened = Self { run: Run::default(), session: Arc::default(), env, workflow, trail: Trail::new() };
        let start = Start { delegate: Some(false), ..start.clone() };
        unopened.after(|change| open_run(change, &workflow.name, &start, folder))
    }

    /// The run once its work is reported. The outputs are not checked.
    pub fn report(&self, outputs: &Variables) -> Result<Self, Refusal> {
        self.after(|change| match self.effect() {
            Some(Effect::Work(plan)) => work::finish(change, plan, outputs),
            _ => Err("The run is not waiting for a report.".into()),
        })
    }

    pub fn finish_command(&self, outcome: &Outcome) -> Result<Self, Refusal> {
        self.after(|change| match self.effect() {
            Some(Effect::Run(job)) => {
                let step = CommandStep::at(change, job.attempt)?;
                results::record_observed(change, &step, outcome, None)
            }
            _ => Err("The run is not waiting for a command.".into()),
        })
    }

    pub fn answer(&self, option: &str) -> Result<Self, Refusal> {
        self.after(|change| match (self.effect(), Question::of(self.session(), self.workflow)?) {
            (Some(Effect::Ask(reason)), Some(question)) => {
                let note = question.option(option)?.needs_note.then(|| Self::NOTE.to_owned());
                answers::answer(change, &question, reason, &Decision { note, ..Decision::new(option, Decider::User) })
            }
            _ => Err("The run is not waiting for an answer.".into()),
        })
    }

    fn after(&self, act: impl FnOnce(&mut Change<'_>) -> Result<(), Refusal>) -> Result<Self, Refusal> {
        let mut draft = Draft::new(self.run.clone(), Timestamp::default());
        let change = &mut Change::new(&mut draft, INDEX, self.env);
        act(&mut change.in_branch(self.branch().map(|branch| branch.id).unwrap_or_default()))?;
        let trail = stepping::settle(change)?;
        // Stepping never reads these, and every fork would copy them.
        change.emit(MachineEvent::BriefingsCleared);
        let (mut run, _) = draft.into_parts();
        for session in run.sessions.values_mut().map(Arc::make_mut) {
            session.tally = Default::default();
            session.answers = Default::default();
            session.revisions = Default::default();
            session.closed_questions = Default::default();
        }
        let mut after = Self { run, session: Arc::default(), trail, ..*self };
        after.session = after.run.sessions[INDEX].seen_from(after.branch().map(|branch| branch.id).unwrap_or_default());
        Ok(after)
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The forks that led to the branch in hand.
    pub fn origins(&self) -> Vec<Origin> {
        self.machine().zip(self.branch()).map(|(machine, branch)| machine.origins(branch.id)).unwrap_or_default()
    }

    /// The steps that the last move went into.
    pub fn trail(&self) -> &Trail {
        &self.trail
    }

    pub fn stop(&self) -> Stop<'_, 'a> {
        let open = self.session().open_checkpoint();
        match self.effect() {
            Some(Effect::Work(plan)) => Stop::Work { steps: &plan.steps, expects: &plan.expects },
            Some(Effect::Ask(reason)) => {
                match open.and_then(|open| questions::declaration(open, self.workflow).ok()?) {
                    Some((step, _)) if *reason == Reason::Checkpoint => Stop::Checkpoint(step),
                    _ => {
                        Stop::Blocked(open.and_then(|open| open.adhoc.as_ref()).map_or("", |it| fault_in(&it.message)))
                    }
                }
            }
            Some(Effect::Run(job)) => {
                let activity = self.workflow.find_activity(&self.session().header.current_activity);
                let step = activity
                    .and_then(|activity| Script::new(self.workflow, activity).steps.get(job.attempt.step.0).copied());
                step.map_or(Stop::Ended, Stop::Command)
            }
            None => Stop::Ended,
        }
    }

    /// `None` once the run has ended.
    pub fn position(&self) -> Option<Position> {
        let (header, branch) = (&self.session().header, self.branch()?);
        let mut frames = Vec::new();
        for line in self.machine()?.branches() {
            let has_list = [false].into_iter().chain(line.lists.iter().map(|items| !items.is_empty()));
            let own = line.place.frames.iter().zip(has_list);
            frames.extend(line.origin.map(|origin| (origin.ordinal as u64, 0, None)));
            frames.extend(
                own.map(|(frame, has_list)| (if has_list { frame.passes } else { 0 }, frame.step, frame.action)),
            );
            // Its place is already past the step that forked, but all that follows that step must sort later.
            if let Some(last) = frames.last_mut().filter(|_| line.wait == Wait::Join) {
                last.1 -= 1;
            }
        }
        Some(Position {
            activity: self.workflow.place_of(&header.current_activity),
            frames,
            is_working: matches!(branch.wait, Wait::Report(_)),
            command: match &branch.wait {
                Wait::Job(job) => Some((job.attempt.fixes, true)),
                Wait::Report(plan) => plan.then.attempt().map(|attempt| (attempt.fixes, false)),
                Wait::Answer { reason: Reason::Command(attempt), .. } => Some((attempt.fixes, false)),
                _ => None,
            },
            asked_for: if let Wait::Report(plan) = &branch.wait { plan.asks_for.clone() } else { Vec::new() },
            leaving: branch.place.leaving.clone(),
            skipped: header.skipped_activities.clone(),
        })
    }

    /// Each loop under way, outermost first, with the passes that it has finished.
    pub fn loops(&self) -> Vec<(&'a Loop, u64)> {
        let activity = self.workflow.find_activity(&self.session().header.current_activity);
        let (Some(activity), Some(machine)) = (activity, self.machine()) else { return Vec::new() };
        let (script, mut loops) = (Script::new(self.workflow, activity), Vec::new());
        for branch in machine.branches().iter().filter(|branch| branch.wait != Wait::Ended) {
            let (open, _) = script.of_branch(machine, branch.id).locate(&branch.place.frames);
            let passes = open.into_iter().zip(&branch.place.frames[1..]);
            loops.extend(passes.filter_map(|(step, frame)| Some((step.as_loop()?, frame.passes))));
        }
        loops
    }

    fn machine(&self) -> Option<&Machine> {
        self.run.session(INDEX)?.guided.as_deref()
    }

    fn effect(&self) -> Option<Effect<'_>> {
        self.branch()?.effect()
    }

    /// The only one that is not waiting for another.
    fn branch(&self) -> Option<&Branch> {
        self.machine()?.branches().last().map(AsRef::as_ref).filter(|branch| branch.wait != Wait::Ended)
    }
}

/// The engine's question less its last line, if that says how to take up the run again, since there is no such run.
fn fault_in(question: &str) -> &str {
    question.rsplit_once('\n').filter(|(_, advice)| advice.contains(INDEX)).map_or(question, |(fault, _)| fault)
}
