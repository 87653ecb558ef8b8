//! The steps of an activity that shape a run: all but plain work that is always done.

use serde::Serialize;
use workflow_corpus::{CommandSource, Loop, LoopType, Step, StepKind};

#[derive(Debug, Serialize)]
pub(super) struct Row {
    pub(super) id: String,
    pub(super) kind: RowKind,
    /// How many of the rows above hold it.
    pub(super) depth: usize,
    /// Such as its condition, its command, or who does it.
    pub(super) remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RowKind {
    Work,
    Command,
    Checkpoint,
    Loop,
    Parallel,
    Group,
    Fail,
}

/// In document order. Inside a loop, a group or a `parallel`, plain work is shown too.
pub(super) fn rows(steps: &[Step], depth: usize) -> Vec<Row> {
    let mut all = Vec::new();
    for step in steps {
        let row = Row { id: step.id.clone(), kind: RowKind::of(step), depth, remarks: remarks(step) };
        if row.kind != RowKind::Work || !row.remarks.is_empty() || (depth > 0 && step.is_task()) {
            all.push(row);
        }
        all.extend(rows(step.body(), depth + 1));
    }
    all
}

fn remarks(step: &Step) -> Vec<String> {
    let mut remarks = Vec::from_iter(step.when.as_ref().map(|when| format!("if {}", when.text)));
    let is_repeated_while = step.as_loop().is_some_and(|repeat| repeat.loop_type != LoopType::ForEach);
    let word = if is_repeated_while { "while" } else { "if" };
    remarks.extend(step.condition.as_ref().map(|condition| format!("{word} {}", condition.value)));
    match &step.kind {
        StepKind::Loop(repeat) => remarks.extend(loop_remarks(repeat)),
        StepKind::Parallel(_) => remarks.push("at once".to_owned()),
        StepKind::Command(command) => {
            remarks.push(match &command.source {
                CommandSource::Text(text) => text.trim().to_owned(),
                CommandSource::Project { name, .. } => format!("the project's {name}"),
            });
            remarks.extend(command.expects_failure.then(|| "must fail".to_owned()));
        }
        _ => {}
    }
    match step.model {
        Some(size) => remarks.push(format!("fresh, {} model", size.name())),
        None => remarks.extend(step.is_fresh.then(|| "fresh".to_owned())),
    }
    remarks
}

fn loop_remarks(repeat: &Loop) -> impl Iterator<Item = String> {
    let over = repeat.over.as_ref().map(|list| format!("each of {list}"));
    let until = repeat.break_condition.as_ref().map(|condition| format!("until {}", condition.value));
    let at_once = repeat.at_once.map(|count| format!("{count} at once"));
    let most = repeat.max_iterations.map(|count| format!("at most {count}"));
    [over, until, at_once, most].into_iter().flatten()
}

impl RowKind {
    fn of(step: &Step) -> Self {
        match step.kind {
            StepKind::Command(_) => Self::Command,
            StepKind::Checkpoint(_) => Self::Checkpoint,
            StepKind::Loop(_) => Self::Loop,
            StepKind::Parallel(_) => Self::Parallel,
            StepKind::Group(_) => Self::Group,
            StepKind::Fail(_) => Self::Fail,
            StepKind::Technique(..) | StepKind::Action(_) | StepKind::Prompt(_) | StepKind::Say(_) => Self::Work,
        }
    }
}

impl Row {
    pub(super) fn title(&self) -> String {
        let sign = match self.kind {
            RowKind::Command => "$ ",
            RowKind::Checkpoint => "◆ ",
            RowKind::Loop => "↻ ",
            RowKind::Parallel => "∥ ",
            RowKind::Fail => "✗ ",
            RowKind::Work | RowKind::Group => "",
        };
        format!("{sign}{}", self.id)
    }

    pub(super) fn remark(&self) -> String {
        self.remarks.join(" · ")
    }
}
