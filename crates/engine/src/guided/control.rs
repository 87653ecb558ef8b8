//! What a person can do to a run from outside it.

use workflow_corpus::Corpus;
use workflow_syntax::clip;

use super::stepper::Stepper;
use super::{Phase, Reason};
use crate::{Call, History, Private, Refusal, Status};

impl Call<'_> {
    pub fn abort(&mut self) -> Result<(), Refusal> {
        self.require_running()?;
        self.abort_children();
        self.withdraw_question();
        self.draft.emit(self.index, History::WorkflowAborted);
        // This needs no definitions, which for a child run are not the caller's.
        if let Some(mut state) = self.session().guided.as_deref().cloned() {
            state.news.push("The user aborted the run.".to_owned());
            state.move_to(Phase::Ended);
            self.draft.emit(self.index, Private::Stepped(Box::new(state)));
        }
        self.count();
        Ok(())
    }

    pub(super) fn abort_children(&mut self) {
        let below = self.draft.run().family(self.index).filter(|member| member.index != self.index);
        for index in below.map(|member| member.index.clone()).collect::<Vec<_>>() {
            // One that has ended refuses.
            let _ = self.on(&index).abort();
        }
    }

    /// Goes back to a finished activity. The earlier attempt stays in the history.
    pub fn redo(&mut self, activity_id: &str) -> Result<(), Refusal> {
        let session = self.session();
        let finished = &session.header.completed_activities;
        let Some(position) = finished.iter().position(|id| id == activity_id) else {
            let finished = if finished.is_empty() { "none".to_owned() } else { finished.join(", ") };
            return Err(format!(
                "Run {} has not finished an activity `{}`. Finished: {finished}.",
                self.index,
                clip(activity_id)
            )
            .into());
        };
        self.withdraw_question();
        self.emit_about(activity_id, Private::Redone);
        self.emit_about(activity_id, Private::Unskipped);
        self.count();
        if session.guided.is_none() {
            self.emit_about(activity_id, History::ActivityEntered);
            return Ok(());
        }
        self.abort_children();
        let mut stepper = self.stepper()?;
        let undone = finished[position..].iter().chain([&session.header.current_activity]);
        let workflow = stepper.workflow;
        for activity in undone.filter_map(|id| workflow.find_activity(id)) {
            stepper.reset_approvals(activity);
            stepper.lift_skips(activity);
        }
        stepper.state.clear_news();
        stepper.state.news.push(format!(
            "The user sent the run back to activity `{activity_id}`. Any later turn that you were on is void."
        ));
        stepper.start_again(activity_id)
    }

    /// Moves a run that came without its definitions on to these. Its place is a count of steps, so in an activity that
    /// has changed it could lie past a gate that was never asked.
    pub fn replace_lost_definitions(&mut self) -> Result<(), Refusal> {
        let (corpus, current) = (self.env.corpus, self.session().header.current_activity.clone());
        let mut stepper = self.stepper()?;
        stepper.take_up(corpus, stepper.workflow);
        let activity = stepper.workflow.find_activity(&current);
        let is_between = matches!(stepper.state.phase, Phase::Entering(_) | Phase::Asking(Reason::Entry(_)));
        if is_between || activity.is_some_and(|activity| Some(activity.text_hash) == stepper.state.activity_text) {
            stepper.save();
            return Ok(());
        }
        stepper.call.withdraw_question();
        stepper.call.count();
        activity.into_iter().for_each(|activity| stepper.reset_approvals(activity));
        stepper.state.news.push(format!(
            "Activity `{current}` was edited while this run was in it, and this server lacks the earlier version, so it \
             starts again. Keep what is done already, and report it again."
        ));
        stepper.start_again(&current)
    }

    /// Has the run move on to these definitions when it next enters an activity. False if it has them already.
    pub fn adopt(&mut self, corpus: &Corpus) -> Result<bool, Refusal> {
        corpus.workflow(&self.session().header.workflow_id)?;
        let mut stepper = self.stepper()?;
        stepper.state.next_definitions = Some(corpus.hash).filter(|hash| *hash != stepper.state.definitions);
        let is_due = stepper.state.next_definitions.is_some();
        stepper.save();
        self.count();
        Ok(is_due)
    }

    fn require_running(&self) -> Result<(), Refusal> {
        match self.session().header.status {
            Status::Running => Ok(()),
            ended => Err(format!("Run {} has ended already: {}.", self.index, ended.name()).into()),
        }
    }

    fn withdraw_question(&mut self) {
        if self.session().open_checkpoint().is_some() {
            self.emit(Private::GateWithdrawn);
        }
    }
}

impl Stepper<'_, '_> {
    fn start_again(&mut self, activity_id: &str) -> Result<(), Refusal> {
        self.state.move_to(Phase::Entering(activity_id.to_owned()));
        self.settle()?;
        self.save();
        Ok(())
    }
}
