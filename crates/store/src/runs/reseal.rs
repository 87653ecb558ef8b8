//! Accepting a `session.json` that was edited, or sealed with another key.

use std::path::{Path, PathBuf};

use workflow_engine::{Draft, histories};

use super::chain::Replica;
use super::pacing::LastSnapshot;
use super::{Runs, StoreError};
use crate::{canonical, legacy};

pub struct Resealed {
    pub run: String,
    /// Where the state that the file took the place of is kept, if that had anything more.
    pub copy: Option<PathBuf>,
}

impl Runs {
    /// Accepts a folder's `session.json` as it stands: seals it, and goes on from it. One in the old format is converted.
    ///
    /// It is also the way back from a lost key, so a journal that is this machine's alone takes on the new one.
    pub fn reseal(&self, path: &Path, may_go_back: bool) -> Result<Resealed, StoreError> {
        let path = &self.folders.open(path).real_path().unwrap_or_else(|| path.to_owned());
        let (folder, shown) = (self.folders.open(path), || self.folders.present(path));
        if legacy::is_present(&folder)
            && let Some(run) = self.open_folder(path)?
        {
            return Ok(Resealed { run, copy: None });
        }
        let read = || match folder.read()? {
            Some(pair) if pair.has_conflict_markers() => Err(StoreError::Conflicted { folder: shown() }),
            Some(pair) => self.shaped(&folder, pair.bytes),
            None => Err(StoreError::BadShape { folder: shown(), reason: "there is no such file".to_owned() }),
        };
        let shared = self.replica(read()?.tree.root());
        if let Err(StoreError::WrongKey { ours, .. }) = self.check_key() {
            self.journal.replace_key(&ours)?;
        }
        self.check_key()?;
        let replica = &mut *shared.take()?;
        let _held = folder.lock()?;
        let found = read()?;
        match self.catch_up(replica).and_then(|()| self.records_of(replica).map(drop)) {
            Err(StoreError::Tampered { .. } | StoreError::Pruned { .. }) => {
                let head =
                    self.journal.read(self.run_key(&replica.id), u64::from(u32::MAX))?.map_or(0, |tail| tail.head);
                *replica =
                    Replica { head, base: head, snapshot: LastSnapshot::at(head, None), ..Replica::new(&replica.id) };
            }
            caught_up => caught_up?,
        }
        // The journal has all that an unchanged file says, and perhaps more. An editor's spacing is no change.
        let tidy = serde_json::from_str(found.document.text().trim_start_matches('\u{feff}'))
            .ok()
            .map(|value| canonical::to_bytes(&value));
        let known =
            tidy.map(|bytes| (self.key.sign(&bytes), bytes)).filter(|(seal, _)| replica.run.seals.contains(seal));
        let seal = known.as_ref().map_or(&found.seal, |(seal, _)| seal);
        let goes_back = !histories::includes(&found.tree, &replica.run);
        if goes_back && !may_go_back && replica.run.seals.last() != Some(seal) {
            return Err(StoreError::WouldGoBack { folder: shown(), run: replica.id.clone() });
        }
        let mut resealed = Resealed { run: replica.id.clone(), copy: None };
        match known.filter(|_| !may_go_back) {
            Some((seal, bytes)) => folder.write(&bytes, &seal)?,
            None if !may_go_back && replica.run.seals.contains(&found.seal) => folder.write_seal(&found.seal)?,
            None => {
                if goes_back {
                    let mut as_it_was = Draft::new(replica.run.clone(), self.clock.now());
                    let (bytes, seal) = self.seal(replica, &mut as_it_was)?;
                    resealed.copy = Some(folder.set_aside(&bytes, &seal)?);
                }
                folder.write_seal(&found.seal)?;
                self.import(replica, &folder, &found)?;
            }
        }
        Ok(resealed)
    }
}
