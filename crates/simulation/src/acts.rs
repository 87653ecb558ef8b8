//! Hands a route's acts to a real run, whose branches may take their turns in another order than in rehearsal.

use std::collections::{HashMap, VecDeque};

use workflow_engine::jobs::{Ending, Outcome};
use workflow_engine::machine::Origin;
use workflow_engine::questions::Question;
use workflow_syntax::variables::Variables;

use crate::Route;
use crate::moves::{Act, is_only_talk};
use crate::values::Values;

/// Names a branch by the step and the place among its siblings at each fork. The trunk has none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Lineage(Vec<(usize, usize)>);

impl Lineage {
    pub(crate) fn of(origins: &[Origin]) -> Self {
        Self(origins.iter().map(|origin| (origin.step.0, origin.ordinal)).collect())
    }
}

pub(crate) struct Acts<'r> {
    left: HashMap<&'r Lineage, VecDeque<&'r Act>>,
    values: &'r Values,
    /// A rehearsal that ends in one branch never comes to the later ones, which a real run has started by then.
    may_improvise: bool,
}

impl<'r> Acts<'r> {
    pub(crate) fn of(route: &'r Route<'_, '_>) -> Self {
        let mut left: HashMap<_, VecDeque<_>> = HashMap::new();
        for (lineage, act) in &route.acts {
            left.entry(lineage).or_default().push_back(act);
        }
        Self { left, values: &route.simulator.values, may_improvise: route.obstacle.is_none() }
    }

    fn next(&mut self, branch: &Lineage) -> Option<&'r Act> {
        self.left.get_mut(branch)?.pop_front()
    }

    fn improvises(&self, branch: &Lineage) -> bool {
        self.may_improvise && !branch.0.is_empty()
    }

    pub(crate) fn option(&mut self, branch: &Lineage, question: &Question) -> Result<String, String> {
        match (self.next(branch), question.options.first()) {
            (Some(Act::Answer(option)), _) => Ok(option.clone()),
            (None, Some(first)) if self.improvises(branch) => Ok(first.id.clone()),
            _ => Err("The engine asked a question that it did not ask in rehearsal.".to_owned()),
        }
    }

    pub(crate) fn outcome(&mut self, branch: &Lineage, expects_failure: bool) -> Result<Outcome, String> {
        match self.next(branch) {
            Some(Act::Finish(outcome)) => Ok(outcome.clone()),
            None if self.improvises(branch) => Ok(Outcome::silent(Ending::Exited(expects_failure.into()))),
            _ => Err("The engine came to a command that it did not come to in rehearsal.".to_owned()),
        }
    }

    pub(crate) fn outputs(
        &mut self,
        branch: &Lineage,
        steps: &[String],
        expects: &[String],
    ) -> Result<Variables, String> {
        if is_only_talk(steps, expects) {
            return Ok(Variables::new());
        }
        match self.next(branch) {
            Some(Act::Report(outputs)) => Ok(outputs.clone()),
            None if self.improvises(branch) => {
                Ok(expects.iter().map(|name| (name.clone(), self.values.plain(name, &Variables::new()))).collect())
            }
            _ => Err("The engine gave work that it did not give in rehearsal.".to_owned()),
        }
    }
}
