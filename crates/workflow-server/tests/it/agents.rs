//! The agents of a guided run, who make the call that each turn asks for.

use serde::Deserialize;
use serde_json::{Value, json};

/// What a coordinator and its worker remember between turns. In a solo run that is nothing.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Agents {
    /// The worker that is making the calls, if the coordinator is not.
    pub(crate) worker: Option<String>,
    /// The turn that the coordinator cites when its worker returns.
    dispatch_turn: Option<u64>,
    /// The turn that a worker cites when it is resumed.
    stop_turn: Option<u64>,
}

impl Agents {
    /// The arguments of the `advance` that reports a `work` turn done.
    pub(crate) fn report(&self, turn: &Value, outputs: Value) -> Value {
        let mut arguments = json!({ "run": turn["run"], "turn": turn["number"], "outputs": outputs });
        if let Some(worker) = &self.worker {
            arguments["agent"] = json!(worker);
        }
        arguments
    }

    /// The arguments of the worker's first `advance` after a `dispatch` turn.
    pub(crate) fn hand_to_worker(&mut self, turn: &Value) -> Value {
        self.worker = turn["agent"].as_str().map(str::to_owned);
        self.dispatch_turn = turn["number"].as_u64();
        let mut arguments = json!({ "run": turn["run"], "agent": self.worker });
        if turn["resume"] == true {
            arguments["turn"] = json!(self.stop_turn);
        }
        arguments
    }

    /// The arguments of the coordinator's `advance` once its worker has stopped at `turn`, or was lost there.
    pub(crate) fn hand_to_coordinator(&mut self, turn: &Value) -> Value {
        self.worker = None;
        self.stop_turn = turn["number"].as_u64();
        json!({ "run": turn["run"], "turn": self.dispatch_turn })
    }
}

/// The arguments of the `answer_checkpoint` that answers an `ask` turn.
pub(crate) fn answer(turn: &Value, option: &str) -> Value {
    json!({ "run": turn["run"], "turn": turn["number"], "option": option })
}

/// A `work` turn's outputs: each name that it expects, with its value in `known`.
pub(crate) fn expected_outputs(turn: &Value, known: &Value) -> Value {
    let mut outputs = json!({});
    for name in turn["expects"].as_array().unwrap() {
        let name = name.as_str().unwrap();
        outputs[name] = known.get(name).unwrap_or_else(|| panic!("no value for `{name}`, expected by {turn}")).clone();
    }
    outputs
}
