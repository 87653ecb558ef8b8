//! What the launcher's loop shares with the threads that serve calls and watch processes.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use workflow_checkout::process::Ending;
use workflow_engine::launch::Work;
use workflow_engine::machine::AgentId;
use workflow_service::Service;

use crate::event::StepOutcome;
use crate::process::Account;
use crate::program::Heard;

/// No wait relies on the loop being there to end it.
const LONGEST_NAP: Duration = Duration::from_secs(1);

pub(crate) struct Office {
    pub(crate) service: Arc<Service>,
    pub(crate) run: String,
    /// Whether a worker's call should wait through a question.
    pub(crate) awaits_answers: AtomicBool,
    mail: Sender<Mail>,
    floor: RwLock<()>,
    rounds: (Mutex<u64>, Condvar),
}

/// For the loop.
pub(crate) enum Mail {
    /// The run may have moved.
    Moved,
    TookUp(AgentId, Work),
    PutDown(AgentId, StepOutcome),
    Heard(AgentId, Heard),
    Exited(AgentId, io::Result<Ending>, Account),
}

impl Office {
    pub(crate) fn new(service: Arc<Service>, run: String, mail: Sender<Mail>) -> Self {
        let (awaits_answers, floor, rounds) = Default::default();
        Self { service, run, awaits_answers, mail, floor, rounds }
    }

    pub(crate) fn send(&self, mail: Mail) {
        // The loop may have ended.
        let _ = self.mail.send(mail);
    }

    /// Held from a worker's call until its news is sent, so that no round sees the one without the other.
    pub(crate) fn share_floor(&self) -> RwLockReadGuard<'_, ()> {
        self.floor.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn take_floor(&self) -> RwLockWriteGuard<'_, ()> {
        self.floor.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn end_round(&self) {
        *self.rounds.0.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.rounds.1.notify_all();
    }

    /// Looks after each round, and returns once `holds` does not.
    pub(crate) fn wait_while(&self, mut holds: impl FnMut() -> bool) {
        let rounds = || self.rounds.0.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let seen = *rounds();
            if !holds() {
                return;
            }
            drop(self.rounds.1.wait_timeout_while(rounds(), LONGEST_NAP, |rounds| *rounds == seen));
        }
    }
}
