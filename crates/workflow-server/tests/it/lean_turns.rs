//! A turn has what its steps need, once, so that the agent makes no call but its report.

use serde_json::json;

use crate::bakery::assert_lacks;
use crate::client::{Reply, Server};
use crate::commands::support::{answer, assert_turn, citing, done, report};
use crate::project::{Project, assert_has};

const WORKFLOW: &str = "id: survey
version: 1.0.0
title: Survey
initialActivity: walk
variables:
  - { name: planning_folder_path, type: string }
  - { name: site_notes, type: string }";
const WALK: &str = "id: walk
version: 1.0.0
name: Walk
transitions: [{ to: review, isDefault: true }]
steps:
  - { kind: action, id: find, actions: [{ action: set, target: planning_folder_path, message: Find the folder. }] }
  - { kind: technique, id: first, technique: { name: record, inputs: { source_text: site_notes } } }
  - { kind: technique, id: second, technique: { name: record, inputs: { source_text: '{site_notes}' } } }
  - kind: checkpoint
    id: enough
    message: \"The roof is sound.\\nThe cellar is damp.\\n\\nIs that enough?\\n\\nSee the report.\"
    options: [{ id: enough, label: It is, description: Stop looking }, { id: more, label: More }]
  - { kind: technique, id: third, technique: record }";
const REVIEW: &str =
    "id: review\nversion: 1.0.0\nname: Review\nsteps: [{ kind: technique, id: again, technique: record }]";
const RECORD: &str = "## Capability
Records a survey, under the `artifact_prefix`.
## Inputs
### source_text
What was seen.
## Outputs
### survey_report
The report.
#### artifact
`report.md`
## Protocol
1. Fill in the [form](../resources/forms.md), in the [house style](../resources/style.md).
2. Apply [measure](./measure.md), and mind the [regulations](../resources/regulations.md).
## Rules
### no-selling
Unlike [value](./value.md), it names no price.";

fn survey() -> (Project, Server, Reply) {
    let (project, long) = (Project::new(), |words: &str| format!("{words} ").repeat(2100 / words.len()));
    let technique = |text: &str| format!("---\nmetadata:\n  version: 1.0.0\n---\n{text}");
    for (path, text) in [
        ("meta/techniques/workflow-engine/step.md", technique("## Capability\nSteps.")),
        ("survey/workflow.yaml", WORKFLOW.to_owned()),
        ("survey/activities/01-walk.yaml", WALK.to_owned()),
        ("survey/activities/02-review.yaml", REVIEW.to_owned()),
        ("survey/techniques/record.md", technique(RECORD)),
        ("survey/techniques/measure.md", technique("## Capability\nUses the tape.")),
        ("survey/techniques/value.md", technique("## Capability\nGuesses a price.")),
        (
            "survey/resources/forms.md",
            format!("## History\n{}\n## Report Template\n{}", long("Of old."), long("Room:")),
        ),
        ("survey/resources/style.md", "Write plainly.".to_owned()),
        ("survey/resources/regulations.md", long("Clause.")),
    ] {
        project.write(format!("workflows/{path}"), &text);
    }
    let mut server = Server::start(project.server_command().env("WORKFLOW_TOOLS", "all"), json!({}));
    let notes = "Ivy on the north wall, and a crack that runs from the lintel to the eaves.";
    let turn = server.call("start_run", json!({ "workflow": "survey", "inputs": { "site_notes": notes } }));
    (project, server, turn)
}

fn artifact_path(turn: &Reply) -> &str {
    turn.text.lines().find(|line| line.starts_with("artifact, ")).unwrap().split_once(": ").unwrap().1
}

#[test]
fn it_carries_templates_and_short_material_once_and_offers_the_rest() {
    let (_project, mut server, first) = survey();
    assert_has(&first.text, &["## Report Template\nRoom: Room:", "Write plainly.", "Uses the tape."]);
    assert_lacks(&first.text, &["Of old.", "Clause.", "Guesses a price."]);
    assert_turn(&first, "material", json!(["forms", "regulations", "value"]));

    let question = done(&mut server, &first);
    let forms = server.call("fetch_material", json!({ "run": first.turn()["run"], "ids": ["forms"] }));
    let later = answer(&mut server, &question, "enough");
    assert_has(&forms.text, &["Of old.", "## Report Template (unchanged)"]);
    assert_lacks(&later.text, &["Room:", "Write plainly.", "Uses the tape.", "artifact_prefix"]);
    let afresh = server.call("advance", json!({ "run": first.turn()["run"] }));
    assert_has(&afresh.text, &["Room:", "Write plainly.", "Uses the tape.", "artifact_prefix = \"01\""]);
}

#[test]
fn it_lists_a_value_once_and_asks_for_none_that_the_server_gave() {
    let (_project, _server, turn) = survey();
    assert_eq!(turn.text.matches("Ivy on the north wall").count(), 1, "{}", turn.text);
    assert_eq!(turn.text.matches("source_text = the value of site_notes").count(), 2);
    assert_turn(&turn, "expects", json!([]));
    assert_has(&turn.text, &["planning_folder_path = "]);
    assert_lacks(&turn.text, &["Work out"]);
}

#[test]
fn an_answer_names_its_question_in_a_line() {
    let (_project, mut server, first) = survey();
    let question = report(&mut server, &first, json!({}));
    let next = server.call("answer_checkpoint", citing(&question, json!({ "option": "enough" })));
    assert_has(&next.text, &["Answer to \"Is that enough?\": It is — Stop looking\n"]);
    assert_lacks(&next.text, &["damp"]);
}

#[test]
fn an_artifact_has_its_full_path_and_keeps_it_once_it_is_written() {
    for (is_written, later_name) in [(true, "/01-report.md"), (false, "/02-report.md")] {
        let (project, mut server, first) = survey();
        let path = artifact_path(&first);
        assert!(path.starts_with(project.root.to_str().unwrap()) && path.ends_with("-survey/01-report.md"), "{path}");
        if is_written {
            project.write(path, "Sound.");
        }
        let question = done(&mut server, &first);
        let third = answer(&mut server, &question, "enough");
        let review = done(&mut server, &third);
        assert!(artifact_path(&review).ends_with(later_name), "{}", review.text);
    }
}
