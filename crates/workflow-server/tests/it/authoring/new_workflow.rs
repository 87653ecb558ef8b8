//! The built-in `new-workflow`, with the real `check` and `test`.

use serde_json::json;
use workflow_syntax::{SourceFile, yaml};

use super::BUILT_IN;
use crate::commands::support::{answer, assert_turn, citing, done, evidence, report, serve, status};
use crate::project::{Project, assert_has};

/// The workflow and the scenario that the agent is shown as examples.
fn examples(project: &Project) -> [String; 2] {
    let tree = yaml::parse(&SourceFile::new("", &project.read(format!("{BUILT_IN}/new-workflow.yaml")))).unwrap();
    let prompts = tree.get("steps").unwrap().items().iter().filter_map(|step| step.get("do")?.as_str());
    let blocks = prompts.flat_map(|prompt| prompt.split("```yaml\n").skip(1));
    blocks.map(|block| block.split("```").next().unwrap().to_owned()).collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn the_server_holds_the_agent_to_check_and_test_until_both_pass() {
    let project = Project::new();
    project.run(&["allow", "new-workflow"]);
    let server = &mut serve(&project);
    let outline = server.call("start_run", json!({ "workflow": "new-workflow", "request": "Releases" }));
    let folder = status(&project, &outline)["variables"]["planning_folder_path"].take();
    project.write(format!("{}/outline.md", folder.as_str().unwrap()), "Draft, approve, tag.");
    let outputs = |name, questions| json!({ "workflow_name": name, "open_questions": questions });
    let astray = citing(&outline, json!({ "outputs": outputs("../release", json!([])) }));
    assert_has(&server.refusal("advance", astray), &["workflow_name"]);

    let interview = report(server, &outline, outputs("release", json!(["Who approves?"])));
    assert_has(&interview.text, &["Who approves?"]);
    let again =
        server.call("answer_checkpoint", citing(&interview, json!({ "option": "answer", "note": "Ann does." })));
    assert_has(&again.text, &["Ann does."]);
    let approval = report(server, &again, outputs("release", json!([])));
    let write = answer(server, &approval, "approve");
    let [workflow, scenario] = examples(&project);
    assert_has(&write.text, &["workflows/release.yaml", workflow.trim_end()]);

    project.write("workflows/release.yaml", &workflow.replace("'high'", "'High'"));
    let fix = done(server, &write);
    assert_has(&fix.text, &["impossible-value"]);
    project.write("workflows/release.yaml", &workflow);
    project.write("workflows/tests/release/risky.yaml", &scenario);
    let fix = done(server, &fix);
    assert_has(&fix.text, &["1 passed", "No scenario of release takes: approval=cancel"]);
    project.write("workflows/tests/release/cancel.yaml", "answers: { approval: cancel }\nexpect: { status: aborted }");
    let handover = done(server, &fix);
    assert_has(&evidence(&handover).join("\n"), &["`check-and-test`", "passed."]);
    assert_turn(&answer(server, &handover, "keep"), "status", "completed");
}
