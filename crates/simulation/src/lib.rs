//! Runs workflows through the real engine with nobody there.
//!
//! [`Simulator::route`] decides what the agent reports and what the user answers, by rehearsing. [`Route::play`] then
//! makes the real calls. [`Simulator::coverage`] rehearses every way that it can find.
//!
//! Invariant: no files, processes, clock or randomness here, and no knowledge of any one workflow.

mod acts;
mod commands;
pub mod cost;
mod coverage;
mod expectation;
mod gates;
mod moves;
mod omissions;
mod play;
mod route;
mod scenario;
mod schema_values;
mod search;
mod server;
pub mod suite;
mod values;

use workflow_corpus::{Corpus, Workflow};
use workflow_engine::{Environment, Imagined, Settings};

pub use coverage::{Count, Coverage, Unreached};
pub use omissions::obstacles;
pub use play::{Played, Setup, Totals, Turn, TurnKind, Worker};
pub use route::Route;
pub use scenario::Scenario;
pub use server::Asking;

use gates::Gates;
use values::Values;

/// The planning folder that a simulated run names. It is never made.
const FOLDER: &str = ".engineering/artifacts/planning/simulated";

/// One workflow, studied for what its gates test.
pub struct Simulator<'a> {
    corpus: &'a Corpus,
    workflow: &'a Workflow,
    settings: &'a Settings,
    gates: Gates,
    values: Values,
}

impl<'a> Simulator<'a> {
    pub fn new(corpus: &'a Corpus, workflow: &'a Workflow, settings: &'a Settings) -> Self {
        let gates = Gates::of(workflow, &corpus.profile);
        Self { corpus, workflow, settings, values: Values::of(workflow, &gates), gates }
    }

    fn environment(&self) -> Environment<'a> {
        Environment {
            corpus: self.corpus,
            next_corpus: None,
            settings: self.settings,
            page_bytes: server::PAGE_BYTES,
            site: &Imagined,
            form_millis: None,
            waits_for_jobs: true,
            approver: None,
            last_duration: &|_, _| None,
        }
    }
}
