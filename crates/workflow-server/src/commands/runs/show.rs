//! The actions that only look.

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_engine::questions::Question;
use workflow_engine::{Session, Timestamp, duration_text};
use workflow_service::{Failure, Service};
use workflow_store::clock::{Clock, SystemClock};
use workflow_store::journal::Filter;
use workflow_store::runs::{Found, OldFolder, Row};
use workflow_syntax::clip;

use crate::commands::{Printout, warn_of};
use crate::terminal::table;

const REQUEST_CHARS: usize = 60;

pub(super) fn list(service: &Service, filter: &Filter) -> Result<Printout, Failure> {
    let runs = service.runs()?;
    let (mut faults, mut old) = (runs.import_new_folders()?, Vec::new());
    for folder in runs.old_folders()? {
        match folder {
            Ok(folder) => old.extend(Some(folder).filter(|folder| is_wanted(folder, filter))),
            Err(fault) => faults.push(fault),
        }
    }
    let Found { rows: listings, has_more } = runs.find(filter)?;

    let headings = ["Run", "Workflow", "Status", "Activity", "Changed", "Request"].map(str::to_owned);
    let mut text = table([headings].into_iter().chain(listings.iter().map(row)), usize::MAX);
    if has_more {
        text += "\nThere are more. Raise --limit to see them.";
    } else if listings.is_empty() {
        text = format!("No runs to list in {}.", service.world.folders.present(service.world.folders.workspace()));
    }
    if !old.is_empty() {
        let rows = old.iter().map(|it| [&it.workflow, &it.activity, &it.folder].map(String::clone));
        text += "\n\nIn the old format. `workflow-server runs reseal FOLDER` converts one, as resuming it does:\n";
        text += &indented(&table(rows, usize::MAX));
    }
    let json = json!({ "runs": listings, "has_more": has_more, "old_format": old, "unreadable": warn_of(&faults) });
    Ok(Printout { json, text })
}

/// The old format had no ending, and no open question.
fn is_wanted(old: &OldFolder, filter: &Filter) -> bool {
    let name = old.folder.rsplit('/').next().unwrap_or_default();
    let words = format!("{} {name}", old.workflow).to_lowercase();
    !filter.only_waiting
        && filter.status.as_ref().is_none_or(|status| status == "running")
        && filter.workflow.as_ref().is_none_or(|workflow| *workflow == old.workflow)
        && filter.words.iter().all(|word| words.contains(word))
}

fn row(Row { listing, waiting_in }: &Row) -> [String; 6] {
    let about = match &listing.parent {
        Some(parent) => format!("(under {parent})"),
        None if listing.request.is_empty() => listing.slug.clone(),
        None => listing.request.chars().take(REQUEST_CHARS).collect(),
    };
    let status = match (&listing.waiting, waiting_in) {
        (Some(checkpoint), _) => format!("waiting on {checkpoint}"),
        (None, Some(child)) => format!("waiting in {child}"),
        (None, None) if listing.cancelled => format!("{} (cancelled)", listing.status),
        (None, None) => listing.status.clone(),
    };
    [
        listing.index.clone(),
        listing.workflow.clone(),
        status,
        listing.activity.clone(),
        format!("{} ago", duration_text(SystemClock.now().millis_since(Timestamp(listing.updated_at)))),
        about,
    ]
}

pub(super) fn run(service: &Service, index: &str) -> Result<Printout, Failure> {
    let json = service.status(index)?;
    let run = service.runs()?.view(index)?;
    let session = run.session(index).cloned().unwrap_or_default();
    let (header, guided) = (&session.header, session.guided.as_deref());
    let children = session.children.iter().map(|child| format!("{} ({})", child.session_index, child.workflow_id));
    let footing = guided.and_then(|guided| guided.footing.as_ref());
    let facts = [
        ("Run", index.to_owned()),
        ("Workflow", format!("{} {}", header.workflow_id, header.workflow_version)),
        ("Status", header.status.name().to_owned()),
        ("Reason", guided.and_then(|guided| guided.failure()).unwrap_or_default().to_owned()),
        ("Started", header.started_at.to_string()),
        ("Began", footing.map(|footing| footing.began.text(true)).unwrap_or_default()),
        ("Now", footing.filter(|at| at.began != at.latest).map(|at| at.latest.text(true)).unwrap_or_default()),
        ("Activity", header.current_activity.clone()),
        ("Steps", guided.map(|guided| guided.current_steps().join(", ")).unwrap_or_default()),
        ("Branches", branches(&json)),
        ("Finished", session.finished_activities().join(", ")),
        ("Parent", session.parent.clone().unwrap_or_default()),
        ("Children", children.collect::<Vec<_>>().join(", ")),
        (
            "Folder",
            run.planning_folder().map(|folder| service.world.folders.present(folder.as_ref())).unwrap_or_default(),
        ),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.to_owned(), value]);
    let mut parts = vec![table(facts, usize::MAX)];
    match service.question(&run, &session) {
        Ok(Some(question)) => parts.push(question_text(&question)),
        Ok(None) => {
            parts.extend(guided.iter().flat_map(|guided| guided.sayings()).cloned());
            parts.extend(evidence_text(&Vec::deserialize(&json["evidence"]).unwrap_or_default()));
        }
        Err(failure) => parts.push(format!("Its open question cannot be shown. {failure}")),
    }
    parts.extend(decisions_and_variables(&session));
    Ok(Printout { json, text: parts.join("\n\n") })
}

fn branches(status: &Value) -> String {
    let branches = status["branches"].as_array().into_iter().flatten();
    let described = branches.filter_map(|it| Some(format!("{} ({})", it["name"].as_str()?, it["state"].as_str()?)));
    described.collect::<Vec<_>>().join(", ")
}

fn decisions_and_variables(session: &Session) -> impl Iterator<Item = String> {
    let decisions = session.answers.iter().map(|(checkpoint, answer)| {
        let decider = answer.approver.as_deref().or(answer.decided_by.map(|decider| decider.name()));
        let cells = [checkpoint, &answer.option_id, decider.unwrap_or("unknown"), answer.note.as_deref().unwrap_or("")];
        cells.map(str::to_owned)
    });
    let variables = session.variables.iter().map(|(name, value)| [name.clone(), clip(&value.to_string()).into_owned()]);
    let notes = session.guided.iter().flat_map(|machine| machine.notes()).filter(|note| note.checkpoint.is_none());
    let notes = notes.map(|note| [note.text.clone()]);
    [
        ("Decisions", table(decisions, usize::MAX)),
        ("Notes", table(notes, usize::MAX)),
        ("Variables", table(variables, usize::MAX)),
    ]
    .into_iter()
    .filter(|(_, rows)| !rows.is_empty())
    .map(|(heading, rows)| format!("{heading}\n{}", indented(&rows)))
}

pub(super) fn question(service: &Service, index: &str) -> Result<Printout, Failure> {
    let run = service.runs()?.view(index)?;
    Ok(match service.question(&run, &run.session(index).cloned().unwrap_or_default())? {
        Some(question) => Printout { text: question_text(&question), json: json!(question) },
        None => Printout { text: format!("Run {index} is not waiting for an answer."), json: Value::Null },
    })
}

fn question_text(question: &Question) -> String {
    let Question { checkpoint, message, options, .. } = question;
    let options = options
        .iter()
        .map(|offer| [offer.id.clone(), offer.label.clone(), offer.description.clone().unwrap_or_default()]);
    let mut parts =
        vec![format!("Waiting on {checkpoint}\n{}", indented(message)), indented(&table(options, usize::MAX))];
    parts.extend(evidence_text(&question.evidence));
    parts.push(format!("Answer with: {} [--note TEXT]", question.answer_command()));
    parts.join("\n\n")
}

pub(super) fn evidence_text(lines: &[String]) -> Option<String> {
    (!lines.is_empty()).then(|| format!("Evidence\n{}", indented(&lines.join("\n"))))
}

pub(super) fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}
