//! What git may change under a run between calls: its checkout, its branch, and its documents.

use crate::change::Change;
use crate::evidence::{self, Documents};
use crate::jobs::visible;
use crate::machine::{Finding, Footing, Machine, MachineEvent, Whereabouts};
use crate::state::Status;

/// Records what has changed since an agent last called.
pub fn follow(change: &mut Change<'_>) {
    let Ok(machine) = change.machine() else { return };
    if change.session().header.status != Status::Running {
        return;
    }
    let known =
        machine.footing.as_ref().map(|footing| (footing.latest.checkout.clone(), footing.latest.branch.clone()));
    if change.env.site.checkout() != known {
        look_again(change);
    }
    let folder = Documents::of(change);
    let gone = machine.findings.documents.iter().filter(|document| document.was_written && folder.lacks(document));
    let gone: Vec<_> = gone.map(|document| document.name.clone()).collect();
    if gone != machine.findings.documents_gone {
        change.emit(Finding::DocumentsGone(gone));
    }
}

/// Records the commit too, which takes a process to find out.
pub(crate) fn look_again(change: &mut Change<'_>) {
    let (Ok(machine), Some((checkout, branch))) = (change.machine(), change.env.site.checkout()) else { return };
    let now = Whereabouts { checkout, branch, commit: change.env.site.commit() };
    if machine.footing.as_ref().is_none_or(|footing| footing.latest != now) {
        change.emit(MachineEvent::Relocated(now));
    }
}

/// What an agent should know before it goes on.
pub(crate) fn notices(machine: &Machine) -> impl Iterator<Item = String> {
    let moved = machine.footing.as_ref().filter(|footing| footing.began != footing.latest).map(move_text);
    let gone = Some(&machine.findings.documents_gone).filter(|names| !names.is_empty()).map(|names| {
        format!(
            "Gone from the planning folder, perhaps with a branch or a stash: {}. Do not guess what was there. \
             Get it back, or tell the user.",
            evidence::some_paths(names)
        )
    });
    moved.into_iter().chain(gone)
}

fn move_text(Footing { began, latest }: &Footing) -> String {
    let is_elsewhere = began.checkout != latest.checkout;
    let advice = match (is_elsewhere, began.branch != latest.branch) {
        (true, _) => {
            " Its commands now run in this checkout or worktree. If its earlier work is not here, tell the user."
        }
        (false, true) => " If its earlier work is not on this branch, tell the user.",
        (false, false) => "",
    };
    let text = |place: &Whereabouts| place.text(is_elsewhere);
    format!("This run began {}, and is now {}.{advice}", text(began), text(latest))
}

impl Whereabouts {
    pub fn text(&self, names_checkout: bool) -> String {
        let checkout = if names_checkout { format!("in {} ", self.checkout) } else { String::new() };
        let branch = self.branch.as_ref().map_or("no branch".to_owned(), |name| format!("branch `{name}`"));
        let commit = self.commit.as_ref().map(|id| format!(" at {id}")).unwrap_or_default();
        visible(&format!("{checkout}on {branch}{commit}"))
    }
}
