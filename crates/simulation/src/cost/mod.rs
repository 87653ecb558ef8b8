//! Prices one route under each tool set and topology, and compares the price with an earlier one.

mod baseline;
mod bill;
mod classic;
mod files;
mod pieces;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::AddAssign;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use workflow_delivery::chars;
use workflow_engine::{Environment, Record, Settings};

pub use baseline::{Baseline, Change, Comparison, FileChange, Mode};
pub use bill::{Assumptions, Bill};
pub use pieces::Piece;

use crate::{Asking, Played, Route, Setup, TurnKind};

/// The context window that every agent is taken to have.
const CONTEXT_TOKENS: u64 = 200_000;

#[derive(Debug, Serialize)]
pub struct Cost {
    pub workflow: String,
    pub path: Vec<String>,
    /// The steps off that path, which are not priced.
    pub left_out: Vec<String>,
    /// The guided tools as they are unless the caller asks for another way.
    pub mixed: Arm,
    pub arms: Vec<Arm>,
    /// The files that cost the fresh-worker arms most, heaviest first.
    pub heaviest: Vec<Piece>,
}

/// One way to run the workflow.
#[derive(Debug, Serialize)]
pub struct Arm {
    pub tools: Tools,
    pub topology: Topology,
    pub total: Size,
    pub billed: Bill,
    /// Every visit to one is added up. What is read before the first is under `(start)`.
    pub activities: IndexMap<String, Size>,
    /// The first reply to each new worker.
    pub fresh: Dispatches,
    /// What each worker reads to go on after a question.
    pub resumed: Dispatches,
    #[serde(skip)]
    records: Vec<Record>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tools {
    Guided,
    Classic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topology {
    /// A new worker for each activity.
    Fresh,
    /// A worker goes on while the batch bound allows.
    Batched,
    /// One context does everything.
    Solo,
    /// One context does all but the fresh and parallel steps.
    Mixed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub chars: u64,
    pub tokens: u64,
    pub calls: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Dispatches {
    pub count: u64,
    #[serde(flatten)]
    pub size: Size,
}

/// Counts tokens, once for each text, because most replies recur from arm to arm.
struct Scales<'t> {
    tokenizer: &'t dyn Fn(&str) -> usize,
    counted: RefCell<HashMap<String, u64>>,
}

impl Scales<'_> {
    fn tokens(&self, text: &str) -> u64 {
        *self.counted.borrow_mut().entry(text.to_owned()).or_insert_with(|| (self.tokenizer)(text) as u64)
    }

    fn weigh(&self, pages: &[String]) -> Size {
        Size {
            chars: pages.iter().map(|page| chars(page)).sum(),
            tokens: pages.iter().map(|page| self.tokens(page)).sum(),
            calls: pages.len() as u64,
        }
    }
}

impl Route<'_, '_> {
    /// Fails if the run does not complete, since the price of part of a run would pass for a saving.
    pub fn cost(&self, asking: Asking, tokenizer: &dyn Fn(&str) -> usize) -> Result<Cost, String> {
        let scales = Scales { tokenizer, counted: RefCell::default() };
        let settings = self.simulator.environment().settings;
        let play = |topology| Ok::<_, String>((topology, self.play_to("completed", topology, asking)?));
        let runs = [play(Topology::Fresh)?, play(Topology::Batched)?, play(Topology::Solo)?];
        let (_, solo) = &runs[2];
        let (path, left_out, visits) = (solo.path.clone(), solo.left_out.clone(), classic::visits(&solo.records));
        let mut classic = Vec::new();
        for (topology, _) in &runs {
            classic.push(classic::replay(self, &visits, *topology, asking, &scales)?);
        }
        let guided = runs.map(|(topology, played)| Arm::guided(topology, played, settings, &scales));
        let mixed = Arm::guided(Topology::Mixed, play(Topology::Mixed)?.1, settings, &scales);
        let records = [&guided[0], &classic[0], &mixed].map(|arm| &arm.records[..]);
        let heaviest = pieces::heaviest(self.simulator, records, &scales);
        let arms = guided.into_iter().chain(classic).collect();
        Ok(Cost { workflow: self.simulator.workflow.name.clone(), path, left_out, mixed, arms, heaviest })
    }

    /// What is read in the mixed way, in a run that is to end with this status.
    pub fn total(&self, status: &str, asking: Asking, tokenizer: &dyn Fn(&str) -> usize) -> Result<Size, String> {
        let played = self.play_to(status, Topology::Mixed, asking)?;
        Ok(Arm::guided(
            Topology::Mixed,
            played,
            self.simulator.environment().settings,
            &Scales { tokenizer, counted: RefCell::default() },
        )
        .total)
    }

    fn play_to(&self, status: &str, topology: Topology, asking: Asking) -> Result<Played, String> {
        let env = self.simulator.environment();
        let most = if topology == Topology::Fresh { 1 } else { env.settings.batch_max_activities };
        let settings = &Settings { batch_max_activities: most, ..env.settings.clone() };
        let delegate = (topology != Topology::Mixed).then_some(topology != Topology::Solo);
        let played = self.play_in(Environment { settings, ..env }, Setup { delegate, asking, reads_material: true });
        if played.status == status {
            return Ok(played);
        }
        let reason = played.reason.unwrap_or_else(|| format!("It ends {}.", played.status));
        let fault = if status == "completed" { "complete".to_owned() } else { format!("end {status}") };
        Err(format!("The simulated run of `{}` does not {fault}. {reason}", played.workflow))
    }
}

impl Cost {
    /// The way that these tools are used unless someone chooses another.
    pub fn usual(&self, tools: Tools) -> &Arm {
        let is_classic = |arm: &&Arm| (arm.tools, arm.topology) == (Tools::Classic, Topology::Batched);
        self.arms.iter().find(is_classic).filter(|_| tools == Tools::Classic).unwrap_or(&self.mixed)
    }

    pub fn ways(&self) -> impl Iterator<Item = &Arm> {
        [&self.mixed].into_iter().chain(&self.arms)
    }
}

impl Arm {
    fn new(tools: Tools, topology: Topology, settings: &Settings) -> Self {
        let (total, activities, fresh, resumed, records) = Default::default();
        Self { tools, topology, total, billed: Bill::new(settings), activities, fresh, resumed, records }
    }

    fn guided(topology: Topology, played: Played, settings: &Settings, scales: &Scales<'_>) -> Self {
        let mut arm = Self { records: played.records, ..Self::new(Tools::Guided, topology, settings) };
        let mut is_resuming = HashMap::new();
        for turn in played.turns.iter().filter(|turn| !matches!(turn.kind, TurnKind::Command { .. })) {
            for pages in [&turn.text, &turn.material_text] {
                arm.add(&turn.reader, &turn.activity, pages, scales);
            }
            match is_resuming.remove(&turn.reader) {
                Some(true) => arm.resumed.add(scales.weigh(&turn.text)),
                Some(false) => arm.fresh.add(scales.weigh(&turn.text)),
                None => {}
            }
            is_resuming.extend(turn.kind.workers().iter().map(|worker| (worker.agent.clone(), worker.resume)));
        }
        arm
    }

    /// As a baseline has it, such as `guided fresh`.
    pub fn name(&self) -> String {
        format!("{:?} {:?}", self.tools, self.topology).to_lowercase()
    }

    fn add(&mut self, reader: &str, activity: &str, pages: &[String], scales: &Scales<'_>) -> Size {
        for page in pages {
            self.billed.add_reply(reader, scales.tokens(page));
        }
        let size = scales.weigh(pages);
        self.total += size;
        *self.activities.entry(if activity.is_empty() { "(start)" } else { activity }.to_owned()).or_default() += size;
        size
    }
}

impl Dispatches {
    fn add(&mut self, size: Size) {
        self.count += 1;
        self.size += size;
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { chars: self.chars + other.chars, tokens: self.tokens + other.tokens, calls: self.calls + other.calls }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
