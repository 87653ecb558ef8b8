//! The documents in a run's planning folder.
//!
//! Invariant: nothing outside the folder is read, nor anything hidden in it, which is where the seal is.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use maud::{Markup, html};
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;
use workflow_engine::Run;
use workflow_store::folder::STATE_FILE;
use workflow_store::layout::Folders;

use super::markdown;
use super::page::{encoded, run_url};

const MAX_BYTES: u64 = 512 * 1024;
const MAX_LISTED: usize = 200;
const MAX_DEPTH: usize = 4;

#[derive(Default)]
pub(super) struct Artifacts {
    /// The real path.
    folder: PathBuf,
    /// The same, as agents write it.
    shown_folder: String,
    page_url: String,
    /// By name, with the time of the last change.
    files: Vec<(String, Option<SystemTime>)>,
}

impl Artifacts {
    pub(super) fn of(run: &Run, index: &str, folders: &dyn Folders) -> Self {
        let Some(folder) = run.planning_folder().and_then(|folder| Path::new(folder).canonicalize().ok()) else {
            return Self::default();
        };
        let name =
            |path: &Path| path.strip_prefix(&folder).ok().filter(|name| is_public(name))?.to_str().map(str::to_owned);
        let entries = WalkDir::new(&folder).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
        let files = entries
            .filter_entry(|entry| name(entry.path()).is_some())
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .filter_map(|file| Some((name(file.path())?, file.metadata().ok()?.modified().ok())))
            .take(MAX_LISTED)
            .collect();
        Self { shown_folder: folders.present(&folder), page_url: run_url(index), folder, files }
    }

    /// The first document that a question names, else the one written last.
    pub(super) fn most_relevant(&self, question: &str) -> Option<&str> {
        let named = self.names().filter_map(|name| Some((question.find(name)?, name))).min();
        let newest = || self.files.iter().max_by_key(|(name, changed)| (is_markdown(name), changed));
        named.map(|(_, name)| name).or_else(|| newest().map(|(name, _)| name.as_str()))
    }

    pub(super) fn panel(&self, chosen: &str) -> Markup {
        html! {
            section #artifacts .panel.artifacts aria-label="Documents" {
                nav .files aria-label="Documents" {
                    @for name in self.names() {
                        a id={ "file-" (encoded(name)) } href=(self.url(name))
                            aria-current=[(name == chosen).then_some("page")] { (name) }
                    }
                }
                article id={ "document-" (encoded(chosen)) } .prose tabindex="0" aria-label=(chosen) {
                    @match self.read(chosen) {
                        Ok(text) if is_markdown(chosen) => (self.render(&text, chosen)),
                        Ok(text) => pre { (text) },
                        Err(reason) => p .empty { (chosen) " " (reason) },
                    }
                }
            }
        }
    }

    /// Markdown whose links to documents in the folder lead to them here. Relative ones start from the file `from`.
    pub(super) fn render(&self, text: &str, from: &str) -> Markup {
        markdown::render(text, |target| {
            let target = percent_decode_str(target.split('#').next()?).decode_utf8().ok()?;
            let target = Path::new(target.trim_start_matches("file://"));
            let relative = || Path::new(from).with_file_name("").join(target);
            let path = target.strip_prefix(&self.shown_folder).map_or_else(|_| relative(), Path::to_owned);
            let path = without_dots(&path)?;
            self.names().find(|name| path == Path::new(name)).map(|name| self.url(name))
        })
    }

    /// A question reads better without the folder's whole path before each name.
    pub(super) fn shorten(&self, text: &str) -> String {
        if self.shown_folder.is_empty() {
            text.to_owned()
        } else {
            text.replace(&format!("{}/", self.shown_folder), "")
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(name, _)| name.as_str())
    }

    fn url(&self, name: &str) -> String {
        format!("{}?file={}", self.page_url, encoded(name))
    }

    /// The error follows the file's name in a sentence.
    fn read(&self, name: &str) -> Result<String, String> {
        let is_document = |path: &PathBuf| path.strip_prefix(&self.folder).is_ok_and(is_public) && path.is_file();
        let path = is_public(name.as_ref()).then(|| self.folder.join(name).canonicalize().ok()).flatten();
        let path = path.filter(is_document).ok_or("is not among this run's documents.")?;
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot be read: {error}."))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(format!("is over {} KB. Open it from the planning folder.", MAX_BYTES / 1024));
        }
        let text = String::from_utf8(bytes).map_err(|_| "is not UTF-8 text. Open it from the planning folder.")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }
}

/// Whether a path is relative, and names only what may be shown.
fn is_public(path: &Path) -> bool {
    path.components().all(|part| match part {
        Component::Normal(name) => !name.as_encoded_bytes().starts_with(b".") && !name.eq_ignore_ascii_case(STATE_FILE),
        _ => false,
    })
}

fn is_markdown(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"))
}

/// `None` if it climbs above its start.
fn without_dots(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| match part {
        Component::CurDir => Some(plain),
        Component::ParentDir => plain.pop().then_some(plain),
        part => Some(plain.join(part)),
    })
}
