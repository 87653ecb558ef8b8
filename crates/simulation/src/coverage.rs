//! Finds the steps and options that no run reaches.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use workflow_corpus::{Activity, Step};
use workflow_engine::guided::{Rehearsal, Stop};
use workflow_syntax::Span;

use crate::moves::{Act, Game, Move, State};
use crate::search::{Outcome, Verdict};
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

/// A step by its place in document order, or one of its options.
type Target<'a> = (usize, Option<&'a str>);

/// By activity, what has not been reached yet.
struct Remaining<'a>(BTreeMap<&'a str, (Vec<&'a Step>, BTreeSet<Target<'a>>)>);

fn targets<'a>(steps: &[&'a Step]) -> BTreeSet<Target<'a>> {
    let targets = steps.iter().enumerate().flat_map(|(place, step)| {
        let options = step.checkpoint().into_iter().flat_map(|checkpoint| &checkpoint.options);
        options.map(move |option| (place, Some(option.id.as_str()))).chain([(place, None)])
    });
    targets.collect()
}

impl Simulator<'_> {
    pub fn coverage(&self) -> Coverage {
        let activities = self.workflow.activities.iter().map(|activity| {
            let steps = activity.all_steps();
            let targets = targets(&steps);
            (activity.id.as_str(), (steps, targets))
        });
        let mut remaining = Remaining(activities.collect());
        let game = Game { simulator: self, scenario: &Scenario::default() };
        let outcome = game.search(&game.unstarted(), |before, step, after| {
            remaining.strike(before, step, after);
            let activity = after.run.as_ref().map(|run| &run.session().header.current_activity);
            let mut ahead = activity
                .and_then(|id| self.gates.activities.get(id))
                .into_iter()
                .flat_map(|outlook| &outlook.activities);
            match ahead.any(|id| !remaining.0[id.as_str()].1.is_empty()) {
                true => Verdict::GoOn,
                false if remaining.0.values().all(|(_, left)| left.is_empty()) => Verdict::Found,
                false => Verdict::DeadEnd,
            }
        });
        let mut coverage = Coverage {
            workflow: self.workflow.name.clone(),
            steps: Count::default(),
            options: Count::default(),
            is_settled: !matches!(outcome, Outcome::GaveUp),
            unreached: Vec::new(),
        };
        for activity in &self.workflow.activities {
            let (steps, left) = &remaining.0[activity.id.as_str()];
            coverage.add(
                activity,
                steps,
                left,
                self.gates
                    .activities
                    .get(self.workflow.first_activity().unwrap_or_default())
                    .is_some_and(|outlook| outlook.activities.contains(&activity.id)),
            );
        }
        coverage
    }
}

impl Remaining<'_> {
    fn strike(&mut self, before: &State<'_>, step: &Move, after: &State<'_>) {
        if let (Some(run), Act::Answer(option)) = (&before.run, &step.act)
            && let Stop::Checkpoint(checkpoint) = run.stop()
            && let Some((steps, left)) = self.0.get_mut(run.session().header.current_activity.as_str())
        {
            left.retain(|(place, id)| !std::ptr::eq(steps[*place], checkpoint) || *id != Some(option));
        }
        for (activity, places) in after.run.iter().flat_map(Rehearsal::trail) {
            let Some((steps, left)) = self.0.get_mut(activity.as_str()) else { continue };
            for &place in places {
                left.remove(&(place, None));
                // An unattended run takes it without stopping.
                let default = steps.get(place).and_then(|step| step.checkpoint()?.soft_default());
                left.remove(&(place, default.map(|(option, _)| option.id.as_str())));
            }
        }
    }
}

impl Coverage {
    fn add(&mut self, activity: &Activity, steps: &[&Step], left: &BTreeSet<Target<'_>>, is_linked: bool) {
        for target in targets(steps) {
            let count = if target.1.is_some() { &mut self.options } else { &mut self.steps };
            count.declared += 1;
            count.reached += usize::from(!left.contains(&target));
        }
        let at = |kind, id, span: Span| Unreached {
            kind,
            id,
            file: activity.file.path.clone(),
            line: activity.file.position(span.start).0,
            condition: None,
            options: Vec::new(),
        };
        if !is_linked {
            let span = activity.tree.member("id").map(|id| id.key_span).unwrap_or_default();
            return self.unreached.push(at("activity", activity.id.clone(), span));
        }
        for &(place, option) in left {
            let (step, id) = (steps[place], format!("{}/{}", activity.id, steps[place].id));
            let options = step.checkpoint().map_or(&[][..], |checkpoint| &checkpoint.options);
            match options.iter().find(|choice| Some(choice.id.as_str()) == option) {
                Some(_) if left.contains(&(place, None)) => {}
                Some(choice) => self.unreached.push(at("option", format!("{id}={}", choice.id), choice.span)),
                None => self.unreached.push(Unreached {
                    condition: step.is_gated().then(|| step.gate().to_string()),
                    options: options.iter().map(|choice| choice.id.clone()).collect(),
                    ..at(if options.is_empty() { "step" } else { "checkpoint" }, id, step.span)
                }),
            }
        }
    }
}
