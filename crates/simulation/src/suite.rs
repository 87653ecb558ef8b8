//! The scenarios in a `tests` folder, and the workflow that each is for.

use std::collections::HashSet;

use workflow_corpus::{Corpus, TESTS_FOLDER, Workflow, base_id};
use workflow_syntax::{SourceFile, yaml};

use crate::Played;

/// The workflow that the scenario's `workflow` names, else its folder, else the start of its file's name.
pub fn workflow_of(corpus: &Corpus, path: &str, file: Option<&SourceFile>) -> Result<String, String> {
    let tree = file.and_then(|file| yaml::parse(file).ok());
    if let Some(name) = tree.as_ref().and_then(|tree| tree.get("workflow")?.as_str()) {
        return Ok(name.to_owned());
    }
    let file_name = match path.split('/').collect::<Vec<_>>()[..] {
        [TESTS_FOLDER, file_name] => file_name,
        [home, TESTS_FOLDER, _, ..] | [_, home, _, ..] => return Ok(home.to_owned()),
        _ => path,
    };
    let starts_it =
        |name: &&String| file_name.strip_prefix(*name).is_some_and(|rest| rest.starts_with(['.', '-', '_']));
    let longest = corpus.workflows.keys().filter(starts_it).max_by_key(|name| name.len());
    longest.cloned().ok_or_else(|| {
        format!("Its workflow is unknown. Move it to {TESTS_FOLDER}/WORKFLOW/, or add `workflow: NAME` to it.")
    })
}

/// The options that none of these runs took, each as `question=option`.
pub fn untaken_options<'p>(workflow: &Workflow, runs: impl IntoIterator<Item = &'p Played>) -> Vec<String> {
    let answers = runs.into_iter().flat_map(Played::answers);
    let taken: HashSet<_> = answers.map(|(activity, question, option)| (activity, base_id(question), option)).collect();
    let mut untaken = Vec::new();
    for activity in &workflow.activities {
        for (step, checkpoint) in activity.checkpoints() {
            let id = base_id(&step.id);
            let left = checkpoint.options.iter().filter(|choice| !taken.contains(&(&activity.id, id, &choice.id)));
            untaken.extend(left.map(|choice| format!("{id}={}", choice.id)));
        }
    }
    untaken
}
