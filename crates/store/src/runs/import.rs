//! Takes runs into the journal from their folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use workflow_engine::document::Document;
use workflow_engine::{Draft, Private, Run, histories};

use super::chain::Replica;
use super::commit::Committed;
use super::{Access, Runs, StoreError};
use crate::folder::{Folder, FolderLock, Pair};
use crate::journal::Filter;
use crate::legacy;

/// A `session.json` that has a valid shape.
pub(super) struct Found {
    pub(super) document: Document,
    /// What its seal should be.
    pub(super) seal: String,
    pub(super) tree: Run,
}

/// A session in the format that came before `session.json`. It gets an index when it is converted.
#[derive(Debug, serde::Serialize)]
pub struct OldFolder {
    pub workflow: String,
    pub activity: String,
    pub folder: String,
}

impl Runs {
    pub(super) fn verified(&self, folder: &Folder<'_>, pair: Pair, is_in_journal: bool) -> Result<Found, StoreError> {
        if pair.seal.as_ref().is_some_and(|seal| self.key.verify(&pair.bytes, seal)) {
            return self.shaped(folder, pair.bytes);
        }
        let folder = self.folders.present(folder.path());
        Err(match pair.has_conflict_markers() {
            true => StoreError::Conflicted { folder },
            false => StoreError::BadSeal { folder, is_in_journal },
        })
    }

    pub(super) fn shaped(&self, folder: &Folder<'_>, bytes: Vec<u8>) -> Result<Found, StoreError> {
        let bad_shape = |reason| StoreError::BadShape { folder: self.folders.present(folder.path()), reason };
        let seal = self.key.sign(&bytes);
        let text = String::from_utf8(bytes).map_err(|error| bad_shape(error.to_string()))?;
        let document = Document::parse(&text).map_err(bad_shape)?;
        Ok(Found { tree: document.run(), document, seal })
    }

    /// The files stay as they are.
    pub(super) fn import(&self, replica: &mut Replica, folder: &Folder<'_>, found: &Found) -> Result<(), StoreError> {
        loop {
            let mut draft = Draft::new(replica.run.clone(), self.clock.now());
            draft.emit(&replica.id, Private::Imported { document: found.document.clone() });
            histories::keep_numbers_apart(&mut draft, &replica.run);
            self.house(&mut draft, Some(folder.path()));
            draft.emit(&replica.id, Private::Sealed { seal: found.seal.clone() });
            if self.append(replica, draft)? == Committed::Yes {
                replica.stamp = Some(folder.stamp());
                return Ok(());
            }
            self.catch_up(replica)?;
        }
    }

    /// The one folder whose `session.json` holds a session. This reads every folder, so it is for what the journal lacks.
    pub fn find_folder(&self, index: &str) -> Result<PathBuf, StoreError> {
        let quoted = format!("\"{index}\"");
        let (mut holders, mut unsearched) = (Vec::new(), None);
        for path in self.folders.session_folders()? {
            let pair = self.folders.open(&path).read().unwrap_or_else(|error| {
                unsearched = Some(error);
                None
            });
            let text = pair
                .map(|pair| String::from_utf8_lossy(&pair.bytes).into_owned())
                .filter(|text| text.contains(&quoted));
            // A damaged file that names the index is the one to report on.
            if text.is_some_and(|text| {
                Document::parse(&text).map_or(true, |found| found.run().sessions.contains_key(index))
            }) {
                holders.push(path);
            }
        }
        match holders.len() {
            0 => {
                let mut unknown = self.unknown(index);
                if let (StoreError::Unknown { hint, .. }, Some(error)) = (&mut unknown, unsearched) {
                    hint.push_str(&format!(" It may be in a folder that was not searched: {error}."));
                }
                Err(unknown)
            }
            1 => Ok(holders.remove(0)),
            _ => Err(self.ambiguous(index, &holders)),
        }
    }

    fn ambiguous(&self, index: &str, folders: &[PathBuf]) -> StoreError {
        let folders: Vec<_> = folders.iter().map(|path| self.folders.present(path)).collect();
        StoreError::Ambiguous { index: index.to_owned(), folders: folders.join(", ") }
    }

    /// The index of the run in a folder, imported if the journal lacks it. `None` if the folder holds no session.
    pub fn open_folder(&self, path: &Path) -> Result<Option<String>, StoreError> {
        self.take_in(path, Access::Write)
    }

    pub(super) fn take_in(&self, path: &Path, access: Access) -> Result<Option<String>, StoreError> {
        self.check_key()?;
        let folder = self.folders.open(path);
        // Under the lock, so that a pair being written is seen whole. A replica's lock is never taken under it.
        let held = folder.lock()?;
        let Some(pair) = folder.read()? else {
            let Some(seal) = folder.read_seal()?.filter(|seal| !legacy::is_token(seal)) else {
                return self.convert_legacy(&folder, &held);
            };
            drop(held);
            return match self.run_sealed_with(&folder, &seal)? {
                Some(root) => Ok(Some(root)),
                None => self.convert_legacy(&folder, &folder.lock()?),
            };
        };
        drop(held);
        let Some(root) = pair.claimed_index() else { return self.verified(&folder, pair, false).map(|_| None) };

        let shared = self.replica(&root);
        let replica = &mut *shared.take()?;
        self.catch_up(replica)?;
        let home = replica.run.folder.clone().map(PathBuf::from);
        if home.as_deref() != Some(path) {
            let found = self.verified(&folder, pair, false)?;
            let holds_run = |home: &PathBuf| {
                let is_this_run = |pair: Pair| pair.claimed_index().is_none_or(|index| index == root);
                let is_same_folder = self.folders.open(home).real_path().is_some_and(|real| real == path);
                !is_same_folder && self.folders.open(home).read().map_or(true, |pair| pair.is_some_and(is_this_run))
            };
            if replica.head == 0 {
                self.import(replica, &folder, &found)?;
            } else if let Some(home) = home.filter(holds_run) {
                return Err(self.ambiguous(&root, &[home, path.to_owned()]));
            } else {
                self.rehouse(replica, Some(path))?;
            }
        }
        self.reconcile(replica, access)?;
        Ok(Some(root))
    }

    /// The run that lives in a folder which has lost its `session.json` but kept the seal.
    fn run_sealed_with(&self, folder: &Folder<'_>, seal: &String) -> Result<Option<String>, StoreError> {
        let slug = folder.path().file_name().map(|name| name.to_string_lossy().into_owned());
        for listing in self.list(&Filter { slug, ..Filter::default() })? {
            let run = self.view(&listing.run)?;
            if run.folder.as_deref() == folder.path().to_str() && run.seals.contains(seal) {
                return Ok(Some(listing.run));
            }
        }
        Ok(None)
    }

    fn convert_legacy(&self, folder: &Folder<'_>, held: &FolderLock) -> Result<Option<String>, StoreError> {
        let Some(mut converted) = legacy::read_legacy(folder, &self.clock.now().to_string())? else { return Ok(None) };
        loop {
            let index = self.unused_index(&folder.path().to_string_lossy())?;
            converted["sessionIndex"] = index.as_str().into();
            let found = self.shaped(folder, converted.to_string().into_bytes())?;
            let (mut replica, mut draft) = (Replica::new(&index), Draft::new(Default::default(), self.clock.now()));
            draft.emit(&index, Private::Imported { document: found.document });
            self.house(&mut draft, Some(folder.path()));
            if self.append_and_mirror(&mut replica, draft, folder, held)? == Committed::Yes {
                if !replica.owes_mirror {
                    legacy::remove_envelope(folder)?;
                }
                return Ok(Some(index));
            }
        }
    }

    /// Imports the sealed folders whose names the journal does not know. Returns what is wrong with those it cannot.
    pub fn import_new_folders(&self) -> Result<Vec<StoreError>, StoreError> {
        let known: HashSet<_> = self.list(&Filter::default())?.into_iter().map(|listing| listing.slug).collect();
        let is_new = |path: &PathBuf| {
            path.file_name().is_some_and(|name| !known.contains(&*name.to_string_lossy()))
                && !self.folders.open(path).stamp().is_absent()
        };
        let new = self.without_pruned(self.folders.session_folders()?.into_iter().filter(is_new).collect())?;
        Ok(new.iter().filter_map(|path| self.take_in(path, Access::Read).err()).collect())
    }

    /// They are not imported unasked, since converting one writes to it. Some may be too damaged to convert.
    pub fn old_folders(&self) -> Result<Vec<Result<OldFolder, StoreError>>, StoreError> {
        let read = |path: PathBuf| {
            let folder = self.folders.open(&path);
            let older =
                legacy::is_present(&folder).then(|| legacy::read_legacy(&folder, &self.clock.now().to_string()))?;
            Some(older.transpose()?.map_err(StoreError::from).map(|older| {
                let text = |key: &str| older[key].as_str().unwrap_or_default().to_owned();
                OldFolder {
                    workflow: text("workflowId"),
                    activity: text("currentActivity"),
                    folder: self.folders.present(&path),
                }
            }))
        };
        Ok(self.folders.session_folders()?.into_iter().filter_map(read).collect())
    }
}
