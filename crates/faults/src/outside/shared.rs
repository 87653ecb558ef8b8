//! The point through which every outside call passes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock};

use workflow_engine::Timestamp;
use workflow_store::clock::Clock;
use workflow_store::ids::Ids;
use workflow_store::journal::{Entry, Listing};

use crate::weather::Dice;

const START_MILLIS: i64 = 1_800_000_000_000;

pub(crate) struct Outside {
    state: Mutex<State>,
    /// Has someone else make a whole call on another process. That needs no thread, and overlaps the two calls.
    pub(crate) overlap: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

pub(crate) struct State {
    pub(crate) dice: Dice,
    pub(crate) tables: Tables,
    pub(super) disk: Disk,
    now: i64,
    ids_made: u32,
    /// Rises with each reading of a run and each commit.
    moment: u64,
    /// The calls under way, the innermost last.
    pub(crate) visits: Vec<Visit>,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) entries: BTreeMap<String, Vec<Entry>>,
    pub(super) snapshots: BTreeMap<String, Entry>,
    pub(super) listings: BTreeMap<String, Listing>,
    pub(super) texts: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Disk {
    pub(super) folders: BTreeSet<PathBuf>,
    pub(super) locked: BTreeSet<PathBuf>,
    pub(super) files: BTreeMap<PathBuf, File>,
    pub(super) writes: u64,
}

pub(super) struct File {
    pub(super) bytes: Vec<u8>,
    /// What a power cut could bring back.
    pub(super) earlier: Option<Vec<u8>>,
    pub(super) written_at: u64,
}

/// What one call to the server met outside.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Visit {
    /// When it last read its run or committed. Calls take effect in this order, however they overlap.
    pub(crate) moment: u64,
    pub(crate) has_committed: bool,
    pub(crate) has_crashed: bool,
    pub(crate) met_error: bool,
}

/// An error that was injected.
pub(super) struct Injected;

#[derive(Clone, Copy)]
enum Fault {
    Crash,
    Error,
}

impl Outside {
    pub(crate) fn new(dice: Dice) -> Self {
        let state = State {
            dice,
            tables: Tables::default(),
            disk: Disk::default(),
            now: START_MILLIS,
            ids_made: 0,
            moment: 0,
            visits: Vec::new(),
        };
        Self { state: Mutex::new(state), overlap: OnceLock::new() }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// An outside call that changes nothing.
    pub(super) fn look<T>(&self, look: impl FnOnce(&mut State) -> T) -> Result<T, Injected> {
        self.maybe_overlap(1);
        self.maybe_strike(1, "crash before an effect", "error before an effect")?;
        Ok(look(&mut self.state()))
    }

    /// An outside call with an effect. Faults gather here, and may come after it as well as before.
    pub(super) fn change<T>(&self, effect: impl FnOnce(&mut State) -> T) -> Result<T, Injected> {
        self.maybe_overlap(2);
        self.maybe_strike(2, "crash before an effect", "error before an effect")?;
        let result = effect(&mut self.state());
        self.maybe_strike(3, "crash after an effect", "error after an effect")?;
        Ok(result)
    }

    fn maybe_overlap(&self, weight: u32) {
        let mut state = self.state();
        let chance = weight * state.dice.weather.overlap;
        if state.dice.happens("overlap", chance) {
            drop(state);
            self.overlap.get().expect("a schedule sets it first")();
        }
    }

    fn maybe_strike(&self, weight: u32, crash: &'static str, error: &'static str) -> Result<(), Injected> {
        let fault = {
            let dice = &mut self.state().dice;
            if dice.happens(crash, weight * dice.weather.crash) {
                Some(Fault::Crash)
            } else if dice.happens(error, weight * dice.weather.error) {
                Some(Fault::Error)
            } else {
                None
            }
        };
        match fault {
            Some(Fault::Crash) => self.crash(),
            Some(Fault::Error) => {
                self.state().visit().met_error = true;
                Err(Injected)
            }
            None => Ok(()),
        }
    }

    /// Ends the calling process. Unwinding lets go of its folder locks, as the system would, and does nothing else.
    pub(super) fn crash(&self) -> ! {
        self.state().visit().has_crashed = true;
        std::panic::resume_unwind(Box::new(()))
    }
}

impl State {
    pub(super) fn visit(&mut self) -> &mut Visit {
        self.visits.last_mut().expect("only a call reaches outside")
    }

    pub(crate) fn next_moment(&mut self) -> u64 {
        self.moment += 1;
        self.moment
    }

    pub(super) fn note_moment(&mut self) {
        self.visit().moment = self.next_moment();
    }

    pub(crate) fn let_time_pass(&mut self, millis: u64) {
        self.now += millis as i64;
    }

    /// By up to twenty minutes, which outlasts a form and a prompt cache.
    pub(crate) fn maybe_move_clock(&mut self) {
        let millis = self.dice.rng.i64(0..1_200_000);
        if self.dice.happens("clock set back", self.dice.weather.clock_jump) {
            self.now -= millis;
        } else if self.dice.chance(self.dice.weather.clock_jump) {
            self.now += millis;
        }
    }
}

impl Clock for Outside {
    fn now(&self) -> Timestamp {
        let mut state = self.state();
        state.now += 1;
        Timestamp(state.now)
    }
}

impl Ids for Outside {
    fn new_id(&self) -> String {
        let mut state = self.state();
        state.ids_made += 1;
        format!("{:08x}-0000-4000-8000-000000000000", state.ids_made)
    }
}
