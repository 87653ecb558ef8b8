//! What a client's hooks tell us, and what we answer. Claude Code, Codex and Gemini CLI have them.
//!
//! Invariants: a hook writes nothing to the project, compiles no definitions, and does nothing where no server has run.

mod contexts;
mod event;
mod guards;
mod seats;
mod tool_use;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use workflow_service::Service;

use crate::options::Options;
use event::{Event, Input};
use seats::{Context, SeatsFile};

pub(crate) use event::QUESTION_TOOLS;
pub(crate) use tool_use::{EDIT_TOOLS, SHELL_TOOLS};

/// The most runs that one reply lists.
const RUNS_NAMED: usize = 5;

/// One firing of a hook.
struct Firing<'f> {
    input: &'f Input,
    context: Context,
    service: Service,
    seats: SeatsFile,
}

/// Reads an event from standard input, and returns the reply, if there is one.
pub(crate) fn handle(options: &Options, has_guards: bool) -> Result<Option<Value>> {
    let text = std::io::read_to_string(std::io::stdin().lock()).context("cannot read standard input")?;
    // JavaScript escapes half of a character that it has cut in two, which is not Unicode. Any other escape will do.
    let input = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text.replace(r"\ud", r"\uf")));
    let input = &Input(input.context("standard input does not hold a hook's JSON")?);
    let options = options.for_client_in(input.project_folder());
    options.check_paths()?;
    let service = options.service()?;
    if !service.has_store() {
        return Ok(None);
    }
    let firing = Firing {
        input,
        context: Context {
            conversation: input.text("session_id").to_owned(),
            sub_agent: input.text("agent_id").to_owned(),
        },
        seats: SeatsFile::new(&options.state_dir(), service.world.folders.scope()),
        service,
    };
    let guarded = if has_guards { firing.guard()? } else { None };
    let followed = firing.follow(guarded.is_some())?;
    Ok(guarded.or(followed))
}

impl Firing<'_> {
    /// Holds the agent to its run.
    fn guard(&self) -> Result<Option<Value>> {
        Ok(match self.input.event() {
            Event::ConversationBegan => self.unfinished_runs()?.map(as_context),
            Event::BeforeTool(call) => self.objection(&call).map(|reason| self.input.denial(&reason)),
            Event::Stopping | Event::WorkerStopping => {
                self.reminder()?.map(|reason| json!({ "decision": "block", "reason": reason }))
            }
            _ => None,
        })
    }

    /// Keeps track of who is who, and of what they hold and spend.
    fn follow(&self, is_denied: bool) -> Result<Option<Value>> {
        let conversation = &self.context.conversation;
        match self.input.event() {
            Event::ConversationBegan => self.seats.change(|seats| seats.hear_from(conversation, None))?,
            Event::UserSpoke => self.seats.change(|seats| seats.hear_from(conversation, Some(self.service.now())))?,
            Event::BeforeTool(call) if !is_denied => self.note_call(&call)?,
            Event::AfterTool(call) => self.note_start(&call)?,
            Event::Compacting => drop(self.forget()?),
            Event::Compacted => return Ok(self.forget()?.map(as_context)),
            Event::WorkerStopping => self.record_usage()?,
            Event::BeforeTool(_) | Event::Stopping | Event::Other => {}
        }
        Ok(None)
    }
}

fn as_context(text: String) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } })
}
