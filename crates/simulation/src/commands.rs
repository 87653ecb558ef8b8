//! How a command could end, and what the user could answer when it has failed. No command is ever run.

use serde_json::Value;
use workflow_corpus::{Command, OnFail, Step};
use workflow_engine::guided::Rehearsal;
use workflow_engine::jobs::{Ending, Outcome};
use workflow_engine::machine::{Effect, Reason};
use workflow_syntax::variables::{Variables, display};

use crate::moves::{Act, Game, Move, OTHER_OPTION, OTHER_VALUE, Purpose, State};
use crate::scenario::Subject;

pub(crate) const PASS: &str = "pass";
pub(crate) const FAIL: &str = "fail";
const RETRY: &str = "retry";
const CONTINUE: &str = "continue";
/// Those of the question that follows a failure.
pub(crate) const FAILURE_OPTIONS: [&str; 3] = [RETRY, CONTINUE, "abort"];

/// A failure is further from the usual run than any other value or answer.
const FAILURE_ODDNESS: u32 = 10;

/// The id of the step in which the agent mends what made a command fail.
pub(crate) fn fix_id(step: &Step) -> String {
    format!("{}-fix", step.id)
}

/// The id of the command that has failed, or the loop that has run out, if the user is being asked about one.
pub(crate) fn failed_step<'r>(run: &'r Rehearsal<'_>) -> Option<&'r str> {
    let session = run.session();
    let pending = session.guided.as_ref()?.pending();
    if !matches!(pending[..], [Effect::Ask(Reason::Command(_) | Reason::Loop(_))]) {
        return None;
    }
    Some(&session.open_checkpoint()?.checkpoint_id)
}

fn ending(command: &Command, passes: bool) -> Ending {
    Ending::Exited(if passes == command.expects_failure { 1 } else { 0 })
}

fn exit_code(value: &Value) -> Option<Ending> {
    Some(Ending::Exited(u8::try_from(value.as_u64()?).ok()?.into()))
}

/// The usual outcome, with whatever the scenario says instead.
fn scripted(command: &Command, mut outcome: Outcome, given: &Value) -> Outcome {
    if given == FAIL {
        outcome.ending = ending(command, false);
    }
    if let Some(ending) = exit_code(given.get("exit_code").unwrap_or(given)) {
        outcome.ending = ending;
    }
    if let Some(json) = given.get("json") {
        outcome.output = json.to_string();
        outcome.json = Some(json.clone());
    }
    if let Some(output) = given.get("output").and_then(Value::as_str) {
        outcome.output = output.to_owned();
    }
    outcome
}

impl<'a> Game<'_, 'a> {
    pub(crate) fn outcomes(&self, state: &State<'a>, activity: &str, step: &Step) -> Vec<Move> {
        let Some(command) = step.command() else { return Vec::new() };
        let passes = self.passes(command);
        let finish = |outcome, oddness| Move { act: Act::Finish(outcome), oddness, cues: Vec::new() };
        if let Some((cue, given)) = self.scripted_result(state, activity, &step.id) {
            let outcome = scripted(command, passes[0].0.clone(), given);
            return vec![Move { cues: vec![cue], ..finish(outcome, 0) }];
        }
        let endings =
            if self.may_fail(state, activity, step, command) { self.other_endings(command) } else { Vec::new() };
        let mut moves = Vec::new();
        for (outcome, oddness) in passes {
            moves.push(finish(outcome.clone(), oddness));
            for ending in &endings {
                moves.push(finish(Outcome { ending: ending.clone(), ..outcome.clone() }, oddness + FAILURE_ODDNESS));
            }
        }
        moves
    }

    fn scripted_result(&self, state: &State<'a>, activity: &str, step: &str) -> Option<(usize, &Value)> {
        let is_meant = |subject: &Subject| matches!(subject, Subject::Command(name) if name.matches(activity, step));
        self.pending(state).find(|(_, subject, _)| is_meant(subject)).map(|(cue, _, given)| (cue, given))
    }

    fn scripted_answer(&self, state: &State<'a>, activity: &str, step: &str) -> Option<(usize, &Value)> {
        let is_meant = |subject: &Subject| matches!(subject, Subject::Checkpoint(name) if name.matches(activity, step));
        self.pending(state).find(|(_, subject, _)| is_meant(subject)).map(|(cue, _, option)| (cue, option))
    }

    /// A pass for each way that the tests of its output can come out, the usual one first. There is always one.
    fn passes(&self, command: &Command) -> Vec<(Outcome, u32)> {
        let name = &command.result;
        let nothing = Variables::new();
        let mut passes: Vec<(Outcome, u32)> = Vec::new();
        for (made_up, _) in self.variations(nothing.clone(), std::slice::from_ref(name), [].iter(), &nothing) {
            let result = &made_up[name];
            let outcome = Outcome {
                ending: ending(command, true),
                output: result["output"].as_str().map_or_else(|| format!("<{name}.output>"), str::to_owned),
                log: Some(format!("<{name}.log>")),
                json: result.get("json").cloned(),
            };
            if passes.iter().all(|(known, _)| (&known.output, &known.json) != (&outcome.output, &outcome.json)) {
                passes.push((outcome, if passes.is_empty() { 0 } else { OTHER_VALUE }));
            }
        }
        passes
    }

    /// A plain failure, and each exit code that a condition tells from the others.
    fn other_endings(&self, command: &Command) -> Vec<Ending> {
        let mut endings = vec![ending(command, false)];
        for tested in self.simulator.values.tested_values(&format!("{}.exit_code", command.result)) {
            if let Some(other) = exit_code(tested)
                && other != ending(command, true)
                && !endings.contains(&other)
            {
                endings.push(other);
            }
        }
        endings
    }

    /// A route fails a command unasked only where the workflow branches on that, or the scenario answers for it.
    /// Otherwise a run that goes round for ever would get out by failing, which hides the fault.
    fn may_fail(&self, state: &State<'a>, activity: &str, step: &Step, command: &Command) -> bool {
        self.purpose == Purpose::Coverage
            || command.on_fail == OnFail::Continue
            || self.scripted_answer(state, activity, &step.id).is_some()
    }

    pub(crate) fn answers_to_failure(&self, state: &State<'a>, activity: &str, step: &str) -> Vec<Move> {
        let answer = |option: &str, oddness| Move { act: Act::Answer(option.to_owned()), oddness, cues: Vec::new() };
        if let Some((cue, option)) = self.scripted_answer(state, activity, step) {
            return vec![Move { cues: vec![cue], ..answer(&display(option), 0) }];
        }
        let result = self.scripted_result(state, activity, step);
        let would_fail_again = result.is_some_and(|(cue, _)| self.scenario.cues[cue].is_standing);
        if would_fail_again {
            vec![answer(CONTINUE, 0)]
        } else {
            vec![answer(RETRY, 0), answer(CONTINUE, OTHER_OPTION)]
        }
    }
}
