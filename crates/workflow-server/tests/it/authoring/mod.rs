//! Testing workflows, sharing them, and having one written.

mod add;
mod doubling;
mod layers;
mod new_workflow;
mod scenarios;

use crate::project::Project;

const BUILT_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/builtin");

const TEA: &str = "title: Make tea
steps:
  - { id: brew, do: Brew the tea., out: { strength: [weak, strong], cups: number } }
  - { id: dilute, when: strength == 'strong', do: Add water. }
  - { id: taste, ask: Is it good?, revise: brew }
  - { id: warm, check: test -d ., fix: Heat it., on_fail: fail, max: 1 }
";

fn tea() -> Project {
    let project = Project::new();
    project.write("workflows/tea.yaml", TEA);
    project
}
