//! Simulated runs and coverage, for people.

use std::io::{Result, Write};

use workflow_corpus::Workflow;
use workflow_insight::report::grouped;
use workflow_simulation::{Coverage, Played, Totals, Turn, TurnKind, Worker};

use crate::commands::figures::counted;

/// The room for what a turn is about. Longer lists go on in the next line.
const DETAIL_WIDTH: usize = 56;

pub(super) fn write_run(out: &mut dyn Write, workflow: &Workflow, played: &Played) -> Result<()> {
    writeln!(out, "{} ({}), simulated with no model\n", workflow.summary.title, workflow.name)?;
    let is_shown = played.turns.iter().any(|turn| !turn.text.is_empty());
    let width = played.turns.iter().map(|turn| turn.activity.chars().count()).chain([8]).max().unwrap_or_default();
    if is_shown {
        for turn in &played.turns {
            write_text(out, turn)?;
        }
    }
    writeln!(out, "turn  {:width$}  {:8}  {:DETAIL_WIDTH$}  {:>7}", "activity", "kind", "what", "chars")?;
    let mut visit = None;
    for turn in &played.turns {
        let activity = if visit.replace(turn.visit) == Some(turn.visit) { "" } else { &turn.activity };
        let number = turn.number.map(|number| number.to_string()).unwrap_or_default();
        let (kind, details) = describe(turn);
        let mut lines = wrap(&details, ", ", DETAIL_WIDTH).into_iter();
        let (first, chars) = (lines.next().unwrap_or_default(), grouped(turn.chars));
        writeln!(out, "{number:>4}  {activity:width$}  {kind:8}  {first:DETAIL_WIDTH$}  {chars:>7}")?;
        for line in lines {
            writeln!(out, "{:indent$}{line}", "", indent = width + 18)?;
        }
    }
    writeln!(out)?;
    write_path(out, played)?;
    writeln!(out, "Total:  {}", totals(&played.totals))?;
    writeln!(out, "Status: {}", played.status)?;
    if let Some(reason) = &played.reason {
        writeln!(out, "{reason}")?;
    }
    Ok(())
}

pub(crate) fn write_path(out: &mut dyn Write, played: &Played) -> Result<()> {
    write_list(out, "Path:", &played.path, " → ")?;
    write_list(out, "Left out:", &played.left_out, ", ")
}

/// Nothing, if there are no items.
pub(crate) fn write_list(out: &mut dyn Write, label: &str, items: &[String], separator: &str) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "{label:7} {}", wrap(items, separator, 100).join("\n        "))
}

fn write_text(out: &mut dyn Write, turn: &Turn) -> Result<()> {
    for page in &turn.text {
        writeln!(out, "──── {} reads ────\n{page}\n", turn.reader)?;
    }
    match &turn.kind {
        TurnKind::Work { outputs, .. } if !outputs.is_empty() => {
            writeln!(out, "──── and reports ────\n{}\n", serde_json::json!(outputs))
        }
        TurnKind::Ask { checkpoint, option: Some(option), .. } | TurnKind::Form { checkpoint, option } => {
            writeln!(out, "──── the user answers {checkpoint} ────\n{option}\n")
        }
        TurnKind::Command { step, command, result, .. } => {
            writeln!(out, "──── the server would run {step} ────\n$ {command}\n{result}\n")
        }
        _ => Ok(()),
    }
}

fn describe(turn: &Turn) -> (&'static str, Vec<String>) {
    match &turn.kind {
        TurnKind::Work { steps, .. } if !steps.is_empty() => ("work", steps.clone()),
        TurnKind::Work { expects, .. } if expects.is_empty() => ("work", vec!["(messages and checks)".to_owned()]),
        TurnKind::Work { expects, .. } => ("work", expects.iter().map(|name| format!("{name}?")).collect()),
        TurnKind::Ask { checkpoint, option, .. } => {
            ("ask", vec![format!("{checkpoint} → {}", option.as_deref().unwrap_or("no answer"))])
        }
        TurnKind::Form { checkpoint, option } => ("form", vec![format!("{checkpoint} → {option}")]),
        TurnKind::Command { step, result, .. } => ("command", vec![format!("{step} → {result}")]),
        TurnKind::Dispatch { workers, .. } => ("dispatch", workers.iter().map(dispatched).collect()),
        TurnKind::Stop => ("stop", vec![format!("{} returns", turn.reader)]),
        TurnKind::Done { status } => ("done", vec![status.clone()]),
    }
}

fn dispatched(Worker { agent, resume, model }: &Worker) -> String {
    let model = model.as_ref().map(|size| format!(" ({size})")).unwrap_or_default();
    format!("{} {agent}{model}", if *resume { "resume" } else { "start" })
}

fn wrap(items: &[String], separator: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if format!("{line}{separator}{item}").chars().count() < width => line.extend([separator, item]),
            last => {
                if let Some(line) = last {
                    line.push_str(separator.trim_end());
                }
                lines.push(item.clone());
            }
        }
    }
    lines
}

fn totals(totals: &Totals) -> String {
    let mut parts = vec![counted(totals.turns, "turn"), counted(totals.questions, "question")];
    if totals.commands > 0 {
        parts.push(counted(totals.commands, "command"));
    }
    if totals.workers > 0 {
        parts.extend([counted(totals.workers, "worker"), counted(totals.resumes, "resume")]);
    }
    format!("{}, {} characters", parts.join(", "), grouped(totals.chars))
}

pub(super) fn write_coverage(out: &mut dyn Write, all: &[Coverage]) -> Result<()> {
    let unreached: Vec<_> =
        all.iter().flat_map(|coverage| coverage.unreached.iter().map(move |one| (coverage, one))).collect();
    for (coverage, one) in &unreached {
        write!(out, "{}:{}: no run of {} reaches {} `{}`", one.file, one.line, coverage.workflow, one.kind, one.id)?;
        if !one.options.is_empty() {
            write!(out, " or its options {}", one.options.join(", "))?;
        }
        writeln!(out)?;
        if let Some(condition) = &one.condition {
            writeln!(out, "    it needs: {condition}")?;
        }
    }
    let width = all.iter().map(|coverage| coverage.workflow.chars().count()).chain([8]).max().unwrap_or_default();
    let gap = if unreached.is_empty() { "" } else { "\n" };
    writeln!(out, "{gap}{:width$}  {:>13}  {:>15}", "workflow", "steps reached", "options reached")?;
    for coverage in all {
        let [steps, options] =
            [&coverage.steps, &coverage.options].map(|count| format!("{} of {}", count.reached, count.declared));
        let remark = if coverage.is_settled { "" } else { "  (the search stopped at its limit)" };
        writeln!(out, "{:width$}  {steps:>13}  {options:>15}{remark}", coverage.workflow)?;
    }
    Ok(())
}
