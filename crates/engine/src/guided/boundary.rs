//! What happens between activities: the way out, new definitions, skips, and the way in.

use std::convert::Infallible;

use workflow_corpus::{Activity, Corpus, TERMINAL, Workflow};

use super::stepper::Stepper;
use super::walk::choose_exit;
use super::{Phase, Place, Reason};
use crate::{History, Private, Source};

/// The user is asked at every entry to one activity that is a multiple of this.
const ENTRIES_PER_QUESTION: u64 = 20;

impl<'a> Stepper<'_, 'a> {
    /// Definitions that are adopted here choose the way out afresh, unless that hangs on steps which never ran.
    pub(super) fn leave(&mut self, next: Option<String>) {
        self.call.emit(History::ActivityExited);
        let current = &self.call.session().header.current_activity;
        let reads = |workflow: &'a Workflow| {
            workflow.find_activity(current).map(|activity| activity.exit_reads()).unwrap_or_default()
        };
        let known = reads(self.workflow);
        let can_choose = self.adopt_if_due() && reads(self.workflow).iter().all(|path| known.contains(path));
        let next = can_choose.then(|| self.way_out()).flatten().or(next);
        self.state.move_to(Phase::Entering(next.unwrap_or_else(|| TERMINAL.to_owned())));
    }

    /// What was mended may be the exit that named the target, and not the target.
    pub(super) fn retry_entry(&mut self, target: String) {
        self.adopt_if_due();
        let header = &self.call.session().header;
        let is_astray = self.workflow.find_activity(&target).is_none()
            && header.completed_activities.contains(&header.current_activity);
        self.state.move_to(Phase::Entering(is_astray.then(|| self.way_out()).flatten().unwrap_or(target)));
    }

    /// Where the activity just finished leads, if the definitions still have it and any option that led out of it.
    fn way_out(&self) -> Option<String> {
        let session = self.call.session();
        let activity = self.workflow.find_activity(&session.header.current_activity)?;
        if self.state.place.leaving.is_none() {
            return Some(self.exit_of(activity));
        }
        let id = session.visit.answered.last()?;
        let choice = activity.checkpoint(id)?.1.option(&session.answer_in_visit(id)?.option_id)?;
        Some(choice.transition_to.as_ref()?.value.clone())
    }

    fn exit_of(&self, activity: &Activity) -> String {
        let variables = &self.call.session().variables;
        let Ok(next) = choose_exit(activity, |condition| Ok::<_, Infallible>(condition.holds(variables)));
        next.unwrap_or_else(|| TERMINAL.to_owned())
    }

    pub(super) fn enter(&mut self, target: &str) {
        self.adopt_if_due();
        let session = self.call.session();
        if target == TERMINAL {
            self.call.complete();
            return self.state.move_to(Phase::Ended);
        }
        let activity = match self.workflow.activity(target) {
            Ok(activity) => activity,
            Err(fault) => {
                let message = format!(
                    "{fault}\nOnce it is mended, run `workflow-server runs adopt {}` and retry.",
                    session.index
                );
                return self.ask_how_to_go_on(message, "End the run here", Reason::Entry(target.to_owned()));
            }
        };
        let entries = self.state.entries.entry(target.to_owned()).or_default();
        *entries += 1;
        let entries = *entries;
        // The count goes up again on `retry`, so the entry that was asked about stands for two.
        if entries % (ENTRIES_PER_QUESTION + 1) == ENTRIES_PER_QUESTION {
            let message = format!(
                "The run has come to activity `{target}` {ENTRIES_PER_QUESTION} times without getting past it."
            );
            return self.ask_how_to_go_on(message, "Pass over the activity", Reason::Entry(target.to_owned()));
        }
        if session.header.skipped_activities.iter().any(|id| id == target) {
            return self.pass_through(activity);
        }
        self.call.emit_about(target, History::ActivityEntered);
        if entries > 1 {
            self.lift_skips(activity);
        }
        if entries > 1 && session.current_activity() != Some(target) {
            self.reset_approvals(activity);
        }
        (self.state.place, self.state.activity_text) = (Place::start(), Some(activity.text_hash));
        self.state.move_to(Phase::Moving);
    }

    fn adopt_if_due(&mut self) -> bool {
        let name = &self.workflow.name;
        let next = self.call.env.next_corpus.filter(|corpus| Some(corpus.hash) == self.state.next_definitions);
        let due = next.and_then(|corpus| Some((corpus, corpus.workflow(name).ok()?)));
        due.inspect(|(corpus, workflow)| self.take_up(corpus, workflow)).is_some()
    }

    pub(super) fn take_up(&mut self, corpus: &'a Corpus, workflow: &'a Workflow) {
        (self.call.env.corpus, self.workflow) = (corpus, workflow);
        (self.state.definitions, self.state.next_definitions) = (corpus.hash, None);
        self.call.move_to_version(workflow);
    }

    pub(super) fn pass_through(&mut self, activity: &Activity) {
        self.state.move_to(Phase::Entering(self.exit_of(activity)));
    }

    /// Its checkpoints are about to be asked afresh, so what they skipped last time is no longer settled.
    pub(super) fn lift_skips(&mut self, activity: &Activity) {
        let options = activity.checkpoints().flat_map(|(_, checkpoint)| &checkpoint.options);
        for id in options.flat_map(|choice| &choice.skip_activities) {
            if self.call.session().header.skipped_activities.contains(&id.value) {
                self.call.emit_about(&id.value, Private::Unskipped);
            }
        }
    }

    /// An approval is of the work as it was, so it lapses when that work is taken up again.
    pub(super) fn reset_approvals(&mut self, activity: &Activity) {
        let written = activity.checkpoints().flat_map(|(step, _)| step.produces()).map(|(name, _)| name);
        for name in written.filter(|name| self.workflow.data_flow.is_protected(name)) {
            let default = self.workflow.variable(name).and_then(|variable| variable.default.as_ref());
            match default {
                _ if self.call.session().variables.get(name) == default => {}
                Some(default) => drop(self.call.assign(self.workflow, name, default.clone(), Source::Reset)),
                None => self.call.emit(Private::VariableCleared { name: name.to_owned() }),
            }
        }
    }
}
