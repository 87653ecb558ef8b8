//! What both formats say about fresh workers and branches.

use std::collections::HashMap;

use super::Field;
use crate::{ModelSize, ProducerKind, Step, StepKind, flatten};

/// Every branch that is under way is part of each snapshot and each `dispatch`.
const MAX_AT_ONCE: usize = 100;

/// Branches share one checkout, so they edit it only if their author says so.
pub(super) fn may_edit(step: &Field<'_>, is_concurrent: bool, inherited: bool) -> bool {
    step.optional("edits", Field::boolean).unwrap_or(inherited && !is_concurrent)
}

/// Whether the step is `fresh`, and its `model`.
pub(super) fn staffing(step: &Field<'_>) -> (bool, Option<ModelSize>) {
    let model = step.optional("model", |model| model.one_of(&ModelSize::ALL.map(|size| (size.name(), size))));
    let is_fresh = step.optional("fresh", |fresh| match fresh.boolean()? {
        false if model.is_some() => fresh.fault("a step with a `model` always gets a fresh worker; remove one of them"),
        is_fresh => Some(is_fresh),
    });
    (is_fresh.unwrap_or(model.is_some()), model)
}

pub(super) fn at_once(field: &Field<'_>) -> Option<usize> {
    let count = usize::try_from(field.integer(1)?).ok().filter(|count| *count <= MAX_AT_ONCE);
    count.or_else(|| field.fault(format!("at most {MAX_AT_ONCE} passes can run at once")))
}

/// Reports whatever would make the run depend on the order in which the step's branches end.
pub(super) fn check(field: &Field<'_>, step: &Step) {
    if let StepKind::Parallel(entries) = &step.kind {
        if entries.len() > MAX_AT_ONCE {
            field.fault::<()>(format!("at most {MAX_AT_ONCE} steps can run at once; use a loop over a list"));
        }
        check_writers(field, entries);
    }
    if !step.is_concurrent() {
        return;
    }
    let options = flatten(step.body()).into_iter().filter_map(Step::checkpoint).flat_map(|question| &question.options);
    for target in options.filter_map(|choice| choice.transition_to.as_ref()) {
        let why = format!("no option can lead out of a branch of `{}`; ask after it instead", step.id);
        field.fault_at::<()>(target.span, None, why);
    }
}

fn check_writers(field: &Field<'_>, entries: &[Step]) {
    let mut writers: HashMap<&str, &Step> = HashMap::new();
    for entry in entries {
        for step in flatten(std::slice::from_ref(entry)) {
            let variables = step.produces().into_iter().filter(|(_, kind)| *kind != ProducerKind::LoopVariable);
            let documents = step.writes.iter().map(String::as_str).filter(|name| !name.contains('{'));
            for name in variables.map(|(name, _)| name).chain(documents) {
                let first = *writers.entry(name).or_insert(entry);
                if !std::ptr::eq(first, entry) {
                    let why = format!(
                        "`{}` and `{}` run at once, and both write `{name}`; give each its own name",
                        first.id, entry.id
                    );
                    field.fault_in(&step.file, step.span, why);
                }
            }
        }
    }
}
