//! Moves a run on until it needs an agent, needs the user, or ends.

use indexmap::IndexSet;
use serde_json::Value;
use workflow_corpus::{Step, TERMINAL, Verb, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, root};

use super::scratch::Script;
use super::walk::{Halt, Walk, walk};
use super::{Guided, Item, Phase, Place, Plan, Reason, WorkerState};
use crate::checkpoint::{Decision, Question};
use crate::{Adhoc, Call, Decider, Effects, History, Offer, OpenCheckpoint, Private, Refusal, Source};

/// The most checkpoints and activities that one call passes with nobody involved.
const MAX_UNATTENDED_MOVES: usize = 2000;

/// What tells an answer from a notice among a run's news.
pub(super) const ANSWER_OPENING: &str = "Question: ";

/// A guided run being changed. [`Stepper::save`] records where it then stands.
pub(super) struct Stepper<'c, 'a> {
    pub(super) call: &'c mut Call<'a>,
    pub(super) state: Guided,
    pub(super) workflow: &'a Workflow,
}

impl<'a> Call<'a> {
    pub(super) fn stepper(&mut self) -> Result<Stepper<'_, 'a>, Refusal> {
        let classic = || {
            format!("Session {} is stepped by its agent, with next_activity and the other classic tools.", self.index)
        };
        let state = self.session().guided.as_deref().cloned().ok_or_else(classic)?;
        Ok(Stepper { workflow: self.workflow()?, call: self, state })
    }

    /// Takes a guided run past the question that was just answered. The next call steps on from there.
    pub(crate) fn step_past_answer(&mut self, question: &Question, decision: &Decision, effects: Option<&Effects>) {
        let Ok(mut stepper) = self.stepper() else { return };
        stepper.state.news.push(answer_text(question, decision));
        if decision.decider != Decider::Preset {
            stepper.state.untold.clear();
        }
        let Phase::Asking(reason) = stepper.state.phase.clone() else { return };
        match (reason, decision.option.as_str()) {
            (Reason::Checkpoint, _) => {
                let chosen = effects.and_then(|effects| effects.transitioned_to.clone());
                stepper.state.place.leaving = chosen;
                stepper.state.move_to(Phase::Moving);
            }
            (_, "abort") => stepper.abort(),
            (Reason::Blocked(plan), "retry") => stepper.state.move_to(Phase::Working(plan)),
            (Reason::Blocked(plan), _) => stepper.skip_turn(&plan),
            (Reason::Entry(target), "retry") => stepper.retry_entry(target),
            (Reason::Entry(target), _) => match stepper.workflow.find_activity(&target) {
                Some(activity) => stepper.pass_through(activity),
                None => stepper.state.move_to(Phase::Entering(TERMINAL.to_owned())),
            },
        }
        stepper.save();
    }
}

impl<'a> Stepper<'_, 'a> {
    pub(super) fn save(&mut self) {
        if self.call.session().guided.as_deref() != Some(&self.state) {
            self.call.draft.emit(self.call.index, Private::Stepped(Box::new(self.state.clone())));
        }
    }

    pub(super) fn script(&self) -> Result<Script<'a>, Refusal> {
        Ok(Script::new(self.workflow, self.workflow.activity(&self.call.session().header.current_activity)?))
    }

    pub(super) fn settle(&mut self) -> Result<(), Refusal> {
        for _ in 0..MAX_UNATTENDED_MOVES {
            match self.state.phase.clone() {
                Phase::Entering(target) => self.enter(&target),
                Phase::Moving => self.find_work()?,
                Phase::Working(_) | Phase::Asking(_) | Phase::Ended => return Ok(()),
            }
        }
        Err(self.spinning())
    }

    fn spinning(&self) -> Refusal {
        let activity = &self.call.session().header.current_activity;
        format!(
            "Activity `{activity}` goes round without reaching any work. Tell the user that its loops need mending."
        )
        .into()
    }

    fn find_work(&mut self) -> Result<(), Refusal> {
        let script = self.script()?;
        let owed = std::mem::take(&mut self.state.owed);
        let Walk { leading, turn, after, halt, entered } =
            walk(&script, &self.state.place, &self.call.session().variables, &owed, &self.state.asked);
        if let Some(trail) = &mut self.call.draft.trail {
            trail.push((script.activity.id.clone(), entered.iter().map(|step| script.place_of(step)).collect()));
        }
        for item in leading {
            self.write(&script, &item);
            self.state.news.extend(if let Item::Notice(notice) = item { Some(notice) } else { None });
        }
        match halt {
            Halt::Spinning => return Err(self.spinning()),
            Halt::Checkpoint(step) if turn.is_empty() => {
                self.state.place = after;
                self.reach_checkpoint(&script, step)?;
            }
            Halt::Exit(next) if turn.is_empty() => self.leave(next),
            halt => {
                let plan = self.plan(&script, turn, after, &halt);
                let is_message = |item: &Item| script.action(item).is_some_and(|action| action.verb == Verb::Message);
                let is_only_talk =
                    plan.expects.is_empty() && plan.items.iter().all(|item| is_message(item) || !item.is_for_agent());
                let has_worker = self.state.worker.as_ref().is_some_and(|worker| worker.state == WorkerState::Active);
                if self.state.delegate && is_only_talk && !has_worker {
                    // The coordinator repeats messages anyway, so no worker is started just to say them.
                    self.finish_turn(&plan, &Variables::new());
                } else {
                    self.state.move_to(Phase::Working(plan));
                }
            }
        }
        Ok(())
    }

    fn plan(&mut self, script: &Script<'_>, items: Vec<Item>, after: Place, halt: &Halt<'_>) -> Plan {
        let (workflow, variables) = (self.workflow, &self.call.session().variables);
        let produced: IndexSet<_> = items.iter().flat_map(|item| script.produced_by(item)).collect();
        let needed =
            produced.iter().filter(|name| workflow.variable(name).is_some() || workflow.data_flow.is_read(name));
        let mut expects: IndexSet<_> = needed.map(|name| name.to_string()).collect();
        let messages =
            items.iter().filter_map(|item| script.action(item)).filter(|action| action.verb == Verb::Message);
        let mut shown: Vec<_> =
            messages.filter(|_| self.state.delegate).filter_map(|action| action.message.as_ref()).collect();
        match halt {
            Halt::Undecided(orphans) => {
                expects.extend(orphans.iter().cloned());
                self.state.asked.extend(orphans.iter().cloned());
            }
            Halt::Checkpoint(step) => shown.extend(step.checkpoint().map(|checkpoint| &checkpoint.message)),
            _ => {}
        }
        let names = shown.into_iter().flat_map(|text| template::placeholders(text)).map(|(_, path)| root(path));
        let unset = names.filter(|name| variables.get(*name).is_none_or(Value::is_null) && !expects.contains(*name));
        let welcome: IndexSet<_> =
            unset.filter(|name| !workflow.data_flow.is_protected(name)).map(str::to_owned).collect();
        let techniques = items.iter().filter(|item| matches!(item, Item::Technique { .. }));
        let steps = techniques.filter_map(|item| Some(script.step(item)?.id.clone())).collect();
        Plan { steps, expects: Vec::from_iter(expects), welcome: Vec::from_iter(welcome), items, after }
    }

    /// Does the server's part of an item.
    fn write(&mut self, script: &Script<'_>, item: &Item) {
        let is_set = matches!(item, Item::Set { .. });
        if let Some((name, value)) = script.written_by(item, &self.call.session().variables) {
            self.note_result(&name);
            self.call.assign(self.workflow, &name, value, if is_set { Source::SetAction } else { Source::LoopItem });
        } else if let Some((target, value)) =
            script.action(item).filter(|_| is_set).and_then(|set| set.target.as_ref().zip(set.value.as_ref()))
        {
            self.state.news.push(format!("`{target}` was not set, because {value} has no value."));
        } else if let (Item::Notice(notice), true) = (item, self.state.delegate) {
            self.state.relay(notice.clone());
        }
    }

    fn note_result(&mut self, name: &str) {
        if self.call.session().parent.is_some() {
            self.state.results.insert(name.to_owned());
        }
    }

    pub(super) fn store_output(&mut self, name: &str, outputs: &Variables) {
        let Some(value) = outputs.get(name).filter(|value| !value.is_null()) else { return };
        self.note_result(name);
        if self.call.session().variables.get(name) != Some(value) {
            self.call.assign(self.workflow, name, value.clone(), Source::VariablesChanged);
        }
    }

    /// Stores a turn's outputs in step order, among the server's own `set`s.
    pub(super) fn finish_turn(&mut self, plan: &Plan, outputs: &Variables) {
        let Ok(script) = self.script() else { return };
        let produced: Vec<_> = plan.items.iter().flat_map(|item| script.produced_by(item)).collect();
        outputs
            .keys()
            .filter(|name| !produced.contains(&name.as_str()))
            .for_each(|name| self.store_output(name, outputs));
        for item in &plan.items {
            script.produced_by(item).into_iter().for_each(|name| self.store_output(name, outputs));
            self.write(&script, item);
            let said = script.action(item).filter(|action| action.verb == Verb::Message && self.state.delegate);
            let said = said.and_then(|action| action.message.as_ref().or(action.description.as_ref()));
            if let Some(message) = said {
                self.state.relay(template::fill(message, &self.call.session().variables));
            }
        }
        self.state.place = plan.after.clone();
        self.state.move_to(Phase::Moving);
    }

    /// Its `set`s are skipped with it, since they may say that the work was done.
    fn skip_turn(&mut self, plan: &Plan) {
        let Ok(script) = self.script() else { return };
        plan.items
            .iter()
            .filter(|item| matches!(item, Item::Element { .. }))
            .for_each(|item| self.write(&script, item));
        self.state.place = plan.after.clone();
        if let Some(begun) = self.state.place.frames.last_mut().filter(|frame| frame.action.is_some()) {
            (begun.step, begun.action) = (begun.step + 1, None);
        }
        self.state.move_to(Phase::Moving);
    }

    fn reach_checkpoint(&mut self, script: &Script<'_>, step: &Step) -> Result<(), Refusal> {
        let session = self.call.session();
        let open = OpenCheckpoint::new(template::fill(&step.id, &session.variables), &session, self.call.now());
        self.call.open_gate(OpenCheckpoint { step: Some(script.place_of(step)), ..open });
        self.state.move_to(Phase::Asking(Reason::Checkpoint));
        match step.checkpoint().and_then(|checkpoint| checkpoint.soft_default()) {
            Some((choice, _)) if self.state.unattended || session.is_unattended() => {
                self.resolve(Decision::new(&choice.id, Decider::Preset))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn resolve(&mut self, decision: Decision) -> Result<(), Refusal> {
        self.save();
        self.call.resolve(self.workflow, decision)?;
        self.state = self.call.stepper()?.state;
        Ok(())
    }

    pub(super) fn ask_how_to_go_on(&mut self, message: String, skipping: &str, reason: Reason) {
        let options = [("retry", "Try again"), ("skip", skipping), ("abort", "Abort the run")];
        let options =
            options.map(|(id, label)| Offer { id: id.to_owned(), label: label.to_owned(), description: None }).to_vec();
        let open = OpenCheckpoint::new("blocked".to_owned(), &self.call.session(), self.call.now());
        self.call.open_gate(OpenCheckpoint { adhoc: Some(Adhoc { message, options }), ..open });
        self.state.move_to(Phase::Asking(reason));
    }

    fn abort(&mut self) {
        self.call.abort_children();
        self.call.draft.emit(self.call.index, History::WorkflowAborted);
        self.state.move_to(Phase::Ended);
    }
}

/// Many options have no effect but that the agent reads them, so it gets every word.
fn answer_text(question: &Question, decision: &Decision) -> String {
    let Ok(offer) = question.option(&decision.option) else { return String::new() };
    let by = if matches!(decision.decider, Decider::Timer | Decider::Preset) { "Default taken" } else { "Answer" };
    let description = offer.description.as_ref().map(|description| format!(" — {description}")).unwrap_or_default();
    let note = decision
        .note
        .as_ref()
        .filter(|note| !note.trim().is_empty())
        .map(|note| format!("\nNote: {note}"))
        .unwrap_or_default();
    format!("{ANSWER_OPENING}{}\n{by}: {}{description}{note}", question.message, offer.label)
}
