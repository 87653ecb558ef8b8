//! A turn as text, and as `_meta.turn`.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use workflow_delivery::{Composer, Pager};
use workflow_syntax::variables::Variables;

use super::stepper::{ANSWER_OPENING, Stepper};
use super::work_text::{Role, WorkText, write_standing};
use super::{COORDINATOR, Phase, Turn, TurnKind};
use crate::fetch::size;
use crate::reply::parse_cursor;
use crate::{Private, Refusal, Reply, Session, Status, TurnSent, duration_text};

const COORDINATOR_NOTE: &str = "You coordinate this run and workers do its steps. Do none of their work yourself.";
const ANSWERS_NOTE: &str = "First make any change that an answer asks for. If one says to stop, report `blocked`.";

/// What the corpus may say to call, and what stands for it in a guided run.
const EQUIVALENTS: [(&[&str], &str); 7] = [
    (
        &["dispatch_child", "start_session", "next_activity"],
        "call start_run with `workflow` and \"parent\":\"{run}\" (and `activity`, to enter a sub-activity), follow that run to its end, then finish this turn",
    ),
    (&["inspect_session", "get_workflow_status", "get_trace"], "call run_status"),
    (&["get_resource", "get_technique"], "call fetch_material"),
    (&["get_workflow", "get_activity"], "nothing is needed, since each turn carries its own instructions"),
    (
        &["yield_checkpoint", "present_checkpoint", "respond_checkpoint", "resume_checkpoint"],
        "the server asks the checkpoints; for a question of your own, report `blocked`",
    ),
    (&["list_workflows"], "call start_run with no arguments"),
    (&["record_usage"], "nothing is needed"),
];

impl Stepper<'_, '_> {
    /// Saves the run, and returns a page of the agent's turn, or the form to show before there is one.
    pub(super) fn reply(mut self, agent: &str, cursor: Option<&str>) -> Result<Reply, Refusal> {
        let turn = self.seat(agent)?.turn.clone().filter(|turn| !self.is_overtaken(turn));
        let turn = turn.ok_or("The run has moved on since that page. Make the call again without `cursor`.")?;
        let is_at_question = matches!(turn.kind, TurnKind::Ask | TurnKind::Stop) && !turn.is_sent;
        if is_at_question {
            self.call.open_form();
        }
        if let Some(mut form) = self.call.form(self.workflow)?.filter(|_| is_at_question) {
            // The coordinator would repeat these only after the user had answered.
            let untold = self.state.untold.iter().map(String::as_str);
            form.message = untold.chain([form.message.as_str()]).collect::<Vec<_>>().join("\n\n");
            self.save();
            return Ok(Reply { form: Some(form), ..Reply::default() });
        }

        let session = self.call.session();
        let context = session.context(agent);
        let mut composer = Composer::new(self.call.env.corpus, &self.workflow.name, context.ledger.as_of(turn.mark));
        let (fields, recounted_chars) = self.write_turn(&mut composer, &session, agent, &turn)?;
        let document = composer.finish();

        let index = self.call.index;
        let pager = Pager { max_bytes: self.call.env.page_bytes, session: index, reader: agent, mark: turn.mark };
        let mut page = pager.page("", &document, parse_cursor(cursor)?.as_ref())?;
        page.pieces.retain(|piece| context.offered.0 != turn.number || !context.offered.1.contains(piece));
        // A context that was reset partway through a turn's pages has lost the start of whatever the later ones finish.
        if !page.pieces.is_empty() && (cursor.is_none() || !context.ledger.has_forgotten_since(turn.mark)) {
            let pieces = std::mem::take(&mut page.pieces);
            self.call.draft.emit(index, Private::Offered { agent_id: agent.to_owned(), turn: turn.number, pieces });
        }
        if !turn.is_sent {
            let (chars, saved_chars) = (size(&document), document.saved_chars - recounted_chars);
            let is_work = turn.kind == TurnKind::Work;
            self.call.emit(Private::TurnSent(TurnSent {
                agent_id: agent.to_owned(),
                turn: turn.number,
                is_work,
                chars,
                saved_chars,
            }));
            self.seat(agent)?.turn.iter_mut().for_each(|turn| turn.is_sent = true);
            self.state.untold.retain(|message| !turn.messages.contains(message));
        }
        self.save();
        let mut mirror = json!({ "run": index, "number": turn.number, "kind": turn.kind.name() });
        fields.into_iter().for_each(|(key, value)| mirror[key] = value);
        Ok(Reply::from(page).with("turn", mirror))
    }

    /// Returns the turn's further fields for `_meta`, and how much of what it left out was counted as saved before.
    fn write_turn(
        &self,
        composer: &mut Composer<'_>,
        session: &Session,
        agent: &str,
        turn: &Turn,
    ) -> Result<(Map<String, Value>, u64), Refusal> {
        let (corpus, run) = (self.call.env.corpus, self.call.index);
        composer.line(format!("Run {run}, turn {}: {}", turn.number, turn.kind.name()));
        let read = match turn.kind {
            TurnKind::Work => self.state.worker.as_ref().map_or(0, |worker| worker.news_read),
            TurnKind::Done => 0,
            _ => self.state.news.len(),
        };
        let news: Vec<_> = self.state.news.iter().skip(read).filter(|news| !turn.messages.contains(news)).collect();
        news.iter().for_each(|news| paragraph(composer, news));
        if turn.kind == TurnKind::Work && news.iter().any(|news| news.starts_with(ANSWER_OPENING)) {
            composer.once(ANSWERS_NOTE);
        }
        turn.messages.iter().for_each(|message| paragraph(composer, &format!("Tell the user: {message}")));
        let role = match &turn.kind {
            TurnKind::Work if self.state.delegate => Some(Role::Worker(self.script()?.activity)),
            TurnKind::Work => Some(Role::Solo(self.script()?.activity)),
            TurnKind::Ask | TurnKind::Dispatch { .. } if self.state.delegate => Some(Role::Coordinator),
            _ => None,
        };
        if matches!(role, Some(Role::Coordinator)) {
            composer.once(COORDINATOR_NOTE);
        }
        role.into_iter().for_each(|role| write_standing(composer, corpus, self.workflow, role));
        // Standing rules would be sent again with each activity, not with each turn.
        let is_new_to_activity = turn.kind == TurnKind::Work && !session.visit.takers.contains(agent);
        let recounted_chars = if is_new_to_activity { 0 } else { composer.saved_chars() };

        let mut closing = String::new();
        let fields = match (&turn.kind, &self.state.phase) {
            (TurnKind::Work, Phase::Working(plan)) => {
                let script = self.script()?;
                let material = WorkText::new(composer, corpus, &script, session)
                    .write(plan, &self.call_text("fetch_material", agent, ",\"ids\":[…]"));
                self.write_unfinished_children(composer, session);
                closing = "When done, call".to_owned();
                json!({ "activity": script.activity.id, "steps": plan.steps, "expects": plan.expects, "material": material })
            }
            (TurnKind::Ask, _) => self.write_question(composer, session, turn, &mut closing)?,
            (TurnKind::Dispatch { agent, resumes, is_under_way: true, .. }, _) => {
                let activity = &session.header.current_activity;
                paragraph(
                    composer,
                    &format!("Worker `{agent}` has begun, and is in activity `{activity}`. Do not start it again."),
                );
                closing = "If it is still running, wait. When it has returned, or if it is gone, call".to_owned();
                json!({ "agent": agent, "resume": resumes.is_some() })
            }
            (TurnKind::Dispatch { agent, resumes, announcement, remark, .. }, _) => {
                paragraph(composer, &format!("First tell the user: {announcement}"));
                remark.iter().for_each(|remark| composer.line(remark));
                composer.line(match resumes {
                    Some(stop) => format!("Resume worker `{agent}` with this message:\nGo on: call {}", self.call_text("advance", agent, &format!(",\"turn\":{stop}"))),
                    None => format!(
                        "Start a new worker (a sub-agent) with exactly this prompt:\nCall the workflow-server tool {} and do what each reply says, until one says stop.",
                        self.call_text("advance", agent, "")
                    ),
                });
                closing = "Wait for it. When it has returned, or is lost, call".to_owned();
                json!({ "agent": agent, "resume": resumes.is_some() })
            }
            (TurnKind::Done, _) => self.write_ending(composer, session),
            (TurnKind::Stop | TurnKind::Work, _) => {
                composer.line("Return to the coordinator now, with one line on what you did.");
                closing = "Only if it resumes you, call".to_owned();
                json!({})
            }
        };
        if !closing.is_empty() {
            composer.gap();
            write_equivalents(composer, run);
            if composer.relies_on_ledger() && turn.kind == TurnKind::Work {
                composer.name_held_contracts();
                composer.line("Earlier rules still apply. If you lack them, or anything marked unchanged, call advance without `turn`.");
            }
            composer.line(format!("{closing} {}", self.next_call(agent, turn)));
        }
        Ok((fields.as_object().cloned().unwrap_or_default(), recounted_chars))
    }

    fn write_question(
        &self,
        composer: &mut Composer<'_>,
        session: &Session,
        turn: &Turn,
        closing: &mut String,
    ) -> Result<Value, Refusal> {
        let question =
            session.question(self.workflow)?.ok_or("The question has been answered. Call advance without `turn`.")?;
        paragraph(composer, "Put this question to the user, whole. Do not choose for them.");
        let delegates = |above: &&Arc<Session>| above.guided.as_ref().is_some_and(|guided| guided.delegate);
        if let Some(above) = self.call.draft.run().ancestors(session).find(delegates) {
            let run = &above.index;
            composer.line(format!("A worker cannot reach them: report `blocked` in run {run}, quoting the question, and come back with their answer."));
        }
        paragraph(composer, &question.message);
        for offer in &question.options {
            let description =
                offer.description.as_ref().map(|description| format!(" — {description}")).unwrap_or_default();
            let default = if question.default_option.as_ref() == Some(&offer.id) { " (default)" } else { "" };
            composer.line(format!("- {}{default}: {}{description}", offer.id, offer.label));
        }
        if let Some(due) = question.due_at {
            let (wait, call) = (
                duration_text(due.millis_since(question.asked_at)),
                self.call_text("advance", COORDINATOR, &format!(",\"turn\":{}", turn.number)),
            );
            paragraph(composer, &format!("Only if they have had {wait} and not answered, {call} takes the default."));
        }
        *closing = match self.call.env.settings.agents_may_answer {
            true => "With their choice, and anything they add as `note`, call",
            false => "Only an approver can answer, in the dashboard. Once they have, call",
        }
        .to_owned();
        Ok(
            json!({ "checkpoint": question.checkpoint, "options": question.options.iter().map(|offer| &offer.id).collect::<Vec<_>>() }),
        )
    }

    fn write_unfinished_children(&self, composer: &mut Composer<'_>, session: &Session) {
        let children = session.children.iter().filter_map(|child| self.call.draft.run().session(&child.session_index));
        let is_of_this_visit = |child: &Session| child.header.started_at >= session.visit.entered_at;
        for child in children.filter(|child| child.header.status == Status::Running && is_of_this_visit(child)) {
            let (run, workflow) = (&child.index, &child.header.workflow_id);
            paragraph(
                composer,
                &format!(
                    "A child run of `{workflow}` is unfinished. To go on with it, call start_run {{\"run\":\"{run}\"}}"
                ),
            );
        }
    }

    fn write_ending(&self, composer: &mut Composer<'_>, session: &Session) -> Value {
        let status = session.header.status.name();
        let folder = session.variables.get("planning_folder_path").and_then(Value::as_str).unwrap_or_default();
        paragraph(composer, &format!("The run has ended: {status}. Its documents are in {folder}"));
        let Some(parent) = &session.parent else {
            composer.line("Tell the user how it went. No further call is needed.");
            return json!({ "status": status });
        };
        let defaults = self.workflow.defaults();
        let theirs = self.call.draft.run().session(parent).map(|parent| &parent.variables);
        let is_given = |name: &str, value: &Value| {
            name == "planning_folder_path"
                || [Some(&defaults), theirs.map(Arc::as_ref)]
                    .iter()
                    .flatten()
                    .any(|given| given.get(name) == Some(value))
        };
        let answered: Vec<_> = session
            .answers
            .values()
            .filter_map(|answer| answer.effects.as_ref())
            .flat_map(|effects| effects.variables_set.keys())
            .collect();
        let results = session.variables.iter().filter(|(name, value)| {
            self.state.results.contains(*name) || answered.contains(name) || !is_given(name, value)
        });
        let results: Variables = results.map(|(name, value)| (name.clone(), value.clone())).collect();
        composer.line(if results.is_empty() { "It has no results." } else { "results:" });
        results.iter().for_each(|(name, value)| composer.line(format!("- {name} = {value}")));
        paragraph(composer, &format!("Go on with your turn in run {parent}."));
        json!({ "status": status, "results": results })
    }

    /// A tool call on this run. `more` is further members, each after a comma.
    pub(super) fn call_text(&self, tool: &str, agent: &str, more: &str) -> String {
        let agent = if agent == COORDINATOR { String::new() } else { format!(",\"agent\":\"{agent}\"") };
        format!("{tool} {{\"run\":\"{}\"{agent}{more}}}", self.call.index)
    }

    /// The call that answers a turn.
    pub(super) fn next_call(&self, agent: &str, turn: &Turn) -> String {
        let cite = format!(",\"turn\":{}", turn.number);
        match (&turn.kind, &self.state.phase) {
            (TurnKind::Work, Phase::Working(plan)) if !plan.expects.is_empty() => {
                let slot = |name: &String| {
                    format!(
                        "{}:<{}>",
                        json!(name),
                        self.workflow.variable(name).map_or("value", |variable| variable.value_type.name())
                    )
                };
                let slots: Vec<_> = plan.expects.iter().map(slot).collect();
                self.call_text("advance", agent, &format!("{cite},\"outputs\":{{{}}}", slots.join(",")))
            }
            (TurnKind::Ask, _) if self.call.env.settings.agents_may_answer => {
                self.call_text("answer_checkpoint", agent, &format!("{cite},\"option\":<id>"))
            }
            _ => self.call_text("advance", agent, &cite),
        }
    }
}

impl TurnKind {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Ask => "ask",
            Self::Dispatch { .. } => "dispatch",
            Self::Stop => "stop",
            Self::Done => "done",
        }
    }
}

pub(super) fn paragraph(composer: &mut Composer<'_>, text: &str) {
    composer.gap();
    composer.line(text);
}

/// Says what to call instead of each classic tool that the text so far names.
pub(super) fn write_equivalents(composer: &mut Composer<'_>, run: &str) {
    for (tools, equivalent) in EQUIVALENTS {
        let text = composer.text();
        let is_named =
            |tool: &&&str| text.match_indices(**tool).any(|(at, _)| !text[at + tool.len()..].starts_with('_'));
        let named: Vec<_> = tools.iter().filter(is_named).copied().collect();
        if !named.is_empty() {
            composer.line(format!("In place of {}: {}.", named.join(", "), equivalent.replace("{run}", run)));
        }
    }
}
