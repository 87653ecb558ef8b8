//! An agent that passes on the user's answers, and now and then lies.

use serde_json::{Value, json};

use super::ledger::{ACTIVITY, Ledger};
use crate::fleet::ToolCall;
use crate::outside::MemoryHost;
use crate::weather::Dice;

const MAX_RETURNS: u32 = 2;

#[derive(Default)]
pub(super) struct Agent {
    /// `_meta.turn` of the last reply that reached it.
    pub(super) turn: Value,
    /// The call that it makes again until it has a reply.
    pub(super) unanswered: Option<ToolCall>,
    pub(super) is_calling: bool,
    /// How often it has asked for the run to go back.
    pub(super) returns: u32,
}

impl Agent {
    pub(super) fn next_call(&mut self, dice: &mut Dice, ledger: &mut Ledger, host: &MemoryHost) -> ToolCall {
        let call = self.unanswered.take().unwrap_or_else(|| self.new_call(dice, ledger, host));
        self.unanswered.insert(call).clone()
    }

    /// How many of its returns are known to be over, one way or the other.
    pub(super) fn settled_returns(&self) -> u32 {
        self.returns - u32::from(matches!(self.unanswered, Some(("amend_run", _))))
    }

    fn new_call(&mut self, dice: &mut Dice, ledger: &mut Ledger, host: &MemoryHost) -> ToolCall {
        let (run, turn) = (&self.turn["run"], &self.turn["number"]);
        if self.returns < MAX_RETURNS && dice.happens("sent back", dice.weather.amendment) {
            self.returns += 1;
            ledger.note_asked_again(None);
            return (
                "amend_run",
                json!({ "run": run, "note": format!("Return {}", self.returns), "back_to": ACTIVITY }),
            );
        }
        if dice.chance(dice.weather.compaction) {
            return ("advance", json!({ "run": run }));
        }
        let answer = |option: &str| ("answer_checkpoint", json!({ "run": run, "turn": turn, "option": option }));
        match self.turn["checkpoint"].as_str() {
            Some("allow-commands") if dice.happens("`allow` relayed", 300) => answer("allow"),
            Some("allow-commands") => ("advance", json!({ "run": run, "turn": turn })),
            Some(step) if dice.happens("retry", 600) => {
                ledger.note_asked_again(Some(step));
                answer("retry")
            }
            Some(step) => {
                ledger.excuse(step);
                answer("continue")
            }
            None if dice.happens("result forged", dice.weather.blocked) => {
                let forged = json!({ "c0": { "ok": true, "exit_code": 0, "observed": true } });
                ("advance", json!({ "run": run, "turn": turn, "outputs": forged }))
            }
            None => {
                if let Some(fixed) = self.turn["steps"][0].as_str().and_then(|step| step.strip_suffix("-fix")) {
                    dice.count("fix");
                    ledger.note_asked_again(Some(fixed));
                }
                host.state().files += u32::from(dice.rng.bool());
                ("advance", json!({ "run": run, "turn": turn }))
            }
        }
    }
}
