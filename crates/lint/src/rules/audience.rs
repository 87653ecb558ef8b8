use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "audience",
    summary: "Every artifact says who reads it, and those for agents are JSON.",
    explanation: "State that one agent leaves for the next should not have to be parsed out of prose.",
    checks: &[DECLARED, JSON],
    run,
};

const DECLARED: Check = Check::error(
    "audience-declared",
    "an output has an artifact but no audience",
    "add `#### audience` with `human` or `agent`",
)
.house_style();
const JSON: Check = Check::error(
    "audience-json-format",
    "an artifact for agents is not a `.json` file",
    "write it as JSON, or make its audience `human`",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for technique in context.techniques() {
        for output in &technique.outputs {
            let Some(name) = &output.artifact else { continue };
            let (check, why) = match output.audience.as_deref() {
                None => (&DECLARED, "has no audience"),
                Some("agent") if !name.ends_with(".json") => (&JSON, "is for agents but is not JSON"),
                Some(_) => continue,
            };
            report.add(check, (&technique.file, output.span), &output.id, format!("`{name}` {why}"));
        }
    }
}
