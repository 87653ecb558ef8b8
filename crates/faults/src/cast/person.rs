//! The person at the command line, who reads a question first and answers it some time later.

use super::choices::Choices;
use crate::call::{Act, Outcome, Request, Response, Shown};
use crate::workflow::Corpus;

#[derive(Default)]
pub(super) struct Person {
    /// A question that they have read. It may have been answered elsewhere since.
    question: Option<Response>,
}

impl Person {
    /// `runs` has each run's index, and whether it is a child.
    pub(super) fn next(&mut self, runs: &[(&str, bool)], corpus: &Corpus, choices: &mut Choices) -> Option<Request> {
        if let Some(Response { run, shown: Shown::Question { handle, checkpoint }, text, .. }) = self.question.take() {
            return Some(Request::new(&run, None, choices.answer(handle, &checkpoint, &text)));
        }
        let (run, is_child) = *choices.dice.rng.choice(runs)?;
        let act = if choices.wants_to_go_back(120) {
            Act::Redo { activity: choices.dice.pick(&corpus.workflow(is_child).activities).id.clone() }
        } else {
            match choices.dice.rng.u32(0..100) {
                0..3 => Act::Abort,
                3..18 => Act::Adopt,
                18..30 => Act::Status,
                _ => Act::Look,
            }
        };
        Some(Request::new(run, None, act))
    }

    pub(super) fn hear(&mut self, outcome: Option<&Outcome>) {
        if let Some(Outcome::Done(response @ Response { shown: Shown::Question { .. }, .. })) = outcome {
            self.question = Some(response.clone());
        }
    }
}
