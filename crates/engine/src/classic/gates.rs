//! Which technique steps are sure to run, judged by the stored variables. Those may lag the agent's own, so the
//! answer only chooses what to inline.

use std::collections::HashSet;

use serde::Serialize;
use workflow_corpus::{Activity, Step};
use workflow_syntax::variables::{Variables, lookup, root};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Runs,
    Skipped,
    /// It reads something that this activity produces.
    Pending,
    /// It reads a variable that has no value.
    Unbound,
    Unparsed,
}

/// How many technique steps have a gate with no answer yet, by reason.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub(super) struct LazyGates {
    pending: u32,
    unbound: u32,
    unparsed: u32,
}

#[derive(Debug, Default)]
pub(super) struct Forecast<'a> {
    /// The technique steps that will run, in document order.
    pub(super) certain: Vec<&'a Step>,
    /// Those that may.
    pub(super) possible: Vec<&'a Step>,
    pub(super) lazy_gates: LazyGates,
}

impl<'a> Forecast<'a> {
    pub(super) fn of(activity: &'a Activity, variables: &Variables) -> Self {
        let produced = activity.all_steps().into_iter().flat_map(Step::produces).map(|(name, _)| name).collect();
        let mut forecast = Self::default();
        forecast.add(&activity.steps, Verdict::Runs, &produced, variables);
        forecast
    }

    fn add(&mut self, steps: &'a [Step], enclosing: Verdict, produced: &HashSet<&str>, variables: &Variables) {
        for step in steps {
            let own = verdict(step, produced, variables);
            let verdict = if own == Verdict::Skipped || enclosing == Verdict::Runs { own } else { enclosing };
            self.add(step.body(), verdict, produced, variables);
            let count = match verdict {
                _ if step.binding().is_none() => continue,
                Verdict::Skipped => continue,
                Verdict::Runs => {
                    self.certain.push(step);
                    continue;
                }
                Verdict::Pending => &mut self.lazy_gates.pending,
                Verdict::Unbound => &mut self.lazy_gates.unbound,
                Verdict::Unparsed => &mut self.lazy_gates.unparsed,
            };
            *count += 1;
            self.possible.push(step);
        }
    }
}

fn verdict(step: &Step, produced: &HashSet<&str>, variables: &Variables) -> Verdict {
    let gate = step.gate();
    let tests = gate.tests();
    if step.when.as_ref().is_some_and(|when| when.parsed.is_err()) {
        Verdict::Unparsed
    } else if tests.iter().any(|test| produced.contains(root(&test.path))) {
        Verdict::Pending
    } else if tests.iter().any(|test| !test.operator.is_presence() && lookup(variables, &test.path).is_none()) {
        Verdict::Unbound
    } else if gate.holds(variables) {
        Verdict::Runs
    } else {
        Verdict::Skipped
    }
}
