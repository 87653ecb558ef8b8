//! The corpus as rules go through it. Unless they ask for the short workflows, they see only the long format.

use std::collections::HashSet;
use std::sync::Arc;

use workflow_corpus::{Activity, Corpus, Step, Technique, Workflow};
use workflow_syntax::{Diagnostic, SourceFile};

use crate::{Check, Config, Rule, Selection};

pub(crate) struct Context<'a> {
    pub(crate) corpus: &'a Corpus,
    pub(crate) config: &'a Config,
    selection: &'a Selection,
    /// Every activity that loads, once each, whether or not a workflow uses it.
    pub(crate) activities: Vec<&'a Activity>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(corpus: &'a Corpus, config: &'a Config, selection: &'a Selection) -> Self {
        let long = corpus.workflows.values().flatten().filter(|workflow| !workflow.is_short());
        let used = long.flat_map(|workflow| &workflow.activities);
        let mut seen = HashSet::new();
        let all = corpus.activity_files.values().flatten().chain(used);
        let activities =
            all.filter(|activity| seen.insert(Arc::as_ptr(activity))).map(|activity| &**activity).collect();
        Self { corpus, config, selection, activities }
    }

    /// Lets a rule leave a fault to another that says it better.
    pub(crate) fn runs(&self, rule: &Rule, check: &Check) -> bool {
        self.selection.runs(rule, check)
    }

    pub(crate) fn workflows(&self) -> impl Iterator<Item = &'a Workflow> + use<'a> {
        self.corpus.workflows.values().flatten().filter(|workflow| !workflow.is_short())
    }

    pub(crate) fn short_workflows(&self) -> impl Iterator<Item = &'a Workflow> + use<'a> {
        self.corpus.workflows.values().flatten().filter(|workflow| workflow.is_short())
    }

    /// The workflows of which every activity loads and every step finds its technique.
    pub(crate) fn whole_workflows(&self) -> impl Iterator<Item = &'a Workflow> + use<'a> {
        self.workflows().filter(|workflow| {
            let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps());
            workflow.activity_errors.is_empty() && steps.filter_map(Step::binding).all(|bound| bound.resolved.is_ok())
        })
    }

    /// The activities to judge by this workflow's variables: all but those that their own workflow also runs.
    pub(crate) fn judged_in(&self, workflow: &'a Workflow) -> impl Iterator<Item = &'a Activity> {
        let runs_at_home = |activity: &Arc<Activity>| {
            let home = self.corpus.workflows.get(&activity.source_workflow).and_then(|home| home.as_ref().ok());
            home.is_some_and(|home| home.find_activity(&activity.id).is_some_and(|own| Arc::ptr_eq(own, activity)))
        };
        let judged =
            move |activity: &&Arc<Activity>| activity.source_workflow == workflow.name || !runs_at_home(activity);
        workflow.activities.iter().filter(judged).map(|activity| &**activity)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = (&'a Activity, &'a Step)> {
        self.activities.iter().flat_map(|activity| activity.all_steps().into_iter().map(|step| (*activity, step)))
    }

    pub(crate) fn techniques(&self) -> impl Iterator<Item = &'a Technique> + use<'a> {
        self.corpus.library.files.values().flatten().map(|technique| &**technique)
    }

    pub(crate) fn file(&self, path: &str) -> Option<&'a SourceFile> {
        self.corpus.sources.get(path)?.as_deref().ok()
    }

    pub(crate) fn activity_faults(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        self.corpus.activity_files.values().filter_map(|loaded| loaded.as_ref().err()).flatten()
    }

    pub(crate) fn workflow_faults(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        self.corpus.workflows.values().filter_map(|loaded| loaded.as_ref().err()).flatten()
    }

    pub(crate) fn technique_faults(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        self.corpus.library.files.values().filter_map(|loaded| loaded.as_ref().err())
    }

    pub(crate) fn load_faults(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        self.activity_faults().chain(self.workflow_faults()).chain(self.technique_faults())
    }
}
