//! The choices that agents and the person share, with the limits that let a run end.

use crate::call::{Act, Handle, Request, STUCK};
use crate::weather::Dice;
use crate::workflow::Workflow;

const MAX_CHILDREN: u32 = 2;
const MAX_RETURNS: u32 = 3;

pub(crate) struct Choices {
    pub(crate) dice: Dice,
    marks: u32,
    children: u32,
    returns: u32,
}

impl Choices {
    pub(super) fn new(dice: Dice) -> Self {
        Self { dice, marks: 0, children: 0, returns: 0 }
    }

    pub(super) fn mark(&mut self) -> u32 {
        self.marks += 1;
        self.marks
    }

    pub(super) fn start(&mut self, parent: Option<&str>) -> Request {
        let delegate = self.dice.happens("delegated run", if parent.is_some() { 200 } else { 500 });
        Request::new("", None, Act::Start { mark: self.mark(), parent: parent.map(str::to_owned), delegate })
    }

    pub(super) fn wants_child(&mut self) -> bool {
        let wants = self.children < MAX_CHILDREN && self.dice.happens("child run", self.dice.weather.child);
        self.children += u32::from(wants);
        wants
    }

    /// Whether to send a run back, by any means.
    pub(super) fn wants_to_go_back(&mut self, thousandths: u32) -> bool {
        let wants = self.returns < MAX_RETURNS && self.dice.chance(thousandths);
        self.returns += u32::from(wants);
        wants
    }

    /// `text` is the question as it was shown.
    pub(super) fn answer(&mut self, question: Handle, checkpoint: &str, text: &str) -> Act {
        let option = match checkpoint {
            "blocked" if self.dice.chance(100) => "abort",
            // Only then does the oracle know which steps are skipped.
            "blocked" if text.contains(STUCK) && self.dice.happens("skip", 400) => "skip",
            "blocked" => "retry",
            _ if self.wants_to_go_back(100) => "revise",
            _ => self.dice.pick(&["yes", "yes", "no"]),
        };
        let note = self.dice.chance(200).then(|| self.mark());
        Act::Answer { question, option: option.to_owned(), note }
    }

    pub(super) fn amendment(&mut self, workflow: &Workflow) -> Act {
        let mut back_to = None;
        if self.wants_to_go_back(500) {
            let activity = self.dice.pick(&workflow.activities);
            let step = self.dice.pick(&activity.steps);
            back_to = Some(if self.dice.rng.bool() { activity.id.clone() } else { step.id.clone() });
        }
        Act::Amend { note: self.mark(), cancel: back_to.is_none() && self.dice.chance(100), back_to }
    }
}
