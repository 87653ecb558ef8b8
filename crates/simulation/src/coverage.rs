//! Finds the steps and options that no run reaches.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use serde::Serialize;
use workflow_corpus::{Activity, Step, flatten};
use workflow_engine::guided::{Rehearsal, Stop};
use workflow_engine::machine::StepIndex;
use workflow_syntax::expr::Test;
use workflow_syntax::variables::root;
use workflow_syntax::{SourceFile, Span};

use crate::commands::fix_id;
use crate::moves::{Act, Game, Move, Purpose, State};
use crate::search::{Method, Outcome, Verdict};
use crate::{Scenario, Simulator};

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub workflow: String,
    pub steps: Count,
    pub options: Count,
    /// False if the search stopped at its limit with ways still to try.
    pub is_settled: bool,
    /// An activity or a step stands for everything in it.
    pub unreached: Vec<Unreached>,
}

#[derive(Debug, Default, Serialize)]
pub struct Count {
    pub reached: usize,
    pub declared: usize,
}

#[derive(Debug, Serialize)]
pub struct Unreached {
    /// `activity`, `step`, `checkpoint` or `option`.
    pub kind: &'static str,
    /// `activity`, `activity/step` or `activity/checkpoint=option`.
    pub id: String,
    pub file: String,
    pub line: usize,
    /// The step's gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The options that a checkpoint has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

/// A step by its place in document order, and the part of it that is meant, if not the step itself.
type Target<'a> = (usize, Option<Part<'a>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Option(&'a str),
    /// The step that follows a command's failure.
    Fix,
}

/// What has not been reached yet in one activity.
struct Remaining<'a> {
    activity: &'a Activity,
    steps: Vec<&'a Step>,
    is_entered: bool,
    targets: BTreeSet<Target<'a>>,
}

/// An activity to enter, or the place of a step to reach in it.
type Goal<'a> = (&'a str, Option<usize>);

struct Survey<'s, 'a> {
    simulator: &'s Simulator<'a>,
    remaining: IndexMap<&'a str, Remaining<'a>>,
}

fn targets<'a>(steps: &[&'a Step]) -> BTreeSet<Target<'a>> {
    let targets = steps.iter().enumerate().flat_map(|(place, step)| {
        let options = step.checkpoint().into_iter().flat_map(|checkpoint| &checkpoint.options);
        let fix = step.command().and_then(|command| command.fix.as_ref()).map(|_| Part::Fix);
        let parts = options.map(|option| Part::Option(&option.id)).chain(fix);
        parts.map(move |part| (place, Some(part))).chain([(place, None)])
    });
    targets.collect()
}

impl Simulator<'_> {
    pub fn coverage(&self) -> Coverage {
        let remaining = self.workflow.activities.iter().map(|activity| {
            let steps = activity.all_steps();
            (activity.id.as_str(), Remaining { activity, is_entered: false, targets: targets(&steps), steps })
        });
        let mut survey = Survey { simulator: self, remaining: remaining.collect() };
        let mut is_settled = survey.pursue(Method::Sweep, None);
        // What is left may need two gates to agree, or a loop to run out, so each gets a search of its own.
        let mut tried = HashSet::new();
        while let Some((goal, group)) = survey.attempts().into_iter().find(|attempt| tried.insert(*attempt)) {
            is_settled &= survey.pursue(Method::Thorough(group), Some(goal));
        }
        let (steps, options, unreached) = Default::default();
        let mut coverage = Coverage { workflow: self.workflow.name.clone(), steps, options, is_settled, unreached };
        for remaining in survey.remaining.values() {
            coverage.add(remaining);
        }
        coverage
    }
}

impl<'a> Survey<'_, 'a> {
    /// Each goal that lies just beyond what has been reached, with a group of tests that stands in its way.
    fn attempts(&self) -> Vec<(Goal<'a>, Option<usize>)> {
        let (gates, mut attempts) = (&self.simulator.gates, Vec::new());
        for (&id, remaining) in self.remaining.iter().filter(|(_, remaining)| remaining.is_entered) {
            let steps =
                remaining.outermost().map(|(place, _)| ((id, Some(place)), gates.group_of(remaining.steps[place])));
            let next = remaining.activity.exits().into_iter().map(|exit| exit.to.value.as_str());
            let unentered = next.filter(|next| self.remaining.get(next).is_some_and(|next| !next.is_entered));
            attempts.extend(steps.chain(unentered.map(|next| ((next, None), gates.activities[id].exit_group))));
        }
        attempts
    }

    /// Searches for one goal, or for all, until no way is left to try. Returns false if it gave up instead.
    fn pursue(&mut self, method: Method, goal: Option<Goal<'a>>) -> bool {
        let game = Game { simulator: self.simulator, scenario: &Scenario::default(), purpose: Purpose::Coverage };
        let outcome = game.search(&game.unstarted(), method, |before, step, after| {
            self.strike(before, step, after);
            let all = self.remaining.iter().filter(|_| goal.is_none()).flat_map(|(&id, remaining)| {
                remaining.targets.iter().map(|(place, _)| Some(*place)).chain([None]).map(move |place| (id, place))
            });
            let mut open = all.chain(goal).filter(|goal| self.is_open(*goal)).peekable();
            match &after.run {
                _ if open.peek().is_none() => Verdict::Found,
                Some(run) if open.any(|goal| self.could_reach(run, goal)) => Verdict::GoOn,
                _ => Verdict::DeadEnd,
            }
        });
        !matches!(outcome, Outcome::GaveUp)
    }

    fn is_open(&self, (activity, place): Goal<'_>) -> bool {
        let remaining = &self.remaining[activity];
        place.map_or(!remaining.is_entered, |place| {
            remaining.targets.range((place, None)..(place + 1, None)).next().is_some()
        })
    }

    /// False if no exits lead there, or if variables that nothing ahead writes have closed the step's gate.
    fn could_reach(&self, run: &Rehearsal<'_>, (activity, place): Goal<'_>) -> bool {
        let (session, flow) = (run.session(), &self.simulator.workflow.data_flow);
        let horizon = self.simulator.gates.horizon(self.simulator.workflow, &session.header.current_activity);
        let Some(horizon) = horizon.filter(|horizon| horizon.activities.contains(activity)) else { return false };
        let Some(step) = place.map(|place| self.remaining[activity].steps[place]) else { return true };
        let is_fixed = |name: &str| !horizon.written.contains(name) && !flow.producers(name).is_empty();
        let gate = if step.as_loop().is_some() { step.inline_gate() } else { step.gate() };
        gate.decide(&|test: &Test| is_fixed(root(&test.path)).then(|| test.holds(&session.variables))) != Ok(false)
    }

    fn strike(&mut self, before: &State<'_>, step: &Move, after: &State<'_>) {
        if let (Some(run), Act::Answer(option)) = (&before.run, &step.act)
            && let Stop::Checkpoint(checkpoint) = run.stop()
            && let Some(Remaining { steps, targets, .. }) =
                self.remaining.get_mut(run.session().header.current_activity.as_str())
        {
            targets.retain(|(place, part)| {
                !std::ptr::eq(steps[*place], checkpoint) || *part != Some(Part::Option(option))
            });
        }
        if let (Some(before), Some(after)) = (&before.run, &after.run)
            && let (Stop::Command(command), Stop::Work { steps: next, .. }) = (before.stop(), after.stop())
            && next == [fix_id(command)]
            && let Some(Remaining { steps, targets, .. }) =
                self.remaining.get_mut(after.session().header.current_activity.as_str())
        {
            targets.retain(|(place, part)| !std::ptr::eq(steps[*place], command) || *part != Some(Part::Fix));
        }
        for (activity, places) in after.run.iter().flat_map(Rehearsal::trail) {
            let Some(remaining) = self.remaining.get_mut(activity.as_str()) else { continue };
            remaining.is_entered = true;
            for &StepIndex(place) in places {
                remaining.targets.remove(&(place, None));
                // An unattended run takes it without stopping.
                let default = remaining.steps.get(place).and_then(|step| step.checkpoint()?.soft_default());
                remaining.targets.remove(&(place, default.map(|(option, _)| Part::Option(&option.id))));
            }
        }
    }
}

impl<'a> Remaining<'a> {
    /// The targets that are not inside another: no option of an unreached checkpoint, no step of an unreached loop.
    fn outermost(&self) -> impl Iterator<Item = Target<'a>> {
        let mut hidden_until = 0;
        self.targets.iter().copied().filter(move |&(place, part)| {
            let is_shown = place >= hidden_until;
            if is_shown && part.is_none() {
                hidden_until = place + 1 + flatten(self.steps[place].body()).len();
            }
            is_shown
        })
    }
}

impl Coverage {
    fn add(&mut self, remaining: &Remaining<'_>) {
        let Remaining { activity, steps, .. } = remaining;
        for target in targets(steps) {
            let count = if let Some(Part::Option(_)) = target.1 { &mut self.options } else { &mut self.steps };
            count.declared += 1;
            count.reached += usize::from(!remaining.targets.contains(&target));
        }
        let at = |kind, id, file: &SourceFile, span: Span| Unreached {
            kind,
            id,
            file: file.path.clone(),
            line: file.position(span.start).0,
            condition: None,
            options: Vec::new(),
        };
        if !remaining.is_entered {
            let span = activity.tree.member("id").map(|id| id.key_span).unwrap_or(activity.tree.span);
            return self.unreached.push(at("activity", activity.id.clone(), &activity.file, span));
        }
        for (place, part) in remaining.outermost() {
            let (step, id) = (steps[place], format!("{}/{}", activity.id, steps[place].id));
            let options = step.checkpoint().map_or(&[][..], |checkpoint| &checkpoint.options);
            self.unreached.push(match options.iter().find(|choice| Some(Part::Option(&choice.id)) == part) {
                Some(choice) => at("option", format!("{id}={}", choice.id), &step.file, choice.span),
                None if part == Some(Part::Fix) => {
                    at("step", format!("{}/{}", activity.id, fix_id(step)), &step.file, step.span)
                }
                None => Unreached {
                    condition: step.is_gated().then(|| step.gate().to_string()),
                    options: options.iter().map(|choice| choice.id.clone()).collect(),
                    ..at(if options.is_empty() { "step" } else { "checkpoint" }, id, &step.file, step.span)
                },
            });
        }
    }
}
