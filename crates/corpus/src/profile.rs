//! The conventions of the reference server's corpus, which mean nothing in any other.

use crate::{Activity, Composed, Rule, Sources, Technique};

/// The names that a corpus gives a special meaning. Empty for every corpus but the reference server's.
#[derive(Debug, Clone, Copy, Default)]
pub struct Profile {
    /// While this variable is true, soft checkpoints take their defaults with nobody asked.
    pub headless_variable: Option<&'static str>,
    /// A classic session is complete once it enters this activity.
    pub final_activity: Option<&'static str>,
    /// The technique whose rules every worker is given.
    pub conduct: Option<&'static str>,
    pub stand_ins: &'static [StandIn],
    /// What teaches a classic orchestrator its role. A corpus need not have all of it.
    pub(crate) orchestrator_core: &'static [CoreGroup],
    /// The same for a classic worker.
    pub(crate) worker_core: &'static [CoreGroup],
    stepping_techniques: &'static [&'static str],
    classic_rule_prefixes: &'static [&'static str],
    artifact_prefix_spellings: &'static [&'static str],
}

/// Classic tools that the corpus may say to call, and what to do instead in a guided run.
#[derive(Debug, Clone, Copy)]
pub struct StandIn {
    pub tools: &'static [&'static str],
    /// `{run}` stands for the id of the run.
    pub instead: &'static str,
}

/// A technique group, and the techniques or rules wanted from it.
pub(crate) type CoreGroup = (&'static str, &'static [&'static str]);

impl Profile {
    /// Goes by what the corpus holds, since a copy or a fork of it may be in any folder.
    pub(crate) fn of(sources: &Sources) -> Self {
        let has_bootstrap = sources.get("meta/resources/bootstrap-protocol.md").is_some();
        let has_engine_group = sources.paths_under("meta/techniques/workflow-engine/").next().is_some();
        if has_bootstrap || has_engine_group { REFERENCE } else { Self::default() }
    }

    /// Whether it teaches an agent to be the engine, which a guided run has no use for.
    pub fn teaches_stepping(&self, technique: &Technique) -> bool {
        let outermost_name = technique.name.split("::").next().unwrap_or_default();
        self.stepping_techniques.contains(&outermost_name)
    }

    /// Whether it is a rule of conduct that only makes sense with the classic tools.
    pub fn is_for_classic_roles(&self, owner: &Technique, rule: &Rule) -> bool {
        self.conduct == Some(owner.name.as_str())
            && self.classic_rule_prefixes.iter().any(|prefix| rule.name.starts_with(prefix))
    }

    /// The name for a new file of an artifact. A folder's README, and a name with a number of its own, get no prefix.
    pub fn artifact_name(&self, activity: &Activity, name: &str) -> String {
        let is_fixed = name == "README.md" || name.starts_with(|c: char| c.is_ascii_digit());
        // One step may draft what another saves.
        let steps = activity.all_steps();
        let mut techniques = steps.iter().filter_map(|step| step.binding()?.resolved.as_ref().ok());
        let prefix =
            activity.artifact_prefix.as_ref().filter(|_| !is_fixed && techniques.any(|it| self.numbers_artifacts(it)));
        prefix.map_or_else(|| name.to_owned(), |prefix| format!("{prefix}-{name}"))
    }

    /// Whether its text asks for the activity's number. Unasked, that would read as an order to rename files.
    pub fn numbers_artifacts(&self, composed: &Composed) -> bool {
        let mut texts = composed.ancestors.iter().chain([&composed.technique]).map(|technique| &technique.file.text);
        texts.any(|text| self.artifact_prefix_spellings.iter().any(|spelling| text.contains(spelling)))
    }
}

const REFERENCE: Profile = Profile {
    headless_variable: Some("headless_mode"),
    final_activity: Some("complete"),
    conduct: Some("agent-conduct"),
    stand_ins: STAND_INS,
    orchestrator_core: ORCHESTRATOR_CORE,
    worker_core: WORKER_CORE,
    stepping_techniques: &["workflow-engine", "harness-compat", "variable-binding"],
    classic_rule_prefixes: &["checkpoint-discipline", "orchestrator"],
    artifact_prefix_spellings: &["artifact_prefix", "artifact-prefix", "artifactPrefix"],
};

const STAND_INS: &[StandIn] = &[
    StandIn {
        tools: &["dispatch_child", "start_session", "next_activity"],
        instead: "call start_run with `workflow` and \"parent\":\"{run}\" (and `activity`, to enter a sub-activity), follow that run to its end, then finish this turn",
    },
    StandIn { tools: &["inspect_session", "get_workflow_status", "get_trace"], instead: "call run_status" },
    StandIn { tools: &["get_resource", "get_technique"], instead: "call fetch_material" },
    StandIn {
        tools: &["get_workflow", "get_activity"],
        instead: "nothing is needed, since each turn carries its own instructions",
    },
    StandIn {
        tools: &["yield_checkpoint", "present_checkpoint", "respond_checkpoint", "resume_checkpoint"],
        instead: "the server asks the checkpoints; for a question of your own, report `blocked`",
    },
    StandIn { tools: &["list_workflows"], instead: "call start_run with no arguments" },
    StandIn { tools: &["record_usage"], instead: "nothing is needed" },
];

const ORCHESTRATOR_CORE: &[CoreGroup] = &[
    (
        "workflow-engine",
        &[
            "dispatch-activity",
            "evaluate-transition",
            "commit-and-persist",
            "handle-sub-workflow",
            "compose-prompt",
            "present-checkpoint-to-user",
            "respond-checkpoint",
        ],
    ),
    ("version-control", &["commit-submodule", "commit-regular-files"]),
    ("workflow-engine", &["sync-progress-status"]),
    (
        "harness-compat",
        &["spawn-agent", "continue-agent", "resolve-harness-operation", "claude-code", "cursor", "cline", "generic"],
    ),
    ("agent-conduct", &["orchestrator", "checkpoint-discipline", "operational-discipline"]),
];

const WORKER_CORE: &[CoreGroup] = &[
    ("workflow-engine", &["activity-worker", "yield-checkpoint", "resume-from-checkpoint", "finalize-activity"]),
    ("agent-conduct", &["checkpoint-discipline", "operational-discipline", "file-sensitivity", "code-commentary"]),
];
