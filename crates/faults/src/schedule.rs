//! One schedule: a storm of faults, a calm in which every run must end, and an audit by a new process.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use workflow_service::Failure;
use workflow_store::runs::Blame;

use crate::call::{Act, Handle, Outcome, Request, Response, Shown};
use crate::cast::{Actor, Cast};
use crate::oracle::{Event, Oracle};
use crate::outside::{MemoryFolders, Outside, Visit};
use crate::process::{Client, Files, Process};
use crate::weather::{Dice, Tally, Weather};
use crate::workflow::Corpus;

const PROCESSES: usize = 3;
const STORM_MOVES: usize = 50;
/// Enough calls for the journal to take a snapshot.
const LONG_STORM_MOVES: usize = 400;
const CALM_MOVES: usize = 3000;

pub(crate) struct Played {
    pub(crate) verdict: Result<(), String>,
    pub(crate) tally: Tally,
    /// Every call, if that was asked for.
    pub(crate) log: Vec<String>,
}

struct Schedule {
    corpus: Arc<Corpus>,
    outside: Arc<Outside>,
    files: Arc<Files>,
    client: Client,
    /// Never held during a call, within which another may begin.
    stage: Mutex<Stage>,
}

struct Stage {
    cast: Cast,
    /// Those not in a call. `None` has crashed, or has yet to start.
    free_processes: Vec<Option<Process>>,
    oracle: Oracle,
    /// What the oracle has yet to hear, each with its moment.
    unchecked: Vec<(u64, Event)>,
    verdict: Result<(), String>,
    log: Option<Vec<String>>,
}

pub(crate) fn play(seed: u64, corpus: &Arc<Corpus>, is_logged: bool) -> Played {
    let mut rng = Rng::with_seed(seed);
    let weather = Weather::draw(&mut rng);
    let schedule = Arc::new(Schedule {
        corpus: corpus.clone(),
        outside: Arc::new(Outside::new(Dice::new(rng.fork(), weather))),
        files: Arc::new(Files { versions: corpus.versions.clone(), current: AtomicUsize::new(0) }),
        client: Client {
            page_bytes: if rng.u32(0..5) == 0 { 600 } else { 0 },
            form_millis: rng.bool().then_some(50_000),
        },
        stage: Mutex::new(Stage {
            cast: Cast::new(Dice::new(rng.fork(), weather)),
            free_processes: (0..PROCESSES).map(|_| None).collect(),
            oracle: Oracle::new(),
            unchecked: Vec::new(),
            verdict: Ok(()),
            log: is_logged.then(Vec::new),
        }),
    });
    let weak = Arc::downgrade(&schedule);
    let overlap = move || weak.upgrade().expect("only a schedule makes calls").make_move();
    assert!(schedule.outside.overlap.set(Box::new(overlap)).is_ok());

    let verdict = schedule.storm(&mut rng).and_then(|()| schedule.calm()).and_then(|()| schedule.audit(&mut rng));
    let mut stage = schedule.stage();
    let mut tally = std::mem::take(&mut stage.cast.choices.dice.tally);
    tally.append(&mut schedule.outside.state().dice.tally);
    Played { verdict, tally, log: stage.log.take().unwrap_or_default() }
}

impl Schedule {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap()
    }

    fn storm(&self, rng: &mut Rng) -> Result<(), String> {
        let is_long = rng.u32(0..200) == 0;
        let edit_at = rng.usize(0..STORM_MOVES / 2);
        for count in 0..if is_long { LONG_STORM_MOVES } else { STORM_MOVES } {
            // The person may still come back to a run that has ended.
            if self.stage().cast.has_finished() && !is_long && rng.u32(0..4) == 0 {
                break;
            }
            if count == edit_at {
                self.files.current.store(1, Ordering::Relaxed);
            }
            self.outside.state().maybe_move_clock();
            MemoryFolders(self.outside.clone()).maybe_tear_pair();
            self.make_move();
            self.consult_oracle()?;
        }
        Ok(())
    }

    fn calm(&self) -> Result<(), String> {
        self.outside.state().dice.weather = Weather::default();
        self.stage().cast.choices.dice.weather = Weather::default();
        for _ in 0..CALM_MOVES {
            if self.stage().cast.has_finished() {
                return Ok(());
            }
            self.make_move();
            self.consult_oracle()?;
        }
        Err("the runs did not end, although nothing more went wrong".to_owned())
    }

    /// A new process has only the journal to go by. One with no journal has only the folders, which are up to date
    /// once a run has ended.
    fn audit(&self, rng: &mut Rng) -> Result<(), String> {
        let runs = self.stage().oracle.runs();
        let statuses = self.read_in_new_process(&runs)?;
        if rng.u32(0..4) == 0 && statuses.iter().all(|status| status != "running") {
            // A call that would write mends a folder that a crash left behind, though the call be refused.
            for run in &runs {
                self.call(Actor::Person, &Request::new(run, None, Act::Abort));
                self.consult_oracle()?;
            }
            self.outside.state().tables = Default::default();
            self.stage().cast.choices.dice.count("journal lost");
            self.read_in_new_process(&runs).map_err(|fault| format!("from the folder alone, {fault}"))?;
        }
        Ok(())
    }

    fn read_in_new_process(&self, runs: &[String]) -> Result<Vec<String>, String> {
        self.stage().free_processes = vec![None];
        let mut statuses = Vec::new();
        for run in runs {
            let outcome = self.call(Actor::Person, &Request::new(run, None, Act::Status));
            self.consult_oracle()?;
            if let Outcome::Done(Response { shown: Shown::Status(status), .. }) = outcome {
                statuses.push(status["status"].as_str().unwrap_or_default().to_owned());
            }
        }
        Ok(statuses)
    }

    /// Someone makes one call, if a process is free.
    fn make_move(&self) {
        let mut stage = self.stage();
        if stage.free_processes.is_empty() {
            return;
        }
        let Some((actor, request)) = stage.cast.next(&self.corpus) else { return };
        drop(stage);
        let outcome = self.call(actor, &request);

        let mut stage = self.stage();
        let dice = &mut stage.cast.choices.dice;
        let is_lost = dice.happens("reply lost", dice.weather.lost_reply);
        if is_lost {
            stage.write(|| format!("{actor:?} did not get that reply"));
        }
        if let Some(event) = stage.cast.hear(actor, &request, (!is_lost).then_some(&outcome)) {
            stage.unchecked.push((self.outside.state().next_moment(), event));
        }
    }

    fn call(&self, actor: Actor, request: &Request) -> Outcome {
        let process = self.take_process();
        self.outside.state().visits.push(Visit::default());
        let result = Failure::catch(|| process.serve(request, self.client));
        let mut visit = self.outside.state().visits.pop().unwrap();
        if visit.moment == 0 {
            visit.moment = self.outside.state().next_moment();
        }

        let mut stage = self.stage();
        stage.free_processes.push((!visit.has_crashed).then_some(process));
        let outcome = match result {
            _ if visit.has_crashed => Outcome::Failed,
            Ok(response) => Outcome::Done(response),
            Err(failure) if failure.blame() == Blame::Caller => Outcome::Refused(failure.to_string()),
            Err(failure) => {
                if !visit.met_error || matches!(failure, Failure::Panicked) || failure.blame() == Blame::Folder {
                    stage.verdict = Err(format!("a call failed for a cause that was not injected: {failure}"));
                }
                Outcome::Failed
            }
        };
        let depth = self.outside.state().visits.len();
        stage.write(|| format!("{}{}", "    ".repeat(depth), describe(actor, request, &outcome, visit)));
        stage.cast.choices.dice.count("call");
        if let Some(what) = achievement(request, &outcome) {
            stage.cast.choices.dice.count(what);
        }
        if visit.has_committed || !matches!(outcome, Outcome::Failed) {
            let version = self.files.current.load(Ordering::Relaxed);
            let event = Event::Call { request: request.clone(), outcome: outcome.clone(), version };
            stage.unchecked.push((visit.moment, event));
        }
        outcome
    }

    fn take_process(&self) -> Process {
        let stage = &mut *self.stage();
        let dice = &mut stage.cast.choices.dice;
        let process = stage.free_processes.swap_remove(dice.rng.usize(0..stage.free_processes.len()));
        process.unwrap_or_else(|| {
            // Compiling takes longer than all the rest, so few processes read their definitions back from the journal.
            let corpora = if dice.happens("cold start", 3) { Arc::default() } else { self.corpus.compiled.clone() };
            Process::start(&self.outside, &self.files, corpora)
        })
    }

    /// Only when no call is under way, since one that is may come before those that have returned.
    fn consult_oracle(&self) -> Result<(), String> {
        let stage = &mut *self.stage();
        stage.verdict.clone()?;
        stage.unchecked.sort_by_key(|(moment, _)| *moment);
        for (moment, event) in stage.unchecked.drain(..) {
            stage.oracle.check(&self.corpus, &event).map_err(|fault| format!("at moment {moment}, {fault}"))?;
        }
        Ok(())
    }
}

impl Stage {
    fn write(&mut self, line: impl FnOnce() -> String) {
        if let Some(log) = &mut self.log {
            log.push(line());
        }
    }
}

fn describe(actor: Actor, request: &Request, outcome: &Outcome, visit: Visit) -> String {
    let came = match outcome {
        Outcome::Done(Response { shown: Shown::Status(status), .. }) => status["status"].to_string(),
        Outcome::Done(response) => format!("{} {:?}", response.run, response.shown),
        Outcome::Refused(message) => format!("refused: {message}"),
        Outcome::Failed => format!("failed: {visit:?}"),
    };
    let worker = request.worker.as_deref().unwrap_or_default();
    let page = if request.cursor.is_some() { " (next page)" } else { "" };
    let form = if request.form.is_some() { " (form)" } else { "" };
    format!("{}: {actor:?} {} {worker} {:?}{page}{form} -> {came}", visit.moment, request.run, request.act)
}

/// The name under which a call is counted, to show that schedules do reach it.
fn achievement(request: &Request, outcome: &Outcome) -> Option<&'static str> {
    let Outcome::Done(response) = outcome else { return None };
    Some(match (&request.act, &response.shown) {
        _ if request.cursor.is_some() => "next page",
        (Act::Answer { .. }, _) if request.form.is_some() => "form answered",
        (Act::Answer { question: Handle::Serial(_), .. }, _) => "answer from the command line",
        (Act::DeclineForm, _) => "form declined",
        (Act::TakeDefault { .. }, _) => "question cited with no answer",
        (Act::Amend { back_to: Some(_), .. }, _) => "amend: back_to",
        (Act::Amend { cancel: true, .. }, _) => "amend: cancel",
        (Act::Amend { .. }, _) => "amend: note",
        (Act::Redo { .. }, _) => "redo",
        (Act::Abort, _) => "abort",
        (Act::Adopt, _) => "adopt",
        (_, Shown::Ending { status }) if status == "completed" => "completed",
        _ => return None,
    })
}
