//! The files that differ from how they were at some earlier time, with both of their texts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::listing::SUBMODULE_MODE;
use super::unstaged::copy_name;
use super::{Files, Worktree, call, manifest};

/// A larger file is not read.
pub const MAX_TEXT_BYTES: u64 = 1024 * 1024;
/// So that the longest paths still fit in a pipe.
const PATHS_IN_ONE_CALL: usize = 15;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedFile {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// Its mode and object id, where it existed.
    before: Option<String>,
    after: Option<String>,
}

/// One side of a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Version {
    Absent,
    Text(String),
    /// With its length, as for the next.
    Binary(u64),
    TooLarge(u64),
    /// It cannot be read, or was never committed and no copy is left.
    Unknown,
}

impl ChangedFile {
    /// The modes that git gives it, before and after, if they differ.
    pub fn modes(&self) -> Option<(&str, &str)> {
        let (before, after) = (self.before.as_ref()?.split_once(' ')?.0, self.after.as_ref()?.split_once(' ')?.0);
        (before != after).then_some((before, after))
    }

    /// Whether this file has gone, and a new one has just what it had.
    pub fn is_moved_to(&self, other: &ChangedFile) -> bool {
        self.after.is_none() && other.before.is_none() && self.before == other.after
    }

    fn earlier_id(&self) -> Option<&str> {
        Some(self.before.as_ref()?.split_once(' ')?.1)
    }
}

impl Files {
    /// In order. `None` where git cannot see the files, or if the cache does not have the mark.
    pub fn since_mark(&self, mark: &str) -> Option<Vec<ChangedFile>> {
        let differences = manifest::differences(mark, &self.mark()?, &self.cache)?;
        let file = |(path, [before, after]): (Vec<u8>, [_; 2])| ChangedFile { path: path_of(&path), before, after };
        Some(self.without_ignored(differences.into_iter().map(file).collect()))
    }

    /// The same since a commit, which every clone has. Repositories inside this one are left out.
    pub fn since_commit(&self, commit: &str) -> Option<Vec<ChangedFile>> {
        let tree = call::git(&self.workspace, &["ls-tree", "-r", "-z", "--end-of-options", commit])?;
        let (mut entries, mut nested) = (Vec::new(), Vec::new());
        for record in tree.split(|&byte| byte == 0).filter(|record| !record.is_empty()) {
            // `MODE TYPE ID<tab>PATH`
            let (facts, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
            let [mode, _, id] = str::from_utf8(facts).ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
            if mode == SUBMODULE_MODE {
                nested.push(path_of(&path[1..]));
            } else if !self.is_left_out(&path[1..]) {
                entries.push(super::Entry { path: path[1..].to_vec(), state: format!("{mode} {id}") });
            }
        }
        let mut files = self.since_mark(&manifest::save(&entries, &self.cache))?;
        files.retain(|file| !nested.iter().any(|root| file.path.starts_with(root)));
        Some(files)
    }

    /// A file that git has come to ignore drops out of the list, and would seem to have been deleted.
    fn without_ignored(&self, mut files: Vec<ChangedFile>) -> Vec<ChangedFile> {
        let gone: Vec<_> = files.iter().filter(|file| file.after.is_none()).collect();
        let mut ignored = BTreeSet::new();
        for (top, files) in self.by_repository(gone) {
            for batch in files.chunks(PATHS_IN_ONE_CALL) {
                let mut input = Vec::new();
                for file in batch {
                    input.extend(self.workspace.join(&file.path).as_os_str().as_bytes().iter().chain(b"\0"));
                }
                let output = call::git_with_input(&top, &["check-ignore", "-z", "--stdin"], &input);
                ignored.extend(output.unwrap_or_default().split(|&byte| byte == 0).map(path_of));
            }
        }
        files.retain(|file| !ignored.contains(&self.workspace.join(&file.path)));
        files
    }

    /// Each file as it was and as it is. Their ids must fit in a pipe, as those of 500 do.
    pub fn versions(&self, files: &[ChangedFile]) -> Vec<[Version; 2]> {
        let mut stored = HashMap::new();
        for (top, files) in self.by_repository(files) {
            stored.extend(stored_versions(&top, files.iter().filter_map(|file| file.earlier_id())).unwrap_or_default());
        }
        let before = |id: &str| {
            let copy = || self.cache.read(&copy_name(id)).map(Version::of);
            stored.get(id).cloned().or_else(copy).unwrap_or(Version::Unknown)
        };
        let after = |file: &ChangedFile| version_on_disk(&self.workspace, &file.path).unwrap_or(Version::Unknown);
        let both = |file: &ChangedFile| {
            let after = if file.after.is_some() { after(file) } else { Version::Absent };
            [file.earlier_id().map_or(Version::Absent, before), after]
        };
        files.iter().map(both).collect()
    }

    /// By the top of the checkout that holds them.
    fn by_repository<'f>(
        &self,
        files: impl IntoIterator<Item = &'f ChangedFile>,
    ) -> BTreeMap<PathBuf, Vec<&'f ChangedFile>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            if let Some(worktree) = self.workspace.join(&file.path).parent().and_then(Worktree::around) {
                groups.entry(worktree.top).or_default().push(file);
            }
        }
        groups
    }
}

/// By id, for those that the repository has.
fn stored_versions<'i>(top: &Path, ids: impl Iterator<Item = &'i str>) -> Option<HashMap<String, Version>> {
    let ids: String = ids.map(|id| format!("{id}\n")).collect();
    let sizes = call::git_with_input(top, &["cat-file", "--batch-check=%(objectname) %(objectsize)"], ids.as_bytes())?;
    let (mut versions, mut small) = (HashMap::new(), Vec::new());
    for (id, size) in str::from_utf8(&sizes).ok()?.lines().filter_map(|line| line.split_once(' ')) {
        match size.parse() {
            Ok(size @ ..=MAX_TEXT_BYTES) => small.push((id, size as usize)),
            Ok(size) => drop(versions.insert(id.to_owned(), Version::TooLarge(size))),
            // It is missing.
            Err(_) => {}
        }
    }
    let ids: String = small.iter().map(|(id, _)| format!("{id}\n")).collect();
    let output = call::git_with_input(top, &["cat-file", "--batch=%(objectname)"], ids.as_bytes())?;
    // Each comes as `ID<newline>CONTENT<newline>`.
    let mut rest = &output[..];
    for (id, size) in small {
        let (content, after) = rest.get(id.len() + 1..)?.split_at_checked(size)?;
        versions.insert(id.to_owned(), Version::of(content.to_vec()));
        rest = after.get(1..)?;
    }
    Some(versions)
}

/// A link is its target's name, as it is for git, and nothing is read through one.
fn version_on_disk(workspace: &Path, path: &Path) -> Option<Version> {
    let path = workspace.join(path);
    let folder = path.parent()?;
    let metadata = path.symlink_metadata().ok().filter(|_| folder.canonicalize().is_ok_and(|real| real == folder))?;
    if metadata.is_symlink() {
        return Some(Version::of(fs::read_link(&path).ok()?.as_os_str().as_bytes().to_vec()));
    }
    if metadata.len() > MAX_TEXT_BYTES {
        return Some(Version::TooLarge(metadata.len()));
    }
    let mut bytes = Vec::new();
    File::open(metadata.is_file().then_some(&path)?).ok()?.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(Version::of(bytes))
}

impl Version {
    /// As for git, a file is binary if it holds a NUL. Text in another encoding is still worth reading.
    fn of(bytes: Vec<u8>) -> Self {
        match bytes.contains(&0) {
            true => Self::Binary(bytes.len() as u64),
            false => Self::Text(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
