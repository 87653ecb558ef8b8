//! A guided run with no turns, ledger or text: only its stepping. It is cheap to fork, so a search can try many ways.

use workflow_corpus::{Step, Workflow};
use workflow_syntax::variables::Variables;

use super::stepper::Stepper;
use super::{Phase, Reason, Start};
use crate::checkpoint::Decision;
use crate::{Call, Decider, Draft, Environment, Refusal, Run, Session, Timestamp};

const INDEX: &str = "DRYRUN";

/// Activities, each with the steps that the run went into there, by their places in document order.
pub type Trail = Vec<(String, Vec<usize>)>;

/// A run that is waiting for a report or an answer, or has ended.
#[derive(Clone)]
pub struct Rehearsal<'a> {
    run: Run,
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
    /// The engine's own question, about an activity that keeps coming round or does not load.
    Blocked(&'r str),
    Ended,
}

/// Where a run stands, whatever its variables hold and however often a conditional loop has gone round.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Position {
    activity: String,
    /// For each list of steps under way: the step, its next action, and the item of a `forEach`.
    frames: Vec<(usize, Option<usize>, u64)>,
    is_working: bool,
    leaving: Option<String>,
    skipped: Vec<String>,
}

impl<'a> Rehearsal<'a> {
    pub fn start(env: Environment<'a>, workflow: &'a Workflow, start: &Start, folder: &str) -> Result<Self, Refusal> {
        let unopened = Self { run: Run::default(), env, workflow, trail: Trail::new() };
        unopened.after(|call| call.open_run(&workflow.name, start, folder)?.rehearse(|_| Ok(())))
    }

    /// The run once its work is reported. The outputs are not checked.
    pub fn report(&self, outputs: &Variables) -> Result<Self, Refusal> {
        self.after(|call| {
            call.stepper()?.rehearse(|stepper| {
                if let Phase::Working(plan) = stepper.state.phase.clone() {
                    stepper.finish_turn(&plan, Some(outputs));
                }
                Ok(())
            })
        })
    }

    pub fn answer(&self, option: &str) -> Result<Self, Refusal> {
        self.after(|call| call.stepper()?.rehearse(|stepper| stepper.resolve(Decision::new(option, Decider::User))))
    }

    fn after(&self, act: impl FnOnce(&mut Call<'_>) -> Result<(), Refusal>) -> Result<Self, Refusal> {
        let mut draft = Draft::new(self.run.clone(), Timestamp::default());
        draft.trail = Some(Trail::new());
        act(&mut Call::new(&mut draft, INDEX, self.env))?;
        let trail = draft.trail.take().unwrap_or_default();
        Ok(Self { run: draft.into_parts().0, trail, ..*self })
    }

    pub fn session(&self) -> &Session {
        &self.run.sessions[INDEX]
    }

    /// The steps that the last move went into.
    pub fn trail(&self) -> &Trail {
        &self.trail
    }

    pub fn stop(&self) -> Stop<'_, 'a> {
        let open = self.session().open_checkpoint();
        match self.session().guided.as_ref().map(|guided| &guided.phase) {
            Some(Phase::Working(plan)) => Stop::Work { steps: &plan.steps, expects: &plan.expects },
            Some(Phase::Asking(reason)) => match open.and_then(|open| open.definition(self.workflow).ok()?) {
                Some((step, _)) if *reason == Reason::Checkpoint => Stop::Checkpoint(step),
                _ => Stop::Blocked(open.and_then(|open| open.adhoc.as_ref()).map_or("", |adhoc| &adhoc.message)),
            },
            _ => Stop::Ended,
        }
    }

    /// `None` once the run has ended.
    pub fn position(&self) -> Option<Position> {
        let (header, guided) = (&self.session().header, self.session().guided.as_ref()?);
        let place = match &guided.phase {
            Phase::Working(plan) => &plan.after,
            Phase::Asking(_) => &guided.place,
            _ => return None,
        };
        let frames = place.frames.iter().map(|frame| {
            let item = if frame.items.is_empty() { 0 } else { frame.passes };
            (frame.step, frame.action, item)
        });
        Some(Position {
            activity: header.current_activity.clone(),
            frames: frames.collect(),
            is_working: matches!(guided.phase, Phase::Working(_)),
            leaving: place.leaving.clone(),
            skipped: header.skipped_activities.clone(),
        })
    }
}

impl Stepper<'_, '_> {
    fn rehearse(mut self, act: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<(), Refusal> {
        act(&mut self)?;
        self.settle()?;
        self.state.news.clear();
        self.save();
        Ok(())
    }
}
