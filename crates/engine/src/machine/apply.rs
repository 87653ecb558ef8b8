//! What each event does to a machine.

use std::sync::Arc;

use workflow_delivery::Mark;
use workflow_syntax::variables::root;

use super::{
    Agent, AgentId, Attendance, Branch, BranchId, Footing, ForkKind, Job, Lease, Machine, MachineEvent, Next, Origin,
    Place, Turn, TurnKind, TurnNumber, Wait, Worker, WorkerState,
};

/// A loop can say something in every pass, and each snapshot carries what has not been shown.
const SAYINGS_KEPT: usize = 200;

impl Machine {
    /// `id` is the branch that it happened to. One that is about the whole run may name any.
    pub(crate) fn apply(&mut self, id: BranchId, event: &MachineEvent) {
        match event {
            MachineEvent::Started(machine) => self.clone_from(machine),
            MachineEvent::AdoptionScheduled(definitions) => self.next_definitions = *definitions,
            MachineEvent::Adopted(definitions) => {
                self.definitions = *definitions;
                self.next_definitions = None;
            }
            MachineEvent::Relocated(latest) => {
                let began = self.footing.take().map_or_else(|| latest.clone(), |footing| footing.began);
                self.footing = Some(Footing { began, latest: latest.clone() });
            }
            MachineEvent::TurnsVoided(highest) => self.void_turns(*highest),
            MachineEvent::Waiting(wait) => self.wait_for(id, wait),
            MachineEvent::WentBack { activity, step, later } => {
                self.commands.start_afresh();
                self.sayings_shown.clear();
                self.findings.go_back(activity, *step, later);
            }
            MachineEvent::BranchStarted { step, is_forced } => self.start_branch(id, *step, *is_forced),
            MachineEvent::BranchCollected => self.collect_branch(id),
            MachineEvent::WentSolo => self.setup.is_solo = true,
            MachineEvent::WentUnattended => self.setup.attendance = Attendance::Unattended,
            MachineEvent::Launched(lease) => self.change_launcher(lease.clone()),
            MachineEvent::MessagesTaken => {
                self.messages_to_relay.clear();
                self.messages_unshown.clear();
            }
            MachineEvent::Command(event) => self.commands.apply(event),
            MachineEvent::Found(finding) => {
                self.findings.apply(finding, |other| other != id && self.branches.iter().any(|live| live.id == other));
            }
            MachineEvent::Noted(note) => self.notes.push(note.clone()),
            MachineEvent::Amended(digest) => self.amendment_digest = Some(*digest),
            MachineEvent::Relayed(message) => {
                self.messages_to_relay.push(message.clone());
                self.messages_unshown.push(message.clone());
            }
            MachineEvent::Said(line) => self.say(line),
            MachineEvent::SayingsShown => self.sayings_shown.append(Arc::make_mut(&mut self.sayings)),
            MachineEvent::UserAnswered => {
                self.messages_unshown.clear();
                self.sayings_shown.clear();
            }
            MachineEvent::WorkerStarted { visit } => self.start_worker(id, *visit),
            MachineEvent::WorkerLost => {
                self.retire_worker(id);
                self.change_branch(id, |branch| branch.workers_lost += 1);
            }
            MachineEvent::WorkerRetired => self.retire_worker(id),
            MachineEvent::TurnIssued { agent, kind, mark } => self.issue_turn(id, *agent, kind, *mark),
            MachineEvent::TurnSent(agent) => self.mark_sent(*agent),
            MachineEvent::TurnRepeated { agent, mark } => self.repeat_turn(*agent, *mark),
            MachineEvent::TurnCited { agent, receipt } => {
                let agent = self.agents.entry(*agent).or_default();
                agent.last_cited = agent.turn.take().map(|turn| (turn.number, receipt.clone()));
                agent.replaced_turns.clear();
                self.note_progress();
            }
            event => self.change_branch(id, |branch| branch.apply(event)),
        }
    }

    /// Whether the agent was asked for a member of this variable. A new value may lack it again, and then it is asked again.
    pub(crate) fn has_asked_for_member_of(&self, name: &str) -> bool {
        self.trunk().asked_for.iter().any(|path| is_member_of(path, name))
    }

    pub(crate) fn forget_members_of(&mut self, name: &str) {
        self.change_branch(BranchId::TRUNK, |trunk| trunk.asked_for.retain(|path| !is_member_of(path, name)));
    }

    fn change_branch(&mut self, id: BranchId, change: impl FnOnce(&mut Branch)) {
        if let Some(branch) = self.branches.iter_mut().find(|branch| branch.id == id) {
            change(Arc::make_mut(branch));
        }
    }

    fn wait_for(&mut self, id: BranchId, wait: &Wait) {
        // A branch that moves on has no more use for any that it forked.
        let mut moved = vec![id];
        for branch in self.branches.iter().filter(|_| *wait != Wait::Join) {
            if branch.origin.is_some_and(|origin| moved.contains(&origin.parent)) {
                moved.push(branch.id);
            }
        }
        // A number that a person may have been given for one question must never come to name another.
        if let Some(turns) = self.question_turns().filter(|_| self.asking().is_some_and(|b| moved.contains(&b.id))) {
            self.last_turn = *turns.end();
        }
        self.branches.retain(|branch| !moved[1..].contains(&branch.id));
        self.change_branch(id, |branch| {
            branch.wait.clone_from(wait);
            branch.workers_lost = 0;
            if !matches!(wait, Wait::Join | Wait::Answer { .. } | Wait::Queued { .. }) {
                branch.fork = None;
            }
        });
        for (agent, turn) in self.agents.iter_mut().filter_map(|(id, agent)| Some((id, agent.turn.as_mut()?))) {
            let waits_for_any = *agent == AgentId::Coordinator && turn.kind == TurnKind::Waiting;
            turn.has_branch_moved |= waits_for_any || moved.contains(&turn.branch);
        }
    }

    fn start_branch(&mut self, parent: BranchId, step: super::StepIndex, is_forced: bool) {
        let id = BranchId(self.branches_started + 1);
        let mut started = None;
        self.change_branch(parent, |above| {
            let Some(fork) = &mut above.fork else { return };
            let origin = Origin { parent, kind: fork.kind, step, ordinal: fork.started };
            fork.started += 1;
            // A lone branch does the work that the briefings were waiting for.
            let briefings = if origin.kind == ForkKind::Fresh { above.take_briefings() } else { Vec::new() };
            let place = Place { is_forced, ..Place::default() };
            let wait = Wait::Ready(Next::Walk);
            started = Some(Arc::new(Branch { id, origin: Some(origin), wait, place, briefings, ..Branch::default() }));
        });
        self.branches_started = id.0;
        self.branches.extend(started);
    }

    fn collect_branch(&mut self, id: BranchId) {
        self.retire_worker(id);
        let Some((ended, origin)) = self.branch(id).and_then(|ended| Some((ended.clone(), ended.origin?))) else {
            return;
        };
        self.branches.retain(|branch| branch.id != id);
        self.change_branch(origin.parent, |above| {
            if let Some(fork) = &mut above.fork {
                fork.finish(origin.ordinal, ended.locals.writes.clone());
            }
            if origin.kind == ForkKind::Fresh {
                above.briefings.extend_from_slice(&ended.briefings);
                above.place.leaving = ended.place.leaving.clone().or(above.place.leaving.take());
            }
        });
    }

    fn say(&mut self, line: &str) {
        let sayings = Arc::make_mut(&mut self.sayings);
        if sayings.len() == SAYINGS_KEPT {
            sayings.remove(0);
            sayings[0] = "(Earlier lines are left out.)".to_owned();
        }
        sayings.push(line.to_owned());
    }

    /// An agent has had a reply, so from here on the call that started or amended the run would be a new call.
    fn note_progress(&mut self) {
        self.start_digest = None;
        self.amendment_digest = None;
    }

    /// Whatever the coordinator had in hand is the launcher's to do.
    fn change_launcher(&mut self, lease: Option<Lease>) {
        self.launcher = lease;
        self.drop_idle_workers();
        let coordinator = self.agents.entry(AgentId::Coordinator).or_default();
        coordinator.replaced_turns.extend(coordinator.turn.take().map(|turn| turn.number));
    }

    fn start_worker(&mut self, branch: BranchId, visit: u64) {
        self.retire_worker(branch);
        self.workers_started += 1;
        let id = AgentId::Worker(self.workers_started);
        self.agents.insert(id, Agent::default());
        let worker = Worker { id, state: WorkerState::Active, visit, briefings_read: 0 };
        self.change_branch(branch, |branch| branch.worker = Some(worker));
    }

    fn retire_worker(&mut self, branch: BranchId) {
        if let Some(worker) = self.branch(branch).and_then(|branch| Some(branch.worker.as_ref()?.id)) {
            self.agents.remove(&worker);
            self.change_branch(branch, |branch| branch.worker = None);
        }
    }

    /// A worker whose branch is gone was kept only so that it could be told to stop.
    fn drop_idle_workers(&mut self) {
        let is_employed = |agent| self.branches.iter().any(|branch| branch.is_worked_by(agent));
        self.agents.retain(|agent, _| *agent == AgentId::Coordinator || is_employed(*agent));
    }

    fn issue_turn(&mut self, branch: BranchId, id: AgentId, kind: &TurnKind, mark: Mark) {
        if id == AgentId::Coordinator {
            self.drop_idle_workers();
        }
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
            branch,
            mark,
            note_count: self.notes.len(),
            messages,
            is_sent: false,
            has_branch_moved: false,
        });
    }

    fn void_turns(&mut self, highest: TurnNumber) {
        self.last_turn = self.last_turn.max(highest);
        for agent in self.agents.values_mut() {
            agent.turn.take_if(|turn| turn.number <= highest);
            agent.last_cited.take_if(|(number, _)| *number <= highest);
            agent.replaced_turns.retain(|number| *number > highest);
        }
        for branch in &mut self.branches {
            if let Wait::Answer { turn, .. } = &mut Arc::make_mut(branch).wait {
                *turn = highest.next().max(*turn);
            }
        }
    }

    fn mark_sent(&mut self, agent: AgentId) {
        let Some(turn) = self.agents.get_mut(&agent).and_then(|agent| agent.turn.as_mut()) else { return };
        turn.is_sent = true;
        self.messages_unshown.retain(|message| !turn.messages.contains(message));
    }

    fn repeat_turn(&mut self, agent: AgentId, mark: Option<Mark>) {
        if let Some(branch) = self.branch_of(agent).filter(|_| mark.is_some()) {
            self.change_branch(branch.id, |branch| branch.set_briefings_read(0));
        }
        let Some(mut turn) = self.turn(agent).cloned() else { return };
        turn.note_count = self.notes.len();
        if let TurnKind::Dispatch(order) = &mut turn.kind {
            for hire in [&mut order.first].into_iter().chain(&mut order.others) {
                hire.is_under_way = self.turn(hire.agent).map(|theirs| theirs.number) != hire.resumes;
            }
        }
        if let Some(mark) = mark {
            turn.mark = mark;
            turn.is_sent = false;
        }
        self.agents.entry(agent).or_default().turn = Some(turn);
    }
}

impl Branch {
    fn apply(&mut self, event: &MachineEvent) {
        match (event, &mut self.wait) {
            (MachineEvent::Arrived(activity), _) => {
                *Arc::make_mut(&mut self.arrivals).entry(activity.clone()).or_default() += 1
            }
            (MachineEvent::Entered(activity_text), _) => {
                self.activity_text = Some(*activity_text);
                self.place = Place::default();
                self.lists.clear();
            }
            (MachineEvent::Moved(place), _) => {
                self.place.clone_from(place);
                self.lists.resize(place.frames.len() - 1, Arc::default());
            }
            (MachineEvent::ListTaken { depth, items }, _) => self.lists[*depth] = items.clone(),
            (MachineEvent::AskedFor(paths), _) => {
                self.missing_inputs.retain(|name| !paths.contains(name));
                self.asked_for.extend(paths.iter().cloned());
            }
            (MachineEvent::Forked(fork), _) => self.fork = Some(fork.clone()),
            (MachineEvent::ForkWidened(allowed), _) => {
                if let Some(fork) = &mut self.fork {
                    fork.allowed = *allowed;
                }
            }
            (MachineEvent::LocalWritten { name, edit, writer }, _) => {
                self.locals.write(name, edit, writer);
                self.asked_for.retain(|path| !is_member_of(path, name));
            }
            (MachineEvent::Leased(lease), Wait::Job(job)) => {
                job.lease = Some(lease.clone());
                job.starts += 1;
            }
            (MachineEvent::LeaseRenewed(until), Wait::Job(Job { lease: Some(lease), .. })) => lease.until = *until,
            (MachineEvent::Briefed(briefing), _) => self.briefings.push(briefing.clone()),
            (MachineEvent::BriefingsRead, _) => self.set_briefings_read(self.briefings.len()),
            (MachineEvent::BriefingsCleared, _) => drop(self.take_briefings()),
            (MachineEvent::WorkerChanged { state, visit }, _) => {
                if let Some(worker) = &mut self.worker {
                    worker.state = *state;
                    worker.visit = *visit;
                }
            }
            _ => {}
        }
    }

    fn take_briefings(&mut self) -> Vec<super::Briefing> {
        self.set_briefings_read(0);
        std::mem::take(&mut self.briefings)
    }

    fn set_briefings_read(&mut self, count: usize) {
        if let Some(worker) = &mut self.worker {
            worker.briefings_read = count;
        }
    }
}

fn is_member_of(path: &str, name: &str) -> bool {
    path != name && root(path) == name
}
