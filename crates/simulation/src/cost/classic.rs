//! Takes the path of a guided run through the classic tools, the way that their agents are told to.

use std::collections::BTreeSet;

use serde_json::Value;
use workflow_corpus::{Activity, Step};
use workflow_delivery::Linked;
use workflow_engine::classic::{
    self, Audience, BundleMode, GetActivity, GetResource, GetTechnique, GetWorkflow, NextActivity, RespondCheckpoint,
    StepReport, YieldCheckpoint,
};
use workflow_engine::sessions::{self, Opening};
use workflow_engine::{Change, ContextMode, History, Record, Refusal, Reply, Source};
use workflow_syntax::variables::Variables;

use super::{Arm, CONTEXT_TOKENS, Scales, Size, Tools, Topology};
use crate::server::{Answer, Server, note_for};
use crate::{Asking, FOLDER, Route, Simulator};

const ORCHESTRATOR: &str = "orchestrator";

/// One stay in an activity.
#[derive(Default)]
pub(super) struct Visit {
    activity: String,
    /// Each step done, or checkpoint with its answer.
    steps: Vec<(String, Option<String>)>,
    variables_changed: Variables,
}

pub(super) fn visits(records: &[Record]) -> Vec<Visit> {
    let mut visits: Vec<Visit> = Vec::new();
    for record in records {
        match (record.history(), visits.last_mut()) {
            (Some(History::ActivityEntered), _) => {
                visits.push(Visit { activity: record.activity.clone().unwrap_or_default(), ..Visit::default() });
            }
            (Some(History::StepCompleted(mark)), Some(visit)) => visit.steps.push((mark.step_id.clone(), None)),
            (Some(History::CheckpointResponse(response)), Some(visit)) => {
                visit.steps.push((record.checkpoint.clone().unwrap_or_default(), Some(response.option_id.clone())));
            }
            (Some(History::VariableSet(set)), Some(visit)) if set.source != Source::Checkpoint => {
                visit.variables_changed.insert(set.name.clone(), set.value.clone());
            }
            _ => {}
        }
    }
    visits
}

struct Replay<'r, 'a> {
    simulator: &'r Simulator<'a>,
    scales: &'r Scales<'r>,
    server: Server<'a>,
    arm: Arm,
    /// The context that does the work.
    agent_id: String,
    has_worked: bool,
    /// The resources that it has read.
    resources: BTreeSet<String>,
}

pub(super) fn replay(
    route: &Route<'_, '_>,
    visits: &[Visit],
    topology: Topology,
    asking: Asking,
    scales: &Scales<'_>,
) -> Result<Arm, String> {
    let simulator = route.simulator;
    let mut replay = Replay {
        simulator,
        scales,
        server: Server::new(simulator.environment(), asking),
        arm: Arm::new(Tools::Classic, topology, simulator.environment().settings),
        agent_id: ORCHESTRATOR.to_owned(),
        has_worked: false,
        resources: BTreeSet::new(),
    };
    let mut variables = route.start.inputs.clone();
    variables.extend(route.start.request.iter().map(|request| ("user_request".to_owned(), request.as_str().into())));
    let context_mode = (topology == Topology::Solo).then_some(ContextMode::Persistent);
    let opening = Opening { agent_id: ORCHESTRATOR.to_owned(), context_mode, variables, ..Opening::default() };
    replay.server.act(|change| sessions::open(change, &simulator.workflow.name, opening).map(drop))?;
    replay.call(|change, cursor| {
        classic::get_workflow(change, &GetWorkflow { cursor, ..GetWorkflow::default() }, FOLDER)
    })?;
    let mut report = NextActivity::default();
    for visit in visits {
        replay.enter(NextActivity { activity_id: visit.activity.clone(), ..report })?;
        report = replay.work(simulator.workflow.activity(&visit.activity)?, visit)?;
    }
    Ok(Arm { records: replay.server.records, ..replay.arm })
}

impl Replay<'_, '_> {
    /// A call of whoever does the work.
    fn call(
        &mut self,
        call: impl Fn(&mut Change<'_>, Option<String>) -> Result<Reply, Refusal>,
    ) -> Result<(Answer, Size), String> {
        self.call_as(&self.agent_id.clone(), call)
    }

    fn call_as(
        &mut self,
        agent: &str,
        call: impl Fn(&mut Change<'_>, Option<String>) -> Result<Reply, Refusal>,
    ) -> Result<(Answer, Size), String> {
        let answer = self.server.call(call)?;
        let size = self.arm.add(agent, &self.server.activity(), &answer.pages, self.scales);
        Ok((answer, size))
    }

    /// Moves on to an activity, and starts a worker for it unless the last one goes on.
    fn enter(&mut self, mut request: NextActivity) -> Result<(), String> {
        if self.arm.topology == Topology::Batched && self.has_worked {
            (request.agent_id, request.context_tokens) = (Some(self.agent_id.clone()), Some(CONTEXT_TOKENS));
        }
        let (moved, _) =
            self.call_as(ORCHESTRATOR, |change, _| classic::next_activity(change, &request, Some(FOLDER), &[]))?;
        let goes_on = moved.meta.get("batch").is_some_and(|batch| batch["may_continue"] == true);
        if self.arm.topology != Topology::Solo && !(goes_on && request.agent_id.is_some()) {
            (self.agent_id, self.has_worked) = (format!("worker-{}", self.arm.fresh.count + 1), false);
            self.resources.clear();
        }
        Ok(())
    }

    /// Returns what the orchestrator reports when it moves on.
    fn work(&mut self, activity: &Activity, visit: &Visit) -> Result<NextActivity, String> {
        let is_new_worker = !self.has_worked && self.arm.topology != Topology::Solo;
        let (taken, size) = self.take_activity()?;
        if is_new_worker {
            self.arm.fresh.add(size);
        }
        let (inlined, steps) = (ids(&taken, "bundled_steps"), activity.all_steps());
        let mut manifest = Vec::new();
        for (id, option) in &visit.steps {
            // What `afterActivity` adds is no step of the activity, and no part of a classic run.
            match (option, steps.iter().find(|step| step.id == *id)) {
                // With these tools the agent runs commands and loops, and the server asks nothing about a failure.
                (Some(_), Some(step)) if step.checkpoint().is_none() => {}
                (Some(option), _) => self.cross(id, option)?,
                (None, Some(step)) => {
                    self.read(step, inlined.contains(id))?;
                    manifest.push(StepReport { step_id: id.clone(), output: "done".to_owned() });
                }
                (None, None) => {}
            }
        }
        let step_manifest = Some(manifest).filter(|manifest| !manifest.is_empty());
        Ok(NextActivity {
            step_manifest,
            variables_changed: visit.variables_changed.clone(),
            ..NextActivity::default()
        })
    }

    fn audience(&self) -> Audience {
        let bundle = self.has_worked.then_some(BundleMode::Reference);
        Audience { agent_id: Some(self.agent_id.clone()), bundle, ..Audience::default() }
    }

    fn take_activity(&mut self) -> Result<(Answer, Size), String> {
        let audience = self.audience();
        let taken = self.call(|change, cursor| {
            let audience = Audience { cursor, ..audience.clone() };
            classic::get_activity(change, &GetActivity { context_tokens: CONTEXT_TOKENS, audience })
        })?;
        self.resources.extend(ids(&taken.0, "bundled_resources"));
        self.has_worked = true;
        Ok(taken)
    }

    /// Fetches a step's technique, and each resource that it links to.
    fn read(&mut self, step: &Step, is_inlined: bool) -> Result<(), String> {
        let Some(Ok(composed)) = step.binding().map(|binding| &binding.resolved) else { return Ok(()) };
        let (audience, mut linked) = (self.audience(), Linked::default());
        if !is_inlined {
            self.call(|change, cursor| {
                let (step_id, audience) = (Some(step.id.clone()), Audience { cursor, ..audience.clone() });
                classic::get_technique(change, &GetTechnique { step_id, audience, ..GetTechnique::default() })
            })?;
        }
        linked.add(self.simulator.corpus, composed);
        let ids = linked.parts.iter().map(|part| part.id(&self.simulator.workflow.name));
        let unread: Vec<_> = ids.filter(|id| self.resources.insert(id.clone())).collect();
        if !unread.is_empty() {
            self.call(|change, cursor| {
                let (resource_ids, audience) = (unread.clone(), Audience { cursor, ..audience.clone() });
                classic::get_resource(change, &GetResource { resource_ids, audience, ..GetResource::default() })
            })?;
        }
        Ok(())
    }

    fn cross(&mut self, checkpoint: &str, option: &str) -> Result<(), String> {
        let request = YieldCheckpoint { checkpoint_id: checkpoint.to_owned(), ..YieldCheckpoint::default() };
        if let (Answer { form: Some(form), .. }, _) =
            self.call(|change, _| classic::yield_checkpoint(change, &request))?
        {
            self.server.fill_in(&form, option)?;
            self.call(|change, _| classic::yield_outcome(change, checkpoint))?;
        }
        if self.server.act(|change| Ok(change.session().open_checkpoint().is_none()))? {
            return Ok(());
        }
        let note = note_for(&self.server.question()?, option);
        let response = RespondCheckpoint { option_id: Some(option.to_owned()), note, ..RespondCheckpoint::default() };
        self.call_as(ORCHESTRATOR, |change, cursor| classic::present_checkpoint(change, cursor.as_deref()))?;
        self.call_as(ORCHESTRATOR, |change, _| classic::respond_checkpoint(change, &response))?;
        let (_, resuming) = self.call(|change, _| classic::resume_checkpoint(change))?;
        if self.arm.topology != Topology::Solo {
            let (_, retaking) = self.take_activity()?;
            self.arm.resumed.add(resuming + retaking);
        }
        Ok(())
    }
}

fn ids(answer: &Answer, key: &str) -> BTreeSet<String> {
    let listed = answer.meta.get(key).and_then(Value::as_array).into_iter().flatten();
    listed.filter_map(Value::as_str).map(str::to_owned).collect()
}
