//! Who is told what: receipts, resends, and the coming and going of workers.

use serde::Deserialize;
use workflow_corpus::Workflow;
use workflow_syntax::clip;
use workflow_syntax::variables::Variables;

use super::stepper::Stepper;
use super::{COORDINATOR, Guided, Phase, Place, Plan, Seat, Turn, TurnKind, Worker, WorkerState, report};
use crate::checkpoint::Decision;
use crate::{Call, Decider, Dispatch, DispatchKind, History, Opening, Private, Refusal, Reply, Status, duration_text};

const DEFAULT_CONTEXT_TOKENS: u64 = 200_000;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Start {
    pub request: Option<String>,
    pub inputs: Variables,
    pub delegate: bool,
    pub unattended: bool,
    pub context_tokens: Option<u64>,
    pub parent: Option<String>,
    pub activity: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Advance {
    pub agent: Option<String>,
    pub turn: Option<u64>,
    pub outputs: Variables,
    pub blocked: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct AnswerCheckpoint {
    pub turn: u64,
    pub option: String,
    pub note: Option<String>,
    pub cursor: Option<String>,
}

impl Advance {
    pub(super) fn blocked_reason(&self) -> Option<&str> {
        self.blocked.as_deref().map(str::trim).filter(|reason| !reason.is_empty())
    }
}

impl<'a> Call<'a> {
    /// Opens the session and returns its first turn. `shown_folder` is the planning folder as the agent knows it.
    pub fn start_run(&mut self, workflow_id: &str, start: &Start, shown_folder: &str) -> Result<Reply, Refusal> {
        let mut stepper = self.open_run(workflow_id, start, shown_folder)?;
        stepper.issue(COORDINATOR)?;
        if !start.delegate {
            stepper.note_dispatch(COORDINATOR, DispatchKind::Fresh);
        }
        stepper.reply(COORDINATOR, None)
    }

    pub(super) fn open_run(
        &mut self,
        workflow_id: &str,
        start: &Start,
        shown_folder: &str,
    ) -> Result<Stepper<'_, 'a>, Refusal> {
        let workflow = self.env.corpus.workflow(workflow_id)?;
        let first = start.activity.as_deref().or(workflow.first_activity());
        let first =
            &workflow.activity(first.ok_or_else(|| format!("Workflow `{}` has no activities.", workflow.name))?)?.id;
        let faults = report::faults(workflow, &start.inputs, &workflow.defaults());
        if !faults.is_empty() {
            return Err(format!("In `inputs`: {} No run was started.", faults.join(" ")).into());
        }
        let parent = start.parent.as_ref().and_then(|parent| self.draft.run().session(parent)).cloned();
        let above = parent.iter().flat_map(|parent| self.draft.run().ancestors(parent));
        if let Some(parent) = parent.iter().chain(above).find(|session| session.header.status == Status::Aborted) {
            return Err(format!("Run {} was aborted, so nothing can start under it. Stop.", parent.index).into());
        }
        let mut variables = parent.as_ref().map(|parent| self.inherited(parent, workflow, start)).unwrap_or_default();
        variables.extend(
            start
                .inputs
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        variables.extend(start.request.iter().map(|request| ("user_request".to_owned(), request.as_str().into())));
        variables.insert("planning_folder_path".to_owned(), shown_folder.into());
        let opening = Opening {
            agent_id: COORDINATOR.to_owned(),
            parent: start.parent.clone(),
            repo: parent.as_ref().and_then(|parent| parent.header.repo.clone()),
            planning_folder_path: self.draft.run().folder.clone(),
            variables,
            ..Opening::default()
        };
        self.open(workflow_id, opening)?;

        let variables = &self.session().variables;
        let is_missing = |name: &String| {
            variables.get(name).is_none_or(serde_json::Value::is_null) && !workflow.data_flow.is_protected(name)
        };
        let state = Guided {
            definitions: self.env.corpus.hash,
            next_definitions: None,
            delegate: start.delegate,
            unattended: start.unattended
                || parent.and_then(|parent| parent.guided.clone()).is_some_and(|guided| guided.unattended),
            context_tokens: start.context_tokens.unwrap_or(DEFAULT_CONTEXT_TOKENS),
            phase: Phase::Entering(first.clone()),
            serial: 0,
            place: Place::start(),
            activity_text: None,
            entries: Default::default(),
            owed: workflow
                .variables
                .iter()
                .filter(|variable| variable.required)
                .map(|variable| variable.name.clone())
                .filter(is_missing)
                .collect(),
            asked: Default::default(),
            news: Vec::new(),
            results: Default::default(),
            messages: Vec::new(),
            untold: Vec::new(),
            turns: 0,
            coordinator: Seat::default(),
            worker: None,
            workers_started: 0,
        };
        Ok(Stepper { call: self, state, workflow })
    }

    /// What a child run takes from its parent: the request, what a trigger passes, or for a sub-activity everything.
    fn inherited(&self, parent: &crate::Session, workflow: &Workflow, start: &Start) -> Variables {
        let activity = self
            .env
            .corpus
            .workflow(&parent.header.workflow_id)
            .ok()
            .and_then(|theirs| theirs.find_activity(&parent.header.current_activity));
        let triggers = activity
            .into_iter()
            .flat_map(|activity| &activity.triggers)
            .filter(|trigger| trigger.workflow.value == workflow.name);
        let passed: Vec<_> = triggers.flat_map(|trigger| &trigger.pass_context).collect();
        let is_sub_activity = start.activity.is_some() && parent.header.workflow_id == workflow.name;
        let mut variables = (*parent.variables).clone();
        variables.retain(|name, _| {
            is_sub_activity
                || name == "user_request"
                || (passed.contains(&name) && !workflow.data_flow.is_protected(name))
        });
        variables
    }

    pub fn advance(&mut self, request: &Advance) -> Result<Reply, Refusal> {
        let agent = request.agent.as_deref().unwrap_or(COORDINATOR);
        let mut stepper = self.stepper()?;
        let seat = stepper.seat(agent)?.clone();
        match (request.turn, seat.turn) {
            _ if request.cursor.is_some() => {}
            (None, _) if !request.outputs.is_empty() || request.blocked_reason().is_some() => {
                return Err(stepper.correction(agent, "A report needs the `turn` that it answers."));
            }
            (None, _) => stepper.start_over(agent)?,
            (Some(cited), _) if seat.leads.contains(&cited) => stepper.refresh(agent)?,
            (Some(cited), Some(turn)) if cited == turn.number => stepper.take(agent, &turn, request)?,
            (Some(cited), _) => return Err(stepper.stale(agent, cited)),
        }
        stepper.reply(agent, request.cursor.as_deref())
    }

    pub fn answer_checkpoint(&mut self, request: &AnswerCheckpoint) -> Result<Reply, Refusal> {
        let mut stepper = self.stepper()?;
        let seat = stepper.state.coordinator.clone();
        match seat.turn {
            _ if request.cursor.is_some() => {}
            _ if seat.leads.contains(&request.turn) => stepper.refresh(COORDINATOR)?,
            Some(turn) if turn.number == request.turn && turn.kind == TurnKind::Ask => {
                let question =
                    stepper.call.session().question(stepper.workflow)?.filter(|_| turn.serial == stepper.state.serial);
                if let Some(question) = &question {
                    let next_call = stepper.next_call(COORDINATOR, &turn);
                    question
                        .option(&request.option)
                        .map_err(|refusal| format!("{} Call {next_call}", refusal.message))?;
                    stepper.call.check_relay(question)?;
                    stepper.resolve(Decision {
                        note: request.note.clone(),
                        ..Decision::new(&request.option, Decider::Relayed)
                    })?;
                } else {
                    stepper.state.messages.push(
                        "That question had been answered or withdrawn already, so this answer was not recorded."
                            .to_owned(),
                    );
                }
                stepper.accept(COORDINATOR, &turn)?;
            }
            Some(turn) if turn.number == request.turn => {
                return Err(stepper.correction(COORDINATOR, "That turn asks no question."));
            }
            _ => return Err(stepper.stale(COORDINATOR, request.turn)),
        }
        stepper.reply(COORDINATOR, request.cursor.as_deref())
    }

    /// The agent's turn after a form has been answered or closed.
    pub fn carry_on(&mut self, agent: Option<&str>) -> Result<Reply, Refusal> {
        let agent = agent.unwrap_or(COORDINATOR);
        let mut stepper = self.stepper()?;
        stepper.refresh(agent)?;
        stepper.reply(agent, None)
    }
}

impl Stepper<'_, '_> {
    pub(super) fn seat(&mut self, agent: &str) -> Result<&mut Seat, Refusal> {
        let is_retired = agent
            .strip_prefix('w')
            .and_then(|number| number.parse().ok())
            .is_some_and(|number| (1..=self.state.workers_started).contains(&number));
        match &mut self.state.worker {
            _ if agent == COORDINATOR => Ok(&mut self.state.coordinator),
            Some(worker) if worker.id == agent => Ok(&mut worker.seat),
            _ if is_retired => Err(format!("Worker `{agent}` is retired, and its work has passed on. Make no further call: stop, and return to the coordinator.").into()),
            _ => Err(format!(
                "Run {0} has no agent `{1}`. A worker uses the id in its prompt; anyone else omits `agent`: advance {{\"run\":\"{0}\"}}",
                self.call.index,
                clip(agent)
            )
            .into()),
        }
    }

    fn stale(&mut self, agent: &str, cited: u64) -> Refusal {
        // A worker that left out its id would retire itself by making the coordinator's call.
        let worker = self.state.worker.as_ref().filter(|_| agent == COORDINATOR);
        match worker
            .and_then(|worker| Some((&worker.id, worker.seat.turn.as_ref().filter(|turn| turn.number == cited)?)))
        {
            Some((id, turn)) => {
                format!("Turn {cited} is for worker `{id}`, whose call is {}", self.next_call(id, turn)).into()
            }
            None => self.correction(agent, &format!("Turn {cited} is not your current turn.")),
        }
    }

    /// A refusal that ends with the call to make instead.
    fn correction(&mut self, agent: &str, fault: &str) -> Refusal {
        let again = self.call_text("advance", agent, "");
        match self.seat(agent).ok().and_then(|seat| seat.turn.clone()).filter(|turn| turn.kind != TurnKind::Done) {
            Some(turn) => format!(
                "{fault} You are at turn {}, which ends with {} To read it again, call {again}",
                turn.number,
                self.next_call(agent, &turn)
            ),
            None => format!("{fault} Call {again}"),
        }
        .into()
    }

    /// The agent holds nothing: it is new, was compacted, or lost a reply.
    fn start_over(&mut self, agent: &str) -> Result<(), Refusal> {
        self.call.forget(Some(agent));
        if agent != COORDINATOR {
            self.state.mark_news_read(0);
        }
        let has_returned = self.state.worker.as_ref().is_none_or(|worker| worker.state != WorkerState::Active);
        let mark = self.call.session().context(agent).ledger.mark();
        let workers_turn = self.state.worker.as_ref().and_then(|worker| Some(worker.seat.turn.as_ref()?.number));
        if let Some(Turn { kind: TurnKind::Dispatch { resumes, is_under_way, .. }, .. }) = &mut self.seat(agent)?.turn {
            *is_under_way = workers_turn != *resumes;
        }
        match &mut self.seat(agent)?.turn {
            Some(Turn { kind: TurnKind::Dispatch { .. }, .. }) if has_returned => self.supersede(agent),
            turn => {
                turn.iter_mut().for_each(|turn| (turn.mark, turn.is_sent) = (mark, false));
                self.refresh(agent)
            }
        }
    }

    /// Replaces the agent's turn if events elsewhere have overtaken it.
    fn refresh(&mut self, agent: &str) -> Result<(), Refusal> {
        let turn = self.seat(agent)?.turn.clone();
        if turn.is_none_or(|turn| self.is_overtaken(&turn)) { self.supersede(agent) } else { Ok(()) }
    }

    pub(super) fn is_overtaken(&self, turn: &Turn) -> bool {
        let has_moved = turn.serial != self.state.serial;
        match (&turn.kind, self.state.worker.as_ref().map(|worker| worker.state)) {
            (TurnKind::Dispatch { .. }, _) => self.call.session().header.status == Status::Aborted,
            (TurnKind::Stop, Some(WorkerState::Active)) => true,
            // Until the coordinator hears that it stopped, a worker whose question is answered can simply go on.
            (TurnKind::Stop, Some(WorkerState::PausedAt(_))) => {
                has_moved && matches!(self.state.coordinator.turn, Some(Turn { kind: TurnKind::Dispatch { .. }, .. }))
            }
            (TurnKind::Stop, _) => false,
            (TurnKind::Work | TurnKind::Ask | TurnKind::Done, _) => has_moved,
        }
    }

    /// Issues a turn in place of one that was never cited.
    fn supersede(&mut self, agent: &str) -> Result<(), Refusal> {
        let seat = self.seat(agent)?;
        if let Some(turn) = seat.turn.take() {
            seat.leads.push(turn.number);
            self.state.messages.splice(0..0, turn.messages);
        }
        self.issue(agent)
    }

    /// The agent cites its current turn.
    fn take(&mut self, agent: &str, turn: &Turn, request: &Advance) -> Result<(), Refusal> {
        let is_report = !request.outputs.is_empty() || request.blocked_reason().is_some();
        match (&turn.kind, self.state.phase.clone()) {
            _ if self.is_overtaken(turn) => {}
            (TurnKind::Work, Phase::Working(plan)) => self.take_report(agent, turn, plan, request)?,
            (TurnKind::Ask, _) => {
                let question = self.call.session().question(self.workflow)?;
                let due = question.and_then(|question| question.default_option.zip(question.due_at));
                match due {
                    Some((default, due)) if due <= self.call.now() && !is_report => {
                        self.resolve(Decision::new(default, Decider::Timer))?
                    }
                    _ => return Err(self.unanswered(turn, due.map(|(_, due)| due.millis_since(self.call.now())))),
                }
            }
            (TurnKind::Dispatch { .. }, _) if is_report => {
                return Err(self.correction(agent, "Only a worker reports on work."));
            }
            (TurnKind::Dispatch { .. }, _) => {}
            (TurnKind::Work | TurnKind::Stop | TurnKind::Done, _) => return Ok(()),
        }
        self.accept(agent, turn)
    }

    fn unanswered(&self, turn: &Turn, wait_millis: Option<u64>) -> Refusal {
        let timer =
            wait_millis.map(|millis| format!(" Its default is due in {}.", duration_text(millis))).unwrap_or_default();
        let how = if self.call.env.settings.agents_may_answer {
            "Ask the user, then call"
        } else {
            "Once an approver has answered in the dashboard, call"
        };
        format!(
            "The question of turn {} is unanswered.{timer} {how} {}",
            turn.number,
            self.next_call(COORDINATOR, turn)
        )
        .into()
    }

    /// Takes the citing of a turn as its receipt, and issues the next.
    fn accept(&mut self, agent: &str, turn: &Turn) -> Result<(), Refusal> {
        self.call.draft.emit(self.call.index, Private::Cited { agent_id: agent.to_owned(), turn: turn.number });
        self.seat(agent)?.leads = vec![turn.number];
        self.issue(agent)
    }

    fn issue(&mut self, agent: &str) -> Result<(), Refusal> {
        let is_coordinator = agent == COORDINATOR;
        // The coordinator speaks only once its worker has returned, so a worker that is still at work was lost.
        let lost = self.state.worker.take_if(|worker| is_coordinator && worker.state == WorkerState::Active);
        self.settle()?;
        let kind = match self.state.phase.clone() {
            _ if !is_coordinator => self.worker_turn(),
            Phase::Working(plan) if self.state.delegate => self.dispatch(&plan, lost)?,
            Phase::Working(_) => TurnKind::Work,
            Phase::Asking(_) => TurnKind::Ask,
            _ => TurnKind::Done,
        };
        self.state.turns += 1;
        let turn = Turn {
            number: self.state.turns,
            kind,
            serial: self.state.serial,
            mark: self.call.session().context(agent).ledger.mark(),
            is_sent: false,
            messages: if is_coordinator { std::mem::take(&mut self.state.messages) } else { Vec::new() },
        };
        self.seat(agent)?.turn = Some(turn);
        self.call.count();
        Ok(())
    }

    fn worker_turn(&mut self) -> TurnKind {
        let session = self.call.session();
        let Some(worker) = &mut self.state.worker else { return TurnKind::Stop };
        let has_room = session.standing(&worker.id, self.state.context_tokens, self.call.env.settings).may_continue;
        worker.state = match self.state.phase {
            Phase::Working(_) if worker.visit == session.visit.number || has_room => WorkerState::Active,
            Phase::Asking(_) => WorkerState::PausedAt(self.call.now()),
            _ => WorkerState::Finished,
        };
        if worker.state != WorkerState::Active {
            return TurnKind::Stop;
        }
        worker.visit = session.visit.number;
        TurnKind::Work
    }

    fn dispatch(&mut self, plan: &Plan, lost: Option<Worker>) -> Result<TurnKind, Refusal> {
        let (script, visit) = (self.script()?, self.call.session().visit.number);
        let first = plan.items.iter().find_map(|item| script.step(item)).map_or(0, |step| script.place_of(step));
        let announcement = self.call.announcement(self.workflow, script.activity, &script.steps[first..]);

        // A question at either end of an activity is asked between workers, so only one stopped partway comes back.
        let paused =
            self.state.worker.take().filter(|worker| worker.visit == visit && worker.state != WorkerState::Finished);
        let (returning, remark) = match paused {
            Some(worker) => {
                let (resumes, remark) = self.price_resuming(&worker);
                (resumes.then_some(worker), remark)
            }
            None => (None, lost.map(|worker| format!("`{}` left its work unfinished and is retired.", worker.id))),
        };
        let resumes = returning.as_ref().and_then(|worker| Some(worker.seat.turn.as_ref()?.number));
        let worker = returning.unwrap_or_else(|| {
            self.state.workers_started += 1;
            Worker {
                id: format!("w{}", self.state.workers_started),
                seat: Seat::default(),
                state: WorkerState::Active,
                visit,
                news_read: 0,
            }
        });
        let agent = worker.id.clone();
        self.state.worker = Some(Worker { state: WorkerState::Active, ..worker });
        self.note_dispatch(&agent, if resumes.is_some() { DispatchKind::Resume } else { DispatchKind::Fresh });
        Ok(TurnKind::Dispatch { agent, resumes, announcement, remark, is_under_way: false })
    }

    /// Whether bringing a worker back is cheaper than replacing it, and the figures once its cache has gone cold.
    fn price_resuming(&self, worker: &Worker) -> (bool, Option<String>) {
        let WorkerState::PausedAt(since) = worker.state else { return (true, None) };
        let (settings, waited) = (self.call.env.settings, self.call.now().millis_since(since));
        let cache = &settings.prompt_cache;
        if waited <= cache.life_millis {
            return (true, None);
        }
        let sent = self.call.session().context(&worker.id).delivered_chars as f64 / settings.chars_per_token;
        // The batch bound takes instructions to be this share of all that a worker comes to hold.
        let held = sent / settings.batch_headroom.max(0.1);
        let resuming = (cache.worker_base_tokens + held) * cache.write_price;
        let replacing = (cache.worker_base_tokens + cache.catch_up_tokens) * cache.write_price;
        let remark = format!(
            "After {}, the prompt cache of `{}` has lapsed: resuming it costs about {:.0}K tokens, and a new worker about {:.0}K.",
            duration_text(waited),
            worker.id,
            resuming / 1000.0,
            replacing / 1000.0
        );
        (resuming <= replacing, Some(remark))
    }

    fn note_dispatch(&mut self, agent: &str, dispatch: DispatchKind) {
        self.call.emit(History::ActivityDispatched(Dispatch {
            agent_id: agent.to_owned(),
            dispatch,
            ..Dispatch::default()
        }));
    }
}
