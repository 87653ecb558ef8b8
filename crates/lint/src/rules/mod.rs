//! The registry: every rule, in the order of the rules page.

mod activities;
mod activity_technique_overlap;
pub(crate) mod artifact_guides;
mod audience;
mod binding_fidelity;
mod blocking_timer;
mod bootstrap_self_contained;
mod branch_as_step;
mod cancel_option;
mod checkpoint_entry;
mod checkpoint_placement;
mod command_results;
mod command_values;
mod conditions;
mod decision_order;
mod description_hygiene;
mod do_while_tested_first;
mod endless_loop;
mod exit_order;
mod fragments;
pub(crate) mod harness_adapter_set;
mod identifier_qualification;
mod ignored_key;
mod inherited_inputs;
mod loop_limit;
pub(crate) mod prism_lens_reachability;
mod question_braces;
mod refs;
mod resource_anchors;
pub(crate) mod review_mode_gating;
pub(crate) mod section_framing;
mod self_composed_set;
mod self_provisioned_input;
mod set_action_values;
mod short_references;
mod source_encoding;
pub(crate) mod stealth_isolation;
mod technique_template;
mod unknown_activity;
mod unknown_default_option;
mod unreachable_activity;
mod unsent_text;
mod unset_variable;
mod variable_model;
mod when_expression;
mod workflow_yaml;

/// What a rule's file needs to declare itself.
mod prelude {
    pub(super) use crate::context::Context;
    pub(super) use crate::rule::{Check, Report, Rule};
}

pub static RULES: &[crate::Rule] = &[
    // Loading
    activities::RULE,
    workflow_yaml::RULE,
    ignored_key::RULE,
    technique_template::RULE,
    unsent_text::RULE,
    source_encoding::RULE,
    refs::RULE,
    fragments::RULE,
    // Flow
    unknown_activity::RULE,
    unreachable_activity::RULE,
    exit_order::RULE,
    endless_loop::RULE,
    loop_limit::RULE,
    do_while_tested_first::RULE,
    when_expression::RULE,
    conditions::RULE,
    // Data
    short_references::RULE,
    binding_fidelity::RULE,
    unset_variable::RULE,
    variable_model::RULE,
    set_action_values::RULE,
    self_provisioned_input::RULE,
    self_composed_set::RULE,
    // Commands
    command_results::RULE,
    command_values::RULE,
    // Checkpoints
    checkpoint_entry::RULE,
    checkpoint_placement::RULE,
    decision_order::RULE,
    question_braces::RULE,
    cancel_option::RULE,
    blocking_timer::RULE,
    unknown_default_option::RULE,
    // Prose
    resource_anchors::RULE,
    section_framing::RULE,
    bootstrap_self_contained::RULE,
    branch_as_step::RULE,
    // House style
    inherited_inputs::RULE,
    activity_technique_overlap::RULE,
    identifier_qualification::RULE,
    audience::RULE,
    artifact_guides::RULE,
    description_hygiene::RULE,
    // Configured
    review_mode_gating::RULE,
    stealth_isolation::RULE,
    prism_lens_reachability::RULE,
    harness_adapter_set::RULE,
];

/// Whether a rule that runs has a check of its own for this load fault.
fn is_reported_elsewhere(context: &prelude::Context<'_>, fault: &workflow_syntax::Diagnostic) -> bool {
    let is_unreadable = context.file(&fault.file).is_none();
    (is_unreadable && context.runs(&source_encoding::RULE, &source_encoding::UNREADABLE))
        || fragments::check_for(fault).is_some_and(|check| context.runs(&fragments::RULE, check))
}
