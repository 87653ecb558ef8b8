//! Where the time and tokens of one Claude Code session went.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::transcript::{Call, Response, Role, Transcript, Usage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Window {
    /// Until the first piece of real work is done
    Startup,
    /// The whole session
    Full,
}

pub struct Settings {
    pub window: Window,
    pub cache_read_price: f64,
    /// A classic session that enters one of these only sets up the real one.
    pub meta_activities: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Profile {
    pub transcript: PathBuf,
    pub window: Window,
    pub minutes: Option<f64>,
    pub user_wait_minutes: f64,
    pub milestones: Vec<Milestone>,
    pub main: Spend,
    pub workers: Vec<Worker>,
    pub total: Spend,
    /// Heaviest first.
    pub tools: Vec<ToolResults>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Milestone {
    pub name: &'static str,
    pub minutes: f64,
}

#[derive(Debug, Serialize)]
pub struct Spend {
    pub responses: usize,
    pub usage: Usage,
    pub weighted_input_tokens: u64,
    /// The sum over lines, which counts most responses several times.
    pub naive_usage: Usage,
}

#[derive(Debug, Serialize)]
pub struct Worker {
    pub id: String,
    pub description: Option<String>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize)]
pub struct ToolResults {
    pub tool: String,
    pub calls: usize,
    pub result_chars: usize,
}

struct WorkerTranscript {
    id: String,
    description: Option<String>,
    dispatched: Option<Timestamp>,
    transcript: Transcript,
}

const FIRST_WORK_DONE: &str = "first_work_done";

impl Profile {
    pub fn of(path: &Path, settings: &Settings) -> Result<Self> {
        let main = Transcript::read(path, Role::Main).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            !main.responses.is_empty(),
            "{} holds no model responses. Is it a Claude Code transcript?",
            path.display()
        );
        let mut warnings = Vec::from_iter(bad_lines(path, &main));
        let mut workers = read_workers(path, &main, &mut warnings);

        let milestones = milestones(&main.calls, &settings.meta_activities);
        let first_work_done = milestones.iter().find(|(name, _)| *name == FIRST_WORK_DONE).map(|(_, at)| *at);
        let end = first_work_done.filter(|_| settings.window == Window::Startup);
        if settings.window == Window::Startup && end.is_none() {
            warnings.push("no work was reported done, so the start-up window is the whole session".to_owned());
        }
        let is_inside = |at: Option<Timestamp>| end.is_none() || at <= end;
        workers.retain(|worker| is_inside(worker.dispatched));
        let own_responses = || main.responses.iter().filter(|response| is_inside(response.at));
        let own_calls = || main.calls.iter().filter(|call| is_inside(call.at));
        let questions = own_calls().filter(|call| call.tool == "AskUserQuestion");
        let price = settings.cache_read_price;
        Ok(Self {
            transcript: path.to_owned(),
            window: settings.window,
            minutes: minutes(main.started, end.or(main.ended)),
            user_wait_minutes: questions.filter_map(|call| minutes(call.at, call.answered_at)).fold(0.0, |a, b| a + b),
            milestones: milestones
                .into_iter()
                .filter_map(|(name, at)| Some(Milestone { name, minutes: minutes(main.started, Some(at))? }))
                .collect(),
            main: Spend::of(own_responses(), price),
            total: Spend::of(own_responses().chain(workers.iter().flat_map(|each| &each.transcript.responses)), price),
            tools: tool_results(own_calls().chain(workers.iter().flat_map(|each| &each.transcript.calls))),
            workers: workers
                .into_iter()
                .map(|WorkerTranscript { id, description, transcript, .. }| Worker {
                    id,
                    description,
                    spend: Spend::of(transcript.responses.iter(), price),
                })
                .collect(),
            warnings,
        })
    }
}

impl Spend {
    fn of<'a>(responses: impl Iterator<Item = &'a Response>, cache_read_price: f64) -> Self {
        let responses: Vec<_> = responses.collect();
        let usage: Usage = responses.iter().copied().sum();
        Self {
            responses: responses.len(),
            usage,
            weighted_input_tokens: usage.weighted_input(cache_read_price),
            naive_usage: responses.iter().map(|response| response.naive).sum(),
        }
    }
}

/// In the order of their dispatch.
fn read_workers(path: &Path, main: &Transcript, warnings: &mut Vec<String>) -> Vec<WorkerTranscript> {
    let folder = path.with_extension("").join("subagents");
    let listed = fs::read_dir(&folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let had_workers = main.skipped_sidechain_lines > 0 || main.calls.iter().any(is_dispatch);
    let files = listed.unwrap_or_else(|error| {
        warnings
            .extend(had_workers.then(|| format!("workers are not counted: cannot read {}: {error}", folder.display())));
        Vec::new()
    });
    let mut workers = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")) {
        let transcript = match Transcript::read(file, Role::Worker) {
            Ok(transcript) => transcript,
            Err(error) => {
                warnings.push(format!("a worker is not counted: cannot read {}: {error}", file.display()));
                continue;
            }
        };
        warnings.extend(bad_lines(file, &transcript));
        let meta = fs::read(file.with_extension("meta.json")).ok();
        let meta: Value = meta.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let dispatch = main.calls.iter().find(|call| meta["toolUseId"] == call.id);
        workers.push(WorkerTranscript {
            id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            description: meta["description"].as_str().map(str::to_owned),
            dispatched: dispatch.and_then(|call| call.at).or(transcript.started),
            transcript,
        });
    }
    workers.sort_by_key(|worker| (worker.dispatched, worker.id.clone()));
    workers
}

fn bad_lines(path: &Path, transcript: &Transcript) -> Option<String> {
    let count = transcript.bad_lines;
    (count > 0).then(|| format!("unreadable lines skipped in {}: {count}", path.display()))
}

fn is_dispatch(call: &Call) -> bool {
    matches!(call.tool.as_str(), "Agent" | "Task")
}

/// Those that were reached, earliest first.
fn milestones(calls: &[Call], meta_activities: &[String]) -> Vec<(&'static str, Timestamp)> {
    let of = |tool: &'static str| calls.iter().filter(move |call| call.tool == tool);
    let session = |call: &Call| call.input["session_index"].as_str().map(str::to_owned);
    let enters_meta = |call: &&Call| meta_activities.iter().any(|id| call.input["activity_id"] == *id);
    let meta_sessions: Vec<_> = of("next_activity").filter(enters_meta).map(session).collect();
    let first_activity = of("next_activity").find(|call| !meta_sessions.contains(&session(call)));
    let second_activity = of("next_activity").filter(|call| Some(session(call)) == first_activity.map(session)).nth(1);
    let first_report = of("advance").find(|call| !call.input["turn"].is_null());

    let firsts = ["start_session", "start_run", "advance", "present_checkpoint", "answer_checkpoint"];
    let reached = firsts.map(|tool| (tool, of(tool).next())).into_iter().chain([
        ("first_worker", calls.iter().find(|call| is_dispatch(call))),
        ("first_activity", first_activity),
        (FIRST_WORK_DONE, second_activity.into_iter().chain(first_report).min_by_key(|call| call.at)),
    ]);
    let mut reached: Vec<_> = reached.filter_map(|(name, call)| Some((name, call?.at?))).collect();
    reached.sort_by_key(|(_, at)| *at);
    reached
}

fn tool_results<'a>(calls: impl Iterator<Item = &'a Call>) -> Vec<ToolResults> {
    let mut by_tool = BTreeMap::new();
    for call in calls {
        let new = || ToolResults { tool: call.tool.clone(), calls: 0, result_chars: 0 };
        let results = by_tool.entry(&call.tool).or_insert_with(new);
        results.calls += 1;
        results.result_chars += call.result_chars;
    }
    let mut tools: Vec<_> = by_tool.into_values().collect();
    tools.sort_by_key(|results| std::cmp::Reverse(results.result_chars));
    tools
}

fn minutes(from: Option<Timestamp>, to: Option<Timestamp>) -> Option<f64> {
    Some(to?.duration_since(from?).as_secs_f64() / 60.0)
}
