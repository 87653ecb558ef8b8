//! The size of all that a run could be sent, whichever path it takes.

use std::collections::BTreeMap;

use workflow_corpus::{Prompt, Step, StepKind};
use workflow_delivery::chars;

use crate::Simulator;

impl Simulator<'_> {
    /// Characters by path. A short workflow holds many prompts in one file, so each is also there as `path#step`.
    pub fn file_sizes(&self) -> BTreeMap<String, u64> {
        let files = self.corpus.uses(self.workflow).files;
        let mut sizes: BTreeMap<_, _> =
            files.iter().map(|(path, file)| ((*path).to_owned(), chars(&file.text))).collect();
        if self.workflow.is_short() {
            for step in self.workflow.activities.iter().flat_map(|activity| activity.all_steps()) {
                sizes.extend(own_text(step).map(|text| (format!("{}#{}", step.file.path, step.id), chars(text))));
            }
            let rules: u64 = self.workflow.worker_rules.iter().map(|rule| chars(rule)).sum();
            sizes.extend((rules > 0).then(|| (format!("{}#rules", self.workflow.file.path), rules)));
        }
        sizes
    }
}

fn own_text(step: &Step) -> Option<&String> {
    match &step.kind {
        StepKind::Prompt(Prompt { text, file: None }) | StepKind::Say(text) | StepKind::Fail(text) => Some(text),
        StepKind::Checkpoint(question) => Some(&question.message),
        StepKind::Command(command) => command.fix.as_ref(),
        _ => None,
    }
}
