//! Keeps a run and its folder in step when something else has touched the folder: a kill, git, or a person.

use std::path::Path;

use workflow_engine::{Amendment, Draft, Event, Private, Record, histories};

use super::chain::Replica;
use super::commit::Committed;
use super::import::Found;
use super::{Access, Runs, StoreError};
use crate::folder::{Folder, FolderLock, Pair};
use crate::layout::Slug;
use crate::legacy;

const FOLDER_VARIABLE: &str = "planning_folder_path";

/// What a run's own folder was found to hold.
enum Holding {
    /// What the journal last wrote.
    Latest,
    /// Nothing, or what the journal wrote earlier, perhaps torn.
    Stale,
    /// A history that the journal did not write, and that lacks some of its own.
    Other(Found),
    /// A history that goes on from the journal's.
    Further(Found),
    AnotherRun,
}

impl Runs {
    /// Costs two `stat` calls unless the folder has changed.
    pub(super) fn reconcile(&self, replica: &mut Replica, access: Access) -> Result<(), StoreError> {
        while let Some(folder) = replica.run.folder.as_ref().map(|path| self.folders.open(path.as_ref())) {
            if replica.stamp.as_ref() == Some(&folder.stamp()) {
                break;
            }
            self.examine(replica, &folder, access)?;
            self.catch_up(replica)?;
            if access != Access::Write && replica.run.folder.as_deref() == folder.path().to_str() {
                break;
            }
        }
        Ok(())
    }

    fn examine(&self, replica: &mut Replica, folder: &Folder<'_>, access: Access) -> Result<(), StoreError> {
        // A link that has taken the folder's place may lead anywhere, so the folder counts as gone.
        let is_linked = folder.real_path().is_some_and(|real| real != folder.path());
        let held = match (!is_linked).then(|| folder.lock()) {
            Some(Ok(held)) => held,
            Some(Err(error)) if !error.is_not_found() => return Err(error.into()),
            _ => return self.do_without(replica, folder, access),
        };
        // Whoever wrote the folder committed first, and has let go of it, so this reads their entry.
        self.catch_up(replica)?;
        let holding = match folder.read()? {
            Some(pair) => self.holding(replica, folder, pair)?,
            None if self.follow_move(replica, folder)? => return Ok(()),
            None => Holding::Stale,
        };
        match holding {
            Holding::Latest => replica.stamp = Some(folder.stamp()),
            Holding::Further(found) => self.import(replica, folder, &found)?,
            Holding::AnotherRun if self.follow_move(replica, folder)? => {}
            // It may be there only while another branch is checked out.
            _ if access == Access::Read => {}
            Holding::Stale if access == Access::IfMoved => {}
            Holding::Other(found) if access == Access::IfMoved && histories::includes(&replica.run, &found.tree) => {}
            Holding::AnotherRun => self.rehouse(replica, None)?,
            Holding::Stale => self.repair(replica, folder, &held, |_| {})?,
            Holding::Other(found) => self.set_aside(replica, folder, &held, &found)?,
        }
        Ok(())
    }

    fn holding(&self, replica: &mut Replica, folder: &Folder<'_>, pair: Pair) -> Result<Holding, StoreError> {
        let (actual, seals) = (self.key.sign(&pair.bytes), &replica.run.seals);
        if seals.last() == Some(&actual) && pair.seal.as_ref() == Some(&actual) {
            return Ok(Holding::Latest);
        }
        // Each half is one that this run wrote, so the pair is only torn or behind.
        let is_ours = |seal: &String| seals.contains(seal) || legacy::is_token(seal);
        if seals.contains(&actual) && pair.seal.as_ref().is_none_or(is_ours) {
            return Ok(Holding::Stale);
        }
        // While a torn pair cannot be written again, its seals may drop out of the few that the run keeps at hand.
        let is_torn = pair.seal.as_ref() != Some(&actual);
        if is_torn && self.has_ever_sealed(replica, [Some(&actual), pair.seal.as_ref()].into_iter().flatten())? {
            return Ok(Holding::Stale);
        }
        let found = self.verified(folder, pair, true)?;
        Ok(match found.tree.root() == replica.id {
            true if histories::supersedes(&found.tree, &replica.run) => Holding::Further(found),
            true => Holding::Other(found),
            false => Holding::AnotherRun,
        })
    }

    /// The folder has gone. If it was in another checkout or under the project's old name, the run gets one here.
    fn do_without(&self, replica: &mut Replica, gone: &Folder<'_>, access: Access) -> Result<(), StoreError> {
        let stamp = gone.stamp();
        if self.follow_move(replica, gone)? || access == Access::Read {
            return Ok(());
        }
        let is_elsewhere = !gone.path().starts_with(self.folders.engineering_root());
        let slug = Slug::parse(&replica.run.slug).ok().filter(|_| is_elsewhere);
        let here = slug.and_then(|slug| self.folders.create_folder(None, &slug).ok());
        match here.filter(|here| self.folders.open(here).stamp().is_absent()) {
            Some(here) => self.rehouse(replica, Some(&here))?,
            None => replica.stamp = Some(stamp),
        }
        Ok(())
    }

    /// Writes the pair again from the journal, after what `note` records.
    fn repair(
        &self,
        replica: &mut Replica,
        folder: &Folder<'_>,
        held: &FolderLock,
        note: impl Fn(&mut Draft),
    ) -> Result<(), StoreError> {
        loop {
            let mut draft = Draft::new(replica.run.clone(), self.clock.now());
            note(&mut draft);
            if self.append_and_mirror(replica, draft, folder, held)? == Committed::Yes {
                return Ok(());
            }
            self.catch_up(replica)?;
        }
    }

    fn set_aside(
        &self,
        replica: &mut Replica,
        folder: &Folder<'_>,
        held: &FolderLock,
        found: &Found,
    ) -> Result<(), StoreError> {
        // A folder that takes no copy takes no new file either, and must not hold the run up.
        let copy = folder.set_aside(found.document.text().as_bytes(), &found.seal).ok();
        let copy = copy.map(|copy| self.folders.present(&copy));
        tracing::warn!(copy, "session.json lacked some of what the journal has, and is written again");
        self.repair(replica, folder, held, |draft| {
            if let Some(copy) = &copy {
                histories::note_set_aside(draft, &found.tree, copy);
            }
        })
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

    pub(super) fn house(&self, draft: &mut Draft, folder: Option<&Path>) {
        let (root, sessions) = (draft.run().root().to_owned(), draft.run().sessions.clone());
        let slug = folder
            .and_then(Path::file_name)
            .map_or(draft.run().slug.clone(), |name| name.to_string_lossy().into_owned());
        draft.emit(&root, Private::Housed { slug, folder: folder.map(|folder| folder.to_string_lossy().into_owned()) });
        let Some(folder) = folder else { return };
        let (real, shown) = (folder.to_string_lossy(), self.folders.present(folder));
        // An agent sets a classic session's variable, and may have meant another folder by it.
        let old_name =
            sessions.first().and_then(|(_, root)| Path::new(root.header.planning_folder_path.as_ref()?).file_name());
        let is_ours = |path: &&Path| path.is_absolute() && [old_name, folder.file_name()].contains(&path.file_name());
        for session in sessions.values() {
            let variable = session.variables.get(FOLDER_VARIABLE).and_then(|path| path.as_str()).map(Path::new);
            let is_stale =
                session.guided.is_some() || variable.filter(is_ours).is_some_and(|path| path != Path::new(&shown));
            let variables = is_stale.then(|| (FOLDER_VARIABLE.to_owned(), shown.as_str().into())).into_iter().collect();
            let planning_folder_path =
                session.header.planning_folder_path.as_ref().filter(|old| **old != real).map(|_| real.to_string());
            if is_stale || planning_folder_path.is_some() {
                draft.emit(&session.index, Amendment { variables, planning_folder_path, ..Amendment::default() });
            }
        }
    }

    pub(super) fn rehouse(&self, replica: &mut Replica, folder: Option<&Path>) -> Result<(), StoreError> {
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
}
