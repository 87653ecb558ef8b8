//! Schedules of branches. Workers report in any order, get lost and come back late, while processes crash.
//!
//! Whatever happens, a run must do the steps of a plain interpreter, none twice, and end with its variables.

mod crew;
mod workflow;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use serde_json::{Value, json};
use workflow_corpus::Sources;
use workflow_engine::jobs::{Ending, Outcome};
use workflow_service::definitions::Version;
use workflow_service::{Claim, Failure, Service};
use workflow_store::runs::Blame;

use crate::call::tags_in;
use crate::fleet::{Fleet, call_tool};
use crate::weather::{Dice, Tally, Weather};
use crew::{COORDINATOR, Crew};
use workflow::{Expected, Workflow, goes_well};

const PROCESSES: usize = 3;
const STORM_MOVES: usize = 80;
const CALM_MOVES: usize = 5000;

struct Schedule {
    fleet: Fleet,
    run: String,
    expected: Expected,
    /// Never held during a call, within which another may begin.
    stage: Mutex<Stage>,
}

struct Stage {
    dice: Dice,
    crew: Crew,
    /// Those not in a call. `None` has died, or has yet to start.
    free_processes: Vec<Option<Service>>,
    /// The tags of the steps that were handed out, asked or run.
    reached: BTreeSet<String>,
    /// Those whose report or answer the server has acknowledged.
    acknowledged: BTreeSet<String>,
    verdict: Result<(), String>,
}

pub(crate) fn play(seed: u64) -> Result<Tally, String> {
    let mut rng = Rng::with_seed(seed);
    let (weather, workflow) = (Weather::draw(&mut rng), Workflow::generate(&mut rng));
    let definitions = Version::of(Sources::from_iter([("main.yaml", workflow.file())]));
    let fleet = Fleet::new(Dice::new(rng.fork(), Weather::default()), definitions);
    fleet.host.state().allowed.insert("test".to_owned());
    let delegate = [None, None, Some(true), Some(false)][rng.usize(0..4)];
    let first = fleet.call_in_new_process(("start_run", json!({ "workflow": "main", "delegate": delegate })));
    let mut stage = Stage {
        dice: Dice::new(rng.fork(), weather),
        crew: Crew::default(),
        free_processes: (0..PROCESSES).map(|_| None).collect(),
        reached: tags_in(&first.text()).collect(),
        acknowledged: BTreeSet::new(),
        verdict: Ok(()),
    };
    stage.crew.hear(COORDINATOR, &first.meta["turn"], tags_in(&first.text()).collect(), &mut stage.dice);
    let run = first.meta["turn"]["run"].as_str().unwrap().to_owned();
    let schedule = Arc::new(Schedule { fleet, run, expected: workflow.interpret(), stage: Mutex::new(stage) });
    let (weak, outside) = (Arc::downgrade(&schedule), &schedule.fleet.outside);
    assert!(outside.overlap.set(Box::new(move || weak.upgrade().unwrap().make_move())).is_ok());

    outside.state().dice.weather = weather;
    for _ in 0..STORM_MOVES {
        if schedule.stage().crew.has_finished() {
            break;
        }
        outside.state().maybe_move_clock();
        schedule.make_move();
    }
    schedule.calm().and_then(|()| schedule.audit()).map_err(|fault| format!("{fault}\n{}", workflow.file()))?;
    let mut tally = std::mem::take(&mut schedule.stage().dice.tally);
    tally.append(&mut outside.state().dice.tally);
    Ok(tally)
}

impl Schedule {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap()
    }

    fn calm(&self) -> Result<(), String> {
        self.fleet.outside.state().dice.weather = Weather::default();
        self.stage().dice.weather = Weather::default();
        for _ in 0..CALM_MOVES {
            self.stage().verdict.clone()?;
            if self.stage().crew.has_finished() {
                return Ok(());
            }
            self.make_move();
        }
        Err(format!("the run did not end, although nothing more went wrong: {}", self.status()))
    }

    fn status(&self) -> Value {
        let reply = self.fleet.call_in_new_process(("run_status", json!({ "run": self.run })));
        serde_json::from_str(&reply.text()).unwrap()
    }

    fn audit(&self) -> Result<(), String> {
        let (status, stage) = (self.status(), self.stage());
        if status["status"] != "completed" {
            return Err(format!("the run did not complete: {status}"));
        }
        if let Some(tag) = self.expected.tags.symmetric_difference(&stage.reached).next() {
            return Err(format!("only one of the run and the interpreter came to «{tag}»"));
        }
        for (name, expected) in &self.expected.variables {
            let actual = &status["variables"][name];
            let is_same = match expected.as_object() {
                Some(members) => members.iter().all(|(member, value)| actual[member] == *value),
                None => actual == expected,
            };
            if !is_same {
                return Err(format!("`{name}` is {actual}, and the interpreter has {expected}"));
            }
        }
        Ok(())
    }

    /// One process does one thing, if any is free.
    fn make_move(&self) {
        let (service, runs_a_job) = {
            let Stage { free_processes, dice, .. } = &mut *self.stage();
            if free_processes.is_empty() {
                return;
            }
            (free_processes.swap_remove(dice.rng.usize(0..free_processes.len())), dice.chance(150))
        };
        let service = service.unwrap_or_else(|| self.fleet.start_process());
        let survived = self.fleet.attempt(|| if runs_a_job { self.run_job(&service) } else { self.serve(&service) });
        let mut stage = self.stage();
        match survived {
            Ok(survived) => stage.free_processes.push(survived.then_some(service)),
            Err(fault) => stage.verdict = Err(fault),
        }
    }

    fn run_job(&self, service: &Service) -> Result<(), Failure> {
        let Claim::Taken(job) = service.claim_job(&self.run)? else { return Ok(()) };
        let tag = job.order.env.iter().flat_map(|(_, value)| tags_in(value)).next().expect("a command has a tag");
        let outcome = Outcome::silent(Ending::Exited(i32::from(!goes_well(&tag))));
        self.stage().dice.count("command run");
        self.stage().reached.insert(tag);
        service.finish_job(&job, &outcome).map(drop)
    }

    fn serve(&self, service: &Service) -> Result<(), Failure> {
        let (next, done_before) = {
            let Stage { crew, dice, acknowledged, .. } = &mut *self.stage();
            (crew.next_call(&self.run, dice), acknowledged.clone())
        };
        let Some((name, call)) = next else { return Ok(()) };
        let is_report = call.1.get("outputs").is_some() || call.0 == "answer_checkpoint";
        let result = Failure::catch(|| call_tool(service, call));

        let Stage { crew, dice, reached, acknowledged, verdict, .. } = &mut *self.stage();
        let agent = crew.agents.get_mut(&name).unwrap();
        agent.is_calling = false;
        match result {
            Ok(reply) => {
                let tags: Vec<_> = tags_in(&reply.text()).collect();
                if let Some(tag) = tags.iter().find(|tag| done_before.contains(*tag) && !crew.has_gone_back) {
                    *verdict = Err(format!("«{tag}» was handed out again, after it was acknowledged"));
                }
                reached.extend(tags.iter().cloned());
                acknowledged.extend(agent.tags.iter().filter(|_| is_report).cloned());
                if !dice.happens("reply lost", dice.weather.lost_reply) {
                    crew.hear(&name, &reply.meta["turn"], tags, dice);
                }
            }
            Err(failure) if failure.blame() != Blame::Caller => return Err(failure),
            Err(refusal) if refusal.to_string().contains("retired") => {
                dice.count("retired worker refused");
                agent.has_returned = true;
            }
            Err(refusal) => *verdict = Err(format!("a call that its turn asked for was refused: {refusal}")),
        }
        Ok(())
    }
}
