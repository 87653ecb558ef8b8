//! A guided run with no turns, ledger or text: only its stepping. It is cheap to fork, so a search can try many ways.

use std::sync::Arc;

use workflow_corpus::{Loop, Step, Workflow};
use workflow_syntax::variables::Variables;

use super::stepper::Stepper;
use super::{Phase, Place, Reason, Start};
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
/// Positions sort in the order of the workflow's text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    activity: Option<usize>,
    /// For each list of steps under way: the item of a `forEach`, the step, and its next action.
    frames: Vec<(u64, usize, Option<usize>)>,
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
                    stepper.finish_turn(&plan, outputs);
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
        let (mut run, _) = draft.into_parts();
        // Stepping never reads these, and every fork would copy them.
        for session in run.sessions.values_mut().map(Arc::make_mut) {
            (session.tally, session.answers, session.revisions) = Default::default();
        }
        Ok(Self { run, trail, ..*self })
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
        let (header, place) = (&self.session().header, self.place()?);
        let frames = place.frames.iter().map(|frame| {
            let item = if frame.items.is_empty() { 0 } else { frame.passes };
            (item, frame.step, frame.action)
        });
        Some(Position {
            activity: self.workflow.activities.iter().position(|activity| activity.id == header.current_activity),
            frames: frames.collect(),
            is_working: matches!(self.stop(), Stop::Work { .. }),
            leaving: place.leaving.clone(),
            skipped: header.skipped_activities.clone(),
        })
    }

    /// Each loop under way, outermost first, with the passes that it has finished.
    pub fn loops(&self) -> Vec<(&'a Loop, u64)> {
        let activity = self.workflow.find_activity(&self.session().header.current_activity);
        let mut steps = activity.map_or(&[][..], |activity| &activity.steps);
        let loops = self.place().into_iter().flat_map(|place| place.frames.windows(2)).map_while(|frames| {
            let repeat = steps.get(frames[0].step)?.as_loop()?;
            steps = &repeat.steps;
            Some((repeat, frames[1].passes))
        });
        loops.collect()
    }

    fn place(&self) -> Option<&Place> {
        let guided = self.session().guided.as_ref()?;
        match &guided.phase {
            Phase::Working(plan) => Some(&plan.after),
            Phase::Asking(_) => Some(&guided.place),
            _ => None,
        }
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
