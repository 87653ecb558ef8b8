//! Keeps a run and its folder in step when something else has touched the folder: a kill, git, or a person.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use workflow_engine::document::Document;
use workflow_engine::{Amendment, Draft, Event, Private, Record, Run};

use super::chain::Replica;
use super::commit::Committed;
use super::{Runs, StoreError, lock};
use crate::folder::{Folder, FolderLock, Pair};
use crate::journal::Filter;
use crate::{canonical, legacy};

/// A `session.json` that has a valid shape.
struct Found {
    document: Document,
    /// What its seal should be.
    seal: String,
    tree: Run,
}

/// What the file says of itself, sealed or not.
fn claimed_index(pair: &Pair) -> Option<String> {
    let document: serde_json::Value = serde_json::from_slice(&pair.bytes).ok()?;
    Some(document["sessionIndex"].as_str()?.to_owned())
}

impl Runs {
    /// Costs two `stat` calls unless the folder has changed.
    pub(super) fn reconcile(&self, replica: &mut Replica) -> Result<(), StoreError> {
        while let Some(folder) = replica.run.folder.as_ref().map(|path| self.folders.open(path.as_ref())) {
            if replica.stamp.as_ref() == Some(&folder.stamp()) {
                break;
            }
            self.examine(replica, &folder)?;
            self.catch_up(replica)?;
        }
        Ok(())
    }

    fn examine(&self, replica: &mut Replica, folder: &Folder<'_>) -> Result<(), StoreError> {
        // A link that has taken the folder's place may lead anywhere, so the folder counts as gone.
        let is_linked = folder.real_path().is_some_and(|real| real != folder.path());
        let held = match (!is_linked).then(|| folder.lock()) {
            Some(Ok(held)) => held,
            Some(Err(error)) if !error.is_not_found() => return Err(error.into()),
            _ => {
                let stamp = folder.stamp();
                replica.stamp = (!self.follow_move(replica, folder)?).then_some(stamp);
                return Ok(());
            }
        };
        // Whoever wrote the folder committed first, and has let go of it, so this reads their entry.
        self.catch_up(replica)?;
        let repair = |replica: &mut Replica| -> Result<(), StoreError> {
            while self.append_and_mirror(replica, Draft::new(replica.run.clone(), self.clock.now()), folder, &held)?
                == Committed::Again
            {
                self.catch_up(replica)?;
            }
            Ok(())
        };
        let Some(pair) = folder.read()? else {
            return if self.follow_move(replica, folder)? { Ok(()) } else { repair(replica) };
        };
        let (actual, seals) = (self.key.sign(&pair.bytes), &replica.run.seals);
        if seals.last() == Some(&actual) && pair.seal.as_ref() == Some(&actual) {
            replica.stamp = Some(folder.stamp());
            return Ok(());
        }
        // Each half is one that this run wrote, so the pair is only torn or behind.
        let is_ours = |seal: &String| seals.contains(seal) || legacy::is_token(seal);
        if seals.contains(&actual) && pair.seal.as_ref().is_none_or(is_ours) {
            return repair(replica);
        }
        // While a torn pair cannot be written again, its seals may drop out of the few that the run keeps at hand.
        let is_torn = pair.seal.as_ref() != Some(&actual);
        if is_torn && self.has_ever_sealed(replica, [Some(&actual), pair.seal.as_ref()].into_iter().flatten())? {
            return repair(replica);
        }
        let found = self.verified(folder, pair)?;
        if found.tree.root() != replica.id {
            return if self.follow_move(replica, folder)? { Ok(()) } else { self.rehouse(replica, None) };
        }
        let started_at = |run: &Run| run.sessions.first().map(|(_, root)| root.header.started_at);
        // Two clones may both have gone on. Mere fetches in one must not outweigh transitions in the other.
        let (theirs, ours) = (found.tree.milestones(), replica.run.milestones());
        let is_behind = started_at(&found.tree) == started_at(&replica.run)
            && (theirs, found.tree.progress()) < (ours, replica.run.sealed_progress);
        if !is_behind {
            return self.import(replica, folder, &found);
        }
        // A folder that takes no copy takes no new file either, and must not hold the run up.
        if let Ok(copy) = folder.set_aside(found.document.text().as_bytes(), &found.seal) {
            tracing::warn!(copy = %copy.display(), "session.json was behind the journal, and is written again");
        }
        repair(replica)
    }

    fn has_ever_sealed<'s>(
        &self,
        replica: &mut Replica,
        mut seals: impl Iterator<Item = &'s String>,
    ) -> Result<bool, StoreError> {
        let records = self.records_of(replica)?;
        let is_of = |record: &Record, wanted| matches!(&record.event, Event::Private(Private::Sealed { seal }) if seal == wanted);
        Ok(seals.all(|seal| records.iter().any(|record| is_of(record, seal))))
    }

    fn verified(&self, folder: &Folder<'_>, pair: Pair) -> Result<Found, StoreError> {
        if !pair.seal.as_ref().is_some_and(|seal| self.key.verify(&pair.bytes, seal)) {
            return Err(StoreError::BadSeal { folder: self.folders.present(folder.path()) });
        }
        self.shaped(folder, pair.bytes)
    }

    fn shaped(&self, folder: &Folder<'_>, bytes: Vec<u8>) -> Result<Found, StoreError> {
        let bad_shape = |reason| StoreError::BadShape { folder: self.folders.present(folder.path()), reason };
        let seal = self.key.sign(&bytes);
        let text = String::from_utf8(bytes).map_err(|error| bad_shape(error.to_string()))?;
        let document = Document::parse(&text).map_err(bad_shape)?;
        Ok(Found { tree: document.run(), document, seal })
    }

    /// The files stay as they are.
    fn import(&self, replica: &mut Replica, folder: &Folder<'_>, found: &Found) -> Result<(), StoreError> {
        loop {
            let mut draft = Draft::new(replica.run.clone(), self.clock.now());
            draft.emit(&replica.id, Private::Imported { document: found.document.clone() });
            self.house(&mut draft, Some(folder.path()));
            draft.emit(&replica.id, Private::Sealed { seal: found.seal.clone() });
            if self.append(replica, draft)? == Committed::Yes {
                replica.stamp = Some(folder.stamp());
                return Ok(());
            }
            self.catch_up(replica)?;
        }
    }

    fn house(&self, draft: &mut Draft, folder: Option<&Path>) {
        let (root, sessions) = (draft.run().root().to_owned(), draft.run().sessions.clone());
        let slug = folder
            .and_then(Path::file_name)
            .map_or(draft.run().slug.clone(), |name| name.to_string_lossy().into_owned());
        draft.emit(&root, Private::Housed { slug, folder: folder.map(|folder| folder.to_string_lossy().into_owned()) });
        for (session, folder) in
            sessions.values().filter(|session| session.guided.is_some()).filter_map(|session| Some((session, folder?)))
        {
            let variables =
                [("planning_folder_path".to_owned(), self.folders.present(folder).into())].into_iter().collect();
            draft.emit(&session.index, Amendment { variables, ..Amendment::default() });
        }
    }

    fn rehouse(&self, replica: &mut Replica, folder: Option<&Path>) -> Result<(), StoreError> {
        loop {
            let mut draft = Draft::new(replica.run.clone(), self.clock.now());
            self.house(&mut draft, folder);
            if self.append(replica, draft)? == Committed::Yes {
                return Ok(());
            }
            self.catch_up(replica)?;
        }
    }

    /// Looks for the run's file elsewhere, and returns whether it was found.
    fn follow_move(&self, replica: &mut Replica, from: &Folder<'_>) -> Result<bool, StoreError> {
        match self.find_folder(&replica.id) {
            Ok(path) if path != from.path() => self.rehouse(replica, Some(&path)).map(|()| true),
            Ok(_) | Err(StoreError::Unknown { .. }) => Ok(false),
            Err(error) => Err(error),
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
        let Some(root) = claimed_index(&pair) else { return self.verified(&folder, pair).map(|_| None) };

        let shared = self.replica(&root);
        let replica = &mut *lock(&shared);
        self.catch_up(replica)?;
        let home = replica.run.folder.clone().map(PathBuf::from);
        if home.as_deref() != Some(path) {
            let found = self.verified(&folder, pair)?;
            let holds_run = |home: &PathBuf| {
                let is_this_run = |pair: Pair| claimed_index(&pair).is_none_or(|index| index == root);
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
        self.reconcile(replica)?;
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
        Ok(self
            .folders
            .session_folders()?
            .into_iter()
            .filter(is_new)
            .filter_map(|path| self.open_folder(&path).err())
            .collect())
    }

    /// Accepts a folder's `session.json` as it stands: seals it, and goes on from it. Returns the run's index.
    ///
    /// It is also the way back from a lost key, so a journal that is this machine's alone takes on the new one.
    pub fn reseal(&self, path: &Path) -> Result<String, StoreError> {
        let path = &self.folders.open(path).real_path().unwrap_or_else(|| path.to_owned());
        let folder = self.folders.open(path);
        let missing =
            || StoreError::BadShape { folder: self.folders.present(path), reason: "there is no such file".to_owned() };
        let read = || self.shaped(&folder, folder.read()?.ok_or_else(missing)?.bytes);
        let shared = self.replica(read()?.tree.root());
        if let Err(StoreError::WrongKey { ours, .. }) = self.check_key() {
            self.journal.replace_key(&ours)?;
        }
        self.check_key()?;
        let replica = &mut *lock(&shared);
        let _held = folder.lock()?;
        let found = read()?;
        match self.catch_up(replica).and_then(|()| self.records_of(replica).map(drop)) {
            Err(StoreError::Tampered { .. }) => {
                let head =
                    self.journal.read(self.run_key(&replica.id), u64::from(u32::MAX))?.map_or(0, |tail| tail.head);
                *replica = Replica { head, base: head, snapshot_at: head, ..Replica::new(&replica.id) };
            }
            caught_up => caught_up?,
        }
        // The journal has all that an unchanged file says, and perhaps more. An editor's spacing is no change.
        let tidy = serde_json::from_str(found.document.text().trim_start_matches('\u{feff}'))
            .ok()
            .map(|value| canonical::to_bytes(&value));
        match tidy.map(|bytes| (self.key.sign(&bytes), bytes)).filter(|(seal, _)| replica.run.seals.contains(seal)) {
            Some((seal, bytes)) => folder.write(&bytes, &seal)?,
            None if replica.run.seals.contains(&found.seal) => folder.write_seal(&found.seal)?,
            None => {
                folder.write_seal(&found.seal)?;
                self.import(replica, &folder, &found)?;
            }
        }
        Ok(replica.id.clone())
    }
}
