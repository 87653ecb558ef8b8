//! Says whether what the callers were told could be true.
//!
//! Calls are taken in the order in which they reached the journal. One that failed after a commit may or may not have
//! taken effect, so the oracle keeps every history that is still possible. When none is left, a promise was broken.

mod history;
mod run;

use crate::call::{Outcome, Request, Tags};
use crate::workflow::Corpus;
use history::History;

#[expect(clippy::large_enum_variant, reason = "most events are calls, and few are kept at a time")]
pub(crate) enum Event {
    /// `version` is that of the definition files at the time.
    Call { request: Request, outcome: Outcome, version: usize },
    /// An agent has all the pages of a work turn, and this is all that its context holds.
    Read { run: String, turn: u64, activity: String, steps: Vec<String>, held: Tags },
}

pub(crate) struct Oracle {
    possible: Vec<History>,
}

impl Oracle {
    pub(crate) fn new() -> Self {
        Self { possible: vec![History::default()] }
    }

    /// The error says why each history that was possible no longer is.
    pub(crate) fn check(&mut self, corpus: &Corpus, event: &Event) -> Result<(), String> {
        let mut faults = Vec::new();
        for history in std::mem::take(&mut self.possible) {
            let sequels = match event {
                Event::Call { request, outcome, version } => history.after_call(corpus, request, outcome, *version),
                Event::Read { run, turn, activity, steps, held } => {
                    vec![history.run(run).check_held(corpus, *turn, activity, steps, held).map(|()| history)]
                }
            };
            for sequel in sequels {
                match sequel {
                    Ok(history) if !self.possible.contains(&history) => self.possible.push(history),
                    Err(fault) if !faults.contains(&fault) => faults.push(fault),
                    _ => {}
                }
            }
        }
        if self.possible.is_empty() { Err(faults.join("; or ")) } else { Ok(()) }
    }

    /// Every run whose start was acknowledged, even if nobody heard.
    pub(crate) fn runs(&self) -> Vec<String> {
        self.possible[0].runs.iter().filter_map(|run| run.index.clone()).collect()
    }
}
