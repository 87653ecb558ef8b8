//! What a workflow's conditions test, traced back to the variables that an agent reports.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use workflow_corpus::{Activity, Exit, LoopType, Profile, Step, StepKind, Verb, Workflow, over_path};
use workflow_syntax::expr::{Dialect, Expr, Operator, Test};
use workflow_syntax::template;
use workflow_syntax::variables::root;

/// How many times a value may be handed on, by a `set` or as a loop's item, and still be traced back.
const MAX_HANDOVERS: usize = 3;

#[derive(Default)]
pub(crate) struct Gates {
    /// Each different test, and each as it applies to the variables that its own is copied from.
    pub(crate) tests: Vec<Test>,
    /// Tests that decide something together.
    pub(crate) groups: IndexSet<Vec<usize>>,
    /// The outcomes of tests that end a loop.
    pub(crate) loop_enders: Vec<(usize, bool)>,
    /// The outcomes of tests that keep a run on its main way forward.
    pub(crate) way_forward: Vec<(usize, bool)>,
    /// Every path that the engine looks up. `0` stands for the item of a list.
    pub(crate) reads: BTreeSet<String>,
    pub(crate) activities: BTreeMap<String, Outlook>,
    step_groups: BTreeMap<*const Step, usize>,
    /// The indices of `tests`, by path.
    pub(crate) tests_at: BTreeMap<String, Vec<usize>>,
    /// By variable, each path that is given the value of another.
    copies: HashMap<String, Vec<(String, String)>>,
    /// The engine's own test of whether to ask a soft gate, if the corpus has a variable for that.
    headless: Option<Test>,
}

/// What a run that is in an activity meets there, and next.
#[derive(Default)]
pub(crate) struct Outlook {
    groups: BTreeSet<usize>,
    /// The variables tested in it, or in an activity directly after it.
    pub(crate) tested_soon: BTreeSet<String>,
    /// The tests of its own exits.
    pub(crate) exit_group: Option<usize>,
    /// It takes a walk of the whole workflow, and only a search needs it.
    horizon: OnceCell<Horizon>,
}

/// All that lies ahead of a run that is in an activity.
pub(crate) struct Horizon {
    /// The activities that exits and ways back can lead to, itself included.
    pub(crate) activities: BTreeSet<String>,
    /// The groups of all of them.
    pub(crate) groups: BTreeSet<usize>,
    /// The variables that the steps of all of them write.
    pub(crate) written: BTreeSet<String>,
}

impl Gates {
    pub(crate) fn of(workflow: &Workflow, profile: &Profile) -> Self {
        let headless = profile.headless_variable.map(is_true);
        let mut gates = Self { copies: copies(workflow), headless, ..Self::default() };
        let (mut own, mut exit_groups) = (BTreeMap::<&str, BTreeSet<usize>>::new(), Vec::new());
        for activity in &workflow.activities {
            let groups = own.entry(&activity.id).or_default();
            gates.add_steps(&activity.steps, &[], groups);
            gates.add_steps(&workflow.after_activity, &[], groups);
            exit_groups.push(gates.add_exits(workflow, activity, groups));
        }
        for (activity, exit_group) in workflow.activities.iter().zip(exit_groups) {
            let groups_of = |id: &str| own.get(id).into_iter().flatten().copied();
            let next = activity.exits().into_iter().map(|exit| exit.to.value.as_str()).chain([activity.id.as_str()]);
            let tests = next.flat_map(groups_of).flat_map(|group| &gates.groups[group]);
            let tested_soon = tests.map(|test| root(&gates.tests[*test].path).to_owned()).collect();
            let (groups, horizon) = (groups_of(&activity.id).collect(), OnceCell::new());
            gates.activities.insert(activity.id.clone(), Outlook { groups, tested_soon, exit_group, horizon });
        }
        gates
    }

    pub(crate) fn horizon(&self, workflow: &Workflow, id: &str) -> Option<&Horizon> {
        let (activity, outlook) = (workflow.find_activity(id)?, self.activities.get(id)?);
        Some(outlook.horizon.get_or_init(|| {
            let activities = reachable(workflow, activity);
            let groups = activities.iter().flat_map(|id| &self.activities[id].groups).copied().collect();
            let ahead = activities.iter().filter_map(|id| workflow.find_activity(id));
            let steps = ahead.flat_map(|ahead| ahead.all_steps()).chain(&workflow.after_activity);
            let written = steps.flat_map(Step::produces).map(|(name, _)| name.to_owned()).collect();
            Horizon { activities, groups, written }
        }))
    }

    /// The tests of a step's gate, and of the loops round it.
    pub(crate) fn group_of(&self, step: &Step) -> Option<usize> {
        self.step_groups.get(&std::ptr::from_ref(step)).copied()
    }

    fn add_steps(&mut self, steps: &[Step], enclosing: &[&Test], groups: &mut BTreeSet<usize>) {
        for step in steps {
            for path in step.reads() {
                self.reads.extend(self.origins(path));
            }
            let gate = step.gate();
            let is_soft = step.checkpoint().is_some_and(|checkpoint| checkpoint.soft_default().is_some());
            let headless = self.headless.clone().filter(|_| is_soft);
            let tests = [enclosing, &gate.tests(), &Vec::from_iter(&headless)].concat();
            let group = self.add_group(&tests, groups);
            self.step_groups.extend(group.map(|group| (std::ptr::from_ref(step), group)));
            let actions = step.actions().iter().filter(|action| action.verb != Verb::Validate);
            for condition in actions.filter_map(|action| action.condition.as_ref()) {
                self.add_group(&[tests.clone(), condition.value.tests()].concat(), groups);
            }
            // An unattended run is the unusual one.
            let attended = headless.iter().flat_map(|test| self.add_test(test)).map(|test| (test, false));
            let attended: Vec<_> = attended.collect();
            self.way_forward.extend(attended);
            if matches!(step.kind, StepKind::Fail(_)) {
                let outcomes = self.outcomes(&gate, false);
                self.way_forward.extend(outcomes);
            }
            let Some(repeat) = step.as_loop() else {
                self.add_steps(step.body(), &tests, groups);
                continue;
            };
            if let Some(over) = &repeat.over {
                self.reads.extend(self.origins(&format!("{}.0", over_path(over))));
            }
            if let Some(condition) = step.condition.as_ref().filter(|_| repeat.loop_type != LoopType::ForEach) {
                let outcomes = self.outcomes(&condition.value, false);
                self.loop_enders.extend(outcomes);
            }
            if let Some(condition) = &repeat.break_condition {
                self.add_group(&condition.value.tests(), groups);
                let outcomes = self.outcomes(&condition.value, true);
                self.loop_enders.extend(outcomes.into_iter().filter(|_| repeat.loop_type != LoopType::ForEach));
            }
            self.add_steps(&repeat.steps, &tests, groups);
        }
    }

    fn add_exits(&mut self, workflow: &Workflow, activity: &Activity, groups: &mut BTreeSet<usize>) -> Option<usize> {
        for path in activity.exit_reads() {
            self.reads.extend(self.origins(path));
        }
        let place = |id: &str| workflow.place_of(id);
        let goes_forward = |exit: &Exit<'_>| place(&exit.to.value).is_none_or(|to| Some(to) > place(&activity.id));
        let exits: Vec<_> = activity.exits().into_iter().filter(|exit| exit.chosen.is_none()).collect();
        let goes_on_anyway = exits.iter().any(|exit| (exit.is_default || !exit.is_gated()) && goes_forward(exit));
        // The first true exit wins, so it is all of them together that decide.
        let tests: Vec<_> = exits.iter().filter_map(|exit| exit.condition).flat_map(Expr::tests).collect();
        for exit in exits.iter().filter(|exit| !exit.is_default) {
            let wanted = goes_forward(exit) && !goes_on_anyway;
            let outcomes = exit.condition.map(|condition| self.outcomes(condition, wanted));
            self.way_forward.extend(outcomes.into_iter().flatten());
        }
        self.add_group(&tests, groups)
    }

    fn add_group(&mut self, tests: &[&Test], groups: &mut BTreeSet<usize>) -> Option<usize> {
        let mut group: Vec<_> = tests.iter().flat_map(|test| self.add_test(test)).collect();
        group.sort_unstable();
        group.dedup();
        let index = (!group.is_empty()).then(|| self.groups.insert_full(group).0);
        groups.extend(index);
        index
    }

    fn add_test(&mut self, test: &Test) -> Vec<usize> {
        let traced = self.origins(&test.path).into_iter().map(|path| Test { path, ..test.clone() });
        let indices = traced.map(|test| {
            let same_path = self.tests_at.entry(test.path.clone()).or_default();
            same_path.iter().copied().find(|known| self.tests[*known] == test).unwrap_or_else(|| {
                same_path.push(self.tests.len());
                self.tests.push(test);
                self.tests.len() - 1
            })
        });
        indices.collect()
    }

    /// The outcome of each test that helps the condition to come out as `wanted`.
    fn outcomes(&mut self, condition: &Expr, wanted: bool) -> Vec<(usize, bool)> {
        match condition {
            Expr::Literal(_) => Vec::new(),
            Expr::Test(test) => self.add_test(test).into_iter().map(|test| (test, wanted)).collect(),
            Expr::Not(inner) => self.outcomes(inner, !wanted),
            Expr::Group(inner) => self.outcomes(inner, wanted),
            Expr::All(members) | Expr::Any(members) => {
                members.iter().flat_map(|member| self.outcomes(member, wanted)).collect()
            }
        }
    }

    /// The path, and those that its value may be copied from.
    fn origins(&self, path: &str) -> IndexSet<String> {
        let mut paths = IndexSet::from([path.to_owned()]);
        for _ in 0..MAX_HANDOVERS {
            let sources = paths.iter().flat_map(|path| {
                self.copies.get(root(path)).into_iter().flatten().filter_map(move |(target, source)| {
                    let rest = path.strip_prefix(target).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
                    (root(source) != root(target)).then(|| format!("{source}{rest}"))
                })
            });
            paths.extend(sources.collect::<Vec<_>>());
        }
        paths
    }
}

fn is_true(name: &str) -> Test {
    Test { path: name.to_owned(), operator: Operator::Equal, value: Some(true.into()), dialect: Dialect::Inline }
}

fn copies(workflow: &Workflow) -> HashMap<String, Vec<(String, String)>> {
    let mut copies = Vec::new();
    for step in workflow.activities.iter().flat_map(|activity| activity.all_steps()) {
        let sets = step.actions().iter().filter(|action| action.verb == Verb::Set);
        let sets = sets.filter_map(|action| action.target.as_ref().zip(action.value.as_ref()));
        let options = step.checkpoint().into_iter().flat_map(|checkpoint| &checkpoint.options);
        for (target, value) in sets.chain(options.flat_map(|option| &option.set_variables)) {
            copies.extend(value.as_str().and_then(template::lone).map(|source| (target.clone(), source.to_owned())));
        }
        let item = step.as_loop().and_then(|repeat| repeat.variable.as_ref().zip(repeat.over.as_ref()));
        copies.extend(item.map(|(item, over)| (item.clone(), format!("{}.0", over_path(over)))));
    }
    let mut by_variable = HashMap::<_, Vec<_>>::new();
    for (target, source) in copies {
        by_variable.entry(root(&target).to_owned()).or_default().push((target, source));
    }
    by_variable
}

fn reachable(workflow: &Workflow, from: &Activity) -> BTreeSet<String> {
    let (mut found, mut open) = (BTreeSet::from([from.id.clone()]), vec![from]);
    while let Some(activity) = open.pop() {
        let next = activity.exits().into_iter().filter_map(|exit| workflow.find_activity(&exit.to.value));
        let options = activity.checkpoints().flat_map(|(_, checkpoint)| &checkpoint.options);
        let earlier = options.filter_map(|choice| workflow.activity_with(&choice.back_to.as_ref()?.value));
        open.extend(next.map(AsRef::as_ref).chain(earlier).filter(|next| found.insert(next.id.clone())));
    }
    found
}

#[cfg(test)]
mod tests {
    use workflow_corpus::Corpus;

    use super::Gates;

    const WORKFLOW: &str = "id: w
version: 1.0.0
title: W
activities:
- id: a
  version: 1.0.0
  name: A
  steps:
  - {kind: checkpoint, id: c, message: M, options: [{id: o, label: O}], defaultOption: o, autoAdvanceMs: 1}
  transitions: [{to: a, when: risk_score > 0.5}]";

    fn tested_paths(other_file: &str) -> Vec<String> {
        let files = [("w/workflow.yaml", WORKFLOW.to_owned()), (other_file, String::new())];
        let corpus = Corpus::compile(files.into_iter().collect());
        let gates = Gates::of(corpus.workflow("w").unwrap(), &corpus.profile);
        gates.tests.into_iter().map(|test| test.path).collect()
    }

    #[test]
    fn the_headless_variable_is_tested_only_where_the_profile_has_one() {
        assert_eq!(tested_paths("meta/resources/notes.md"), ["risk_score"]);
        assert_eq!(tested_paths("meta/resources/bootstrap-protocol.md"), ["headless_mode", "risk_score"]);
    }
}
