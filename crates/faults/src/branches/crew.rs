//! A coordinator and its workers, several of whom are at work at once.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::workflow::{FIRST_STEP, goes_well, outputs_for};
use crate::fleet::ToolCall;
use crate::weather::Dice;

/// The coordinator's name here. Its calls carry none.
pub(super) const COORDINATOR: &str = "";

#[derive(Default)]
pub(super) struct Crew {
    pub(super) agents: BTreeMap<String, Agent>,
    pub(super) has_gone_back: bool,
}

#[derive(Default)]
pub(super) struct Agent {
    /// `_meta.turn` of the last reply that reached it.
    pub(super) turn: Value,
    /// The tags in that reply.
    pub(super) tags: Vec<String>,
    /// The call that it makes again until it has a reply.
    pub(super) unanswered: Option<ToolCall>,
    pub(super) is_calling: bool,
    /// It has stopped, or is lost, and makes no call unless it is resumed.
    pub(super) has_returned: bool,
}

impl Crew {
    pub(super) fn has_finished(&self) -> bool {
        let coordinator = &self.agents[COORDINATOR];
        coordinator.turn["kind"] == "done" && coordinator.unanswered.is_none()
    }

    /// Who calls next, and with what.
    pub(super) fn next_call(&mut self, run: &str, dice: &mut Dice) -> Option<(String, ToolCall)> {
        let at_work = self.agents.values().filter(|agent| !agent.has_returned).count() - 1;
        let free = self.agents.iter().filter(|(_, agent)| !agent.has_returned && !agent.is_calling);
        let name = dice.rng.choice(free.map(|(name, _)| name.clone()).collect::<Vec<_>>())?;
        let agent = self.agents.get_mut(&name)?;
        if name != COORDINATOR && dice.happens("worker lost", dice.weather.lost_worker / 2) {
            agent.has_returned = true;
            return None;
        }
        if at_work > 1 {
            dice.count("workers side by side");
        }
        if agent.unanswered.is_none() {
            let is_waiting = agent.turn["kind"] == "dispatch" && at_work > 0;
            if name == COORDINATOR && !self.has_gone_back && dice.happens("sent back", dice.weather.amendment / 8) {
                self.has_gone_back = true;
                agent.unanswered = Some(("amend_run", json!({ "note": "Again.", "back_to": FIRST_STEP })));
            } else if !is_waiting || dice.happens("dispatch cited early", dice.weather.lost_worker / 4) {
                agent.unanswered = Some(agent.new_call(dice));
            }
        }
        let (tool, mut arguments) = agent.unanswered.clone()?;
        agent.is_calling = true;
        arguments["run"] = run.into();
        if name != COORDINATOR {
            arguments["agent"] = name.as_str().into();
        }
        Some((name, (tool, arguments)))
    }

    pub(super) fn hear(&mut self, name: &str, turn: &Value, tags: Vec<String>, dice: &mut Dice) {
        let agent = self.agents.entry(name.to_owned()).or_default();
        let is_news = agent.turn["number"] != turn["number"];
        *agent = Agent { turn: turn.clone(), tags, has_returned: turn["kind"] == "stop", ..Agent::default() };
        for worker in turn["workers"].as_array().into_iter().flatten().filter(|_| is_news) {
            if worker["resume"] == true {
                dice.count("worker resumed");
            }
            self.agents.entry(worker["agent"].as_str().unwrap().to_owned()).or_default().has_returned = false;
        }
    }
}

impl Agent {
    fn new_call(&self, dice: &mut Dice) -> ToolCall {
        let turn = &self.turn["number"];
        let answer = |option: &str| ("answer_checkpoint", json!({ "turn": turn, "option": option }));
        match self.turn["kind"].as_str() {
            None => ("advance", json!({})),
            Some(_) if dice.happens("compaction", dice.weather.compaction) => ("advance", json!({})),
            Some("ask") if self.turn["options"][0] == "retry" => answer("retry"),
            // Evidence may quote a command, but the question comes first.
            Some("ask") => answer(if goes_well(&self.tags[0]) { "yes" } else { "no" }),
            Some("work") if !self.tags.is_empty() && dice.happens("blocked", dice.weather.blocked) => {
                ("advance", json!({ "turn": turn, "blocked": "Stuck." }))
            }
            Some("work") => {
                let outputs: Value = self.tags.iter().flat_map(|tag| outputs_for(tag)).collect();
                ("advance", json!({ "turn": turn, "outputs": outputs }))
            }
            Some(_) => ("advance", json!({ "turn": turn })),
        }
    }
}
