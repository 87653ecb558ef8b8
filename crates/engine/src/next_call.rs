//! The tool calls that turns and refusals end with.

use serde_json::json;

use crate::change::Change;
use crate::machine::{AgentId, Item, Plan, Turn, TurnKind, TurnNumber, Wait};
use crate::refusal::Refusal;
use crate::stepping::consent::proposal_output;
use crate::stepping::script::Script;

/// A tool call on a run. `more` is further members, each after a comma.
pub(crate) fn call_text(tool: &str, run: &str, agent: AgentId, more: &str) -> String {
    let agent = if agent == AgentId::Coordinator { String::new() } else { format!(",\"agent\":\"{agent}\"") };
    format!("{tool} {{\"run\":\"{run}\"{agent}{more}}}")
}

/// `advance`, citing a turn and saying nothing else.
pub(crate) fn citing(run: &str, agent: AgentId, turn: TurnNumber) -> String {
    call_text("advance", run, agent, &format!(",\"turn\":{turn}"))
}

/// `advance`, waiting for an answer that no agent can give.
fn awaiting(run: &str, turn: TurnNumber) -> String {
    call_text("advance", run, AgentId::Coordinator, &format!(",\"turn\":{turn},\"wait\":true"))
}

/// The call that answers a turn.
pub(crate) fn answering(change: &Change<'_>, agent: AgentId, turn: &Turn) -> Result<String, Refusal> {
    let (run, number) = (change.index, turn.number);
    let machine = change.machine()?;
    Ok(match (&turn.kind, machine.branch(turn.branch).map(|branch| &branch.wait)) {
        (TurnKind::Work, Some(Wait::Report(plan))) if !plan.expects.is_empty() && !turn.has_branch_moved => {
            let script = Script::current(change)?;
            let slots = plan.expects.iter().map(|name| format!("{}:<{}>", json!(name), slot(&script, plan, name)));
            let slots = slots.collect::<Vec<_>>().join(",");
            call_text("advance", run, agent, &format!(",\"turn\":{number},\"outputs\":{{{slots}}}"))
        }
        (TurnKind::Ask, _) if change.env.settings.agents_may_answer && !turn.has_branch_moved => {
            call_text("answer_checkpoint", run, agent, &format!(",\"turn\":{number},\"option\":<id>"))
        }
        (TurnKind::Ask, _) if !turn.has_branch_moved => awaiting(run, number),
        _ => citing(run, agent, number),
    })
}

/// What a value must be.
fn slot(script: &Script<'_>, plan: &Plan, name: &str) -> String {
    let own = script.output_of(plan, name);
    let Some(variable) = own.or_else(|| script.workflow.variable(name)) else {
        let is_proposal = |item: &Item| matches!(item, Item::Propose(command) if proposal_output(command) == name);
        return match plan.items[..] {
            [Item::Run(_)] => "number",
            _ if plan.items.iter().any(is_proposal) => "string|null",
            _ => "value",
        }
        .to_owned();
    };
    let mut forms = match variable.allowed().filter(|_| script.workflow.is_short()) {
        Some(allowed) => allowed.iter().map(ToString::to_string).collect(),
        None => vec![variable.value_type.to_string()],
    };
    forms.extend(own.filter(|output| !output.required).map(|_| "null".to_owned()));
    forms.join("|")
}

pub(crate) fn is_asking_consent(change: &Change<'_>) -> bool {
    change.machine().is_ok_and(|machine| machine.open_consent().is_some())
}

/// How the user allows commands. It names only a command that changes nothing, since an eager agent may run it.
pub(crate) fn after_consent(run: &str, turn: TurnNumber) -> String {
    format!(
        "Only the user can choose `allow`, and you must not do it for them. Tell them to answer in the dashboard, or in \
         their own terminal, where `workflow-server runs show {run}` says how. Once they have, call {}",
        citing(run, AgentId::Coordinator, turn)
    )
}

/// Where the agent stands, and the call to make instead of the one that is being refused.
pub(crate) fn correction(change: &Change<'_>, agent: AgentId) -> Result<String, Refusal> {
    let again = call_text("advance", change.index, agent, "");
    Ok(match change.machine()?.turn(agent).filter(|turn| turn.kind != TurnKind::Done) {
        Some(turn) => {
            let (number, call) = (turn.number, answering(change, agent, turn)?);
            format!("You are at turn {number}, which ends with {call} To read it again, call {again}")
        }
        None => format!("Call {again}"),
    })
}
