//! The tools of a guided run. Each decides a command, then shows the caller its turn.

mod in_hand;
mod material;
mod rehearsal;
mod status;

use workflow_delivery::Pager;

pub use in_hand::{InHand, in_hand, open_question_turn};
pub use material::{FetchMaterial, fetch_material};
pub use rehearsal::{Position, Rehearsal, Stop};
pub use status::{BranchStatus, branches, run_status, status};

pub use crate::decide::{Advance, Amend, AnswerCheckpoint, Start};
pub use crate::machine::COORDINATOR;
pub use crate::stepping::Trail;

use crate::change::Change;
use crate::decide::{Command, agent_named, execute, is_overtaken};
use crate::fetch::size;
use crate::machine::{AgentId, Machine, MachineEvent, Turn, TurnKind};
use crate::questions::{self, Question};
use crate::refusal::Refusal;
use crate::reply::{Reply, parse_cursor};
use crate::state::{Private, TurnSent};
use crate::view;

/// Opens the session and returns its first turn. `folder` is the planning folder as the agent knows it.
pub fn start_run(change: &mut Change<'_>, workflow: &str, start: &Start, folder: &str) -> Result<Reply, Refusal> {
    execute(change, Command::Start { workflow, start, folder })?;
    if start.launcher.is_some() {
        return Ok(Reply::default().with("run", change.index));
    }
    show_turn(change, AgentId::Coordinator, "", None)
}

/// Attaches a new context to a run. A `request` other than the one that it started with is a note from the user.
pub fn return_to_run(change: &mut Change<'_>, start: &Start, cursor: Option<&str>) -> Result<Reply, Refusal> {
    if start.delegate == Some(false) && cursor.is_none() {
        execute(change, Command::GoSolo)?;
    }
    let session = change.session();
    let note = start
        .request
        .as_deref()
        .filter(|request| session.variables.get("user_request").is_none_or(|first| first != request));
    advance(change, &Advance { note: note.map(str::to_owned), cursor: cursor.map(str::to_owned), ..Advance::default() })
}

pub fn advance(change: &mut Change<'_>, request: &Advance) -> Result<Reply, Refusal> {
    let agent = agent_named(change, request.agent.as_deref())?;
    act(change, agent, Command::Advance(agent, request), request.cursor.as_deref())
}

pub fn answer_checkpoint(change: &mut Change<'_>, request: &AnswerCheckpoint) -> Result<Reply, Refusal> {
    act(change, AgentId::Coordinator, Command::Relay(request), request.cursor.as_deref())
}

pub fn amend_run(change: &mut Change<'_>, request: &Amend) -> Result<Reply, Refusal> {
    let agent = agent_named(change, request.agent.as_deref())?;
    act(change, agent, Command::Amend(agent, request), request.cursor.as_deref())
}

/// The agent's turn as things now stand, as after a form. A `remark` is for the user, and opens the reply.
pub fn carry_on(change: &mut Change<'_>, agent: Option<&str>, remark: Option<&str>) -> Result<Reply, Refusal> {
    let agent = agent_named(change, agent)?;
    execute(change, Command::Refresh(agent))?;
    show_turn(change, agent, remark.unwrap_or_default(), None)
}

/// A call with a cursor has been acted on already, and only wants the next page.
fn act(change: &mut Change<'_>, agent: AgentId, command: Command<'_>, cursor: Option<&str>) -> Result<Reply, Refusal> {
    if cursor.is_none() {
        execute(change, command)?;
    }
    show_turn(change, agent, "", cursor)
}

/// A page of the agent's turn, or the job or the form that comes before one. What the page carries is recorded as offered.
fn show_turn(change: &mut Change<'_>, agent: AgentId, remark: &str, cursor: Option<&str>) -> Result<Reply, Refusal> {
    let machine = change.machine()?;
    let turn = machine.turn(agent).filter(|turn| !is_overtaken(&change.session(), &machine, turn));
    let turn = turn.ok_or("The run has moved on since that page. Make the call again without `cursor`.")?;
    let change = &mut change.in_branch(turn.branch);
    if turn.kind == TurnKind::Waiting && change.env.waits_for_jobs && cursor.is_none() {
        if !remark.is_empty() {
            change.emit(MachineEvent::Relayed(remark.to_owned()));
        }
        return Ok(Reply { awaits_job_of: Some(change.index.to_owned()), ..Reply::default() });
    }
    if let Some(form) = form_before(change, &machine, turn, remark)? {
        return Ok(Reply { form: Some(form), ..Reply::default() });
    }

    let session = change.session();
    let rendered = view::render(change, &session, &view::view(change, &session, &machine, agent, turn)?)?;
    let agent_id = agent.to_string();
    let pager = Pager { max_bytes: change.env.page_bytes, session: change.index, reader: &agent_id, mark: turn.mark };
    let head = if remark.is_empty() { String::new() } else { format!("Tell the user: {remark}\n\n") };
    let mut page = pager.page(&head, &rendered.document, parse_cursor(cursor)?.as_ref())?;

    let context = session.context(&agent_id);
    let mut pieces = std::mem::take(&mut page.pieces);
    pieces.retain(|piece| context.offered.0 != turn.number.0 || !context.offered.1.contains(piece));
    // A context that was reset partway through a turn's pages has lost the start of whatever the later ones finish.
    let has_whole_pieces = cursor.is_none() || !context.ledger.has_forgotten_since(turn.mark);
    // While it is held, recording anything would copy the context's ledger.
    drop(session);
    if !pieces.is_empty() && has_whole_pieces {
        change.emit(Private::Offered { agent_id: agent_id.clone(), turn: turn.number.0, pieces });
    }
    if !turn.is_sent {
        change.emit(Private::TurnSent(TurnSent {
            agent_id,
            turn: turn.number.0,
            is_work: turn.kind == TurnKind::Work,
            chars: size(&rendered.document),
            saved_chars: rendered.saved_chars,
        }));
        change.emit(MachineEvent::TurnSent(agent));
    }
    // Commands in other branches need no agent, so they run meanwhile.
    let has_jobs = turn.kind != TurnKind::Waiting && machine.jobs().next().is_some();
    let starts_jobs_of = has_jobs.then(|| change.index.to_owned());
    Ok(Reply { starts_jobs_of, ..Reply::from(page) }.with("turn", rendered.meta))
}

/// A turn that would stop its agent for a question waits while the user is asked directly.
fn form_before(
    change: &mut Change<'_>,
    machine: &Machine,
    turn: &Turn,
    remark: &str,
) -> Result<Option<Question>, Refusal> {
    let is_asking = machine.asking().is_some_and(|branch| branch.id == turn.branch);
    if turn.is_sent || !is_asking || !matches!(turn.kind, TurnKind::Ask | TurnKind::Stop) {
        return Ok(None);
    }
    questions::open_form(change);
    Ok(questions::form_to_show(change)?.map(|question| {
        // The coordinator would repeat these only after the user had answered.
        let messages = [remark].into_iter().chain(machine.messages_unshown.iter().map(String::as_str));
        let paragraphs: Vec<_> =
            [&*question.message].into_iter().chain(messages).filter(|text| !text.is_empty()).collect();
        Question { message: paragraphs.join("\n\n"), ..question }
    }))
}
