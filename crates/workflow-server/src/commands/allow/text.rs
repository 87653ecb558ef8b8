//! What `allow` says to a person.

use workflow_checkout::consent::Allowed;
use workflow_engine::jobs::{quoted_with_env, visible};

use super::survey::Survey;

pub(super) fn request(survey: &Survey) -> String {
    let mut paragraphs = Vec::new();
    if !survey.commands.is_empty() {
        paragraphs.push("The server would run these commands with your rights, outside your client's sandbox.".into());
    }
    for (command, places) in &survey.commands {
        let places = places.iter().map(|place| visible(place)).collect::<Vec<_>>().join("; ");
        paragraphs.push(format!("For {places}:\n{}", quoted_with_env(&command.text, &command.env)));
    }
    paragraphs.extend(survey.skips.iter().map(|sentence| visible(sentence)));
    paragraphs.join("\n\n")
}

pub(super) fn result(allowed: usize, answered: &[String]) -> String {
    let mut lines = Vec::new();
    if allowed > 0 {
        lines.push(format!("Allowed {} for this project.", count(allowed)));
    }
    for run in answered {
        lines.push(format!("Answered `allow` in run {run}. It goes on at its agent's next call."));
    }
    if lines.is_empty() { "There is nothing new to allow.".to_owned() } else { lines.join("\n") }
}

pub(super) fn list(allowed: &[Allowed]) -> String {
    if allowed.is_empty() {
        return "No command is allowed in this project.".to_owned();
    }
    let commands: Vec<_> = allowed.iter().map(|command| quoted_with_env(&command.text, &command.env)).collect();
    format!("Allowed in this project:\n{}", commands.join("\n"))
}

pub(super) fn count(commands: usize) -> String {
    format!("{commands} command{}", if commands == 1 { "" } else { "s" })
}
