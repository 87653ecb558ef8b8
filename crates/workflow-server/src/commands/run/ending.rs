//! What `run` says last: how the run stands, what changed, what was checked, what it cost, and how to go on.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;
use workflow_engine::duration_text;
use workflow_engine::questions::Question;
use workflow_insight::report::{Cost, Report};
use workflow_launcher::{Halt, Stop, Trouble};
use workflow_service::Service;

use super::agent::Agent;
use super::opening::Worktree;

/// Its JSON is the last line of `run --json`.
#[derive(Debug, Serialize)]
#[serde(tag = "event", rename = "ended")]
pub(super) struct Ending {
    run: String,
    /// The run's own if it has ended, else `waiting` or `stopped`.
    pub(super) status: &'static str,
    reason: Option<String>,
    /// What went wrong with the client or the server, and what to do about it.
    pub(super) error: Option<String>,
    question: Option<Question>,
    messages: Vec<String>,
    evidence: Vec<String>,
    ms: Option<u64>,
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    documents: Option<PathBuf>,
    worktree: Option<Worktree>,
    resume: Option<String>,
    #[serde(skip)]
    cost: Option<Cost>,
}

impl Ending {
    /// With the journal away, it says only what it knows.
    pub(super) fn of(
        service: &Service,
        run: &str,
        stop: &Stop,
        agent: &Agent,
        worktree: Option<Worktree>,
        resume: String,
    ) -> Self {
        let facts = service.status(run).unwrap_or_default();
        let texts =
            |name: &str| facts[name].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned);
        let stored = service.runs().and_then(|runs| runs.view_with_records(run)).ok();
        let report = stored.as_ref().map(|(whole, records)| Report::of(whole, records, run, service.now()));
        let (status, reason) = match stop {
            Stop::Ended(status) => (status.name(), facts["failure"].as_str().map(str::to_owned)),
            Stop::Waiting(question) => ("waiting", Some(format!("`{}` needs an answer.", question.checkpoint))),
            Stop::Halted(halt) => ("stopped", Some(reason_of(halt, agent))),
        };
        let has_ended = matches!(stop, Stop::Ended(_));
        Self {
            run: run.to_owned(),
            status,
            reason,
            error: match stop {
                Stop::Halted(Halt::Trouble(trouble)) => Some(account_of(trouble, agent)),
                Stop::Halted(Halt::Fault(fault)) => Some(fault.to_string()),
                _ => None,
            },
            question: if let Stop::Waiting(question) = stop { Some((**question).clone()) } else { None },
            messages: texts("messages").filter(|_| has_ended).chain(agent.remark_on_models()).collect(),
            evidence: texts("evidence").collect(),
            ms: report.as_ref().map(|report| report.elapsed_ms),
            tokens: report.as_ref().and_then(|report| Some(report.total.usage.as_ref()?.total())),
            cost_usd: report.as_ref().and_then(|report| report.total.cost_usd),
            documents: stored.map(|(whole, _)| service.real_folder(&whole)),
            worktree,
            resume: (!has_ended).then_some(resume),
            cost: report.map(|report| report.total),
        }
    }

    pub(super) fn headline(&self) -> String {
        let verb = match self.status {
            "waiting" => "is waiting",
            "aborted" => "was aborted",
            status => status,
        };
        let reason = self.reason.as_ref().map_or(".".to_owned(), |reason| format!(": {reason}"));
        format!("Run {} {verb}{reason}", self.run)
    }

    pub(super) fn findings(&self) -> Vec<String> {
        let mut lines = self.messages.clone();
        // The question has just been printed with it.
        lines.extend(self.evidence.iter().filter(|_| self.question.is_none()).map(|line| format!("* {line}")));
        lines
    }

    pub(super) fn facts(&self) -> Vec<String> {
        let price = |cost: &Cost| cost.cost_usd.map(|_| format!(", {}", cost.price_text())).unwrap_or_default();
        let worktree = |Worktree { path, branch }: &Worktree| {
            format!(
                "{}{}",
                path.display(),
                branch.as_ref().map(|name| format!(", on branch {name}")).unwrap_or_default()
            )
        };
        let facts = [
            ("Time", self.ms.map(duration_text)),
            ("Tokens", self.cost.as_ref().map(|cost| cost.tokens_text() + &price(cost))),
            ("Documents", self.documents.as_ref().map(|folder| folder.display().to_string())),
            ("Worktree", self.worktree.as_ref().map(worktree)),
            ("To answer", self.question.as_ref().map(Question::answer_command)),
            ("To go on", self.resume.clone()),
        ];
        facts.into_iter().filter_map(|(name, value)| Some(format!("{name:<10} {}", value?))).collect()
    }
}

fn reason_of(halt: &Halt, agent: &Agent) -> String {
    match halt {
        Halt::Interrupted => "it was interrupted.".to_owned(),
        Halt::TokenLimit => "it reached --max-tokens.".to_owned(),
        Halt::TimeLimit => "it reached --max-minutes.".to_owned(),
        Halt::Trouble(trouble) => format!("{} {}.", agent.name(), trouble.what),
        Halt::Fault(_) => "the server could not go on.".to_owned(),
    }
}

fn account_of(trouble: &Trouble, agent: &Agent) -> String {
    let mut lines = vec![format!("for worker {}, {} {}.", trouble.agent, agent.name(), trouble.what)];
    if !trouble.last_words.is_empty() {
        lines[0] += " Its last words:";
        lines.extend(trouble.last_words.iter().map(|line| format!("  > {line}")));
    }
    lines.push(agent.advice(trouble));
    lines.extend(trouble.log.iter().map(|log| format!("All that it printed is in {}", log.display())));
    lines.join("\n")
}
