//! One way that things may have gone, and what each call does to it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::run::{Run, Wait};
use crate::call::{Act, Handle, Outcome, Request, Response, Shown, receipt_name};
use crate::workflow::{Corpus, FLAGS};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct History {
    pub(super) runs: Vec<Run>,
}

impl History {
    pub(super) fn run(&self, index: &str) -> &Run {
        self.runs.iter().find(|run| run.index.as_deref() == Some(index)).expect("a reply has named the run")
    }

    fn run_mut(&mut self, index: &str) -> &mut Run {
        self.runs.iter_mut().find(|run| run.index.as_deref() == Some(index)).expect("a reply has named the run")
    }

    /// Each history that could follow, or why it cannot.
    pub(super) fn after_call(
        self,
        corpus: &Corpus,
        request: &Request,
        outcome: &Outcome,
        version: usize,
    ) -> Vec<Result<Self, String>> {
        let response = match outcome {
            Outcome::Refused(message) => return vec![self.check_refusal(request, message).map(|()| self)],
            Outcome::Done(response) => Some(response),
            Outcome::Failed => None,
        };
        let mut sequels = Vec::new();
        for mut history in self.with_unseen_steps(corpus, &request.act) {
            if response.is_none() || history.is_repeated_amendment(request) {
                sequels.push(Ok(history.clone()));
            }
            let applied = history.apply(corpus, request, response, version);
            sequels.push(applied.map(|()| history));
        }
        let Some(response) = response else { return sequels };
        let see = |mut history: Self| history.see(corpus, response).map(|()| history);
        sequels.into_iter().map(|sequel| sequel.and_then(see)).collect()
    }

    /// The server steps a run on when it likes. That shows only to a call which steers the run or looks inside it.
    fn with_unseen_steps(self, corpus: &Corpus, act: &Act) -> Vec<Self> {
        let is_steering = match act {
            Act::Amend { .. } | Act::Redo { .. } | Act::Abort | Act::Adopt | Act::Status => true,
            Act::Answer { option, .. } => option == "abort",
            _ => false,
        };
        let unsettled =
            |position: &usize| is_steering && matches!(self.runs[*position].wait, Wait::Entering | Wait::Moving);
        let unsettled: Vec<_> = (0..self.runs.len()).filter(unsettled).collect();
        let mut histories = vec![self];
        for position in unsettled {
            let mut settled = histories.clone();
            for history in &mut settled {
                history.runs[position].settle(corpus);
            }
            histories.extend(settled);
        }
        histories
    }

    /// It counts as a resend only until the run has moved, which may have happened unseen.
    fn is_repeated_amendment(&self, request: &Request) -> bool {
        matches!(request.act, Act::Amend { note, .. } if self.run(&request.run).notes.contains(&note))
    }

    /// Nothing may refuse the right call for the present wait. A worker may have been retired, and a form may expire.
    fn check_refusal(&self, request: &Request, message: &str) -> Result<(), String> {
        let handle = match request.act {
            _ if request.cursor.is_some() || request.worker.is_some() || request.form.is_some() => return Ok(()),
            Act::Report { turn, .. } => Handle::Turn(turn),
            Act::Answer { question, .. } => question,
            Act::StartOver | Act::Status | Act::Look => return Err(format!("the run is out of reach: {message}")),
            _ => return Ok(()),
        };
        match self.run(&request.run).handles.contains(&handle) {
            true => Err(format!("a call for {handle:?}, which is current, was refused: {message}")),
            false => Ok(()),
        }
    }

    fn apply(
        &mut self,
        corpus: &Corpus,
        request: &Request,
        response: Option<&Response>,
        version: usize,
    ) -> Result<(), String> {
        if request.cursor.is_some() {
            return Ok(());
        }
        if let Act::Start { mark, parent, delegate } = &request.act {
            return self.start(Run::new(*mark, parent.clone(), *delegate, version), response);
        }
        let run = self.run_mut(&request.run);
        let was_aborted = run.wait == Wait::Ended("aborted");
        let mut has_gone_back = false;
        match &request.act {
            Act::Report { mark, turn, steps, flags, is_blocked } => {
                report(run, corpus, *mark, *turn, steps, (!is_blocked).then_some(flags))?;
            }
            Act::Answer { question, option, note } if run.handles.contains(question) => {
                run.notes.extend(note);
                run.answer(corpus, option)?;
            }
            Act::Answer { question: Handle::Serial(serial), .. } if request.form.is_none() => {
                return Err(format!("a late answer to question {serial} was taken, but {}", run.expected(corpus)));
            }
            Act::TakeDefault { turn } if run.handles.contains(&Handle::Turn(*turn)) => {
                if !run.is_at_soft_gate(corpus) {
                    return Err(format!("turn {turn} was passed with no answer, but {}", run.expected(corpus)));
                }
                run.answer(corpus, "no")?;
            }
            Act::CiteDispatch { .. } => run.dispatches_since_report += 1,
            Act::Amend { note, back_to, cancel } => {
                run.notes.push(*note);
                if let Some(target) = back_to {
                    run.go_back(corpus, target)?;
                    has_gone_back = true;
                } else if *cancel {
                    abort(run)?;
                }
            }
            Act::Redo { activity } => {
                run.go_back(corpus, activity)?;
                has_gone_back = true;
            }
            Act::Abort => abort(run)?,
            Act::Adopt => run.next_version = Some(version),
            _ => {}
        }
        if has_gone_back || (!was_aborted && run.wait == Wait::Ended("aborted")) {
            self.abort_children(&request.run);
        }
        Ok(())
    }

    fn start(&mut self, mut new: Run, response: Option<&Response>) -> Result<(), String> {
        new.index = response.map(|response| response.run.clone());
        let Some(parent) = &new.parent else {
            // A top-level run whose start failed is one that nobody will ask about.
            return if new.index.is_some() { self.add(new) } else { Ok(()) };
        };
        if self.run(parent).wait == Wait::Ended("aborted") {
            return Err(format!("a child was started under {parent}, which is aborted"));
        }
        let is_same_start = |run: &&mut Run| run.mark == new.mark && !run.has_ended() && !run.has_moved();
        let Some(earlier) = self.runs.iter_mut().find(is_same_start) else { return self.add(new) };
        match (&earlier.index, new.index) {
            (Some(first), Some(second)) if *first != second => {
                return Err(format!("a start that was sent again made {second} as well as {first}"));
            }
            (None, index) => earlier.index = index,
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, new: Run) -> Result<(), String> {
        if let Some(index) = new.index.as_ref().filter(|_| self.runs.iter().any(|run| run.index == new.index)) {
            return Err(format!("a new run was given the index {index}, which another has"));
        }
        self.runs.push(new);
        Ok(())
    }

    fn abort_children(&mut self, parent: &str) {
        for child in self.runs.iter_mut().filter(|run| run.parent.as_deref() == Some(parent) && !run.has_ended()) {
            child.move_to(Wait::Ended("aborted"));
        }
    }

    fn see(&mut self, corpus: &Corpus, response: &Response) -> Result<(), String> {
        match &response.shown {
            Shown::Work { turn, steps, .. } => self.run_mut(&response.run).see_work(corpus, *turn, steps),
            Shown::Question { handle, checkpoint } => {
                self.run_mut(&response.run).see_question(corpus, *handle, checkpoint)
            }
            Shown::Ending { status } => {
                let run = self.run_mut(&response.run);
                run.settle(corpus);
                match run.wait {
                    Wait::Ended(ended) if ended == status => Ok(()),
                    _ => Err(format!("the run was called {status}, but {}", run.expected(corpus))),
                }
            }
            Shown::Status(status) => self.check_status(&response.run, status),
            Shown::Nothing | Shown::Dispatch { .. } | Shown::Stop { .. } => Ok(()),
        }
    }

    /// All that was acknowledged is there, and nothing that was refused.
    fn check_status(&self, index: &str, status: &Value) -> Result<(), String> {
        let run = self.run(index);
        let variables = status["variables"].as_object().ok_or("a status has no variables")?;
        let is_reported = |name: &&String| name.starts_with("receipt_") || FLAGS.contains(&name.as_str());
        let found: BTreeSet<_> =
            variables.keys().filter(is_reported).filter(|name| variables[*name] == true).cloned().collect();
        let flags = run.truths.iter().filter(is_reported).cloned();
        let expected: BTreeSet<_> = run.reports.values().copied().map(receipt_name).chain(flags).collect();
        if found != expected {
            return Err(format!("run {index} holds {found:?}, and should hold {expected:?}"));
        }
        let expected = if let Wait::Ended(ended) = run.wait { ended } else { "running" };
        if status["status"] != expected {
            return Err(format!("run {index} is {}, and should be {expected}", status["status"]));
        }
        let found = status["children"].as_array().map_or(0, Vec::len);
        let expected = self.runs.iter().filter(|child| child.parent.as_deref() == Some(index)).count();
        if found != expected {
            return Err(format!("run {index} has {found} children, and should have {expected}"));
        }
        Ok(())
    }
}

/// `flags` is `None` if the agent is blocked.
fn report(
    run: &mut Run,
    corpus: &Corpus,
    mark: u32,
    turn: u64,
    steps: &[String],
    flags: Option<&Vec<(&'static str, bool)>>,
) -> Result<(), String> {
    if run.reports.get(&turn).is_some_and(|taken| *taken != mark) {
        return Err(format!("a second, different report of turn {turn} was acknowledged"));
    }
    // A resend, or a report of work that the run has left behind, changes nothing.
    if !run.handles.contains(&Handle::Turn(turn)) {
        return Ok(());
    }
    run.reports.insert(turn, mark);
    run.dispatches_since_report = 0;
    match flags {
        Some(flags) => run.do_steps(corpus, steps, flags)?,
        None => run.move_to(Wait::Blocked(steps.to_vec())),
    }
    Ok(())
}

fn abort(run: &mut Run) -> Result<(), String> {
    if run.has_ended() {
        return Err("a run that had ended was aborted".to_owned());
    }
    run.move_to(Wait::Ended("aborted"));
    Ok(())
}
