//! Joins a client's contexts to a run's agents, so that only the one that was compacted forgets.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use workflow_engine::guided::COORDINATOR;
use workflow_engine::{Session, Status};
use workflow_insight::transcript::{Role, Transcript};
use workflow_insight::worker_usage;

use super::event::Call;
use super::seats::Seat;
use super::{Firing, RUNS_NAMED};
use crate::terminal::one_line;

/// The tools in which an agent id, or the lack of one, names the caller.
const OWN_TOOLS: [&str; 8] = [
    "start_run",
    "advance",
    "answer_checkpoint",
    "amend_run",
    "get_workflow",
    "get_activity",
    "get_technique",
    "get_resource",
];

impl Firing<'_> {
    pub(super) fn note_call(&self, call: &Call<'_>) -> Result<()> {
        let (Some(index), agent) = (call.session(), call.argument(&["agent", "agent_id"])) else { return Ok(()) };
        if OWN_TOOLS.iter().any(|tool| call.is_ours(tool)) {
            return self.take_seat(&index, agent);
        }
        let agent = agent.unwrap_or(COORDINATOR);
        if call.is_ours("fetch_material") && self.seats.change(|seats| seats.lend(&index, agent, &self.context))? {
            self.service.forget(&index, Some(agent));
        }
        Ok(())
    }

    /// A new run's id is known only from the reply, whose first line names it.
    pub(super) fn note_start(&self, call: &Call<'_>) -> Result<()> {
        let reply = call.response.to_string();
        let heading = reply.split_once(", turn ").and_then(|(before, _)| before.rsplit_once("Run "));
        match heading.filter(|_| call.is_ours("start_run")) {
            Some((_, index)) => self.take_seat(index, None),
            None => Ok(()),
        }
    }

    fn take_seat(&self, index: &str, agent: Option<&str>) -> Result<()> {
        let Some(session) = self.session(index).filter(|_| !self.context.conversation.is_empty()) else {
            return Ok(());
        };
        let agent = agent.unwrap_or(&session.header.agent_id);
        let (holder, called_at) = (self.context.clone(), self.service.now());
        let seat = Seat {
            session: index.to_owned(),
            agent: agent.to_owned(),
            holder,
            is_lent: false,
            called_at,
            reminded_at: None,
        };
        // What was sent to the last holder is not in this context.
        if self.seats.change(|seats| seats.take(seat))? {
            self.service.forget(index, Some(agent));
        }
        Ok(())
    }

    /// `None` if it cannot be read. The server says why, when the call reaches it.
    pub(super) fn session(&self, index: &str) -> Option<Arc<Session>> {
        self.service.runs().ok()?.view(index).ok()?.session(index).cloned()
    }

    /// Has this context's text sent again, and returns how to get it back.
    pub(super) fn forget(&self) -> Result<Option<String>> {
        let seats = self.seats.read();
        // With hooks for compaction alone, nobody can tell whose context it was.
        if !seats.knows(&self.context.conversation) {
            let mut running = self.service.forget_all()?;
            running.sort_by_key(|listing| std::cmp::Reverse(listing.updated_at));
            let sessions = running.iter().take(RUNS_NAMED).filter_map(|listing| self.session(&listing.index));
            return Ok(ways_back(sessions.map(|session| way_back(&session, None)).collect()));
        }
        let mut lines = Vec::new();
        for seat in seats.held_by(&self.context) {
            let Some(session) = self.session(&seat.session) else { continue };
            self.service.forget(&seat.session, Some(&seat.agent));
            if session.header.status == Status::Running && lines.len() < RUNS_NAMED {
                lines.push(way_back(&session, Some(&seat.agent)));
            }
        }
        Ok(ways_back(lines))
    }

    pub(super) fn record_usage(&self) -> Result<()> {
        let path = Path::new(self.input.text("agent_transcript_path"));
        let transcript = match Transcript::read(path, Role::Worker) {
            // Compaction is reported as a sub-agent that has none.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The worker may have mistyped an id before it got one right.
        for identity in worker_usage::identities(&transcript) {
            let measure =
                |records: &[_]| worker_usage::unrecorded(&transcript, &self.context.sub_agent, identity, records);
            if self.service.record_measured_usage(identity.session, measure)? {
                break;
            }
        }
        Ok(())
    }
}

/// The call that returns an agent's turn in full.
pub(super) fn call_for_turn(index: &str, agent: &str) -> String {
    let agent = if agent == COORDINATOR { String::new() } else { format!(",\"agent\":\"{agent}\"") };
    format!("advance {{\"run\":\"{index}\"{agent}}}")
}

fn way_back(session: &Session, agent: Option<&str>) -> String {
    let (index, header) = (&session.index, &session.header);
    let call = match (&session.guided, agent) {
        (Some(_), Some(agent)) => format!("{}, with no `turn`", call_for_turn(index, agent)),
        (Some(_), None) => format!("{}, with no `turn`; a worker adds its `agent`", call_for_turn(index, COORDINATOR)),
        (None, _) => format!(
            "get_workflow, or as a worker get_activity, with \"session_index\":\"{index}\" and your usual arguments"
        ),
    };
    one_line(&format!("- {}, at {}: {call}", header.workflow_id, header.current_activity))
}

fn ways_back(lines: Vec<String>) -> Option<String> {
    let opening = "If you were following one of these workflow-server runs, compaction has dropped its instructions. \
                   Get them back before you go on:";
    (!lines.is_empty()).then(|| format!("{opening}\n{}", lines.join("\n")))
}
