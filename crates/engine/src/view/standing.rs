//! The rules and techniques that hold for a role throughout a run.

use workflow_corpus::{Activity, Composed, Corpus, Profile, Workflow};
use workflow_delivery::{Composer, Snippet};

const WORK_NOTE: &str = "Do the steps in order. `{name}` is a variable: a value listed here, or your own output. Report \
    short values, and paths for documents; null keeps a value. If you cannot go on, send \"blocked\":\"<reason>\" instead.";
const COORDINATOR_NOTE: &str = "You coordinate this run and workers do its steps. Do none of their work yourself.";

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Coordinator,
    Worker(&'a Activity),
    Solo(&'a Activity),
}

/// Writes what the reader lacks of them.
pub(super) fn write(composer: &mut Composer<'_>, corpus: &Corpus, workflow: &Workflow, role: Role<'_>) {
    let profile = &corpus.profile;
    let (mut rules, mut references, mut conduct) = (Vec::new(), Vec::new(), Vec::new());
    if matches!(role, Role::Coordinator) {
        composer.once(COORDINATOR_NOTE);
    }
    if !matches!(role, Role::Worker(_)) {
        rules.extend(&workflow.orchestrator_rules);
        references.extend(&workflow.orchestrator_techniques);
    }
    if let Role::Worker(activity) | Role::Solo(activity) = role {
        composer.gap();
        composer.once(WORK_NOTE);
        rules.extend(&workflow.worker_rules);
        references.extend(workflow.worker_techniques.iter().chain(&activity.techniques));
        conduct.extend(profile.conduct);
    }
    let references: Vec<_> = references.iter().map(|reference| reference.value.as_str()).collect();
    let mut bundle = corpus.library.bundle(&workflow.name, &references, &conduct);
    bundle.techniques.retain(|composed| {
        !profile.teaches_stepping(&composed.technique) && Some(&*composed.technique.name) != profile.conduct
    });
    bundle.rules.retain(|(owner, rule)| {
        // The root contract comes with the first step that inherits it.
        let is_root_contract = owner.name.is_empty();
        !profile.teaches_stepping(owner) && !profile.is_for_classic_roles(owner, rule) && !is_root_contract
    });
    write_list(composer, "# workflow rules", Snippet::Rule, rules);
    composer.bundle(&bundle);
}

/// Writes the texts that the reader lacks, under a title if there are any.
pub(super) fn write_list<'t>(
    composer: &mut Composer<'_>,
    title: &str,
    kind: Snippet,
    texts: impl IntoIterator<Item = &'t String>,
) {
    let unsent = composer.unsent(kind, texts);
    if unsent.is_empty() {
        return;
    }
    if title.starts_with('#') {
        composer.heading(title, "");
    } else {
        composer.line(title);
    }
    for (piece, text) in unsent {
        composer.place(piece, format!("- {text}"));
    }
}

/// The technique less any contract that only teaches stepping.
pub(crate) fn without_stepping_contract(profile: &Profile, composed: &Composed) -> Composed {
    let ancestors = composed.ancestors.iter().filter(|contract| !profile.teaches_stepping(contract));
    Composed { ancestors: ancestors.cloned().collect(), ..composed.clone() }
}

pub(super) fn paragraph(composer: &mut Composer<'_>, text: &str) {
    composer.gap();
    composer.line(text);
}
