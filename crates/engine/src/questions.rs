//! Asking and answering, for both tool sets and for every channel that an answer can come by.

use serde::Serialize;
use serde_json::json;
use workflow_corpus::{Checkpoint, Choice, Step, Workflow};
use workflow_syntax::clip;
use workflow_syntax::variables::Variables;

use crate::change::Change;
use crate::machine::{Attendance, Machine, MachineEvent, TurnNumber};
use crate::refusal::Refusal;
use crate::state::{
    ClosedQuestion, Decider, Effects, Form, History, Offer, OpenCheckpoint, Private, Response, Session, Source,
};
use crate::stepping::consent;
use crate::time::Timestamp;
use crate::variables::{self, SetFault};

/// Clocks of machines that share a run may differ by this much without one of them having been set back.
const CLOCK_SKEW_MILLIS: u64 = 5000;

/// The id of the question whether the server may run commands.
pub const CONSENT: &str = "allow-commands";
/// The option of it that only the user can give, and no agent can pass on.
pub const ALLOW: &str = "allow";

/// The open checkpoint, as a person is asked it.
#[derive(Debug, Clone, Serialize)]
pub struct Question {
    pub session: String,
    /// Counts the session's checkpoints, so that an answer to an earlier one cannot be taken for this one.
    pub serial: u64,
    /// What `runs answer --turn` names it by: in a guided run the number of its turn, else its serial.
    pub turn: TurnNumber,
    pub checkpoint: String,
    pub activity: String,
    pub message: String,
    /// The file in the planning folder that it is about. The message names it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    pub options: Vec<Offer>,
    pub default_option: Option<String>,
    /// When the default may be taken with nobody asked. Only a soft checkpoint has one.
    pub due_at: Option<Timestamp>,
    pub asked_at: Timestamp,
    /// What the server had seen for itself when it asked.
    pub evidence: Vec<String>,
    /// All that the user must read, in fewer lines, for a form that has little room.
    #[serde(skip)]
    pub brief: Option<String>,
}

/// An answer, and who gave it.
#[derive(Debug, Clone)]
pub struct Decision {
    pub option: String,
    pub decider: Decider,
    pub note: Option<String>,
    pub approver: Option<String>,
}

/// What an answer did.
pub(crate) struct Answered<'w> {
    /// `None` for a question that no definition declares.
    pub(crate) choice: Option<&'w Choice>,
    pub(crate) effects: Option<Effects>,
    /// One for each value of the wrong type.
    pub(crate) warnings: Vec<String>,
}

pub(crate) type Declared<'w> = (&'w Step, &'w Checkpoint);

impl Decision {
    pub fn new(option: impl Into<String>, decider: Decider) -> Self {
        Self { option: option.into(), decider, note: None, approver: None }
    }

    /// The note, unless it is blank.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref().filter(|note| !note.trim().is_empty())
    }
}

impl Question {
    /// The session's open question, if it has one.
    pub fn of(session: &Session, workflow: &Workflow) -> Result<Option<Self>, Refusal> {
        let (Some(open), Some(serial)) = (session.open_checkpoint(), session.open_serial()) else { return Ok(None) };
        let mut question = Self {
            session: session.index.clone(),
            serial,
            turn: session.question_turns().map_or(TurnNumber(serial), |turns| *turns.end()),
            checkpoint: open.checkpoint_id.clone(),
            activity: open.activity_id.clone(),
            message: open.adhoc.as_ref().map(|adhoc| adhoc.message.clone()).unwrap_or_default(),
            options: open.adhoc.as_ref().map(|adhoc| adhoc.options.clone()).unwrap_or_default(),
            document: None,
            default_option: None,
            due_at: None,
            asked_at: open.timed_from(),
            evidence: session.guided.as_ref().map(|machine| machine.evidence_lines().to_vec()).unwrap_or_default(),
            brief: session.guided.as_ref().and_then(|machine| consent::brief(machine.open_consent()?.1)),
        };
        if let Some((_, checkpoint)) = declaration(open, workflow)? {
            let asking = session.guided.as_ref().and_then(|machine| machine.asking());
            let variables = session.variables_of(asking.map(|branch| branch.id).unwrap_or_default());
            question.message = workflow.fill_prose(&checkpoint.message, &variables);
            question.document = checkpoint.document.as_ref().map(|name| workflow.fill(name, &variables));
            if let Some(name) = &question.document {
                let folder = variables.get("planning_folder_path").and_then(|path| path.as_str()).unwrap_or(".");
                question.message += &format!("\n\nDocument: {folder}/{name}");
            }
            question.options = checkpoint.options.iter().map(|choice| offer(workflow, choice, &variables)).collect();
            question.default_option = checkpoint.default_option.clone();
            let form_ends = if let Some(Form::OpenUntil(end)) = open.form { end } else { open.timed_from() };
            question.due_at =
                checkpoint.soft_default().map(|(_, millis)| open.timed_from().plus_millis(millis).max(form_ends));
        }
        if let Some(machine) = session.guided.as_ref().filter(|machine| !machine.sayings().is_empty()) {
            question.message = format!("{}\n\n{}", machine.sayings().join("\n"), question.message);
            question.brief = None;
        }
        Ok(Some(question))
    }

    pub fn option(&self, id: &str) -> Result<&Offer, Refusal> {
        self.options.iter().find(|offer| offer.id == id).ok_or_else(|| {
            let ids: Vec<_> = self.options.iter().map(|offer| offer.id.as_str()).collect();
            let (id, checkpoint, ids) = (clip(id), &self.checkpoint, ids.join(", "));
            format!("Invalid option `{id}` for checkpoint `{checkpoint}`. Choose one of: {ids}.").into()
        })
    }

    /// The id of the one option that a text can only mean, by its label or in other letters. Else the text.
    pub fn option_meant<'t>(&'t self, text: &'t str) -> &'t str {
        let is_like = |name: &str| name.trim().to_lowercase() == text.trim().to_lowercase();
        let mut alike = self.options.iter().filter(|offer| is_like(&offer.id) || is_like(&offer.label));
        match (alike.next(), alike.next()) {
            (Some(only), None) => &only.id,
            _ => text,
        }
    }

    /// The command line that answers this question and no other.
    pub fn answer_command(&self) -> String {
        format!("workflow-server runs answer {} OPTION --turn {}", self.session, self.turn)
    }
}

fn offer(workflow: &Workflow, choice: &Choice, variables: &Variables) -> Offer {
    let described = choice.description.iter().map(|text| workflow.fill(text, variables));
    let description = described.chain(choice.needs_note.then(|| "Needs a note.".to_owned()));
    let description = description.reduce(|text, more| format!("{}. {more}", text.trim_end_matches('.')));
    Offer {
        id: choice.id.clone(),
        label: workflow.fill(&choice.label, variables),
        description,
        needs_note: choice.needs_note,
    }
}

impl ClosedQuestion {
    /// A sentence on what became of it.
    pub(crate) fn outcome_text(&self) -> String {
        let checkpoint = &self.checkpoint;
        let Some((option, decider)) = &self.answer else { return format!("`{checkpoint}` was withdrawn unanswered.") };
        let how = match decider {
            Some(Decider::User) => " by the user",
            Some(Decider::Relayed) => " through the agent",
            Some(Decider::Timer | Decider::Preset) => " by its default",
            None => "",
        };
        format!("`{checkpoint}` was answered already{how}, and that answer stands: `{option}`.")
    }
}

/// The step that declares an open checkpoint. `None` for an ad hoc question.
pub(crate) fn declaration<'w>(open: &OpenCheckpoint, workflow: &'w Workflow) -> Result<Option<Declared<'w>>, Refusal> {
    if open.adhoc.is_some() {
        return Ok(None);
    }
    let activity = workflow.activity(&open.activity_id)?;
    let by_place = open.step.and_then(|index| activity.all_steps().get(index.0).copied());
    let by_place = by_place.and_then(|step| Some((step, step.checkpoint()?)));
    let gone = || {
        let (checkpoint, activity) = (&open.checkpoint_id, &activity.id);
        format!("Checkpoint `{checkpoint}` is no longer defined in activity `{activity}`. Restore it to go on.")
    };
    Ok(Some(by_place.or_else(|| activity.checkpoint(&open.checkpoint_id)).ok_or_else(gone)?))
}

/// What choosing an option would do now.
pub(crate) fn effects_of(workflow: &Workflow, choice: &Choice, variables: &Variables) -> Result<Effects, Refusal> {
    let mut effects = Effects {
        transitioned_to: choice.transition_to.as_ref().map(|target| target.value.clone()),
        activities_skipped: choice.skip_activities.iter().map(|id| id.value.clone()).collect(),
        ..Effects::default()
    };
    if choice.set_variables.is_empty() {
        return Ok(effects);
    }
    let over_limit = |limit| format!("Option `{}` would leave the variables {limit}. Choose another.", choice.id);
    let mut after = variables.clone();
    for (target, value) in &choice.set_variables {
        // The values are of the moment of choosing, but several targets may be members of one object.
        let before = if target.contains('.') { &after } else { variables };
        match variables::evaluate_set(workflow, target, value, before) {
            Ok(write) => {
                let name = write.name().to_owned();
                write.apply_to(&mut after);
                effects.variables_set.insert(name.clone(), after[&name].clone());
            }
            Err(SetFault::NoValue) => {
                effects.variables_unfilled.insert(target.clone(), value.clone());
            }
            Err(SetFault::OverLimit(limit)) => return Err(over_limit(limit).into()),
        }
    }
    variables::within_limits(&after).map_err(over_limit)?;
    Ok(effects)
}

/// Whether soft checkpoints take their defaults with nobody asked.
pub(crate) fn is_unattended(change: &Change<'_>) -> bool {
    let session = change.session();
    let headless = change.corpus().profile.headless_variable.and_then(|name| session.variables.get(name));
    match session.guided.as_ref().map(|machine| machine.setup.attendance) {
        _ if !change.env.settings.agents_may_answer => false,
        Some(Attendance::Approver) => false,
        Some(Attendance::Unattended) => true,
        Some(Attendance::Attended) | None => headless.is_some_and(|flag| *flag == true),
    }
}

/// Whether the run was started unattended. No variable has a say in this, since an agent could write it.
pub(crate) fn is_run_unattended(change: &Change<'_>) -> bool {
    let is_unattended = |machine: std::sync::Arc<Machine>| machine.setup.attendance == Attendance::Unattended;
    change.env.settings.agents_may_answer && change.machine().is_ok_and(is_unattended)
}

pub(crate) fn ask(change: &mut Change<'_>, open: OpenCheckpoint) {
    change.emit_at_checkpoint(&open.checkpoint_id, History::CheckpointReached);
    // A branch's question may not come before the user until its siblings' workers have returned.
    let form = new_form(change).filter(|_| change.branch.is_trunk());
    change.emit(Private::GateOpened(Box::new(OpenCheckpoint { form, ..open })));
}

/// Puts what `say` steps have left above the question or the ending that is being recorded.
pub(crate) fn show_sayings(change: &mut Change<'_>) {
    if change.machine().is_ok_and(|machine| !machine.sayings.is_empty()) {
        change.emit(MachineEvent::SayingsShown);
    }
}

pub(crate) fn withdraw(change: &mut Change<'_>) {
    if change.session().open_checkpoint().is_some() {
        change.emit(Private::GateWithdrawn);
    }
}

/// Closes the open question with an option, and applies its effects.
pub(crate) fn answer<'a>(
    change: &mut Change<'a>,
    question: &Question,
    decision: &Decision,
) -> Result<Answered<'a>, Refusal> {
    question.option(&decision.option)?;
    let workflow = change.workflow()?;
    let session = change.session();
    let declared = session.open_checkpoint().map(|open| declaration(open, workflow)).transpose()?.flatten();
    let choice = declared.and_then(|(_, checkpoint)| checkpoint.option(&decision.option));
    if choice.is_some_and(|choice| choice.needs_note) && decision.note().is_none() {
        return Err(Refusal::NoteMissing(decision.option.clone()));
    }
    let mut effects = choice.map(|choice| effects_of(workflow, choice, &session.variables)).transpose()?;
    if let Some((effects, name)) = effects.as_mut().zip(declared.and_then(|(_, checkpoint)| checkpoint.answer.clone()))
    {
        effects.variables_set.insert(name, json!({ "choice": decision.option, "note": decision.note() }));
        // With the classic tools it is the agent that goes back, and only to an activity.
        let target = choice.and_then(|choice| choice.back_to.as_ref()).filter(|_| session.guided.is_none());
        effects.transitioned_to = target.and_then(|target| Some(workflow.activity_with(&target.value)?.id.clone()));
    }
    let effects = effects.filter(|effects| *effects != Effects::default());
    record_answer(change, &question.checkpoint, decision, effects.clone());

    let mut warnings = Vec::new();
    if let Some(effects) = &effects {
        for (name, value) in &effects.variables_set {
            warnings.extend(variables::assign(change, workflow, name, value.clone(), Source::Checkpoint));
        }
        for skipped in effects.activities_skipped.iter().filter(|id| !session.header.skipped_activities.contains(id)) {
            change.emit_about(skipped, History::ActivitySkipped);
        }
    }
    Ok(Answered { choice, effects, warnings })
}

pub(crate) fn record_answer(change: &mut Change<'_>, checkpoint: &str, decision: &Decision, effects: Option<Effects>) {
    let caller = change.env.approver.filter(|_| matches!(decision.decider, Decider::User | Decider::Relayed));
    let response = Response {
        option_id: decision.option.clone(),
        decided_by: Some(decision.decider),
        approver: decision.approver.clone().or(caller.map(str::to_owned)),
        note: decision.note().map(str::to_owned),
        effects,
    };
    change.emit_at_checkpoint(checkpoint, History::CheckpointResponse(response));
}

/// Refuses an agent's word for the user's choice if agents may not give one, or if no person could be that fast.
pub(crate) fn check_relay(change: &Change<'_>, question: &Question) -> Result<(), Refusal> {
    if !change.env.settings.agents_may_answer {
        return Err(format!(
            "On this server only an approver answers checkpoints. Ask the user to answer `{}` in the dashboard, \
             or with `{}`, then make this call again.",
            question.checkpoint,
            question.answer_command()
        )
        .into());
    }
    let (elapsed, minimum) = (change.now().millis_since(question.asked_at), change.env.settings.min_answer_millis);
    let is_elapsed_known = change.session().open_checkpoint().is_some_and(|open| open.clock_set_back_to.is_none());
    if is_elapsed_known && elapsed < minimum {
        let (elapsed, minimum) = (elapsed / 1000, minimum as f64 / 1000.0);
        return Err(format!(
            "Answered after {elapsed} s, and the minimum is {minimum} s. Put the question to the user, then call again with their choice."
        )
        .into());
    }
    Ok(())
}

/// Times the open question afresh if the clock has been set back, or it would wait until the clock had caught up.
pub fn follow_clock(change: &mut Change<'_>) {
    let is_ahead = |open: &OpenCheckpoint| open.timed_from().millis_since(change.now()) > CLOCK_SKEW_MILLIS;
    if change.session().open_checkpoint().is_some_and(is_ahead) {
        change.emit(Private::ClockSetBack);
    }
}

/// `None` if this client shows no forms.
fn new_form(change: &Change<'_>) -> Option<Form> {
    change.env.form_millis.map(|millis| Form::OpenUntil(change.now().plus_millis(millis)))
}

/// A question that was opened from the command line, or by a client without forms, has had no form yet.
pub(crate) fn open_form(change: &mut Change<'_>) {
    if change.session().open_checkpoint().is_some_and(|open| open.form.is_none())
        && let Some(form) = new_form(change)
    {
        change.emit(Private::FormChanged { form });
    }
}

/// The open question, if this client should show it as a form now.
pub(crate) fn form_to_show(change: &Change<'_>) -> Result<Option<Question>, Refusal> {
    let session = change.session();
    let is_open = |open: &OpenCheckpoint| matches!(open.form, Some(Form::OpenUntil(end)) if end > change.now());
    if change.env.form_millis.is_none() || !session.open_checkpoint().is_some_and(is_open) {
        return Ok(None);
    }
    Question::of(&session, change.workflow()?)
}

/// The form gave no answer, so the question is relayed from here on.
pub fn close_form(change: &mut Change<'_>, serial: u64) {
    if change.session().open_serial() == Some(serial) {
        change.emit(Private::FormChanged { form: Form::ClosedAt(change.now()) });
    }
}
