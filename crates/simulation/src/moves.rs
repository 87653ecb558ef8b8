//! What the agent, the user or a command could do next, the most usual thing first.

use serde_json::Value;
use workflow_corpus::{REQUEST, Step, TERMINAL};
use workflow_engine::guided::{Rehearsal, Start, Stop};
use workflow_engine::jobs::Outcome;
use workflow_syntax::variables::{Variables, display};

use crate::commands::failed_step;
use crate::scenario::{Scenario, Subject};
use crate::values::Dial;
use crate::{FOLDER, Simulator};

/// The most reports that are tried for one turn. Those with the fewest unusual values come first.
const MAX_REPORTS: usize = 128;

// How far each thing strays from the usual run.
pub(crate) const OTHER_VALUE: u32 = 1;
pub(crate) const OTHER_OPTION: u32 = 2;
const UNASKED_VALUE: u32 = 3;
const WAY_BACK: u32 = 3;
const ENDING_OPTION: u32 = 8;

#[derive(Debug, Clone)]
pub(crate) enum Act {
    /// With these inputs.
    Start(Variables),
    Report(Variables),
    Answer(String),
    /// A command ends so.
    Finish(Outcome),
}

#[derive(Debug, Clone)]
pub(crate) struct Move {
    pub(crate) act: Act,
    pub(crate) oddness: u32,
    /// The scenario's cues that it follows.
    pub(crate) cues: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct State<'a> {
    /// `None` before the start.
    pub(crate) run: Option<Rehearsal<'a>>,
    /// How many values of each cue have been used. A standing one counts once.
    pub(crate) cues_used: Vec<usize>,
}

/// The rules of the game: a workflow, and what its scenario has settled.
#[derive(Clone, Copy)]
pub(crate) struct Game<'g, 'a> {
    pub(crate) simulator: &'g Simulator<'a>,
    pub(crate) scenario: &'g Scenario,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// One run, which is then played through the real calls.
    Route,
    Coverage,
}

impl<'a> Game<'_, 'a> {
    pub(crate) fn unstarted(&self) -> State<'a> {
        State { run: None, cues_used: vec![0; self.scenario.cues.len()] }
    }

    pub(crate) fn start(&self, inputs: Variables) -> Start {
        let name = if self.simulator.workflow.is_short() { REQUEST } else { "user_request" };
        let request = self.scenario.request.clone();
        let request = request.or_else(|| (!inputs.contains_key(name)).then(|| format!("<{name}>")));
        Start { request, inputs, ..Start::default() }
    }

    pub(crate) fn make(&self, state: &State<'a>, chosen: &Move) -> Result<State<'a>, String> {
        let simulator = self.simulator;
        let run = match (&state.run, &chosen.act) {
            (Some(run), Act::Report(outputs)) => {
                self.check_schemas(outputs)?;
                run.report(outputs)
            }
            (Some(run), Act::Finish(outcome)) => run.finish_command(outcome),
            (Some(run), Act::Answer(option)) => run.answer(option),
            (_, Act::Start(inputs)) => {
                Rehearsal::start(simulator.environment(), simulator.workflow, &self.start(inputs.clone()), FOLDER)
            }
            (None, _) => Err("The run has not started.".into()),
        };
        let mut cues_used = state.cues_used.clone();
        for &cue in &chosen.cues {
            cues_used[cue] = self.scenario.cues[cue].values.len().min(cues_used[cue] + 1);
        }
        Ok(State { run: Some(run.map_err(|refusal| refusal.to_string())?), cues_used })
    }

    /// A rehearsal takes any report, but a real run would refuse one that breaks a schema.
    fn check_schemas(&self, outputs: &Variables) -> Result<(), String> {
        for (name, value) in outputs.iter().filter(|(_, value)| !value.is_null()) {
            let schema = self.simulator.workflow.variable(name).and_then(|variable| variable.schema.as_ref());
            // A real agent would find a value, so coverage goes on without one.
            let is_excused = self.purpose == Purpose::Coverage && self.simulator.values.is_unfit(name);
            if let Some(Err(fault)) = schema.filter(|_| !is_excused).map(|schema| schema.check(name, value)) {
                return Err(format!(
                    "No value could be made up for `{name}`. Give one under `outputs` in a scenario, or add \
                     `examples` to its schema. {fault}"
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn moves(&self, state: &State<'a>) -> Vec<Move> {
        let Some(run) = &state.run else {
            let (inputs, defaults) = (&self.scenario.inputs, self.simulator.workflow.defaults());
            let free = self.simulator.values.tested_names().filter(|name| self.may_be_input(name));
            let required = self.required_inputs();
            let mut all = self.variations(inputs.clone(), &required, free, &defaults);
            all.retain(|(inputs, oddness)| *oddness == 0 || required.iter().all(has_value_in(inputs)));
            // Inputs are set together, so each pair of changes is a start too, as far as the limit allows.
            let singles = || all.iter().enumerate().skip(1);
            let pairs = singles().flat_map(|(index, (first, _))| {
                let later =
                    singles().skip(index).map(move |(_, (second, _))| first.clone().into_iter().chain(second.clone()));
                later.map(|both| (both.collect(), 2 * UNASKED_VALUE))
            });
            let all = all.iter().cloned().chain(pairs.take(MAX_REPORTS));
            return all.map(|(inputs, oddness)| Move { act: Act::Start(inputs), oddness, cues: Vec::new() }).collect();
        };
        let activity = &run.session().header.current_activity;
        if let Some(step) = failed_step(run) {
            return self.answers_to_failure(state, activity, step);
        }
        match run.stop() {
            Stop::Work { steps, expects } => self.reports(state, run, steps, expects),
            Stop::Checkpoint(step) => self.answers(state, activity, step),
            Stop::Command(step) => self.outcomes(state, activity, step),
            Stop::Blocked(_) | Stop::Ended => Vec::new(),
        }
    }

    /// Whether no step sets it, so that an agent may report it unasked. A short workflow takes no such report.
    fn is_free(&self, name: &str) -> bool {
        let workflow = self.simulator.workflow;
        !workflow.is_short()
            && workflow.data_flow.producers(name).is_empty()
            && !self.scenario.inputs.contains_key(name)
    }

    fn may_be_input(&self, name: &str) -> bool {
        self.is_free(name) || (self.simulator.workflow.is_input(name) && !self.scenario.inputs.contains_key(name))
    }

    /// Those of a short workflow, whose caller is told of them in the list of workflows.
    fn required_inputs(&self) -> Vec<String> {
        let workflow = self.simulator.workflow;
        let inputs = workflow.variables.iter().filter(|input| input.required && workflow.is_input(&input.name));
        inputs.map(|input| input.name.clone()).filter(|name| name != REQUEST).collect()
    }

    /// The cues that have a value left, each with that value.
    pub(crate) fn pending(&self, state: &State<'a>) -> impl Iterator<Item = (usize, &Subject, &Value)> {
        self.scenario.cues.iter().zip(&state.cues_used).enumerate().filter_map(|(index, (cue, used))| {
            Some((index, &cue.subject, cue.values.get(if cue.is_standing { 0 } else { *used })?))
        })
    }

    fn answers(&self, state: &State<'a>, activity: &str, step: &Step) -> Vec<Move> {
        let Some(checkpoint) = step.checkpoint() else { return Vec::new() };
        for (cue, subject, value) in self.pending(state) {
            let is_meant = matches!(subject, Subject::Checkpoint(name) if name.matches(activity, &step.id));
            if let Some(option) = checkpoint.option(&display(value)).filter(|_| is_meant) {
                return vec![Move { act: Act::Answer(option.id.clone()), oddness: 0, cues: vec![cue] }];
            }
        }
        let default = checkpoint.default_option.as_ref().and_then(|id| checkpoint.option(id));
        let moves = checkpoint.options.iter().map(|option| {
            let oddness = match &option.transition_to {
                _ if default.is_some_and(|default| default.id == option.id) => 0,
                Some(target) if target.value == TERMINAL => ENDING_OPTION,
                _ if option.aborts => ENDING_OPTION,
                _ if option.back_to.is_some() => WAY_BACK,
                _ => OTHER_OPTION,
            };
            Move { act: Act::Answer(option.id.clone()), oddness, cues: Vec::new() }
        });
        let mut moves: Vec<_> = moves.collect();
        moves.sort_by_key(|answer| answer.oddness);
        if let Some(usual) = moves.first_mut() {
            usual.oddness = 0;
        }
        moves
    }

    fn reports(&self, state: &State<'a>, run: &Rehearsal<'a>, steps: &[String], expects: &[String]) -> Vec<Move> {
        if is_only_talk(steps, expects) {
            return vec![Move { act: Act::Report(Variables::new()), oddness: 0, cues: Vec::new() }];
        }
        let (activity, current) = (&run.session().header.current_activity, &run.session().variables);
        let outlook = self.simulator.gates.activities.get(activity);
        let free = outlook.into_iter().flat_map(|outlook| &outlook.tested_soon).filter(|name| self.is_free(name));
        let is_reported = |name: &String| {
            let mut producers = self.simulator.workflow.data_flow.producers(name).iter();
            expects.contains(name)
                || free.clone().any(|free| free == name)
                || producers.any(|producer| producer.activity == *activity && steps.contains(&producer.step))
        };
        let (mut given, mut cues) = (Variables::new(), Vec::new());
        for (cue, subject, value) in self.pending(state) {
            match subject {
                Subject::Step(name) if steps.iter().any(|step| name.matches(activity, step)) => {
                    for (name, value) in value.as_object().into_iter().flatten() {
                        given.entry(name).or_insert(value.clone());
                    }
                }
                Subject::Output(name) if is_reported(name) && !given.contains_key(name) => {
                    given.insert(name.clone(), value.clone());
                }
                _ => continue,
            }
            cues.push(cue);
        }
        let own = self.simulator.workflow.find_activity(activity).into_iter().flat_map(|found| found.all_steps());
        let declared = own.filter(|step| steps.contains(&step.id)).flat_map(|step| &step.outputs);
        let required: Vec<_> = declared.filter(|output| output.required).map(|output| output.name.clone()).collect();
        let all = self.variations(given, expects, free, current).into_iter();
        let all = all.filter(|(outputs, oddness)| *oddness == 0 || required.iter().all(has_value_in(outputs)));
        all.map(|(outputs, oddness)| Move { act: Act::Report(outputs), oddness, cues: cues.clone() }).collect()
    }

    /// `given` with every expected name filled in, then the same with one dial turned, then two, and so on.
    /// Last come the reports that add one of the `unasked` names.
    pub(crate) fn variations<'n>(
        &self,
        given: Variables,
        expects: &[String],
        unasked: impl Iterator<Item = &'n String>,
        current: &Variables,
    ) -> Vec<(Variables, u32)> {
        let (values, flow) = (&self.simulator.values, &self.simulator.workflow.data_flow);
        let mut usual = given.clone();
        let mut dials = Vec::new();
        for name in expects.iter().filter(|name| !given.contains_key(*name)) {
            if flow.is_protected(name) {
                usual.insert(name.clone(), Value::Null);
                continue;
            }
            usual.insert(name.clone(), values.plain(name, current));
            for dial in values.dials(name).iter().filter(|dial| !dial.settings.is_empty()) {
                let setting = dial.usual(current);
                dial.set(&mut usual, setting);
                dials.push((dial, Some(setting)));
            }
        }
        let turn = |outputs: &Variables, dial: &Dial, setting: usize| {
            let mut turned = outputs.clone();
            turned.entry(dial.name()).or_insert_with(|| values.plain(dial.name(), current));
            dial.set(&mut turned, setting);
            turned
        };
        let others = |dial: &Dial, usual| (0..dial.settings.len()).filter(move |setting| Some(*setting) != usual);
        let mut all = vec![(usual.clone(), 0, 0)];
        let mut next = 0;
        while let Some((outputs, oddness, first_dial)) = all.get(next).cloned() {
            for (index, &(dial, usual)) in dials.iter().enumerate().skip(first_dial) {
                all.extend(
                    others(dial, usual)
                        .map(|setting| (turn(&outputs, dial, setting), oddness + OTHER_VALUE, index + 1)),
                );
            }
            next = if all.len() < MAX_REPORTS { next + 1 } else { all.len() };
        }
        let mut all: Vec<_> = all.into_iter().map(|(outputs, oddness, _)| (outputs, oddness)).collect();
        for dial in unasked.filter(|name| !usual.contains_key(*name)).flat_map(|name| values.dials(name)) {
            all.extend(others(dial, dial.reading(current)).map(|setting| (turn(&usual, dial, setting), UNASKED_VALUE)));
        }
        all
    }
}

fn has_value_in(values: &Variables) -> impl Fn(&String) -> bool {
    |name| values.get(name).is_some_and(|value| !value.is_null() && value != "")
}

/// Whether a turn has only messages and checks. A delegated run may pass it over, so it reports nothing.
pub(crate) fn is_only_talk(steps: &[String], expects: &[String]) -> bool {
    steps.is_empty() && expects.is_empty()
}
