//! Makes the calls of one worker's process, and holds each until there is something for the worker to do.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use workflow_engine::launch::{self, Rights, Standing, Work};
use workflow_engine::machine::AgentId;
use workflow_engine::sessions::Memory;
use workflow_engine::{Reply, Session};
use workflow_mcp::Patience;
use workflow_service::tools::ToolCall;
use workflow_service::{Caller, Failure};

use crate::event::StepOutcome;
use crate::office::{Mail, Office};

pub(crate) struct Seat {
    office: Arc<Office>,
    agent: AgentId,
    /// What the process was started with. `None` if it is not restricted.
    rights: Option<Rights>,
    state: Mutex<State>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    work: Option<Work>,
    pub(crate) open_calls: usize,
    pub(crate) last_call: Option<Instant>,
    /// Since it last moved on.
    pub(crate) refusals: usize,
    pub(crate) last_refusal: Option<String>,
    pub(crate) is_told_to_stop: bool,
    /// It was told so with work in hand, which a new process is to go on with.
    pub(crate) wants_restart: bool,
}

impl workflow_mcp::Seat for Seat {
    fn complete(&self, tool: &str, arguments: &mut Map<String, Value>) {
        let is_ours = |run: &str| run.trim().eq_ignore_ascii_case(&self.office.run);
        if ["advance", "fetch_material"].contains(&tool)
            && arguments.get("run").and_then(Value::as_str).is_some_and(is_ours)
        {
            arguments.insert("agent".to_owned(), json!(self.agent));
        }
    }

    fn call(&self, call: &ToolCall, mut caller: Caller, patience: &Patience) -> Result<Reply, Failure> {
        // The prompt went to the first window, before the client had named it.
        if matches!(&caller.memory, Memory::Window(window) if window.ends_with(":0")) {
            caller.memory = Memory::Kept;
        }
        caller.form_millis = None;
        self.state().open_calls += 1;
        let reply = self.admit(call).and_then(|()| self.reply(call, caller, patience));
        let mut state = self.state();
        if let Err(refusal) = &reply {
            (state.refusals, state.last_refusal) = (state.refusals + 1, Some(refusal.to_string()));
        }
        (state.open_calls, state.last_call) = (state.open_calls - 1, Some(Instant::now()));
        self.office.send(Mail::Moved);
        reply
    }
}

impl Seat {
    pub(crate) fn new(office: Arc<Office>, agent: AgentId, rights: Option<Rights>, work: Option<Work>) -> Self {
        Self { office, agent, rights, state: Mutex::new(State { work, ..State::default() }) }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No user speaks to a worker, so it has no answers or notes to pass on. It works only in its run and those under it.
    fn admit(&self, call: &ToolCall) -> Result<(), Failure> {
        let (run, tool) = (&self.office.run, call.tool.name);
        let named = call.session().or(call.argument("parent").as_str());
        let whole = self.office.service.runs()?.view(run)?;
        let is_under = |index: &str| index != run && whole.family(run).any(|member| member.index == index);
        let fault = match (tool, named) {
            ("answer_checkpoint" | "amend_run", _) => "Only the user does that, and not through you.",
            ("advance", _) if !call.argument("note").is_null() => "Leave out `note`, which is for the user's words.",
            ("start_run", Some(_)) if call.session().is_some() && !call.argument("request").is_null() => {
                "Leave out `request` when you return to a run."
            }
            ("run_status", _) => return Ok(()),
            ("start_run", None) if call.argument("workflow").is_null() => return Ok(()),
            ("start_run", _)
                if call.session().is_none_or(|index| !is_under(index)) && call.argument("parent").is_null() =>
            {
                "Your run has begun already. A workflow that a step tells you to start needs it as `parent`."
            }
            (_, Some(index)) if index != run && !is_under(index) => "That is not your run.",
            _ => return Ok(()),
        };
        let again = json!({ "run": run, "agent": self.agent });
        Err(format!(
            "{fault} Nothing was changed. If you cannot do your turn, report it with `blocked`. To read it again, call advance {again}"
        )
        .into())
    }

    fn reply(&self, call: &ToolCall, mut caller: Caller, patience: &Patience) -> Result<Reply, Failure> {
        let service = &self.office.service;
        let cache_life = Duration::from_millis(service.settings.prompt_cache.life_millis);
        let began = Instant::now();
        // Past the cache's life, a new worker may well be cheaper.
        let awaits_answer = || {
            self.office.awaits_answers.load(Ordering::Relaxed) && !patience.is_over() && began.elapsed() < cache_life
        };
        let mut reply = self.observed(|| call.run(service, &caller))?;
        loop {
            let turn = reply.meta.get("turn").unwrap_or(&Value::Null);
            let run = reply.awaits_job_of.as_deref().or(turn["run"].as_str()).unwrap_or_default().to_owned();
            let is_ours = run == self.office.run;
            match turn["kind"].as_str() {
                _ if reply.awaits_job_of.is_some() => {
                    let is_running = || service.is_waiting_for_job(&run, &caller).unwrap_or(true);
                    self.office.wait_while(|| is_running() && !patience.is_over());
                    caller.waits_for_jobs = !patience.is_over();
                }
                Some("stop") if is_ours => {
                    self.office.wait_while(|| self.standing() == Standing::AwaitingAnswer && awaits_answer());
                    if self.standing() != Standing::Behind {
                        self.state().is_told_to_stop = true;
                        return Ok(reply);
                    }
                }
                // A child run's question, which the launcher asks like any other.
                Some("ask") => {
                    let is_open = || self.session(&run).is_some_and(|child| child.open_checkpoint().is_some());
                    self.office.wait_while(|| is_open() && awaits_answer());
                    if is_open() {
                        return Ok(self.stop(true));
                    }
                }
                Some("work") if is_ours && turn["waiting"] != true && !self.has_the_rights()? => {
                    return Ok(self.stop(true));
                }
                Some("work") if is_ours => {
                    let mut state = self.state();
                    (state.is_told_to_stop, state.wants_restart) = (false, false);
                    return Ok(reply);
                }
                _ => return Ok(reply),
            }
            reply = self.observed(|| service.after_job(&run, &caller))?;
        }
    }

    /// Makes a call, and tells the loop what work it has ended and begun.
    fn observed(&self, call: impl FnOnce() -> Result<Reply, Failure>) -> Result<Reply, Failure> {
        let _floor = self.office.share_floor();
        let reply = call();
        self.office.send(Mail::Moved);
        let Some(session) = self.session(&self.office.run) else { return reply };
        let Some(machine) = session.guided.as_deref() else { return reply };
        if reply.is_err() && machine.turn(self.agent).is_none() {
            // Its branch came to an end while it waited.
            return Ok(self.stop(false));
        }
        let work = launch::standing(&session, self.agent).work();
        let before = std::mem::replace(&mut self.state().work, work.clone());
        if let Some(before) = before.as_ref().filter(|_| before != work) {
            self.state().refusals = 0;
            let outcome = match launch::was_done(machine, self.agent, before.turn) {
                Some(true) => StepOutcome::Done,
                Some(false) => StepOutcome::Blocked,
                None => StepOutcome::Unfinished,
            };
            self.office.send(Mail::PutDown(self.agent, outcome));
        }
        if let Some(work) = work.filter(|work| before.as_ref() != Some(work)) {
            self.office.send(Mail::TookUp(self.agent, work));
        }
        reply
    }

    /// A process cannot be given other rights, so a turn that needs them goes to a new one.
    fn has_the_rights(&self) -> Result<bool, Failure> {
        let Some(rights) = &self.rights else { return Ok(true) };
        Ok(*rights == self.office.service.rights(&self.office.run, self.agent)?)
    }

    fn stop(&self, wants_restart: bool) -> Reply {
        let run = &self.office.run;
        let turn = self.session(run).and_then(|session| Some(session.guided.as_ref()?.turn(self.agent)?.number.0));
        let (mut state, number) = (self.state(), turn.unwrap_or_default());
        (state.is_told_to_stop, state.wants_restart) = (true, wants_restart);
        let reply =
            Reply { blocks: vec![format!("Run {run}, turn {number}: stop\n{}", launch::STOP)], ..Reply::default() };
        reply.with("turn", json!({ "run": run, "number": number, "kind": "stop" }))
    }

    fn session(&self, index: &str) -> Option<Arc<Session>> {
        self.office.service.runs().ok()?.view(index).ok()?.session(index).cloned()
    }

    fn standing(&self) -> Standing {
        self.session(&self.office.run).map_or(Standing::Free, |session| launch::standing(&session, self.agent))
    }
}
