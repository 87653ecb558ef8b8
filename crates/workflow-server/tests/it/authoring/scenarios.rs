//! `test`.

use serde_json::json;

use super::{BUILT_IN, tea};
use crate::project::{Project, assert_has};
use crate::simulate::bakery;

const STRONG: &str = "outputs: { strength: strong, cups: 2 }
answers: { taste: [revise, approve] }
commands: { warm: [fail, pass] }
expect:
  status: completed
  ran: [dilute, warm-fix]
  asked: [taste, taste]
  values: { cups: 2.0, taste.choice: approve, warm.ok: true }
";

#[test]
fn the_scenarios_of_the_built_in_workflows_pass_and_take_every_option() {
    let report = Project::new().json(&["test", "--workflow-dir", BUILT_IN, "--every-option"]);
    let mut tested: Vec<_> = report["scenarios"].as_array().unwrap().iter().map(|one| &one["workflow"]).collect();
    tested.dedup();
    assert_eq!(tested, ["code-review", "fix", "implement", "new-workflow"]);
    assert_has(&Project::new().run(&["test", "code-review"]), &["ok      built-in tests/code-review/keep.yaml"]);
}

#[test]
fn a_scenario_is_found_in_each_of_its_places_however_it_is_saved() {
    let project = bakery();
    project.write("workflows/tea.yaml", super::TEA);
    project.write("workflows/tests/tea/strong.yaml", STRONG);
    project.write("workflows/tests/tea-saved.YML", &format!("\u{feff}{}", STRONG.replace('\n', "\r\n")));
    project.write("workflows/tests/other.json", r#"{"workflow": "tea", "expect": {"asked": ["taste"]}}"#);
    project.write("workflows/bake/tests/plain.yaml", "expect: { ran: [oven, mix/knead], skipped: glaze }");
    let before = project.files();
    let said = project.run(&["test"]);
    assert_has(&said, &["No scenario of tea takes: taste=cancel\n", "4 scenarios: 4 passed, 0 failed."]);
    assert_has(&project.run(&["test", "bake"]), &["1 scenario: 1 passed"]);
    project.exits_with(1, &["test", "tea", "--every-option"]);
    assert_has(&project.run(&["check"]), &["Checked 2 workflows"]);
    assert_eq!(project.files(), before);
}

#[test]
fn each_false_expectation_fails_and_shows_the_path() {
    let project = tea();
    for (from, to, failure) in [
        ("status: completed", "status: aborted", "The run ended completed, not aborted."),
        ("strength: strong", "strength: weak", "`dilute` did not run."),
        ("ran:", "skipped:", "`warm-fix` was not skipped."),
        ("[taste, taste]", "[taste]", "The questions were [taste, taste], not [taste]."),
        ("cups: 2.0", "cups: '2'", "`cups` is 2, not \"2\"."),
        ("[revise, approve]", "[revise, approve, cancel]", "The run had no use for"),
        ("[fail, pass]", "fail", "The run ended failed, not completed."),
    ] {
        project.write("workflows/tests/tea/strong.yaml", &STRONG.replace(from, to));
        let said = project.exits_with(1, &["test"]);
        assert_has(&said, &["FAILED  workflows/tests/tea/strong.yaml", failure, "Path:   brew", "taste=revise"]);
    }
    let simulate = ["simulate", "tea", "--scenario", "workflows/tests/tea/strong.yaml"];
    assert_has(&project.exits_with(1, &simulate), &["not as expected"]);
    project.write("workflows/tests/tea/strong.yaml", "commands: { warm: fail }\nexpect: { status: failed }");
    project.run(&simulate);
}

#[test]
fn a_faulty_scenario_fails_with_its_cause_and_the_others_still_run() {
    let project = tea();
    project.write("workflows/tests/tea/a.yaml", STRONG);
    for (text, parts) in [
        ("expect: { skipped: [dilut] }", ["b.yaml:1:21", "`dilute`"]),
        ("expect: { run: [brew] }", ["b.yaml:1:11", "ran, skipped"]),
        ("expect: { asked: [brew] }", ["b.yaml:1:19", "no checkpoint `brew`"]),
        ("expect: { values: { cup: 1 } }", ["b.yaml:1:21", "`cups`"]),
        ("expect: { values: { warm.okk: null } }", ["b.yaml:1:21", "exit_code"]),
        ("expect: { values: { taste.choise: null } }", ["b.yaml:1:21", "choice, note"]),
        ("expect: { status: done }", ["b.yaml:1:19", "`completed`"]),
        ("expect: completed", ["b.yaml:1:9", "map"]),
        ("outputs: { cups: null }", ["`cups` needs a value", "or empty.\n"]),
        ("expect: {", ["b.yaml:", "not valid YAML"]),
        ("workflow: tee", ["tee", "tea"]),
    ] {
        project.write("workflows/tests/tea/b.yaml", text);
        let said = project.exits_with(1, &["test"]);
        assert_has(&said, &parts);
        assert_has(&said, &["1 passed, 1 failed"]);
    }
    project.write("workflows/tests/stray.yaml", "");
    assert_has(&project.exits_with(1, &["test"]), &["stray.yaml", "add `workflow: NAME`"]);
}

#[test]
fn a_missing_technique_fails_the_scenario_that_comes_to_it() {
    let project = bakery();
    project.write("workflows/tests/bake/usual.yaml", "");
    assert_eq!(project.json(&["test"])["scenarios"][0]["run"]["path"], json!(["mix", "oven"]));
    std::fs::remove_file(project.root.join("workflows/bake/techniques/bake.md")).unwrap();
    assert_has(&project.exits_with(1, &["test"]), &["would be blocked at step `bake`"]);
}

#[test]
fn nothing_to_run_is_not_a_pass() {
    let project = tea();
    assert_has(&project.refusal(&["test"], 2), &["no scenarios", "workflows/tests/"]);
    assert_has(&project.refusal(&["test", "tea"], 2), &["workflows/tests/tea/usual.yaml"]);
    assert_has(&project.refusal(&["test", "tee"], 2), &["`tea`"]);
}
