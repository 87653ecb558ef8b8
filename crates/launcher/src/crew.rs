//! Starts the workers' processes, ends those that have no business living, and judges how each ended.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use workflow_checkout::process::Ending;
use workflow_engine::launch::{self, Assignment, Return, Standing};
use workflow_engine::machine::AgentId;
use workflow_engine::{Session, duration_text};
use workflow_mcp::Handler;
use workflow_service::{Failure, HIDDEN_ENV};

use crate::door::{Door, SOCKET_VARIABLE};
use crate::event::{Event, LiveWorker, StepOutcome, Watcher};
use crate::office::{Mail, Office};
use crate::process::{Account, Process};
use crate::program::{Heard, Launch, Program, Trouble};
use crate::prompt;
use crate::seat::Seat;
use crate::spend::Spend;
use crate::worker::{Shift, Worker};

/// Whatever made a worker give up may pass.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(1);

/// A worker that is refused this often in one turn is going round in circles, at the user's cost.
const MAX_REFUSALS: usize = 25;

/// What every worker is started with.
pub(crate) struct Outfit<'o> {
    pub(crate) program: &'o dyn Program,
    pub(crate) handler: Handler,
    pub(crate) runtime: Handle,
    pub(crate) scratch: &'o Path,
    pub(crate) checkout: PathBuf,
    pub(crate) planning_folder: PathBuf,
}

pub(crate) struct Crew<'c> {
    office: Arc<Office>,
    outfit: Outfit<'c>,
    workers: BTreeMap<AgentId, Worker>,
    /// Those whose end the run has yet to hear of.
    pub(crate) returned: Vec<(AgentId, Return)>,
    /// Those that have work in hand, and no process.
    between_shifts: Vec<AgentId>,
    /// The first process that went wrong.
    pub(crate) trouble: Option<Trouble>,
    last_loss: Option<Instant>,
    denials: HashSet<String>,
}

impl<'c> Crew<'c> {
    pub(crate) fn new(office: Arc<Office>, outfit: Outfit<'c>) -> Self {
        let (workers, returned, between_shifts, denials) = Default::default();
        Self { office, outfit, workers, returned, between_shifts, trouble: None, last_loss: None, denials }
    }

    fn shifts(&self) -> impl Iterator<Item = &Shift> {
        self.workers.values().filter_map(|worker| worker.shift.as_ref())
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.shifts().next().is_none()
    }

    /// Those whose work must go to nobody else.
    pub(crate) fn alive(&self) -> Vec<AgentId> {
        let on_shift = self.workers.values().filter(|worker| worker.shift.is_some()).map(|worker| worker.agent);
        on_shift.chain(self.between_shifts.iter().copied()).collect()
    }

    /// How many more may start now.
    pub(crate) fn room(&self, session: &Session, jobs: usize) -> usize {
        // Until it has gone, its edits could be taken for those of the next step.
        let is_editor_leaving =
            self.workers.values().any(|worker| worker.is_editor_leaving(&launch::standing(session, worker.agent)));
        let is_pausing = self.last_loss.is_some_and(|loss| loss.elapsed() < PAUSE_AFTER_LOSS);
        if is_editor_leaving || is_pausing { 0 } else { jobs.saturating_sub(self.alive().len()) }
    }

    pub(crate) fn spent(&self) -> Spend {
        self.workers.values().map(Worker::spent).fold(Spend::default(), |sum, spent| sum + spent)
    }

    pub(crate) fn live(&self) -> Vec<LiveWorker> {
        self.workers.values().filter_map(Worker::live).collect()
    }

    pub(crate) fn start(&mut self, assignment: &Assignment, session: &Session, watcher: &mut dyn Watcher) {
        if let Err(error) = self.try_start(assignment, session, watcher) {
            let (agent, what) = (assignment.agent, format!("could not be started ({error})"));
            self.returned.push((agent, Return::Cut));
            self.trouble.get_or_insert(Trouble {
                agent,
                what,
                is_hung: false,
                last_refusal: None,
                last_words: Vec::new(),
                log: None,
            });
        }
    }

    fn try_start(&mut self, assignment: &Assignment, session: &Session, watcher: &mut dyn Watcher) -> io::Result<()> {
        let (office, outfit, agent) = (&self.office, &self.outfit, assignment.agent);
        let rights = outfit.program.is_restricted().then(|| office.service.rights(&office.run, agent));
        let rights = rights.transpose().map_err(io::Error::other)?;
        let worker = self.workers.entry(agent).or_insert_with(|| Worker::new(agent, assignment.branch.clone()));
        let (scratch, socket) =
            (outfit.scratch.join(agent.to_string()), outfit.scratch.join(format!("{agent}.socket")));
        std::fs::create_dir_all(&scratch)?;
        let model = assignment.model.and_then(|size| outfit.program.model(size));
        let launch = Launch {
            run: &office.run,
            agent,
            model: model.as_deref(),
            rights: rights.as_ref(),
            resumes: worker.conversation.as_deref().filter(|_| assignment.resumes).map(|id| (id, worker.spent_before)),
            planning_folder: &outfit.planning_folder,
            socket: &socket,
            scratch: &scratch,
        };
        let (mut command, listener) = (outfit.program.command(&launch)?, outfit.program.listener(&launch));
        // Some programs believe `PWD`.
        command.current_dir(&outfit.checkout).env("PWD", &outfit.checkout).env(SOCKET_VARIABLE, &socket);
        for name in HIDDEN_ENV {
            command.env_remove(name);
        }

        let work = launch::standing(session, agent).work();
        let prompt = prompt::text(assignment, rights.as_ref());
        let seat = Arc::new(Seat::new(office.clone(), agent, rights, work.clone()));
        let door = Door::open(&socket, outfit.handler.clone().seated(seat.clone()), &outfit.runtime)?;
        worker.shifts += 1;
        let log = outfit.planning_folder.join("logs").join(format!("{}-{agent}.{}.log", office.run, worker.shifts));
        worker.shift = Some(Shift {
            process: Process::start(office.clone(), agent, command, listener, prompt, log.clone()),
            seat,
            _door: door,
            model: model.clone(),
            log,
            began: Instant::now(),
            spent: Spend::default(),
            may_edit: work.as_ref().is_none_or(|work| work.may_edit),
            leaving_since: None,
            hung_for: None,
        });
        worker.said = None;
        watcher.event(&Event::WorkerStarted {
            agent,
            branch: worker.branch.clone(),
            model,
            resumed: assignment.resumes,
        });
        if let Some(event) = work.and_then(|work| worker.take_up(work)) {
            watcher.event(&event);
        }
        Ok(())
    }

    /// Gives a new process to each worker that was stopped with its work in hand.
    pub(crate) fn restart(&mut self, session: &Session, watcher: &mut dyn Watcher) -> Result<(), Failure> {
        while let Some(&agent) = self.between_shifts.last() {
            if matches!(launch::standing(session, agent), Standing::Working(_)) {
                let resumes = self.workers[&agent].conversation.is_some();
                self.start(&self.office.service.reassign(&self.office.run, agent, resumes)?, session, watcher);
            } else {
                self.returned.push((agent, Return::Cut));
            }
            self.between_shifts.pop();
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, mail: Mail, session: Option<&Session>, watcher: &mut dyn Watcher) {
        let event = match mail {
            Mail::Moved => None,
            Mail::TookUp(agent, work) => self.workers.get_mut(&agent).and_then(|worker| {
                if let Some(shift) = &mut worker.shift {
                    shift.may_edit = work.may_edit;
                }
                worker.take_up(work)
            }),
            Mail::PutDown(agent, outcome) => self.workers.get_mut(&agent).and_then(|worker| {
                worker.record_spending(&self.office);
                worker.put_down(outcome)
            }),
            Mail::Heard(agent, heard) => self.hear(agent, heard),
            Mail::Exited(agent, ending, account) => return self.see_off(agent, ending, account, session, watcher),
        };
        if let Some(event) = event {
            watcher.event(&event);
        }
    }

    fn hear(&mut self, agent: AgentId, heard: Heard) -> Option<Event> {
        let worker = self.workers.get_mut(&agent)?;
        match heard {
            Heard::Conversation(id) => worker.conversation = Some(id),
            Heard::Spent(spent) => worker.shift.as_mut()?.spent = spent,
            Heard::Said(text) => worker.said = Some(text),
            Heard::Denied { tool, flag } => {
                return self.denials.insert(tool.clone()).then_some(Event::Denied { agent, tool, flag });
            }
            Heard::Retrying(why) => return Some(Event::Message { text: format!("{agent} is trying again: {why}") }),
            Heard::Compacted | Heard::Failed(_) => {}
        }
        None
    }

    fn see_off(
        &mut self,
        agent: AgentId,
        ending: io::Result<Ending>,
        account: Account,
        session: Option<&Session>,
        watcher: &mut dyn Watcher,
    ) {
        let Some(worker) = self.workers.get_mut(&agent) else { return };
        let Some(shift) = worker.shift.take() else { return };
        worker.spent_before = worker.spent_before + shift.spent;
        worker.record_spending(&self.office);
        let seat = shift.seat.state().clone();
        let standing = session.map_or(Standing::Free, |session| launch::standing(session, agent));
        let has_left_work = matches!(standing, Standing::Working(_) | Standing::AwaitingCommand) && !seat.wants_restart;
        if let Some(event) = (!seat.wants_restart).then(|| worker.put_down(StepOutcome::Unfinished)).flatten() {
            watcher.event(&event);
        }
        let (ms, usage) =
            (shift.began.elapsed().as_millis() as u64, Some(shift.spent).filter(|spent| !spent.is_nothing()));
        watcher.event(&Event::WorkerEnded { agent, ms, usage, said: worker.said.clone(), goes_on: seat.wants_restart });

        let was_stopped = matches!(ending, Ok(Ending::Stopped));
        let last_refusal = seat.last_refusal.clone().filter(|_| seat.refusals >= MAX_REFUSALS);
        let circling = last_refusal.is_some().then(|| format!("had {MAX_REFUSALS} calls refused in one turn"));
        let fault = circling.or_else(|| fault_of(ending, &account, shift.hung_for));
        let can_resume = worker.conversation.is_some() && fault.is_none() && !was_stopped;
        match fault {
            _ if seat.wants_restart => self.between_shifts.push(agent),
            Some(what) if has_left_work => {
                self.returned.push((agent, Return::Cut));
                let (is_hung, log) = (shift.hung_for.is_some(), Some(shift.log));
                let last_words = account.last_words();
                self.trouble.get_or_insert(Trouble { agent, what, is_hung, last_refusal, last_words, log });
            }
            None if has_left_work && !was_stopped => {
                self.returned.push((agent, Return::Clean { can_resume }));
                self.last_loss = Some(Instant::now());
                let called = seat.last_call.is_some();
                watcher.event(&Event::WorkerLost { agent, called, last_words: account.last_words() });
            }
            _ if can_resume => self.returned.push((agent, Return::Clean { can_resume })),
            _ => self.returned.push((agent, Return::Cut)),
        }
    }

    /// Ends each process whose work is void, that outstays its welcome, or that has been silent for `idle_limit`.
    pub(crate) fn tend(&mut self, session: &Session, idle_limit: Option<Duration>) {
        for (agent, shift) in self.workers.iter_mut().filter_map(|(id, worker)| Some((*id, worker.shift.as_mut()?))) {
            let (seat, standing) = (shift.seat.state().clone(), launch::standing(session, agent));
            let is_leaving = seat.is_told_to_stop || standing == Standing::Free;
            shift.leaving_since = is_leaving.then(|| shift.leaving_since.unwrap_or_else(Instant::now));
            let silence = seat.last_call.into_iter().fold(shift.process.last_heard(), Instant::max).elapsed();
            if seat.open_calls == 0 && idle_limit.is_some_and(|limit| silence > limit) && !is_leaving {
                shift.hung_for = idle_limit;
            }
            let has_outstayed = shift.leaving_since.is_some_and(|since| since.elapsed() > self.outfit.program.grace());
            let is_stuck = shift.hung_for.is_some() || seat.refusals >= MAX_REFUSALS;
            if standing == Standing::Overtaken || has_outstayed || is_stuck {
                shift.process.stop();
            }
        }
    }

    /// Those on their way out may be spared, since some say only at their end what they spent.
    pub(crate) fn stop_all(&self, spares_leaving: bool) {
        for shift in self.shifts().filter(|shift| !(spares_leaving && shift.leaving_since.is_some())) {
            shift.process.stop();
        }
    }
}

/// What went wrong with a process, if anything did.
fn fault_of(ending: io::Result<Ending>, account: &Account, hung_for: Option<Duration>) -> Option<String> {
    Some(match (ending, hung_for) {
        (_, Some(silence)) => format!("showed no sign of life for {}", duration_text(silence.as_millis() as u64)),
        (Err(error), _) => format!("could not be started ({error})"),
        (Ok(Ending::Signalled(signal)), _) => format!("was ended by signal {signal}"),
        (Ok(Ending::Exited(code)), _) if code != 0 => format!("exited with code {code}"),
        (Ok(Ending::Stopped), _) => return None,
        _ if account.failure.is_some() => "reported an error".to_owned(),
        _ if account.is_unintelligible => "printed nothing that could be understood".to_owned(),
        _ => return None,
    })
}
