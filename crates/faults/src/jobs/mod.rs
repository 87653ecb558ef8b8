//! Schedules of commands. Processes claim jobs, renew their leases, hand in outcomes and die, in any order.

mod agent;
mod ledger;

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use fastrand::Rng;
use serde_json::{Value, json};
use workflow_engine::Decider;
use workflow_engine::jobs::{Ending, LEASE_MILLIS, Outcome};
use workflow_engine::person::Asked;
use workflow_engine::questions::Decision;
use workflow_service::{Claim, ClaimedJob, Failure, Service};
use workflow_store::runs::Blame;

use crate::fleet::{Fleet, call_tool};
use crate::weather::{Dice, Tally, Weather};
use agent::Agent;
use ledger::Ledger;

const PROCESSES: usize = 3;
const STORM_MOVES: usize = 80;
const CALM_MOVES: usize = 3000;

struct Schedule {
    fleet: Fleet,
    /// Never held during a call, within which another may begin.
    stage: Mutex<Stage>,
}

struct Stage {
    dice: Dice,
    ledger: Ledger,
    agent: Agent,
    /// Those not in a call. `None` has died, or has yet to start.
    free_processes: Vec<Option<Process>>,
    /// Each execution that a living process has under way, and how often the run had been sent back when it began.
    under_way: Vec<(Weak<()>, u32)>,
    verdict: Result<(), String>,
}

struct Process {
    service: Service,
    /// It dies with its process.
    running: Option<Running>,
}

struct Running {
    job: ClaimedJob,
    execution: usize,
    /// `None` once the command has ended, though its outcome may not be in.
    under_way: Option<Arc<()>>,
}

pub(crate) fn play(seed: u64) -> Result<Tally, String> {
    let mut rng = Rng::with_seed(seed);
    let (weather, ledger) = (Weather::draw(&mut rng), Ledger::generate(&mut rng));
    let schedule = Arc::new(Schedule {
        fleet: Fleet::new(Dice::new(rng.fork(), Weather::default()), ledger.definitions()),
        stage: Mutex::new(Stage {
            dice: Dice::new(rng.fork(), weather),
            ledger,
            agent: Agent::default(),
            free_processes: (0..PROCESSES).map(|_| None).collect(),
            under_way: Vec::new(),
            verdict: Ok(()),
        }),
    });
    let weak = Arc::downgrade(&schedule);
    assert!(schedule.fleet.outside.overlap.set(Box::new(move || weak.upgrade().unwrap().make_move())).is_ok());
    schedule.fleet.host.state().is_spread = schedule.stage().dice.happens("machines apart", 300);

    let first = schedule.fleet.call_in_new_process(("start_run", json!({ "workflow": "main" })));
    schedule.stage().agent.turn = first.meta["turn"].clone();
    schedule.fleet.outside.state().dice.weather = weather;
    for _ in 0..STORM_MOVES {
        schedule.fleet.outside.state().maybe_move_clock();
        schedule.make_move();
    }
    schedule.calm()?;
    schedule.audit()?;
    let mut tally = std::mem::take(&mut schedule.stage().dice.tally);
    tally.append(&mut schedule.fleet.outside.state().dice.tally);
    Ok(tally)
}

impl Schedule {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap()
    }

    fn run(&self) -> String {
        self.stage().agent.turn["run"].as_str().unwrap().to_owned()
    }

    fn calm(&self) -> Result<(), String> {
        self.fleet.outside.state().dice.weather = Weather::default();
        self.stage().dice.weather = Weather::default();
        for _ in 0..CALM_MOVES {
            let stage = self.stage();
            stage.verdict.clone()?;
            if stage.agent.turn["kind"] == "done" && stage.agent.unanswered.is_none() {
                return Ok(());
            }
            drop(stage);
            // The lease of a process that died on another machine has to run out.
            self.fleet.outside.state().let_time_pass(LEASE_MILLIS / 10);
            self.make_move();
        }
        Err(format!("the run did not end, although nothing more went wrong: {}", self.stage().agent.turn))
    }

    fn audit(&self) -> Result<(), String> {
        let reply = self.fleet.call_in_new_process(("run_status", json!({ "run": self.run() })));
        let status: Value = serde_json::from_str(&reply.text()).unwrap();
        let stage = &mut *self.stage();
        stage.dice.count(if status["status"] == "completed" { "completed" } else { "failed" });
        stage.ledger.judge(&status)
    }

    /// One process does one thing, if any is free.
    fn make_move(&self) {
        let (process, choice) = {
            let stage = &mut *self.stage();
            if stage.free_processes.is_empty() {
                return;
            }
            let process = stage.free_processes.swap_remove(stage.dice.rng.usize(0..stage.free_processes.len()));
            let is_running = process.as_ref().is_some_and(|process| process.running.is_some());
            if is_running && stage.dice.happens("killed during a command", stage.dice.weather.lost_worker) {
                return stage.free_processes.push(None);
            }
            (process, stage.dice.rng.u32(0..10))
        };
        let mut process = process.unwrap_or_else(|| Process { service: self.fleet.start_process(), running: None });
        let survived = self.fleet.attempt(|| match choice {
            0..=3 => self.serve_agent(&process.service),
            4 => self.serve_person(&process.service),
            5 | 6 if process.running.is_some() => self.renew(&mut process),
            _ if process.running.is_some() => self.finish(&mut process),
            _ => self.claim(&mut process),
        });
        let mut stage = self.stage();
        match survived {
            Ok(survived) => stage.free_processes.push(survived.then_some(process)),
            Err(fault) => stage.verdict = Err(fault),
        }
    }

    fn serve_agent(&self, service: &Service) -> Result<(), Failure> {
        let call = {
            let Stage { agent, dice, ledger, .. } = &mut *self.stage();
            if std::mem::replace(&mut agent.is_calling, true) {
                return Ok(());
            }
            agent.next_call(dice, ledger, &self.fleet.host)
        };
        let result = Failure::catch(|| call_tool(service, call));
        let Stage { agent, dice, .. } = &mut *self.stage();
        agent.is_calling = false;
        match result {
            _ if dice.happens("reply lost", dice.weather.lost_reply) => {}
            Ok(reply) => (agent.turn, agent.unanswered) = (reply.meta["turn"].clone(), None),
            Err(failure) if failure.blame() == Blame::Caller => agent.unanswered = None,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn serve_person(&self, service: &Service) -> Result<(), Failure> {
        if self.stage().agent.turn["checkpoint"] != "allow-commands" {
            return Ok(());
        }
        self.stage().ledger.is_allowed = true;
        service.answer(&self.run(), Asked::Open, &Decision::new("allow", Decider::User)).map(drop)
    }

    fn claim(&self, process: &mut Process) -> Result<(), Failure> {
        let returns = self.stage().agent.settled_returns();
        let job = match process.service.claim_job(&self.run())? {
            Claim::Taken(job) => *job,
            Claim::Held => {
                self.stage().dice.count("job held by another");
                return Ok(());
            }
            Claim::Over => return Ok(()),
        };
        let stage = &mut *self.stage();
        // Apart, a lease can lapse under a living process. After a return, the old execution takes a moment to stop.
        let is_rival = |(alive, since): &(Weak<()>, u32)| alive.strong_count() > 0 && *since == stage.agent.returns;
        if stage.under_way.iter().any(is_rival) && !self.fleet.host.state().is_spread {
            stage.verdict = Err(format!("`{}` was started while another command was running", job.order.step));
        }
        match stage.ledger.start(&job.order.step) {
            Ok(execution) => {
                let under_way = Arc::new(());
                stage.under_way.push((Arc::downgrade(&under_way), returns));
                process.running = Some(Running { job, execution, under_way: Some(under_way) });
            }
            Err(fault) => stage.verdict = Err(fault),
        }
        Ok(())
    }

    fn renew(&self, process: &mut Process) -> Result<(), Failure> {
        let job = &process.running.as_ref().unwrap().job;
        process.service.renew_lease(job)?;
        if !process.service.is_wanted(job)? {
            self.stage().dice.count("command stopped");
            process.running = None;
        }
        Ok(())
    }

    /// If the outcome cannot be handed in, the process keeps it and tries again.
    fn finish(&self, process: &mut Process) -> Result<(), Failure> {
        let Running { job, execution, under_way } = process.running.as_mut().unwrap();
        *under_way = None;
        let exit_code = {
            let stage = &mut *self.stage();
            stage.ledger.end(*execution, i32::from(stage.dice.chance(300)))
        };
        let outcome = Outcome { output: execution.to_string(), ..Outcome::silent(Ending::Exited(exit_code)) };
        process.service.finish_job(job, &outcome)?;
        process.running = None;
        Ok(())
    }
}
