//! Changes a folder's files all together, or not at all.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub(super) struct File {
    pub(super) content: Vec<u8>,
    pub(super) is_executable: bool,
}

/// What has been done so far, so that it can be undone.
#[derive(Default)]
struct Trail {
    made_folders: Vec<PathBuf>,
    /// From where, and to where.
    moves: Vec<(PathBuf, PathBuf)>,
}

/// Each path gets that file, or with none, is removed.
pub(super) fn install(folder: &Path, changes: &[(&str, Option<&File>)]) -> io::Result<()> {
    let mut trail = Trail::default();
    let result = trail.make_folder(folder).and_then(|()| {
        // It is hidden, so a running server does not see it, and near, so files move without being copied.
        let staging = tempfile::tempdir_in(folder)?;
        let result = trail.apply(folder, staging.path(), changes);
        if result.is_err() && trail.moves.iter().rev().any(|(from, to)| fs::rename(to, from).is_err()) {
            eprintln!("warning: some files could not be put back. They are in {}", staging.keep().display());
        }
        result
    });
    if result.is_err() {
        for made in trail.made_folders.iter().rev() {
            let _ = fs::remove_dir(made);
        }
        return result;
    }
    for (path, _) in changes.iter().filter(|(_, file)| file.is_none()) {
        // Only an empty folder goes.
        let mut parents = Path::new(path).ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
        parents.all(|parent| fs::remove_dir(folder.join(parent)).is_ok());
    }
    Ok(())
}

impl Trail {
    fn apply(&mut self, folder: &Path, staging: &Path, changes: &[(&str, Option<&File>)]) -> io::Result<()> {
        let staged = |index: usize| staging.join(format!("new-{index}"));
        for (index, file) in changes.iter().enumerate().filter_map(|(index, (_, file))| Some((index, (*file)?))) {
            let mode = if file.is_executable { 0o777 } else { 0o666 };
            OpenOptions::new().write(true).create_new(true).mode(mode).open(staged(index))?.write_all(&file.content)?;
        }
        for (index, (path, file)) in changes.iter().enumerate() {
            let place = folder.join(path);
            if place.symlink_metadata().is_ok() {
                self.rename(place.clone(), staging.join(format!("old-{index}")))?;
            }
            if file.is_some() {
                self.make_folder(place.parent().unwrap_or(folder))?;
                self.rename(staged(index), place)?;
            }
        }
        Ok(())
    }

    fn rename(&mut self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        fs::rename(&from, &to)?;
        self.moves.push((from, to));
        Ok(())
    }

    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.made_folders.push(folder.to_owned());
        }
        Ok(())
    }
}
