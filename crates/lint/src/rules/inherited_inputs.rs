use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "inherited-inputs",
    summary: "A technique does not repeat an input that it inherits.",
    explanation: "Two descriptions of one input drift apart. Repeating it to give it a default, or to make it optional, is fine.",
    checks: &[REDECLARED],
    run,
};

const REDECLARED: Check = Check::error(
    "inherited-input-re-declared",
    "a technique declares an input of its group's or its workflow's `TECHNIQUE.md`",
    "delete it here, unless it has a default or a meaning of its own; then suppress this finding",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for technique in context.techniques().filter(|technique| !technique.file.path.ends_with("/TECHNIQUE.md")) {
        let reference = crate::query::qualified(technique);
        let Ok(composed) = context.corpus.library.step_technique(&technique.workflow, None, &reference) else {
            continue;
        };
        for input in technique.inputs.iter().filter(|input| input.default.is_none() && !input.is_optional()) {
            let mut ancestors = composed.ancestors.iter().rev();
            if let Some(owner) = ancestors.find(|ancestor| ancestor.inputs.iter().any(|other| other.id == input.id)) {
                let message = format!("`{}` is inherited from {}", input.id, owner.file.path);
                report.add(&REDECLARED, (&technique.file, input.span), &input.id, message);
            }
        }
    }
}
