//! Planning folders under one root, in memory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use workflow_store::folder::{FileStamp, Files, Folder, FolderError, FolderLock, SEAL_FILE, STATE_FILE, failed};
use workflow_store::layout::{Folders, LayoutError, Repo, Slug};

use super::shared::{Disk, File, Injected, Outside};

const ROOT: &str = "/plans";

pub(crate) struct MemoryFolders(pub(crate) Arc<Outside>);

impl MemoryFolders {
    /// A power cut undoes the last rename of one file, since the directory was not flushed.
    pub(crate) fn maybe_tear_pair(&self) {
        let state = &mut *self.0.state();
        let paths: Vec<_> = state.disk.files.keys().cloned().collect();
        if paths.is_empty() || !state.dice.happens("torn pair", state.dice.weather.torn_pair) {
            return;
        }
        let path = state.dice.pick(&paths);
        if let Some(earlier) = state.disk.files.remove(path).and_then(|file| file.earlier) {
            state.disk.write(path, &earlier);
            // It cannot be undone twice.
            state.disk.write(path, &earlier);
        }
    }

    /// Returns whether it is new.
    fn make(&self, folder: &Path) -> Result<bool, LayoutError> {
        let made = self.0.change(|state| state.disk.folders.insert(folder.to_owned()));
        made.map_err(|injected| LayoutError::Uncreatable { path: folder.to_owned(), cause: injected.into() })
    }

    fn search<T>(&self, look: impl FnOnce(&Disk) -> T) -> Result<T, LayoutError> {
        let found = self.0.look(|state| look(&state.disk));
        found.map_err(|injected| LayoutError::Unreadable { path: ROOT.into(), cause: injected.into() })
    }
}

impl Disk {
    fn write(&mut self, path: &Path, bytes: &[u8]) {
        self.writes += 1;
        let earlier = self.files.remove(path).map(|file| file.bytes);
        self.files.insert(path.to_owned(), File { bytes: bytes.to_vec(), earlier, written_at: self.writes });
    }

    fn names(&self, folder: &Path) -> Vec<String> {
        let names = self.files.keys().filter_map(|path| path.strip_prefix(folder).ok());
        names.map(|name| name.to_string_lossy().into_owned()).collect()
    }
}

struct Held(Arc<Outside>, PathBuf);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.state().disk.locked.remove(&self.1);
    }
}

impl Files for MemoryFolders {
    fn stamp(&self, file: &Path) -> FileStamp {
        let written_at = |disk: &Disk| disk.files.get(file).map(|file| file.written_at);
        // A file that cannot be looked at for a moment is not modelled, only crashes and overlaps.
        let found = self.0.look(|state| written_at(&state.disk)).unwrap_or_else(|_| written_at(&self.0.state().disk));
        match found {
            Some(inode) => FileStamp::Present { inode, length: 0, modified: (0, 0), changed: (0, 0) },
            None => FileStamp::Absent,
        }
    }

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        if !self.0.look(|state| state.disk.folders.contains(folder))? {
            return Err(io::ErrorKind::NotFound.into());
        }
        let is_taken = !self.0.state().disk.locked.insert(folder.to_owned());
        if is_taken {
            // The holder is further down this thread's stack and cannot let go, so the waiter is killed.
            self.0.state().dice.count("killed waiting for a lock");
            self.0.crash();
        }
        Ok(FolderLock::new(Held(self.0.clone(), folder.to_owned())))
    }

    fn read(&self, file: &Path, _: u64) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.look(|state| state.disk.files.get(file).map(|file| file.bytes.clone()))?)
    }

    fn replace(&self, folder: &Path, files: &[(&str, &[u8])]) -> Result<(), FolderError> {
        for (name, bytes) in files {
            let path = folder.join(name);
            let write = || {
                self.0.change(|state| match state.disk.folders.contains(folder) {
                    true => {
                        state.disk.write(&path, bytes);
                        Ok(())
                    }
                    false => Err(io::ErrorKind::NotFound.into()),
                })?
            };
            write().map_err(failed("write", &path))?;
        }
        Ok(())
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        Ok(self.0.change(|state| drop(state.disk.files.remove(file)))?)
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.0.look(|state| state.disk.names(folder))?)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.0.state().disk.folders.get(path).cloned()
    }
}

impl Folders for MemoryFolders {
    fn open(&self, path: &Path) -> Folder<'_> {
        Folder::new(self, path)
    }

    fn workspace(&self) -> &Path {
        Path::new(ROOT)
    }

    fn engineering_root(&self) -> &Path {
        Path::new(ROOT)
    }

    fn scope(&self) -> &str {
        ROOT
    }

    fn is_multi_root(&self) -> bool {
        false
    }

    fn repo_of_folder(&self, _: &Path) -> Option<Repo> {
        None
    }

    fn present(&self, path: &Path) -> String {
        path.to_string_lossy().into_owned()
    }

    fn is_taken(&self, _: Option<&Repo>, name: &str) -> Result<bool, LayoutError> {
        self.search(|disk| disk.folders.contains(&Path::new(ROOT).join(name)))
    }

    fn create_folder(&self, _: Option<&Repo>, slug: &Slug) -> Result<PathBuf, LayoutError> {
        let folder = Path::new(ROOT).join(slug.as_str());
        self.make(&folder)?;
        Ok(folder)
    }

    fn create_new_folder(&self, _: Option<&Repo>, slug: &Slug) -> Result<Option<PathBuf>, LayoutError> {
        let folder = Path::new(ROOT).join(slug.as_str());
        Ok(self.make(&folder)?.then_some(folder))
    }

    fn restore_folder(&self, folder: &Path) -> Result<(), LayoutError> {
        self.make(folder).map(drop)
    }

    fn scratch_folder(&self, run: &str) -> PathBuf {
        Path::new("/scratch").join(run)
    }

    fn remove_if_empty(&self, folder: &Path) {
        // As on disk, a failure leaves the folder.
        let _ = self.0.change(|state| state.disk.names(folder).is_empty() && state.disk.folders.remove(folder));
    }

    fn search_roots(&self) -> Result<Vec<PathBuf>, LayoutError> {
        Ok(vec![ROOT.into()])
    }

    fn find_slug(&self, slug: &Slug) -> Result<Vec<PathBuf>, LayoutError> {
        Ok(self.session_folders()?.into_iter().filter(|folder| folder.ends_with(slug.as_str())).collect())
    }

    fn session_folders(&self) -> Result<Vec<PathBuf>, LayoutError> {
        self.search(|disk| {
            let holds_session = |folder: &&PathBuf| {
                [STATE_FILE, SEAL_FILE].iter().any(|name| disk.files.contains_key(&folder.join(name)))
            };
            disk.folders.iter().filter(holds_session).cloned().collect()
        })
    }
}

impl From<Injected> for io::Error {
    fn from(_: Injected) -> Self {
        Self::other("an injected error")
    }
}
