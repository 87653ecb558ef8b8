//! Two histories of one run, as when git brings in a `session.json` from another clone.

use crate::change::Draft;
use crate::machine::{Machine, MachineEvent, Note};
use crate::state::{Private, Run, Session, Status};

/// Whether going on from `theirs` would undo no step, answer, note or ending of `ours`.
pub fn includes(theirs: &Run, ours: &Run) -> bool {
    ours.sessions.values().all(|ours| theirs.session(&ours.index).is_some_and(|theirs| goes_on_from(theirs, ours)))
}

/// Whether `theirs` is to take the place of `ours` with nobody asked.
pub fn supersedes(theirs: &Run, ours: &Run) -> bool {
    let started_at = |run: &Run| run.sessions.first().map(|(_, root)| root.header.started_at);
    // The reference server gives a new session the index of any earlier one in the same folder.
    let is_new_session = started_at(theirs) > started_at(ours);
    // Mere fetches in one clone must not outweigh transitions in the other.
    let is_further = (theirs.milestones(), theirs.progress()) >= (ours.milestones(), ours.sealed_progress);
    is_new_session || (is_further && includes(theirs, ours))
}

fn goes_on_from(theirs: &Session, ours: &Session) -> bool {
    let steps = |session: &Session| session.tally.count("step_completed");
    let has_answers = ours.answers.iter().all(|(key, answer)| {
        let was_answered_again = theirs.tally.times_answered(key) > ours.tally.times_answered(key);
        was_answered_again || theirs.answers.get(key).is_some_and(|same| same.option_id == answer.option_id)
    });
    theirs.tally.milestones.starts_with(&ours.tally.milestones)
        && steps(theirs) >= steps(ours)
        && has_answers
        && notes(theirs).starts_with(notes(ours))
        && (ours.header.status == Status::Running || ours.header.status == theirs.header.status)
}

fn notes(session: &Session) -> &[Note] {
    session.guided.as_deref().map(Machine::notes).unwrap_or_default()
}

/// After an import, sees to it that no turn or question has a number that meant something else `before`.
pub fn keep_numbers_apart(draft: &mut Draft, before: &Run) {
    for ours in before.sessions.values() {
        let Some(theirs) = draft.run().session(&ours.index).cloned() else { continue };
        let skipped = match theirs.tally.milestones.starts_with(&ours.tally.milestones) {
            true => ours.tally.skipped_serials,
            false => ours.tally.latest_serial(),
        };
        if skipped > 0 {
            draft.emit(&ours.index, Private::SerialsSkipped { count: skipped });
        }
        if let Some(machine) = &ours.guided {
            draft.emit(&ours.index, MachineEvent::TurnsVoided(machine.highest_turn()));
        }
    }
}

/// Tells the user of a history that the run does not follow, unless it was only an earlier state of its own.
pub fn note_set_aside(draft: &mut Draft, theirs: &Run, copy: &str) {
    if !includes(draft.run(), theirs) {
        let root = draft.run().root().to_owned();
        let message = format!(
            "session.json was replaced by another history of this run, which goes on with its own. The other is kept as \
             {copy}. To switch to it, copy it over session.json and run `workflow-server runs reseal {root} --force`."
        );
        draft.emit(&root, MachineEvent::Relayed(message));
    }
}
