//! Decides every report and answer of one run, so that it follows the scenario and ends.

use std::collections::HashSet;

use workflow_engine::guided::{Rehearsal, Start, Stop};
use workflow_syntax::variables::{Variables, display};

use crate::Simulator;
use crate::moves::{Act, Game, Move, State, is_only_talk};
use crate::scenario::{Scenario, Subject};
use crate::search::{Outcome, Verdict};

/// A run that is still going after this many reports and answers is taken never to end.
const MAX_MOVES: usize = 2000;

/// What the agent reports and the user answers, in order.
pub struct Route<'r, 'a> {
    pub(crate) simulator: &'r Simulator<'a>,
    pub(crate) start: Start,
    pub(crate) acts: Vec<Act>,
    /// Why the run does not end, if it does not.
    pub(crate) obstacle: Option<String>,
    /// What the scenario says that the run never came to.
    pub(crate) unused: Vec<String>,
}

/// A run so far.
#[derive(Clone)]
struct Journey<'a> {
    state: State<'a>,
    inputs: Variables,
    acts: Vec<Act>,
}

impl<'a> Simulator<'a> {
    /// Fails only if the run cannot start.
    pub fn route(&self, scenario: &Scenario) -> Result<Route<'_, 'a>, String> {
        let game = Game { simulator: self, scenario };
        let mut lead_in = Journey { state: game.unstarted(), inputs: Variables::new(), acts: Vec::new() };
        loop {
            let mut journey = lead_in.clone();
            let obstacle = game.finish(&mut journey).err();
            if journey.state.run.is_none() {
                return Err(obstacle.unwrap_or_default());
            }
            // An answer to a question that the usual run does not ask calls for a run that does.
            let given = game.answers_given(&journey.state);
            let is_better = |_: &State<'a>, _: &Move, after: &State<'a>| match game.answers_given(after) > given {
                true => Verdict::Found,
                false => Verdict::GoOn,
            };
            if given < game.answers_given_at_best()
                && let Outcome::Found(moves) = game.search(&game.unstarted(), is_better)
            {
                lead_in = Journey { state: game.unstarted(), inputs: Variables::new(), acts: Vec::new() };
                moves.into_iter().try_for_each(|step| game.take(&mut lead_in, step))?;
                continue;
            }
            let (start, unused) = (game.start(journey.inputs), game.unused(&journey.state));
            return Ok(Route { simulator: self, start, acts: journey.acts, obstacle, unused });
        }
    }
}

impl<'a> Game<'_, 'a> {
    /// Makes the usual move each time, unless that leads where the run has been already.
    fn finish(&self, journey: &mut Journey<'a>) -> Result<(), String> {
        let place = |state: &State<'a>| (state.run.as_ref().and_then(Rehearsal::position), state.cues_used.clone());
        let is_blocked =
            |state: &State<'a>| state.run.as_ref().is_some_and(|run| matches!(run.stop(), Stop::Blocked(_)));
        let (mut visited, mut inescapable) = (HashSet::new(), HashSet::new());
        for _ in 0..MAX_MOVES {
            let Some(usual) = self.moves(&journey.state).into_iter().next() else {
                return match journey.state.run.as_ref().map(Rehearsal::stop) {
                    Some(Stop::Blocked(reason)) => Err(reason.to_owned()),
                    _ => Ok(()),
                };
            };
            let here = place(&journey.state);
            visited.extend(journey.state.run.is_some().then(|| here.clone()));
            let is_progress = |_: &State<'a>, _: &Move, after: &State<'a>| match visited.contains(&place(after)) {
                true => Verdict::GoOn,
                false => Verdict::Found,
            };
            // Going round a broken activity would hide it.
            let meets_fault = self.make(&journey.state, &usual).map_or(true, |after| is_blocked(&after));
            let is_futile = meets_fault || inescapable.contains(&here);
            let moves = match if is_futile { Outcome::Exhausted } else { self.search(&journey.state, is_progress) } {
                Outcome::Found(moves) => moves,
                Outcome::Exhausted | Outcome::GaveUp => {
                    inescapable.insert(here);
                    vec![usual]
                }
            };
            moves.into_iter().try_for_each(|step| self.take(journey, step))?;
        }
        Err(format!("The run was still going after {MAX_MOVES} turns."))
    }

    fn take(&self, journey: &mut Journey<'a>, step: Move) -> Result<(), String> {
        let stop = journey.state.run.as_ref().map(Rehearsal::stop);
        let is_talk = matches!(stop, Some(Stop::Work { steps, expects }) if is_only_talk(steps, expects));
        journey.state = self.make(&journey.state, &step)?;
        match step.act {
            Act::Start(inputs) => journey.inputs = inputs,
            act => journey.acts.extend((!is_talk).then_some(act)),
        }
        Ok(())
    }

    /// How many of the checkpoints that the scenario answers have been asked.
    fn answers_given(&self, state: &State<'a>) -> usize {
        let cues = self.scenario.cues.iter().zip(&state.cues_used);
        cues.filter(|(cue, used)| matches!(cue.subject, Subject::Checkpoint(_)) && **used > 0).count()
    }

    fn answers_given_at_best(&self) -> usize {
        self.scenario.cues.iter().filter(|cue| matches!(cue.subject, Subject::Checkpoint(_))).count()
    }

    fn unused(&self, state: &State<'a>) -> Vec<String> {
        let cues = self.scenario.cues.iter().zip(&state.cues_used);
        let notes = cues.filter_map(|(cue, used)| {
            let value = display(cue.values.get(*used)?);
            Some(match &cue.subject {
                Subject::Checkpoint(name) => format!("the answer `{value}` to `{}`", name.0),
                Subject::Step(name) => format!("the outputs {value} of step `{}`", name.0),
                Subject::Output(name) => format!("the value `{value}` for `{name}`"),
            })
        });
        notes.collect()
    }
}
