//! Every change that a machine can undergo. An event says only what changed, so none grows with the run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_delivery::Mark;
use workflow_syntax::ContentHash;
use workflow_syntax::variables::root;

use super::{
    Agent, AgentId, Branch, Briefing, CommandEvent, Finding, Job, Lease, Machine, Note, Place, Receipt, Setup,
    StepIndex, Turn, TurnKind, TurnNumber, Wait, Worker, WorkerState,
};
use crate::time::Timestamp;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineEvent {
    /// The machine is this from now on: a new one, or one upgraded from an earlier format.
    Started(Box<Machine>),
    /// The definitions to move on to at the next activity, if any.
    AdoptionScheduled(Option<ContentHash>),
    Adopted(ContentHash),

    /// The branch came to an activity, whether or not it then goes in.
    Arrived(String),
    /// It went into the activity whose text has this hash.
    Entered(ContentHash),
    Moved(Place),
    /// A loop at this depth, counted from 0, took its list.
    ListTaken {
        depth: usize,
        items: Arc<[Value]>,
    },
    Waiting(Wait),
    /// The agent has had its one chance to supply these names and members.
    AskedFor(Vec<String>),
    /// The user sent the branch back to this step, from the `later` activities.
    WentBack {
        activity: String,
        step: StepIndex,
        later: Vec<String>,
    },

    /// A process took the job.
    Leased(Lease),
    LeaseRenewed(Timestamp),
    Command(CommandEvent),
    Found(Finding),

    Briefed(Briefing),
    /// The worker has read the briefings, but another may yet need them.
    BriefingsRead,
    BriefingsCleared,
    Noted(Note),
    /// The digest of a call that amended the run.
    Amended(ContentHash),
    /// A message for the user.
    Relayed(String),
    /// The user answered a question, so what was said before it is behind them.
    UserAnswered,

    /// A new worker takes the place of any other, in this visit.
    WorkerStarted {
        visit: u64,
    },
    WorkerChanged {
        state: WorkerState,
        visit: u64,
    },
    /// The worker left its work unfinished, and is retired.
    WorkerLost,

    /// It takes the place of any turn that the agent has not cited.
    TurnIssued {
        agent: AgentId,
        kind: TurnKind,
        mark: Mark,
    },
    TurnSent(AgentId),
    /// The agent asked for its turn again. With a `mark`, it has lost all that it was sent.
    TurnRepeated {
        agent: AgentId,
        mark: Option<Mark>,
    },
    TurnCited {
        agent: AgentId,
        receipt: Receipt,
    },
}

impl MachineEvent {
    pub(crate) fn notice(text: impl Into<String>) -> Self {
        Self::Briefed(Briefing::Notice(text.into()))
    }
}

impl Machine {
    pub(crate) fn new(definitions: ContentHash, setup: Setup, branch: Branch) -> Self {
        Self {
            definitions,
            next_definitions: None,
            setup,
            branches: [branch],
            agents: [(AgentId::Coordinator, Agent::default())].into(),
            workers_started: 0,
            last_turn: TurnNumber::default(),
            notes: Vec::new(),
            messages_to_relay: Vec::new(),
            messages_unshown: Vec::new(),
            start_digest: None,
            amendment_digest: None,
            commands: Default::default(),
            findings: Default::default(),
        }
    }

    pub(crate) fn apply(&mut self, event: &MachineEvent) {
        let [branch] = &mut self.branches;
        match event {
            MachineEvent::Started(machine) => self.clone_from(machine),
            MachineEvent::AdoptionScheduled(definitions) => self.next_definitions = *definitions,
            MachineEvent::Adopted(definitions) => {
                self.definitions = *definitions;
                self.next_definitions = None;
            }
            MachineEvent::Arrived(activity) => *branch.arrivals.entry(activity.clone()).or_default() += 1,
            MachineEvent::Entered(activity_text) => {
                branch.activity_text = Some(*activity_text);
                branch.place = Place::default();
                branch.lists.clear();
            }
            MachineEvent::Moved(place) => {
                branch.place.clone_from(place);
                branch.lists.resize(place.frames.len() - 1, Arc::default());
            }
            MachineEvent::ListTaken { depth, items } => branch.lists[*depth] = items.clone(),
            MachineEvent::Waiting(wait) => self.wait_for(wait),
            MachineEvent::AskedFor(paths) => {
                branch.missing_inputs.retain(|name| !paths.contains(name));
                branch.asked_for.extend(paths.iter().cloned());
            }
            MachineEvent::WentBack { activity, step, later } => {
                self.commands.start_afresh();
                self.findings.go_back(activity, *step, later);
            }
            MachineEvent::Leased(lease) => {
                if let Wait::Job(job) = &mut branch.wait {
                    job.lease = Some(lease.clone());
                    job.starts += 1;
                }
            }
            MachineEvent::LeaseRenewed(until) => {
                if let Wait::Job(Job { lease: Some(lease), .. }) = &mut branch.wait {
                    lease.until = *until;
                }
            }
            MachineEvent::Command(event) => self.commands.apply(event),
            MachineEvent::Found(finding) => self.findings.apply(finding),
            MachineEvent::Briefed(briefing) => branch.briefings.push(briefing.clone()),
            MachineEvent::BriefingsRead => branch.set_briefings_read(branch.briefings.len()),
            MachineEvent::BriefingsCleared => {
                branch.briefings.clear();
                branch.set_briefings_read(0);
            }
            MachineEvent::Noted(note) => self.notes.push(note.clone()),
            MachineEvent::Amended(digest) => self.amendment_digest = Some(*digest),
            MachineEvent::Relayed(message) => {
                self.messages_to_relay.push(message.clone());
                self.messages_unshown.push(message.clone());
            }
            MachineEvent::UserAnswered => self.messages_unshown.clear(),
            MachineEvent::WorkerStarted { visit } => self.start_worker(*visit),
            MachineEvent::WorkerChanged { state, visit } => {
                if let Some(worker) = &mut branch.worker {
                    worker.state = *state;
                    worker.visit = *visit;
                }
            }
            MachineEvent::WorkerLost => {
                branch.workers_lost += 1;
                self.retire_worker();
            }
            MachineEvent::TurnIssued { agent, kind, mark } => self.issue_turn(*agent, kind, *mark),
            MachineEvent::TurnSent(agent) => self.mark_sent(*agent),
            MachineEvent::TurnRepeated { agent, mark } => self.repeat_turn(*agent, *mark),
            MachineEvent::TurnCited { agent, receipt } => {
                let agent = self.agents.entry(*agent).or_default();
                agent.last_cited = agent.turn.take().map(|turn| (turn.number, receipt.clone()));
                agent.replaced_turns.clear();
                self.note_progress();
            }
        }
    }

    /// Whether the agent was asked for a member of this variable. A new value may lack it again, and then it is asked again.
    pub(crate) fn has_asked_for_member_of(&self, name: &str) -> bool {
        self.branch().asked_for.iter().any(|path| is_member_of(path, name))
    }

    pub(crate) fn forget_members_of(&mut self, name: &str) {
        self.branches[0].asked_for.retain(|path| !is_member_of(path, name));
    }

    fn wait_for(&mut self, wait: &Wait) {
        // A number that a person may have been given for one question must never come to name another.
        if let Some(turns) = self.question_turns() {
            self.last_turn = *turns.end();
        }
        let [branch] = &mut self.branches;
        branch.wait.clone_from(wait);
        branch.workers_lost = 0;
        for turn in self.agents.values_mut().filter_map(|agent| agent.turn.as_mut()) {
            turn.has_branch_moved = true;
        }
    }

    /// An agent has had a reply, so from here on the call that started or amended the run would be a new call.
    fn note_progress(&mut self) {
        self.start_digest = None;
        self.amendment_digest = None;
    }

    fn start_worker(&mut self, visit: u64) {
        self.retire_worker();
        self.workers_started += 1;
        let id = AgentId::Worker(self.workers_started);
        self.agents.insert(id, Agent::default());
        self.branches[0].worker = Some(Worker { id, state: WorkerState::Active, visit, briefings_read: 0 });
    }

    fn retire_worker(&mut self) {
        if let Some(worker) = self.branches[0].worker.take() {
            self.agents.remove(&worker.id);
        }
    }

    fn issue_turn(&mut self, id: AgentId, kind: &TurnKind, mark: Mark) {
        let agent = self.agents.entry(id).or_default();
        let mut messages = Vec::new();
        if let Some(replaced) = agent.turn.take() {
            agent.replaced_turns.push(replaced.number);
            messages = replaced.messages;
        }
        if id == AgentId::Coordinator {
            messages.append(&mut self.messages_to_relay);
        }
        self.last_turn = self.last_turn.next();
        agent.turn = Some(Turn {
            number: self.last_turn,
            kind: kind.clone(),
            mark,
            note_count: self.notes.len(),
            messages,
            is_sent: false,
            has_branch_moved: false,
        });
    }

    fn mark_sent(&mut self, agent: AgentId) {
        let Some(turn) = self.agents.get_mut(&agent).and_then(|agent| agent.turn.as_mut()) else { return };
        turn.is_sent = true;
        self.messages_unshown.retain(|message| !turn.messages.contains(message));
    }

    fn repeat_turn(&mut self, agent: AgentId, mark: Option<Mark>) {
        let workers_turn = self.worker().and_then(|worker| Some(self.turn(worker.id)?.number));
        if mark.is_some() && agent != AgentId::Coordinator {
            self.branches[0].set_briefings_read(0);
        }
        let Some(turn) = self.agents.get_mut(&agent).and_then(|agent| agent.turn.as_mut()) else { return };
        turn.note_count = self.notes.len();
        if let TurnKind::Dispatch(order) = &mut turn.kind {
            order.is_under_way = workers_turn != order.resumes;
        }
        if let Some(mark) = mark {
            turn.mark = mark;
            turn.is_sent = false;
        }
    }
}

impl Branch {
    fn set_briefings_read(&mut self, count: usize) {
        if let Some(worker) = &mut self.worker {
            worker.briefings_read = count;
        }
    }
}

fn is_member_of(path: &str, name: &str) -> bool {
    path != name && root(path) == name
}
