//! `start_run`: a new run, a child run, a return to a run, or the list of what there is.

use serde::Deserialize;
use serde_json::json;
use workflow_corpus::{Corpus, META, REQUEST, Workflow};
use workflow_delivery::Cursor;
use workflow_engine::guided::{self, Start};
use workflow_engine::questions::Question;
use workflow_engine::{Change, Refusal, Reply, sessions};
use workflow_store::journal::{Filter, Listing};
use workflow_store::layout::Repo;
use workflow_store::runs::StoreError;
use workflow_syntax::clip;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;
use crate::trace;

const UNFINISHED_RUNS_LISTED: usize = 20;
const UNFINISHED_RUNS_REMARKED_ON: usize = 3;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct StartRun {
    workflow: Option<String>,
    run: Option<String>,
    cursor: Option<String>,
    #[serde(flatten)]
    start: Start,
}

impl Service {
    pub(crate) fn start_run(&self, request: &StartRun, caller: &Caller) -> Result<Reply, Failure> {
        let paged_run = request
            .cursor
            .as_deref()
            .map(str::parse::<Cursor>)
            .transpose()?
            .map(|cursor| cursor.session)
            .filter(|run| !run.is_empty());
        if let Some(run) = request.run.as_ref().or(paged_run.as_ref()) {
            if let (Some(_), None) = (&request.workflow, &request.cursor) {
                return Err("Pass `workflow` to start a run or `run` to return to one, not both.".to_owned().into());
            }
            return self.on_session(run, caller, |change| {
                guided::return_to_run(change, &request.start, request.cursor.as_deref())
            });
        }
        match (&request.workflow, &request.start.parent) {
            (workflow, Some(parent)) => self.start_child_run(workflow.as_deref(), parent, &request.start, caller),
            (Some(workflow), None) => self.start_top_run(workflow, &request.start, caller),
            (None, None) => Ok(Reply::plain(self.menu()?, caller.page_bytes, request.cursor.as_deref())?),
        }
    }

    fn pinned_current(&self, workflow: &str) -> Result<std::sync::Arc<Corpus>, Failure> {
        let corpus = self.current_corpus();
        corpus.workflow(workflow)?;
        self.pin(&corpus)?;
        Ok(corpus)
    }

    pub(crate) fn start_top_run(&self, workflow: &str, start: &Start, caller: &Caller) -> Result<Reply, Failure> {
        let (started, corpus) = (self.now(), self.pinned_current(workflow)?);
        let named_repo = ["repo", "target_repo"].iter().find_map(|name| start.inputs.get(*name)?.as_str());
        let repo = named_repo.filter(|_| self.world.folders.is_multi_root()).map(Repo::parse).transpose()?;
        if self.world.folders.is_multi_root() && repo.is_none() {
            return Err(
                "This server keeps plans by repository. Pass it as \"inputs\":{\"target_repo\":\"owner/name\"}."
                    .to_owned()
                    .into(),
            );
        }
        let remarks: Vec<_> = self.host.commit_state().err().into_iter().chain(self.remark_on_unfinished()?).collect();
        let start = &Start { remarks, ..start.clone() };
        let mut name = self.folder_name(workflow, start.request.as_deref().unwrap_or_default());
        loop {
            let slug = self.unused_slug(&name, repo.as_ref())?;
            let Some(folder) = self.world.folders.create_new_folder(repo.as_ref(), &slug)? else {
                name = format!("{name}-{:.8}", self.world.ids.new_id());
                continue;
            };
            let created = self.runs()?.create(slug.as_str(), Some(&folder), |draft, index| {
                let outcome = self.engine_call(draft, index, caller, (&corpus, None), |change| {
                    open_run(change, workflow, start, &self.world.folders.present(&folder), caller)
                });
                trace::record(&self.world, draft, index, caller, started, &outcome);
                Ok(outcome?)
            });
            match created {
                Err(Failure::Store(StoreError::Occupied { .. })) => {}
                // After any other failure the run may exist, and its folder must not go to another.
                Err(refusal @ Failure::Refused(_)) => {
                    self.world.folders.remove_if_empty(&folder);
                    return Err(refusal);
                }
                created => return created.inspect(|_| self.pin_again(&corpus)),
            }
        }
    }

    /// Whether the coordinator has this `ask` turn in hand, or with `None` any, and nothing but an answer can move it on.
    pub fn is_waiting_for_answer(&self, index: &str, turn: Option<u64>) -> Result<bool, Failure> {
        let run = self.runs()?.view(index)?;
        let Some(session) = run.session(index) else { return Ok(false) };
        if guided::open_question_turn(session).is_none_or(|open| turn.is_some_and(|turn| turn != open.0)) {
            return Ok(false);
        }
        let question = Question::of(session, self.corpus_of(session)?.workflow(&session.header.workflow_id)?)?;
        Ok(question.is_some_and(|question| question.due_at.is_none_or(|due_at| due_at > self.now())))
    }

    /// The latest guided runs that have not ended, those that wait for an answer first.
    pub fn unfinished_runs(&self) -> Result<Vec<Listing>, Failure> {
        Ok(self.runs()?.list(&Filter {
            status: Some("running".to_owned()),
            only_guided: true,
            limit: Some(UNFINISHED_RUNS_LISTED as u64 + 1),
            ..Filter::default()
        })?)
    }

    /// Two runs in one checkout take each other's edits for their own.
    fn remark_on_unfinished(&self) -> Result<Option<String>, Failure> {
        let here = self.world.folders.workspace().to_str();
        let mut others = self.unfinished_runs()?;
        others
            .retain(|other| other.parent.is_none() && other.checkout.as_deref().is_none_or(|path| Some(path) == here));
        let named = others.iter().take(UNFINISHED_RUNS_REMARKED_ON);
        let named: Vec<_> =
            named.map(|run| format!("{} (`{}`, {})", run.index, run.workflow, json!(run.request))).collect();
        let more = if others.len() > named.len() { ", and more" } else { "" };
        let remark =
            format!("Also unfinished here: run {}{more}. `workflow-server runs abort RUN` ends one.", named.join(", "));
        Ok((!others.is_empty() && !self.world.folders.is_multi_root()).then_some(remark))
    }

    fn start_child_run(
        &self,
        workflow: Option<&str>,
        parent: &str,
        start: &Start,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let runs = self.runs()?;
        let above = runs.view(parent)?.session(parent).cloned().unwrap_or_default();
        let workflow = match (workflow, &start.activity) {
            (Some(workflow), _) => workflow,
            (None, Some(_)) => &above.header.workflow_id,
            (None, None) => {
                return Err("With `parent`, pass the `workflow` to start, or an `activity` of the parent's own."
                    .to_owned()
                    .into());
            }
        };
        // A sub-activity is part of its parent's workflow, so it goes by the same version.
        let corpus = if above.guided.is_some() && workflow == above.header.workflow_id {
            self.corpus_of(&above)?
        } else {
            self.pinned_current(workflow)?
        };
        self.on_history(parent, caller, false, |change, _| {
            if let Some(index) = start.resent_child(change.run(), workflow).map(str::to_owned) {
                let pinned = self.corpus_of(&change.on(&index).session())?;
                return Ok(self.engine_call(change.draft, &index, caller, (&pinned, None), |child| {
                    guided::carry_on(child, None, None)
                })?);
            }
            let index = runs.child_index(change.run(), parent)?;
            let folder = self.shown_folder(change.run());
            Ok(self.engine_call(change.draft, &index, caller, (&corpus, None), |child| {
                open_run(child, workflow, start, &folder, caller)
            })?)
        })
        .inspect(|_| self.pin_again(&corpus))
    }

    fn menu(&self) -> Result<String, Failure> {
        let corpus = self.current_corpus();
        let mut lines = vec!["Workflows:".to_owned()];
        let mut superseded = Vec::new();
        for (name, loaded) in corpus.workflows.iter().filter(|(name, _)| *name != META) {
            match loaded {
                Ok(workflow) => match &workflow.summary.superseded_by {
                    Some(successor) => superseded.push(format!("{name} (by {successor})")),
                    None => lines.push(menu_line(workflow)),
                },
                Err(faults) => {
                    let fault = faults.first().map(ToString::to_string).unwrap_or_default();
                    lines.push(format!("- {name} does not load: {fault}"));
                }
            }
        }
        if !superseded.is_empty() {
            lines.push(format!("Superseded, so only if asked for by name: {}.", superseded.join(", ")));
        }
        lines.push("Start one with start_run {\"workflow\":<name>,\"request\":<what the user asked for>}".to_owned());
        let unfinished = self.unfinished_runs()?;
        if !unfinished.is_empty() {
            lines.push("\nUnfinished runs:".to_owned());
            for listing in unfinished.iter().take(UNFINISHED_RUNS_LISTED) {
                let waiting =
                    listing.waiting.as_ref().map(|checkpoint| format!(", waiting on {checkpoint}")).unwrap_or_default();
                lines.push(format!(
                    "- {}: {} at {}{waiting}. {}",
                    listing.index,
                    listing.workflow,
                    listing.activity,
                    clip(&listing.request).replace('\n', " ")
                ));
            }
            if unfinished.len() > UNFINISHED_RUNS_LISTED {
                lines.push("There are more, which `workflow-server runs list` shows.".to_owned());
            }
            lines.push("Return to one with start_run {\"run\":<id>}".to_owned());
        }
        Ok(lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"))
    }
}

fn open_run(
    change: &mut Change<'_>,
    workflow: &str,
    start: &Start,
    folder: &str,
    caller: &Caller,
) -> Result<Reply, Refusal> {
    let reply = guided::start_run(change, workflow, start, folder)?;
    sessions::note_window(change, guided::COORDINATOR, &caller.memory);
    Ok(reply)
}

fn menu_line(workflow: &Workflow) -> String {
    let description = first_sentence(workflow.description.as_deref().unwrap_or_default());
    let line = format!("- {}: {}. {description}", workflow.name, workflow.summary.title);
    let inputs = workflow.variables.iter().filter(|input| workflow.is_input(&input.name) && input.name != REQUEST);
    let inputs: Vec<_> = inputs.map(|input| format!("{} ({})", input.name, input.value_type)).collect();
    if inputs.is_empty() { line } else { format!("{} `inputs`: {}.", line.trim_end(), inputs.join(", ")) }
}

fn first_sentence(text: &str) -> &str {
    text.find(". ").map_or(text.trim(), |end| &text[..=end])
}
