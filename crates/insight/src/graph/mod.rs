//! A workflow as a picture: its activities in flow order, the steps that shape each, and what takes a run from one to the next.

mod layout;
mod mermaid;
mod order;
mod outline;
mod plain;
mod svg;

use std::collections::BTreeMap;

use serde::Serialize;
use workflow_corpus::{Activity, Exit, TERMINAL, Workflow};

use outline::Row;

/// The rules for [`Graph::svg`], light and dark. Every selector starts with `.workflow-graph`.
pub const STYLE: &str = include_str!("style.css");

/// How far a run has come, by activity id. The end's id is `__terminal__`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress<'a> {
    pub current: Option<&'a str>,
    /// Where it was aborted or failed.
    pub stopped: Option<&'a str>,
    pub finished: &'a [String],
    /// Each activity that it came to, in order, whether or not there was anything to do there.
    pub path: &'a [&'a str],
    /// Those in which there was, once for each visit.
    pub visits: &'a [&'a str],
    /// The ids of the current activity's steps that agents are working on.
    pub steps: &'a [&'a str],
}

#[derive(Debug, Serialize)]
pub struct Graph {
    title: String,
    /// The first activity first and the end last.
    nodes: Vec<Node>,
}

#[derive(Debug, Serialize)]
struct Node {
    id: String,
    name: String,
    kind: Kind,
    commands: Vec<String>,
    checkpoints: Vec<String>,
    steps: Vec<Row>,
    /// One per target, in the order in which a run tries them.
    edges: Vec<Edge>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Activity,
    /// An activity that no path from the first one leads to.
    Unreachable,
    /// A target that does not exist or does not load.
    Missing,
    End,
}

#[derive(Debug, Serialize)]
struct Edge {
    to: String,
    /// Any one of these takes it. None means always.
    when: Vec<Reason>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Reason {
    Answer { checkpoint: String, option: String },
    Condition { expression: String },
    Otherwise,
}

impl Graph {
    pub fn of(workflow: &Workflow) -> Self {
        let mut unplaced: BTreeMap<_, _> =
            workflow.activities.iter().map(|activity| (activity.id.clone(), Node::of(workflow, activity))).collect();
        let first = workflow.first_activity().unwrap_or(TERMINAL);
        let targets = unplaced.values().flat_map(|node| &node.edges).map(|edge| edge.to.clone());
        for id in targets.chain([first.to_owned()]).filter(|id| id != TERMINAL).collect::<Vec<_>>() {
            unplaced.entry(id).or_insert_with_key(|id| Node::bare(id, "Missing activity", Kind::Missing));
        }
        let mut nodes = order::take_flow(first, &mut unplaced);
        let reachable = nodes.len();
        for activity in &workflow.activities {
            nodes.extend(order::take_flow(&activity.id, &mut unplaced));
        }
        for node in nodes[reachable..].iter_mut().filter(|node| node.kind == Kind::Activity) {
            node.kind = Kind::Unreachable;
        }
        nodes.push(Node::bare(TERMINAL, "End", Kind::End));
        Self { title: workflow.summary.title.clone(), nodes }
    }

    fn positions(&self) -> BTreeMap<&str, usize> {
        self.nodes.iter().enumerate().map(|(position, node)| (node.id.as_str(), position)).collect()
    }
}

impl Node {
    fn bare(id: &str, name: &str, kind: Kind) -> Self {
        Self {
            id: id.to_owned(),
            name: name.to_owned(),
            kind,
            commands: Vec::new(),
            checkpoints: Vec::new(),
            steps: Vec::new(),
            edges: Vec::new(),
        }
    }

    fn of(workflow: &Workflow, activity: &Activity) -> Self {
        let mut edges: Vec<Edge> = Vec::new();
        for (to, reason) in ways_back_or_off(workflow, activity).into_iter().chain(ways_out(activity)) {
            match edges.iter_mut().find(|edge| edge.to == to) {
                Some(edge) if edge.when.contains(&reason) => {}
                Some(edge) => edge.when.push(reason),
                None => edges.push(Edge { to: to.to_owned(), when: vec![reason] }),
            }
        }
        if let [only] = &mut edges[..] {
            only.when.clear();
        }
        let checkpoints = activity.checkpoints().map(|(step, _)| step.id.clone()).collect();
        let steps = activity.all_steps().into_iter();
        let commands = steps.filter(|step| step.command().is_some()).map(|step| step.id.clone()).collect();
        let steps = outline::rows(&activity.steps, 0);
        Self { commands, checkpoints, steps, edges, ..Self::bare(&activity.id, &activity.name, Kind::Activity) }
    }
}

/// The answers that go back to an earlier step, or cancel the run.
fn ways_back_or_off<'w>(workflow: &'w Workflow, activity: &Activity) -> Vec<(&'w str, Reason)> {
    let holder_of = |id: &str| workflow.activities.iter().find(|it| it.all_steps().iter().any(|step| step.id == id));
    let mut ways = Vec::new();
    for (step, checkpoint) in activity.checkpoints() {
        for choice in &checkpoint.options {
            let back = choice.back_to.as_ref().and_then(|target| Some(holder_of(&target.value)?.id.as_str()));
            let reason = Reason::Answer { checkpoint: step.id.clone(), option: choice.id.clone() };
            ways.extend(back.or(choice.aborts.then_some(TERMINAL)).map(|to| (to, reason)));
        }
    }
    ways
}

/// Answers, decision branches, transitions, and last what happens when none of them applies.
fn ways_out(activity: &Activity) -> Vec<(&str, Reason)> {
    let mut exits = activity.exits();
    exits.rotate_left(activity.transitions.len());
    exits.sort_by_key(|exit| (exit.chosen.is_none(), exit.is_default));
    let mut ways: Vec<_> = exits.iter().map(|exit| (exit.to.value.as_str(), Reason::of(exit))).collect();
    if !ways.iter().any(|(_, reason)| *reason == Reason::Otherwise) {
        ways.push((TERMINAL, Reason::Otherwise));
    }
    ways
}

impl Reason {
    fn of(exit: &Exit<'_>) -> Self {
        if let Some((step, choice)) = exit.chosen {
            return Self::Answer { checkpoint: step.id.clone(), option: choice.id.clone() };
        }
        if exit.is_default {
            return Self::Otherwise;
        }
        let expression = match (exit.unreadable, exit.condition) {
            (Some(when), Some(condition)) => format!("({}) && ({condition})", when.text),
            (Some(when), None) => when.text.clone(),
            (None, Some(condition)) => condition.to_string(),
            (None, None) => return Self::Otherwise,
        };
        Self::Condition { expression }
    }

    fn text(&self) -> String {
        match self {
            Self::Answer { checkpoint, option } => format!("◆ {checkpoint}: {option}"),
            Self::Condition { expression } => expression.clone(),
            Self::Otherwise => "otherwise".to_owned(),
        }
    }
}

impl Edge {
    /// Each reason, with its wording.
    fn labels(&self) -> impl Iterator<Item = (&Reason, String)> {
        let joiner = |index| if index == 0 { "" } else { "or " };
        self.when.iter().enumerate().map(move |(index, reason)| (reason, format!("{}{}", joiner(index), reason.text())))
    }
}
