//! Takes a route through the guided tools, as an agent would.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use workflow_corpus::Workflow;
use workflow_delivery::chars;
use workflow_engine::guided::{self, Advance, AnswerCheckpoint, COORDINATOR, FetchMaterial, Start};
use workflow_engine::machine::{Finding, MachineEvent, TurnNumber};
use workflow_engine::{Change, Environment, Event, History, Record, Refusal, Reply};
use workflow_syntax::variables::Variables;

use crate::acts::Acts;
use crate::omissions::{self, StepIds};
use crate::server::{Answer, Asking, Server, note_for};
use crate::{FOLDER, Route};

/// Stands in a command's turn where others have their reader.
const COMMAND_RUNNER: &str = "server";

#[derive(Debug, Clone, Copy, Default)]
pub struct Setup {
    /// As `start_run` takes it.
    pub delegate: Option<bool>,
    pub asking: Asking,
    /// Whether the agent fetches all the material that it is offered.
    pub reads_material: bool,
}

#[derive(Debug, Serialize)]
pub struct Played {
    pub workflow: String,
    /// `completed`, `failed`, `aborted` or `stuck`.
    pub status: String,
    /// Why it failed or is stuck.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The activities entered, in order.
    pub path: Vec<String>,
    pub inputs: Variables,
    pub turns: Vec<Turn>,
    pub totals: Totals,
    /// What the scenario says that the run never came to.
    pub unused: Vec<String>,
    /// The steps that it did not come to. An activity, a loop or a group stands for all that is in it.
    pub left_out: Vec<String>,
    /// The variables at its end.
    pub values: Variables,
    #[serde(skip)]
    pub(crate) ran: StepIds,
    #[serde(skip)]
    pub(crate) records: Vec<Record>,
}

#[derive(Debug, Serialize)]
pub struct Turn {
    /// A form or a command has none.
    pub number: Option<u64>,
    pub reader: String,
    pub activity: String,
    /// Counts entries to activities, from 1.
    pub visit: usize,
    #[serde(flatten)]
    pub kind: TurnKind,
    pub chars: u64,
    pub calls: u64,
    /// Page by page.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub text: Vec<String>,
    #[serde(skip)]
    pub(crate) material_text: Vec<String>,
}

/// `_meta.turn`, with what was done about it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TurnKind {
    Work {
        steps: Vec<String>,
        expects: Vec<String>,
        material: Vec<String>,
        #[serde(default)]
        outputs: Variables,
    },
    Ask {
        checkpoint: String,
        options: Vec<String>,
        option: Option<String>,
    },
    /// A question that the user is asked directly, at no cost to any agent.
    Form {
        checkpoint: String,
        option: String,
    },
    /// A command that the server would run, also at no cost to any agent.
    Command {
        step: String,
        /// Cut to a line.
        command: String,
        ok: bool,
        /// Such as "failed with exit code 1".
        result: String,
    },
    Dispatch {
        /// These two repeat the first worker.
        agent: String,
        resume: bool,
        workers: Vec<Worker>,
    },
    Stop,
    Done {
        status: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worker {
    pub agent: String,
    pub resume: bool,
    pub model: Option<String>,
}

impl TurnKind {
    /// The ids of the steps that it holds.
    pub fn steps(&self) -> &[String] {
        match self {
            Self::Work { steps, .. } => steps,
            Self::Ask { checkpoint: id, .. } | Self::Form { checkpoint: id, .. } | Self::Command { step: id, .. } => {
                std::slice::from_ref(id)
            }
            Self::Dispatch { .. } | Self::Stop | Self::Done { .. } => &[],
        }
    }

    /// Those that it starts or resumes.
    pub fn workers(&self) -> &[Worker] {
        if let Self::Dispatch { workers, .. } = self { workers } else { &[] }
    }
}

#[derive(Debug, Serialize)]
pub struct Totals {
    pub turns: usize,
    pub calls: u64,
    pub chars: u64,
    pub questions: usize,
    pub commands: usize,
    pub workers: usize,
    pub resumes: usize,
}

/// The call that an agent makes next.
enum Next {
    Start(Start),
    Advance(Advance),
    Answer(AnswerCheckpoint),
    CarryOn(Option<String>),
}

struct Player<'p, 'a> {
    workflow: &'p Workflow,
    server: Server<'a>,
    setup: Setup,
    acts: Acts<'p>,
    turns: Vec<Turn>,
    /// The material for the turn in hand.
    fetched: Vec<String>,
    /// How many records have been searched for the results of commands.
    records_read: usize,
    /// How many entries to activities those records hold.
    visits: usize,
    /// Why no agent could do the turn in hand.
    obstacle: Option<String>,
}

impl<'a> Route<'_, 'a> {
    pub fn play(&self, setup: Setup) -> Played {
        self.play_in(self.simulator.environment(), setup)
    }

    pub(crate) fn play_in(&self, env: Environment<'_>, setup: Setup) -> Played {
        let (workflow, server) = (self.simulator.workflow, Server::new(env, setup.asking));
        let mut player = Player {
            workflow,
            server,
            setup,
            acts: Acts::of(self),
            turns: Vec::new(),
            fetched: Vec::new(),
            records_read: 0,
            visits: 0,
            obstacle: None,
        };
        let ending = player.play(Start { delegate: setup.delegate, ..self.start.clone() });
        let (failure, values) = (player.server.failure(), player.server.variables());
        let Player { turns, server: Server { records, .. }, obstacle, .. } = player;
        let count = |is_counted: fn(&TurnKind) -> bool| turns.iter().filter(|turn| is_counted(&turn.kind)).count();
        let dispatched = || turns.iter().flat_map(|turn| turn.kind.workers());
        let totals = Totals {
            turns: count(|kind| !matches!(kind, TurnKind::Form { .. } | TurnKind::Command { .. })),
            calls: turns.iter().map(|turn| turn.calls).sum(),
            chars: turns.iter().map(|turn| turn.chars).sum(),
            questions: count(|kind| matches!(kind, TurnKind::Ask { .. } | TurnKind::Form { .. })),
            commands: count(|kind| matches!(kind, TurnKind::Command { .. })),
            workers: dispatched().filter(|worker| !worker.resume).count(),
            resumes: dispatched().filter(|worker| worker.resume).count(),
        };
        // A rehearsal goes past a missing technique, and does not know of fixes.
        let mut ran = if obstacle.is_none() { self.entered.clone() } else { StepIds::new() };
        ran.extend(
            turns.iter().flat_map(|turn| turn.kind.steps().iter().map(|id| (turn.activity.clone(), id.clone()))),
        );
        let path = path(&records);
        Played {
            workflow: workflow.name.clone(),
            reason: ending.clone().err().map(|fault| obstacle.or(self.obstacle.clone()).unwrap_or(fault)).or(failure),
            status: ending.unwrap_or_else(|_| "stuck".to_owned()),
            left_out: omissions::left_out(workflow, &path, &ran),
            values,
            ran,
            path,
            inputs: self.start.inputs.clone(),
            turns,
            totals,
            unused: self.unused.clone(),
            records,
        }
    }
}

impl Next {
    fn make(&self, change: &mut Change<'_>, workflow: &str, cursor: Option<String>) -> Result<Reply, Refusal> {
        match self {
            _ if cursor.is_some() => {
                guided::advance(change, &Advance { agent: self.worker(), cursor, ..Advance::default() })
            }
            Self::Start(start) => guided::start_run(change, workflow, start, FOLDER),
            Self::Advance(request) => guided::advance(change, request),
            Self::Answer(request) => guided::answer_checkpoint(change, request),
            Self::CarryOn(worker) => guided::carry_on(change, worker.as_deref(), None),
        }
    }

    fn cite(agent: Option<String>, turn: Option<u64>, outputs: Variables) -> Self {
        Self::Advance(Advance { agent, turn: turn.map(TurnNumber), outputs, ..Advance::default() })
    }

    fn worker(&self) -> Option<String> {
        match self {
            Self::Advance(Advance { agent, .. }) | Self::CarryOn(agent) => agent.clone(),
            Self::Start(_) | Self::Answer(_) => None,
        }
    }
}

/// The workers of a `dispatch`, who take their turns one after another.
#[derive(Default)]
struct Crew {
    dispatch_turn: Option<u64>,
    waiting: VecDeque<Worker>,
    stop_turns: HashMap<String, u64>,
}

impl Crew {
    /// The next worker's call, or after the last the coordinator's.
    fn next_call(&mut self) -> Next {
        match self.waiting.pop_front() {
            Some(Worker { agent, resume, .. }) => {
                let turn = self.stop_turns.remove(&agent).filter(|_| resume);
                Next::cite(Some(agent), turn, Variables::new())
            }
            None => Next::cite(None, self.dispatch_turn, Variables::new()),
        }
    }
}

impl Player<'_, '_> {
    /// Returns the status that the run ends with.
    fn play(&mut self, start: Start) -> Result<String, String> {
        let (mut next, mut crew) = (Next::Start(start), Crew::default());
        loop {
            let (workflow, worker) = (&self.workflow.name, next.worker());
            let mut answer = self.server.call(|change, cursor| next.make(change, workflow, cursor))?;
            self.note_commands();
            if answer.awaits_command {
                self.server.finish_command(&mut self.acts)?;
                next = Next::CarryOn(worker);
                continue;
            }
            let branch = self.server.branch_of(worker.as_deref());
            if let Some(form) = answer.form.take() {
                let option = self.acts.option(&branch, &form)?;
                self.note(
                    &worker,
                    None,
                    TurnKind::Form { checkpoint: form.checkpoint.clone(), option: option.clone() },
                    answer,
                );
                self.server.fill_in(&form, &option)?;
                next = Next::CarryOn(worker);
                continue;
            }
            let number = answer.meta["turn"]["number"].as_u64();
            let mut kind = TurnKind::deserialize(&answer.meta["turn"]).map_err(|error| error.to_string())?;
            self.obstacle = self.obstacle_in(kind.steps());
            let then = match &mut kind {
                _ if self.obstacle.is_some() => Err(String::new()),
                TurnKind::Work { steps, expects, material, outputs } => {
                    self.fetched = self.fetch(&worker, material)?;
                    self.acts.outputs(&branch, steps, expects).map(|reported| {
                        outputs.clone_from(&reported);
                        Next::cite(worker.clone(), number, reported)
                    })
                }
                TurnKind::Ask { option: taken, .. } => {
                    let question = self.server.question()?;
                    self.acts.option(&branch, &question).map(|option| {
                        *taken = Some(option.clone());
                        let (turn, note) = (TurnNumber(number.unwrap_or(0)), note_for(&question, &option));
                        Next::Answer(AnswerCheckpoint { turn, option, note, cursor: None })
                    })
                }
                TurnKind::Dispatch { workers, .. } => {
                    (crew.dispatch_turn, crew.waiting) = (number, workers.clone().into());
                    Ok(crew.next_call())
                }
                TurnKind::Stop | TurnKind::Form { .. } | TurnKind::Command { .. } => {
                    crew.stop_turns.extend(worker.clone().zip(number));
                    Ok(crew.next_call())
                }
                TurnKind::Done { status } => {
                    let status = status.clone();
                    self.note(&worker, number, kind, answer);
                    return Ok(status);
                }
            };
            self.note(&worker, number, kind, answer);
            next = then?;
        }
    }

    fn obstacle_in(&self, ids: &[String]) -> Option<String> {
        let own = self.workflow.find_activity(&self.server.activity())?.all_steps();
        let steps = own.into_iter().chain(&self.workflow.after_activity);
        steps.filter(|step| ids.contains(&step.id)).find_map(omissions::obstacle)
    }

    fn fetch(&mut self, worker: &Option<String>, ids: &[String]) -> Result<Vec<String>, String> {
        if ids.is_empty() || !self.setup.reads_material {
            return Ok(Vec::new());
        }
        let request =
            FetchMaterial { agent: worker.clone(), ids: ids.to_vec(), whole: true, ..FetchMaterial::default() };
        Ok(self
            .server
            .call(|change, cursor| guided::fetch_material(change, &FetchMaterial { cursor, ..request.clone() }))?
            .pages)
    }

    /// Takes them from the records, since one that lacks a value for its `env` fails without being waited for.
    fn note_commands(&mut self) {
        let records = &self.server.records;
        for (place, record) in records.iter().enumerate().skip(self.records_read) {
            self.visits += usize::from(matches!(record.history(), Some(History::ActivityEntered)));
            let Event::Machine(MachineEvent::Found(Finding::Command(finding))) = &record.event else { continue };
            let next = records.get(place + 1).map(|next| &next.event);
            let is_only_begun = matches!(next, Some(Event::Machine(MachineEvent::Leased(_))));
            if is_only_begun {
                continue;
            }
            self.turns.push(Turn {
                number: None,
                reader: COMMAND_RUNNER.to_owned(),
                activity: finding.activity.clone(),
                visit: self.visits,
                kind: TurnKind::Command {
                    step: finding.step.clone(),
                    command: finding.text.clone(),
                    ok: finding.is_ok,
                    result: finding.verdict.clone(),
                },
                chars: 0,
                calls: 0,
                text: Vec::new(),
                material_text: Vec::new(),
            });
        }
        self.records_read = records.len();
    }

    fn note(&mut self, worker: &Option<String>, number: Option<u64>, kind: TurnKind, answer: Answer) {
        let (activity, visit) = match (&kind, self.turns.last()) {
            // By the time that a worker is told to stop, the run may be in the next activity.
            (TurnKind::Stop, Some(last)) => (last.activity.clone(), last.visit),
            _ => (self.server.activity(), self.visits),
        };
        self.turns.push(Turn {
            number,
            reader: worker.as_deref().unwrap_or(COORDINATOR).to_owned(),
            activity,
            visit,
            kind,
            chars: answer.pages.iter().map(|page| chars(page)).sum(),
            calls: answer.pages.len() as u64,
            text: answer.pages,
            material_text: std::mem::take(&mut self.fetched),
        });
    }
}

/// The activities that were entered, less the steps of a short workflow that were passed over.
fn path(records: &[Record]) -> Vec<String> {
    let mut path = Vec::new();
    for record in records {
        match record.event {
            Event::History(History::ActivityEntered) => path.extend(record.activity.clone()),
            Event::Machine(MachineEvent::Found(Finding::PassedOver(_))) => drop(path.pop()),
            _ => {}
        }
    }
    path
}
