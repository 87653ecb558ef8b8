//! Decides every report and answer of one run, so that it follows the scenario and ends.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use workflow_engine::guided::{Rehearsal, Start, Stop};
use workflow_syntax::variables::{Variables, display};

use crate::Simulator;
use crate::acts::Lineage;
use crate::commands::failed_step;
use crate::moves::{Act, Game, Move, Purpose, State, is_only_talk};
use crate::omissions::StepIds;
use crate::scenario::{Scenario, Subject};
use crate::search::{Method, Outcome, Verdict};

/// A run that is still going after this many reports and answers is taken never to end.
const MAX_MOVES: usize = 2000;
/// Or, in a workflow too long for that, after this many for each step.
const MAX_MOVES_PER_STEP: usize = 4;

/// What the agent reports, the user answers and the commands come to, in order.
pub struct Route<'r, 'a> {
    pub(crate) simulator: &'r Simulator<'a>,
    pub(crate) start: Start,
    pub(crate) acts: Vec<(Lineage, Act)>,
    pub(crate) entered: StepIds,
    /// Why the run does not end, if it does not.
    pub(crate) obstacle: Option<String>,
    /// What the scenario says that the run never came to.
    pub unused: Vec<String>,
}

/// A run so far.
#[derive(Clone)]
struct Journey<'a> {
    state: State<'a>,
    inputs: Variables,
    acts: Vec<(Lineage, Act)>,
    entered: StepIds,
}

impl<'a> Simulator<'a> {
    /// Fails only if the run cannot start.
    pub fn route(&self, scenario: &Scenario) -> Result<Route<'_, 'a>, String> {
        let game = Game { simulator: self, scenario, purpose: Purpose::Route };
        let mut lead_in = game.new_journey();
        loop {
            let mut journey = lead_in.clone();
            let obstacle = game.finish(&mut journey).err();
            if journey.state.run.is_none() {
                return Err(obstacle.unwrap_or_default());
            }
            // An answer to a question that the usual run does not ask calls for a run that does.
            if let Some(moves) = game.way_to_more_answers(&journey.state) {
                lead_in = game.new_journey();
                moves.into_iter().try_for_each(|step| game.take(&mut lead_in, step))?;
                continue;
            }
            let (start, unused) = (game.start(journey.inputs), game.unused(&journey.state));
            return Ok(Route {
                simulator: self,
                start,
                acts: journey.acts,
                entered: journey.entered,
                obstacle,
                unused,
            });
        }
    }
}

impl<'a> Game<'_, 'a> {
    fn new_journey(&self) -> Journey<'a> {
        Journey { state: self.unstarted(), inputs: Variables::new(), acts: Vec::new(), entered: StepIds::new() }
    }

    /// Takes the least unusual way to somewhere further than the run has been, again and again.
    fn finish(&self, journey: &mut Journey<'a>) -> Result<(), String> {
        // Following the scenario is progress too, even when it leads back.
        let place = |state: &State<'a>| {
            let run = state.run.as_ref()?;
            if matches!(run.stop(), Stop::Blocked(_)) && failed_step(run).is_none() {
                return None;
            }
            Some(((run.session().header.current_activity.clone(), state.cues_used.clone()), run.position()?))
        };
        let (mut furthest, mut inescapable) = (HashMap::new(), HashSet::new());
        let steps: usize = self.simulator.workflow.activities.iter().map(|activity| activity.all_steps().len()).sum();
        let most = MAX_MOVES.max(steps * MAX_MOVES_PER_STEP);
        for _ in 0..most {
            let Some(usual) = self.moves(&journey.state).into_iter().next() else {
                return match journey.state.run.as_ref().map(Rehearsal::stop) {
                    Some(Stop::Blocked(reason)) => Err(reason.to_owned()),
                    _ => Ok(()),
                };
            };
            // A search would go round the fault and hide it.
            let after_usual = self.make(&journey.state, &usual)?;
            let here = place(&journey.state);
            if let Some((stay, position)) = here.clone() {
                let record = furthest.entry(stay).or_insert(None);
                *record = record.take().max(Some(position));
            }
            let is_progress = |_: &State<'a>, _: &Move, after: &State<'a>| match place(after) {
                Some((stay, position))
                    if furthest.get(&stay).is_some_and(|record| record.as_ref() >= Some(&position)) =>
                {
                    Verdict::GoOn
                }
                _ => Verdict::Found,
            };
            if matches!(is_progress(&journey.state, &usual, &after_usual), Verdict::Found) {
                self.record(journey, usual, after_usual);
                continue;
            }
            let outcome =
                (!inescapable.contains(&here)).then(|| self.search(&journey.state, Method::Nearest, is_progress));
            let moves = match outcome {
                Some(Outcome::Found(moves)) => moves,
                _ => {
                    inescapable.insert(here);
                    vec![usual]
                }
            };
            moves.into_iter().try_for_each(|step| self.take(journey, step))?;
        }
        Err(format!("The run was still going after {most} turns."))
    }

    fn take(&self, journey: &mut Journey<'a>, step: Move) -> Result<(), String> {
        let after = self.make(&journey.state, &step)?;
        self.record(journey, step, after);
        Ok(())
    }

    fn record(&self, journey: &mut Journey<'a>, step: Move, after: State<'a>) {
        let stop = journey.state.run.as_ref().map(Rehearsal::stop);
        let is_talk = matches!(stop, Some(Stop::Work { steps, expects }) if is_only_talk(steps, expects));
        let lineage = Lineage::of(&journey.state.run.as_ref().map(Rehearsal::origins).unwrap_or_default());
        let workflow = self.simulator.workflow;
        for (id, places) in after.run.iter().flat_map(Rehearsal::trail) {
            let own = workflow.find_activity(id).into_iter().flat_map(|activity| activity.all_steps());
            let steps: Vec<_> = own.chain(&workflow.after_activity).collect();
            let entered = places.iter().filter_map(|place| steps.get(place.0));
            journey.entered.extend(entered.map(|step| (id.clone(), step.id.clone())));
        }
        journey.state = after;
        match step.act {
            Act::Start(inputs) => journey.inputs = inputs,
            act => journey.acts.extend((!is_talk).then_some((lineage, act))),
        }
    }

    /// The start of a run that is asked more of the scenario's questions than `ended` was.
    fn way_to_more_answers(&self, ended: &State<'a>) -> Option<Vec<Move>> {
        let (given, mut methods) = (self.answers_given(ended), IndexSet::new());
        for (cue, _) in self.scenario.cues.iter().zip(&ended.cues_used).filter(|(_, used)| **used == 0) {
            let Subject::Checkpoint(name) = &cue.subject else { continue };
            let steps = name.questions(self.simulator.workflow).into_iter().flatten();
            methods.extend([Method::Nearest, Method::Sweep]);
            methods.extend(steps.map(|step| Method::Thorough(self.simulator.gates.group_of(step))));
        }
        let is_better = |_: &State<'a>, _: &Move, after: &State<'a>| match self.answers_given(after) > given {
            true => Verdict::Found,
            false => Verdict::GoOn,
        };
        methods.into_iter().find_map(|method| match self.search(&self.unstarted(), method, is_better) {
            Outcome::Found(moves) => Some(moves),
            Outcome::Exhausted | Outcome::GaveUp => None,
        })
    }

    /// How many of the checkpoints that the scenario answers have been asked.
    fn answers_given(&self, state: &State<'a>) -> usize {
        let cues = self.scenario.cues.iter().zip(&state.cues_used);
        cues.filter(|(cue, used)| matches!(cue.subject, Subject::Checkpoint(_)) && **used > 0).count()
    }

    fn unused(&self, state: &State<'a>) -> Vec<String> {
        let cues = self.scenario.cues.iter().zip(&state.cues_used);
        let notes = cues.filter_map(|(cue, used)| {
            let value = display(cue.values.get(*used)?);
            Some(match &cue.subject {
                Subject::Checkpoint(name) => format!("the answer `{value}` to `{}`", name.0),
                Subject::Step(name) => format!("the outputs {value} of step `{}`", name.0),
                Subject::Command(name) => format!("the result `{value}` of command `{}`", name.0),
                Subject::Output(name) => format!("the value `{value}` for `{name}`"),
            })
        });
        notes.collect()
    }
}
