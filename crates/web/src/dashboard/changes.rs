//! The run's diff, file by file. What is too large or is not text is summed up in a line.

use std::time::Instant;

use maud::{Markup, html};
use workflow_checkout::git::{ChangedFile, Version};
use workflow_engine::Status;
use workflow_insight::report::grouped;

use super::address::{Address, encoded};
use super::lines::{self, Commenting, Diff};
use super::run::Scene;

const FILES_LISTED: usize = 500;
const FILES_COMPARED: usize = 50;
/// For all the files that are shown unasked.
const SHARED_ROOM: Room = Room { lines: 3000, bytes: 300_000 };
/// For the one that the reader asks for.
const OWN_ROOM: Room = Room { lines: 10_000, bytes: 1_000_000 };

struct Room {
    lines: usize,
    bytes: usize,
}

/// Each file is unfolded while a question is open. `None` where git cannot tell what has changed.
pub(super) fn panel(scene: &Scene<'_>, is_asking: bool) -> Option<Markup> {
    let changes = scene.service.changes(scene.run, &scene.session.index)?;
    let is_asked_for = |file: &ChangedFile| scene.address.change.as_deref() == Some(&file.path.to_string_lossy());
    let listed = &changes.files[..changes.files.len().min(FILES_LISTED)];
    let is_compared = |(place, file): &(usize, &ChangedFile)| *place < FILES_COMPARED || is_asked_for(file);
    let compared: Vec<_> = listed.iter().enumerate().filter(is_compared).map(|(_, file)| file.clone()).collect();
    let mut versions = changes.versions(&compared).into_iter();
    let (mut room, deadline) = (SHARED_ROOM, lines::deadline());
    let files = listed.iter().enumerate().map(|(place, file)| {
        let versions = is_compared(&(place, file)).then(|| versions.next()).flatten();
        let twin = changes.files.iter().find(|other| file.is_moved_to(other) || other.is_moved_to(file));
        let (entry, is_asked_for) = (Entry { scene, file, twin, deadline }, is_asked_for(file));
        let mut own_room = OWN_ROOM;
        entry.draw(versions, if is_asked_for { &mut own_room } else { &mut room }, is_asking || is_asked_for)
    });
    let files: Vec<_> = files.collect();
    Some(html! {
        section #changes .panel.changes {
            header {
                h2 { "Changes" }
                p .aside {
                    @match changes.files.len() { 0 => "None", 1 => "1 file", count => { (grouped(count as u64)) " files" } }
                    @match &changes.since_commit {
                        Some(commit) => { " since commit " code { (commit) } ", where the run began" },
                        None => " since the run began",
                    }
                    @if scene.session.header.status != Status::Running { ". Edits after its end count too" }
                }
            }
            // A new id has the script start afresh, so that a question which opens unfolds them.
            div id={ "changes-" (is_asking) "-" (encoded(scene.address.change.as_deref().unwrap_or_default())) } {
                @for file in files { (file) }
            }
            @if changes.files.len() > listed.len() {
                p .empty { "And " (grouped((changes.files.len() - listed.len()) as u64)) " more. See them with git." }
            }
        }
    })
}

struct Entry<'a> {
    scene: &'a Scene<'a>,
    file: &'a ChangedFile,
    /// Where it was moved to or from, unchanged.
    twin: Option<&'a ChangedFile>,
    deadline: Instant,
}

impl Entry<'_> {
    fn draw(&self, versions: Option<[Version; 2]>, room: &mut Room, is_unfolded: bool) -> Markup {
        let name = self.file.path.to_string_lossy();
        let id = format!("change-{}", encoded(&name));
        let address = Address { change: Some(name.to_string()), ..self.scene.address.clone() };
        let show = html! { a href={ (address.url()) "#" (encoded(&id)) } { "Show" } };
        let title =
            html! { code { (lines::legible(&name)) } @if let Some(versions) = &versions { (self.kind(versions)) } };
        let in_a_line = |remark: Markup| html! { p id=(id) .change { (title) span .aside { (remark) } } };
        if let Some(twin) = self.twin {
            let way = if self.file.is_moved_to(twin) { "to" } else { "from" };
            return in_a_line(html! { "Moved " (way) " " code { (lines::legible(&twin.path.to_string_lossy())) } "." });
        }
        let Some(versions) = &versions else { return in_a_line(show) };
        let diff = match versions.each_ref().map(text_of) {
            [Some(old), Some(new)] => Diff::of(old, new, self.deadline),
            _ => return in_a_line(html! { (summary(versions)) }),
        };
        if diff.len() == 0 {
            let is_same = versions[0] == versions[1] || versions.contains(&Version::Absent);
            return in_a_line(
                html! { @if is_same { "No line changed." } @else { "Only the ends of its lines changed." } },
            );
        }
        if !room.take(&diff) {
            let fits_alone = diff.len() <= OWN_ROOM.lines && diff.bytes() <= OWN_ROOM.bytes;
            return in_a_line(
                html! { (diff.tally()) " " @if fits_alone { (show) } @else { "Too long to show. See it with git." } },
            );
        }
        html! {
            details id=(id) open[is_unfolded] {
                summary .change { (title) (line_ends(versions)) (diff.tally()) }
                (diff.table(&Commenting::on(&name, self.scene)))
            }
        }
    }

    fn kind(&self, versions: &[Version; 2]) -> Markup {
        html! {
            @match (versions, self.file.modes()) {
                ([Version::Absent, _], _) => span .badge.completed { "new" },
                ([_, Version::Absent], _) => span .badge.failed { "deleted" },
                (_, Some((before, after))) => span .aside { "mode " (before) " → " (after) },
                (_, None) => {},
            }
        }
    }
}

impl Room {
    fn take(&mut self, diff: &Diff) -> bool {
        let left = self.lines.checked_sub(diff.len()).zip(self.bytes.checked_sub(diff.bytes()));
        left.map(|(lines, bytes)| *self = Self { lines, bytes }).is_some()
    }
}

/// The diff compares lines without them.
fn line_ends(versions: &[Version; 2]) -> Markup {
    let [Version::Text(old), Version::Text(new)] = versions else { return Markup::default() };
    let [old, new] = [old, new].map(|text| if text.contains("\r\n") { "CRLF" } else { "LF" });
    html! { @if old != new { span .aside { "line ends " (old) " → " (new) } } }
}

fn text_of(version: &Version) -> Option<&str> {
    match version {
        Version::Absent => Some(""),
        Version::Text(text) => Some(text),
        Version::Binary(_) | Version::TooLarge(_) | Version::Unknown => None,
    }
}

fn summary(versions: &[Version; 2]) -> String {
    let size = |version: &Version| match version {
        Version::Text(text) => Some(text.len() as u64),
        Version::Binary(bytes) | Version::TooLarge(bytes) => Some(*bytes),
        Version::Absent | Version::Unknown => None,
    };
    let sizes: Vec<_> = versions.iter().filter_map(size).map(grouped).collect();
    let sizes = sizes.join(" → ");
    match versions {
        [_, Version::Unknown] => "It cannot be read.".to_owned(),
        [Version::Unknown, _] => {
            "It had uncommitted edits when the run began, and no copy of those is left.".to_owned()
        }
        [Version::TooLarge(_), _] | [_, Version::TooLarge(_)] => format!("Too large to compare: {sizes} bytes."),
        _ => format!("Binary file: {sizes} bytes."),
    }
}
