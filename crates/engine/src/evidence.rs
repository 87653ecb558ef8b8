//! The few lines of its own that the server adds beneath a question and at the end of a run.
//!
//! Invariant: they need no definitions, and there are few of them however much has happened.

use std::cell::OnceCell;

use workflow_syntax::ContentHash;

use crate::change::Change;
use crate::jobs::visible;
use crate::machine::{CommandFinding, DocumentFinding, Finding, Findings, Remark, StepIndex};
use crate::refusal::Refusal;
use crate::site::Site;
use crate::state::Status;

const COMMANDS_SHOWN: usize = 6;
const REMARKS_SHOWN: usize = 4;
const NAMES_SHOWN: usize = 5;
const NAME_CHARS: usize = 80;

/// The evidence as things now stand, or for a run that has ended, as they stood then.
pub fn current(change: &Change<'_>) -> Vec<String> {
    let session = change.session();
    match &session.guided {
        Some(machine) if session.header.status == Status::Running => gather(change, &machine.findings),
        Some(machine) => machine.findings.shown.clone(),
        None => Vec::new(),
    }
}

/// Records the evidence for a question or for the run's end, so that the turn which shows it reads the same every time.
pub(crate) fn record(change: &mut Change<'_>) {
    let Ok(machine) = change.machine() else { return };
    let lines = gather(change, &machine.findings);
    if lines != machine.findings.shown {
        change.emit(Finding::Shown(lines));
    }
}

/// Adds a line about a step of the current activity.
pub(crate) fn remark(change: &mut Change<'_>, step: StepIndex, text: String) -> Result<(), Refusal> {
    let remark = Remark { activity: change.session().header.current_activity.clone(), step, text };
    if !change.machine()?.findings.remarks.contains(&remark) {
        change.emit(Finding::Remark(remark));
    }
    Ok(())
}

/// Notes what the documents said when the user answered. Each is held to the first answer after it was written, or to
/// the latest one that it was `shown` for.
pub(crate) fn note_approval(change: &mut Change<'_>, checkpoint: &str, shown: Option<&str>) -> Result<(), Refusal> {
    let (machine, folder) = (change.machine()?, Documents::of(change));
    let is_covered =
        |document: &&DocumentFinding| shown.map_or(document.approval.is_none(), |name| name == document.name);
    let unapproved = machine.findings.documents.iter().filter(is_covered);
    let documents: Vec<_> =
        unapproved.filter_map(|document| Some((document.name.clone(), folder.find(document)?))).collect();
    if !documents.is_empty() {
        change.emit(Finding::Approved { checkpoint: checkpoint.to_owned(), documents });
    }
    Ok(())
}

/// A checkpoint that is asked again is about the documents as they are now.
pub(crate) fn reopen(change: &mut Change<'_>, checkpoint: &str) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let mut approvals = machine.findings.documents.iter().flat_map(|document| &document.approval);
    if approvals.any(|approval| approval.checkpoint == checkpoint) {
        change.emit(Finding::Reopened(checkpoint.to_owned()));
    }
    Ok(())
}

/// A run's planning folder.
pub(crate) struct Documents<'s> {
    site: &'s dyn Site,
    folder: String,
    names: OnceCell<Vec<String>>,
}

impl<'s> Documents<'s> {
    pub(crate) fn of(change: &Change<'s>) -> Self {
        let session = change.session();
        let temporary = || session.variables.get("planning_folder_path")?.as_str();
        let folder = change.run().planning_folder().or_else(temporary).unwrap_or_default().to_owned();
        Self { site: change.env.site, folder, names: OnceCell::new() }
    }

    pub(crate) fn content(&self, name: &str) -> Option<ContentHash> {
        self.site.document(&self.folder, name)
    }

    /// The content of each document that one of the texts names. A text that names the folder names them all.
    pub(crate) fn named_in(&self, texts: &[&str]) -> Vec<(String, Option<ContentHash>)> {
        let is_named = |name: &str| texts.iter().any(|text| text.contains(name));
        let is_folder_named = self.folder.rsplit('/').next().is_some_and(is_named);
        let mut names = self.site.document_names(&self.folder);
        names.retain(|name| !name.starts_with('.') && name != "session.json" && (is_folder_named || is_named(name)));
        names.into_iter().map(|name| (name.clone(), self.content(&name))).collect()
    }

    fn names(&self) -> &[String] {
        self.names.get_or_init(|| self.site.document_names(&self.folder))
    }

    /// It reads a file only if the folder lists nothing like its name.
    pub(crate) fn lacks(&self, document: &DocumentFinding) -> bool {
        !self.names().iter().any(|name| name.ends_with(&document.name)) && self.find(document).is_none()
    }

    pub(crate) fn find(&self, document: &DocumentFinding) -> Option<ContentHash> {
        let numbered = || self.numbered(&document.name).find_map(|name| self.content(name));
        self.content(&document.name).or_else(|| document.is_artifact.then(numbered)?)
    }

    /// The name that an artifact's file has, if there is one.
    pub(crate) fn artifact_named<'n>(&'n self, name: &'n str) -> Option<&'n str> {
        self.numbered(name).min().or_else(|| self.names().iter().any(|known| known == name).then_some(name))
    }

    fn numbered<'n>(&'n self, bare: &'n str) -> impl Iterator<Item = &'n str> {
        self.names().iter().map(String::as_str).filter(move |name| {
            let prefix = name.strip_suffix(bare).and_then(|prefix| prefix.strip_suffix('-'));
            prefix.is_some_and(|prefix| prefix.bytes().all(|byte| byte.is_ascii_digit()))
        })
    }
}

fn gather(change: &Change<'_>, findings: &Findings) -> Vec<String> {
    let site = change.env.site;
    let mut lines = command_lines(site, &findings.commands);
    let changed = findings.files_at_start.as_ref().and_then(|start| changed_since(site, start));
    lines.extend(changed.as_ref().map(|paths| match paths.len() {
        0 => "No files have changed since the run began.".to_owned(),
        _ => format!("Files changed since the run began: {}.", some_paths(paths)),
    }));
    lines.extend(document_lines(&Documents::of(change), &findings.documents, &changed.unwrap_or_default()));
    lines.extend(children_line(change));
    if !findings.done_in_turn.is_empty() {
        let steps = some_of(findings.done_in_turn.iter().map(|id| format!("`{id}`")));
        lines.push(format!("Done in turn by the same agent, not by fresh workers (delegate: false): {steps}."));
    }
    let earlier = findings.remarks.len().saturating_sub(REMARKS_SHOWN);
    lines.extend(findings.remarks[earlier..].iter().map(|remark| remark.text.clone()));
    if earlier > 0 {
        let activities: indexmap::IndexSet<_> =
            findings.remarks[..earlier].iter().map(|remark| &remark.activity).collect();
        let activities = some_of(activities.into_iter().map(|id| format!("`{id}`")));
        lines.push(format!("Earlier skips, cut loops or stray edits, in {activities}: {earlier}."));
    }
    lines
}

fn children_line(change: &Change<'_>) -> Option<String> {
    let below = change.run().family(change.index).filter(|member| member.index != change.index);
    let failed: Vec<_> = below.filter(|child| child.header.status == Status::Failed).collect();
    let names = failed.iter().map(|child| format!("{} (`{}`)", child.index, child.header.workflow_id));
    (!failed.is_empty()).then(|| format!("Child runs that failed: {}.", some_of(names)))
}

/// If there are many, those that failed or were only reported come first, and then the latest.
fn command_lines(site: &dyn Site, commands: &[CommandFinding]) -> Vec<String> {
    let mut ranked: Vec<_> = commands.iter().enumerate().rev().collect();
    ranked.sort_by_key(|(_, command)| (command.is_ok, command.is_observed));
    let rest = ranked.split_off(COMMANDS_SHOWN.min(ranked.len()));
    ranked.sort_by_key(|(position, _)| *position);
    let mut lines: Vec<_> = ranked.iter().map(|(_, command)| command_line(site, command, commands)).collect();
    if !rest.is_empty() {
        let results = rest.iter().map(|(_, command)| {
            let source = if command.is_observed { "" } else { " (reported by the agent)" };
            format!("`{}` {}{source}", command.step, command.verdict)
        });
        lines.push(format!("Other commands: {}.", some_of(results)));
    }
    lines
}

fn command_line(site: &dyn Site, command: &CommandFinding, all: &[CommandFinding]) -> String {
    let is_ambiguous = all.iter().any(|other| other.step == command.step && other.activity != command.activity);
    let place = if is_ambiguous { format!(" in `{}`", command.activity) } else { String::new() };
    let source = if command.is_observed { "" } else { ", as reported by the agent" };
    let files = match command.files.as_ref().zip(site.files()) {
        Some((then, now)) if *then != now => " Files have changed since.",
        Some(_) if command.were_files_changing => " Files changed while it ran.",
        _ => "",
    };
    format!("Step `{}`{place}: `{}` {}{source}.{files}", command.step, command.text, command.verdict)
}

fn document_lines(folder: &Documents<'_>, documents: &[DocumentFinding], changed_files: &[String]) -> Vec<String> {
    let (mut missing, mut altered) = (Vec::new(), Vec::new());
    for document in documents {
        let name = one_line(&document.name, NAME_CHARS);
        let is_in_project = || changed_files.iter().any(|path| path.rsplit('/').next() == Some(&document.name));
        match (folder.find(document), &document.approval) {
            (None, _) if document.is_artifact && is_in_project() => {}
            (None, _) => missing.push(format!("{name} (step `{}`)", document.step)),
            (Some(content), Some(approval)) if content != approval.content => {
                altered.push(format!("{name} (at `{}`)", approval.checkpoint));
            }
            (Some(_), _) => {}
        }
    }
    let groups =
        [("Documents missing or empty", missing), ("Documents changed after they were put up for approval", altered)];
    let groups = groups.into_iter().filter(|(_, names)| !names.is_empty());
    groups.map(|(title, names)| format!("{title}: {}.", some_of(names.into_iter().rev()))).collect()
}

/// The paths that have changed since a mark. `None` if that cannot be told.
pub(crate) fn changed_since(site: &dyn Site, mark: &str) -> Option<Vec<String>> {
    let now = site.files()?;
    if now == mark { Some(Vec::new()) } else { site.changed_files(mark, &now) }
}

pub(crate) fn some_paths(paths: &[String]) -> String {
    some_of(paths.iter().map(|path| one_line(path, NAME_CHARS)))
}

/// The first few, and how many more there are.
pub(crate) fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let first = names.by_ref().take(NAMES_SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Text from outside, cut short and unable to pass for more than one line.
pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", visible(&text[..end])),
        None => visible(text),
    }
}
