//! What a client's hooks tell us: that a context has lost its text, and what a worker spent.

use workflow_corpus::{Corpus, Sources};
use workflow_engine::classic::{self, RecordUsage};
use workflow_engine::{Change, Draft, Record, Status, sessions};
use workflow_store::journal::{Filter, Listing};
use workflow_store::runs::{Access, StoreError};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

impl Service {
    /// Whether opening the store would create neither a key nor a file.
    pub fn has_store(&self) -> bool {
        self.storage.has_key() && self.storage.has_journal()
    }

    /// Empties every ledger of every running session, and returns those sessions.
    pub fn forget_all(&self) -> Result<Vec<Listing>, Failure> {
        let running = Filter { status: Some(Status::Running.name().to_owned()), ..Filter::default() };
        let running = self.runs()?.list(&running)?;
        for listing in &running {
            self.forget(&listing.index, None);
        }
        Ok(running)
    }

    /// Empties one agent's ledger, or with `None` all of the session's.
    pub fn forget(&self, index: &str, agent_id: Option<&str>) {
        let forgotten = self.runs().and_then(|runs| {
            runs.update(index, Access::Read, |transaction| {
                self.without_definitions(&mut transaction.draft, index, |change| sessions::forget(change, agent_id));
                Ok(())
            })
        });
        // One damaged run must not leave the others with false markers.
        forgotten.unwrap_or_else(|error| tracing::warn!(%error, run = index, "its ledgers were not emptied"));
    }

    /// Records the usage that `measure` finds missing from a run's records. False if it gives `None`, or if there is
    /// no such session.
    pub fn record_measured_usage(
        &self,
        index: &str,
        measure: impl Fn(&[Record]) -> Option<Vec<RecordUsage>>,
    ) -> Result<bool, Failure> {
        let recorded = self.runs()?.update(index, Access::Read, |transaction| {
            let (draft, records) = transaction.with_records()?;
            let Some(reports) = measure(records) else { return Ok(false) };
            for report in &reports {
                self.without_definitions(draft, index, |change| classic::record_usage(change, report))?;
            }
            Ok(true)
        });
        match recorded {
            Err(Failure::Store(StoreError::Unknown { .. })) => Ok(false),
            recorded => recorded,
        }
    }

    /// Compiling the corpus would take far longer than all else that a hook does.
    fn without_definitions<T>(&self, draft: &mut Draft, index: &str, act: impl FnOnce(&mut Change<'_>) -> T) -> T {
        self.engine_call(draft, index, &Caller::default(), (&Corpus::compile(Sources::default()), None), act)
    }
}
