//! A question as a form that this client shows whole, and that no hasty key answers.

use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use textwrap::core::display_width;
use workflow_engine::Offer;
use workflow_engine::questions::Question;

use crate::clients::{Client, retries_for_input, speaks_since};

const MAX_NOTE_CHARS: usize = 20_000;
/// Claude Code shows this much of a message in a window of 80 columns. It wraps nothing.
const NARROW_LINES: usize = 4;
const NARROW_COLUMNS: usize = 74;
const NARROW_TITLE_COLUMNS: usize = 46;

/// The value of a choice that is no answer.
pub(super) const UNDECIDED: &str = "(undecided)";

/// The request for the form. `None` if the agent should put the question instead.
pub(super) fn lay_out(question: &Question, context: &RequestContext<RoleServer>) -> Option<Value> {
    // Nothing can close such a form when its default falls due.
    if question.due_at.is_some() && retries_for_input(context) {
        return None;
    }
    let client = Client::of(context);
    let (message, mut choices) = if client == Client::ClaudeCode { narrow(question)? } else { roomy(question) };
    // These highlight the first choice, and Enter takes it.
    if matches!(client, Client::Codex | Client::Cursor | Client::VsCode) {
        choices.insert(0, (UNDECIDED, "Not yet: ask me in the conversation".to_owned()));
    }
    // It has no default: some clients accept a form unseen, and that must not pass for an answer.
    let mut option = json!({ "type": "string", "title": "Your choice" });
    // A program that answers forms itself may read `enum`, and a schema cannot have both.
    if client != Client::Other && speaks_since(context, &ProtocolVersion::V_2025_11_25) {
        option["oneOf"] = choices.iter().map(|(id, title)| json!({ "const": id, "title": title })).collect();
    } else {
        option["enum"] = choices.iter().map(|(id, _)| *id).collect();
        option["enumNames"] = choices.into_iter().map(|(_, title)| title).collect();
    }
    let note = json!({
        "type": "string",
        "title": "Note",
        "description": "Anything the agent should know or change",
        "maxLength": MAX_NOTE_CHARS,
    });
    let schema = json!({ "type": "object", "properties": { "option": option, "note": note }, "required": ["option"] });
    Some(
        json!({ "method": "elicitation/create", "params": { "mode": "form", "message": message, "requestedSchema": schema } }),
    )
}

/// A message, and each option's id with its title.
type Layout<'q> = (String, Vec<(&'q str, String)>);

fn roomy(question: &Question) -> Layout<'_> {
    let described = question.options.iter().filter(|offer| offer.description.is_some());
    let described: String = described.map(|offer| format!("\n- {}", with_description(offer))).collect();
    let evidence: String = question.evidence.iter().map(|line| format!("\n* {line}")).collect();
    let evidence = if evidence.is_empty() { evidence } else { format!("\n\nEvidence from the server:{evidence}") };
    let message = format!("{}\n{described}", question.message).trim_end().to_owned() + &evidence;
    (message, question.options.iter().map(|offer| (&*offer.id, offer.label.clone())).collect())
}

fn narrow(question: &Question) -> Option<Layout<'_>> {
    let fits_as_title = |text: &str| display_width(text) <= NARROW_TITLE_COLUMNS;
    let (mut choices, mut spelt_out) = (Vec::new(), Vec::new());
    for offer in &question.options {
        let whole = with_description(offer);
        if fits_as_title(&whole) {
            choices.push((&*offer.id, whole));
        } else {
            choices.push((&*offer.id, offer.label.clone()));
            spelt_out.push(format!("- {whole}"));
        }
    }
    let lines: Vec<String> = match &question.brief {
        // A command must be read as it is written.
        Some(brief) => brief.lines().map(str::to_owned).collect(),
        None => {
            let evidence = question.evidence.iter().map(|line| format!("* {line}"));
            let text =
                [question.message.clone()].into_iter().chain(spelt_out).chain(evidence).collect::<Vec<_>>().join("\n");
            textwrap::wrap(&text, NARROW_COLUMNS)
                .into_iter()
                .filter(|line| !line.is_empty())
                .map(String::from)
                .collect()
        }
    };
    let fits = lines.len() <= NARROW_LINES && lines.iter().all(|line| display_width(line) <= NARROW_COLUMNS);
    fits.then(|| (lines.join("\n"), choices))
}

fn with_description(offer: &Offer) -> String {
    offer.description.as_ref().map_or(offer.label.clone(), |description| format!("{}: {description}", offer.label))
}
