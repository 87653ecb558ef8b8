//! A turn as text, and as `_meta.turn`.

use serde_json::{Value, json};
use workflow_delivery::{Composer, Document};
use workflow_syntax::ContentHash;
use workflow_syntax::variables::Variables;

use super::stand_ins::Authored;
use super::standing::{self, Role, paragraph};
use super::work_text::WorkText;
use super::{Body, TurnView, dispatch_text, prompt_text};
use crate::change::Change;
use crate::evidence::Documents;
use crate::machine::{AgentId, Briefing, DispatchOrder, Hire, Machine, Note, Plan};
use crate::next_call::{self, call_text};
use crate::questions::{self, Question};
use crate::refusal::Refusal;
use crate::state::Session;
use crate::stepping::script::Script;
use crate::time::duration_text;
use crate::{launch, surroundings};

const ANSWERS_NOTE: &str = "First make any change that an answer asks for. If one says to stop, report `blocked`.";

pub(crate) struct Rendered {
    pub(crate) document: Document,
    pub(crate) meta: Value,
    /// How much was left out, less what an earlier turn has counted as saved already.
    pub(crate) saved_chars: u64,
}

pub(crate) fn render(change: &Change<'_>, session: &Session, view: &TurnView<'_>) -> Result<Rendered, Refusal> {
    let (agent, turn) = (view.agent.to_string(), view.turn);
    let held = session.context(&agent).ledger.as_of(turn.mark);
    let mut text = TurnText {
        composer: Composer::new(change.corpus(), &change.workflow()?.name, held),
        authored: Authored::default(),
        change,
        session,
        view,
        is_short: change.workflow()?.is_short(),
    };
    text.composer.line(format!("Run {}, turn {}: {}", change.index, turn.number, turn.kind.name()));
    text.write_news();
    text.write_standing_rules()?;
    // Standing rules would be sent again with each activity, not with each turn.
    let is_new_to_activity = matches!(view.body, Body::Work { .. }) && !session.visit.takers.contains(&agent);
    let counted_before = if is_new_to_activity { 0 } else { text.composer.saved_chars() };

    let mut meta = json!({ "run": change.index, "number": turn.number, "kind": turn.kind.name() });
    if let (Some(meta), Value::Object(fields)) = (meta.as_object_mut(), text.write_body()?) {
        meta.extend(fields);
    }
    let document = text.composer.finish();
    Ok(Rendered { saved_chars: document.saved_chars - counted_before, document, meta })
}

struct TurnText<'t, 'a> {
    composer: Composer<'t>,
    authored: Authored,
    change: &'t Change<'a>,
    session: &'t Session,
    view: &'t TurnView<'t>,
    is_short: bool,
}

impl TurnText<'_, '_> {
    /// What the user has said, what has happened since the reader's last work, and what to pass on.
    fn write_news(&mut self) {
        let TurnView { briefings, notes, turn, body, .. } = self.view;
        let is_in_briefing = |position| {
            briefings
                .iter()
                .any(|briefing| matches!(briefing, Briefing::Answer { note, .. } if *note == Some(position)))
        };
        for (position, note) in notes.iter().enumerate() {
            let piece = note_piece(position, note);
            if self.composer.is_new(piece) && !is_in_briefing(position) {
                let about =
                    note.checkpoint.as_ref().map(|id| format!(", with their answer to `{id}`")).unwrap_or_default();
                self.composer.gap();
                self.composer.place(piece, format!("Note from the user{about}: {}", note.text));
            }
        }
        for briefing in *briefings {
            match briefing {
                Briefing::Notice(notice) if turn.messages.contains(notice) => {}
                Briefing::Notice(notice) => paragraph(&mut self.composer, notice),
                Briefing::Answer { text, note } => {
                    paragraph(&mut self.composer, text);
                    let note =
                        note.and_then(|position| Some((note_piece(position, notes.get(position)?), &notes[position])));
                    if let Some((piece, note)) = note.filter(|(piece, _)| self.composer.is_new(*piece)) {
                        self.composer.place(piece, format!("Note: {}", note.text));
                    }
                }
            }
        }
        let has_answer = briefings.iter().any(|briefing| matches!(briefing, Briefing::Answer { .. }));
        if has_answer && matches!(body, Body::Work { .. }) && !self.is_short {
            self.composer.once(ANSWERS_NOTE);
        }
        let is_underway = matches!(body, Body::Work { .. } | Body::Ask { .. } | Body::Dispatch(_));
        for notice in self.session.guided.iter().filter(|_| is_underway).flat_map(|run| surroundings::notices(run)) {
            let piece = ContentHash::of(["surroundings", &notice]);
            if self.composer.is_new(piece) {
                self.composer.gap();
                self.composer.place(piece, notice);
            }
        }
        for message in &turn.messages {
            paragraph(&mut self.composer, &format!("Tell the user: {message}"));
        }
    }

    fn write_standing_rules(&mut self) -> Result<(), Refusal> {
        let workflow = self.change.workflow()?;
        let activity = || workflow.activity(&self.session.header.current_activity);
        let role = match (&self.view.body, self.view.is_delegated) {
            (Body::Work { plan, .. }, _) if self.is_short => {
                prompt_text::write_opening(&mut self.composer, &Script::current(self.change)?, self.session, plan);
                return Ok(());
            }
            (Body::Work { .. }, true) => Role::Worker(activity()?),
            (Body::Work { .. }, false) => Role::Solo(activity()?),
            (Body::Ask { .. } | Body::Dispatch(_), true) => Role::Coordinator,
            _ => return Ok(()),
        };
        let corpus = self.change.corpus();
        self.authored.record(&mut self.composer, |composer| standing::write(composer, corpus, workflow, role));
        Ok(())
    }

    /// Returns the turn's further fields for `_meta`.
    fn write_body(&mut self) -> Result<Value, Refusal> {
        match &self.view.body {
            Body::Work { plan, unfinished_children } => self.write_work(plan, unfinished_children),
            Body::Waiting { step } => {
                let note = format!("The server is still running the command of step `{}`. Change no files.", step.id);
                paragraph(&mut self.composer, &note);
                self.write_closing("To wait for it, call")?;
                let activity = &self.session.header.current_activity;
                Ok(json!({ "activity": activity, "steps": [], "expects": [], "material": [], "waiting": true }))
            }
            Body::Ask { question, delegating_run } => self.write_question(question, *delegating_run),
            Body::Dispatch(order) => self.write_dispatch(order),
            Body::Stop { is_dismissed } => {
                if *is_dismissed {
                    self.composer.line("The user sent the run back, so the work that you had in hand is void.");
                }
                if self.change.machine()?.launcher.is_some() {
                    self.composer.line(launch::STOP);
                } else {
                    self.composer.line("Return to the coordinator now, with one line on what you did.");
                    self.write_closing("Only if it resumes you, call")?;
                }
                Ok(json!({}))
            }
            Body::Done { results, unfinished_children } => Ok(self.write_ending(results.as_ref(), unfinished_children)),
        }
    }

    fn write_work(&mut self, plan: &Plan, unfinished_children: &[&Session]) -> Result<Value, Refusal> {
        let script = Script::current(self.change)?;
        let fetch_call = call_text("fetch_material", self.change.index, self.view.agent, ",\"ids\":[…]");
        let text = WorkText::new(
            &mut self.composer,
            &mut self.authored,
            self.change.corpus(),
            &script,
            self.session,
            Documents::of(self.change),
        );
        let material = text.write(plan, self.view.turn.branch, &fetch_call);
        self.write_children(unfinished_children);
        self.write_closing(if self.is_short { "Then:" } else { "When done, call" })?;
        Ok(
            json!({ "activity": script.activity.id, "steps": plan.steps, "expects": plan.expects, "material": material }),
        )
    }

    fn write_question(&mut self, question: &Question, delegating_run: Option<&str>) -> Result<Value, Refusal> {
        let composer = &mut self.composer;
        paragraph(composer, "Put this question to the user, whole. Do not choose for them.");
        if let Some(run) = delegating_run {
            composer.line(format!(
                "A worker cannot reach them: report `blocked` in run {run}, quoting the question, and come back with their answer."
            ));
        }
        paragraph(composer, &question.message);
        if self.is_short {
            // The message may end with a list of its own.
            paragraph(composer, "Options:");
        }
        for offer in &question.options {
            let description = offer.description.as_ref().map(|text| format!(" — {text}")).unwrap_or_default();
            let default = if question.default_option.as_ref() == Some(&offer.id) { " (default)" } else { "" };
            composer.line(format!("- {}{default}: {}{description}", offer.id, offer.label));
        }
        write_evidence(composer, &question.evidence);
        if next_call::is_asking_consent(self.change) {
            paragraph(composer, &next_call::after_consent(self.change.index, self.view.turn.number));
        }
        if let Some(due) = question.due_at {
            let wait = duration_text(due.millis_since(question.asked_at));
            let call = next_call::citing(self.change.index, AgentId::Coordinator, self.view.turn.number);
            paragraph(composer, &format!("Only if they have had {wait} and not answered, {call} takes the default."));
        }
        if let Some(open) = self.session.open_checkpoint()
            && let Some((_, checkpoint)) = questions::declaration(open, self.change.workflow()?)?
        {
            self.authored.add(&checkpoint.message);
        }
        self.write_closing(match self.change.env.settings.agents_may_answer {
            true if next_call::is_asking_consent(self.change) => "With any other choice, call",
            true => "With their choice, and anything they add as `note`, call",
            false if next_call::is_asking_consent(self.change) => "Any other choice is given there too. Then call",
            false => "Only an approver can answer, in the dashboard. To wait for that, call",
        })?;
        let options: Vec<_> = question.options.iter().map(|offer| &offer.id).collect();
        Ok(json!({ "checkpoint": question.checkpoint, "options": options, "evidence": question.evidence }))
    }

    fn write_dispatch(&mut self, order: &DispatchOrder) -> Result<Value, Refusal> {
        let (run, activity) = (self.change.index, &self.session.header.current_activity);
        let opening = dispatch_text::write(&mut self.composer, run, activity, order);
        if !self.view.is_delegated && order.hires().all(|hire| !hire.is_under_way) {
            dispatch_text::write_fallback(&mut self.composer, run);
        }
        self.write_closing(opening)?;
        let worker =
            |hire: &Hire| json!({ "agent": hire.agent, "resume": hire.resumes.is_some(), "model": hire.model });
        let workers: Vec<_> = order.hires().map(worker).collect();
        Ok(json!({ "agent": order.first.agent, "resume": order.first.resumes.is_some(), "workers": workers }))
    }

    fn write_ending(&mut self, results: Option<&Variables>, unfinished_children: &[&Session]) -> Value {
        let status = self.session.header.status.name();
        let folder = self.session.variables.get("planning_folder_path").and_then(Value::as_str).unwrap_or_default();
        paragraph(&mut self.composer, &format!("The run has ended: {status}. Its documents are in {folder}"));
        let machine = self.session.guided.as_deref();
        if let Some(failure) = machine.and_then(Machine::failure) {
            self.composer.line(failure);
        }
        for line in machine.map(Machine::sayings).unwrap_or_default() {
            paragraph(&mut self.composer, &format!("Tell the user: {line}"));
        }
        let evidence = machine.map(Machine::evidence_lines).unwrap_or_default();
        write_evidence(&mut self.composer, evidence);
        let (Some(results), Some(parent)) = (results, &self.session.parent) else {
            if unfinished_children.is_empty() {
                self.composer.line("Tell the user how it went. No further call is needed.");
            } else {
                self.composer.line("Tell the user how it went, and what was left unfinished.");
                self.write_children(unfinished_children);
            }
            return json!({ "status": status, "evidence": evidence });
        };
        self.composer.line(if results.is_empty() { "It has no results." } else { "results:" });
        for (name, value) in results {
            self.composer.line(format!("- {name} = {value}"));
        }
        self.write_children(unfinished_children);
        paragraph(&mut self.composer, &format!("Go on with your turn in run {parent}."));
        json!({ "status": status, "results": results, "evidence": evidence })
    }

    fn write_children(&mut self, unfinished: &[&Session]) {
        for child in unfinished {
            let (run, workflow) = (&child.index, &child.header.workflow_id);
            let way_on = match child.guided {
                Some(_) => format!("To go on with it, call start_run {{\"run\":\"{run}\"}}"),
                None => format!("It is the classic session {run}."),
            };
            paragraph(&mut self.composer, &format!("A child run of `{workflow}` is unfinished. {way_on}"));
        }
    }

    /// Ends the turn with the call to make next.
    fn write_closing(&mut self, opening: &str) -> Result<(), Refusal> {
        let composer = &mut self.composer;
        composer.gap();
        self.authored.write_stand_ins(composer, &self.change.corpus().profile, self.change.index);
        if composer.relies_on_ledger() && matches!(self.view.body, Body::Work { .. }) {
            composer.name_held_contracts();
            composer.line(match self.is_short {
                true => "Context lost? Omit turn.",
                false => {
                    "Earlier rules still apply. If you lack them, or anything marked unchanged, call advance without `turn`."
                }
            });
        }
        composer.line(format!("{opening} {}", next_call::answering(self.change, self.view.agent, self.view.turn)?));
        Ok(())
    }
}

fn write_evidence(composer: &mut Composer<'_>, lines: &[String]) {
    if lines.is_empty() {
        return;
    }
    paragraph(composer, "Evidence from the server. Show it to the user as it is:");
    for line in lines {
        composer.line(format!("* {line}"));
    }
    composer.gap();
}

/// The user may say the same thing twice, and mean it twice.
fn note_piece(position: usize, note: &Note) -> ContentHash {
    ContentHash::of(["user's note", &position.to_string(), &note.text])
}
