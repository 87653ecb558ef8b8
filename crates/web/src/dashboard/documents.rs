//! The documents in a run's planning folder: which one to open, and how it reads.

use std::path::{Component, Path, PathBuf};

use maud::{Markup, html};
use percent_encoding::percent_decode_str;
use workflow_engine::Run;
use workflow_engine::questions::Question;
use workflow_service::planning_folder::{Document, PlanningFolder, is_markdown};
use workflow_service::{Failure, Service};
use workflow_syntax::ContentHash;

use super::address::{Address, encoded};
use super::decisions::Decided;
use super::lines::{self, Commenting, Diff};
use super::run::Scene;
use super::{markdown, question};

/// What [`Address::at`] holds while no question is open.
const NO_QUESTION: &str = "none";
const MAX_REVISION_LINES: usize = 2000;

#[derive(Default)]
pub(super) struct Documents {
    folder: Option<PlanningFolder>,
    /// The folder's path as agents write it, with a slash at its end.
    prefix: Option<String>,
    files: Vec<Document>,
}

impl Documents {
    pub(super) fn of(service: &Service, run: &Run) -> Self {
        let Some(folder) = PlanningFolder::of(run) else { return Self::default() };
        let prefix = Some(format!("{}/", service.world.folders.present(&folder.path)));
        Self { prefix, files: folder.documents(), folder: Some(folder) }
    }

    /// The address with its document settled, so that one being read stays until a new question names another.
    /// `template` is the question's message as the workflow writes it.
    pub(super) fn reading(&self, address: &Address, asked: Option<&Question>, template: Option<&str>) -> Address {
        let at = asked.map_or(NO_QUESTION.to_owned(), |asked| question::key(&asked.session, asked.serial));
        let named = asked.and_then(|asked| self.named_by(asked, template));
        let is_choice_stale = named.is_some() && address.at.as_ref().is_some_and(|chosen_at| *chosen_at != at);
        let newest = || self.files.iter().max_by_key(|file| (is_markdown(&file.name), file.changed_at));
        let chosen = address.file.as_deref().filter(|_| !is_choice_stale);
        let file = chosen.or(named).or_else(|| Some(&newest()?.name)).map(str::to_owned);
        Address { file, at: Some(at), source: address.source && chosen.is_some(), ..address.clone() }
    }

    pub(super) fn named_by<'a>(&'a self, asked: &'a Question, template: Option<&str>) -> Option<&'a str> {
        asked.document.as_deref().or_else(|| self.named_in(&asked.message, template))
    }

    /// It changes when the document does.
    pub(super) fn digest(&self, name: &str) -> String {
        let text = self.folder.as_ref().and_then(|folder| folder.read(name).ok());
        ContentHash::of([text.unwrap_or_default().as_str()]).to_string()
    }

    /// An agent's summary may mention any document, so the workflow's own words count first, and then a whole path.
    fn named_in(&self, message: &str, template: Option<&str>) -> Option<&str> {
        let latest = |text: &str, prefix: &str| {
            let place = |name: &str| mentions(text, &format!("{prefix}{name}")).last();
            self.names().filter_map(|name| Some((place(name)?, name))).max().map(|(_, name)| name)
        };
        let by_path = || latest(message, self.prefix.as_deref()?);
        match template {
            Some(template) => latest(template, "").or_else(by_path),
            None => by_path().or_else(|| latest(message, "")),
        }
    }

    pub(super) fn panel(&self, scene: &Scene<'_>, decided: &[Decided<'_>]) -> Result<Option<Markup>, Failure> {
        let (address, Some(chosen)) = (&scene.address, scene.address.file.as_deref()) else { return Ok(None) };
        let text =
            self.folder.as_ref().map_or(Err("is not among this run's documents.".to_owned()), |it| it.read(chosen));
        let commenting = Commenting::on(chosen, scene);
        let revision = match &text {
            Ok(text) => revision(scene, decided, chosen, text)?,
            Err(_) => Markup::default(),
        };
        let other_view = Address { source: !address.source, ..address.clone() };
        Ok(Some(html! {
            section #artifacts .panel.artifacts aria-label="Documents" {
                header {
                    nav .files aria-label="Documents" {
                        @for name in self.names() {
                            a id={ "file-" (encoded(name)) } href={ (address.with_file(name).url()) "#artifacts" }
                                aria-current=[(name == chosen).then_some("page")] { (name) }
                        }
                    }
                    @if is_markdown(chosen) && text.is_ok() {
                        a #view href={ (other_view.url()) "#artifacts" } { @if address.source { "Formatted" } @else { "Source" } }
                    }
                }
                (revision)
                article id={ "document-" (encoded(chosen)) } aria-label=(chosen) {
                    @match &text {
                        Ok(text) if is_markdown(chosen) && !address.source => div #prose .prose {
                            (markdown::render(text, &commenting, |target| self.link(target, chosen, address)))
                        },
                        Ok(text) => (lines::numbered(text, &commenting)),
                        Err(reason) => p .empty { (chosen) " " (reason) },
                    }
                }
            }
        }))
    }

    /// Where a link to a document of the folder leads here. A relative one starts from the file `from`.
    pub(super) fn link(&self, target: &str, from: &str, address: &Address) -> Option<String> {
        let target = percent_decode_str(target).decode_utf8().ok()?;
        let target = target.trim_start_matches("file://");
        let in_folder = self.prefix.as_ref().and_then(|prefix| target.strip_prefix(prefix));
        let path =
            without_dots(&in_folder.map_or_else(|| Path::new(from).with_file_name("").join(target), PathBuf::from))?;
        self.names().find(|name| path == Path::new(name)).map(|name| address.with_file(name).url())
    }

    /// A question reads better without the folder's whole path before each name.
    pub(super) fn shorten(&self, text: &str) -> String {
        self.prefix.as_ref().map_or_else(|| text.to_owned(), |prefix| text.replace(prefix, ""))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }
}

/// What changed in a document since a person last answered a question, if it was there then.
fn revision(scene: &Scene<'_>, decided: &[Decided<'_>], name: &str, text: &str) -> Result<Markup, Failure> {
    let last = decided.iter().filter(|one| one.is_a_persons()).find_map(|one| one.kept.as_ref());
    let earlier = last.map(|last| scene.service.document_as_answered(last, name)).transpose()?.flatten();
    let diff = earlier.map(|earlier| Diff::of(&earlier, text, lines::deadline()));
    let Some(diff) = diff.filter(|diff| diff.len() > 0) else { return Ok(Markup::default()) };
    Ok(html! {
        details id={ "revision-" (encoded(name)) } .revision open {
            summary { "Changed since you last answered " (diff.tally()) }
            @if diff.len() > MAX_REVISION_LINES {
                p .empty { "Too much has changed to show. Read it afresh." }
            } @else {
                (diff.table(&Commenting::on(name, scene)))
            }
        }
    })
}

/// Where a text has this name, and not as a part of a longer one.
pub(super) fn mentions<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = usize> + use<'t> {
    let is_of_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let is_whole =
        move |at: &usize| !text[..*at].ends_with(is_of_name) && !text[at + name.len()..].starts_with(is_of_name);
    text.match_indices(name).map(|(at, _)| at).filter(is_whole)
}

/// `None` if it climbs above its start.
fn without_dots(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| match part {
        Component::CurDir => Some(plain),
        Component::ParentDir => plain.pop().then_some(plain),
        part => Some(plain.join(part)),
    })
}
