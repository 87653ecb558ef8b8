//! `simulate` and `cost` with command steps and schemas.

use serde_json::{Value, json};

use crate::project::{BINARY, Project, assert_has};

const HEAT: &str = "- {kind: command, id: heat, check: touch ran, fix: Add wood., max: 2}";

/// The JSON of a run, whether or not it completes. Nothing may change in the project.
fn simulate(project: &Project, scenario: &str, flags: &[&str]) -> Value {
    project.write("scenario.yaml", scenario);
    let before = project.files();
    let arguments = ["simulate", "kiln", "--scenario", "scenario.yaml", "--json"];
    let output = project.command(BINARY).args(arguments).args(flags).output().unwrap();
    assert_eq!(project.files(), before);
    let run: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.success(), run["status"] == "completed");
    run
}

/// Each command with `+` or `-`, the steps done, the options taken and the status.
fn story(run: &Value) -> String {
    let mut words = Vec::new();
    for turn in run["turns"].as_array().unwrap() {
        if let Some(step) = turn["step"].as_str() {
            words.push(format!("{step}{}", if turn["ok"] == true { '+' } else { '-' }));
        }
        let told = turn["steps"].as_array().into_iter().flatten().chain(turn.get("option"));
        words.extend(told.filter_map(Value::as_str).map(str::to_owned));
    }
    format!("{} {}", words.join(" "), run["status"].as_str().unwrap())
}

fn coverage(project: &Project) -> Value {
    let output = project.command(BINARY).args(["simulate", "kiln", "--coverage", "--json"]).output().unwrap();
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["workflows"][0].take()
}

fn reported_pots(run: &Value) -> &Value {
    &run["turns"][0]["outputs"]["pots"]
}

#[test]
fn by_default_a_command_passes_without_being_run() {
    let steps = format!(
        "{HEAT}
- {{kind: command, id: crack, run: touch ran, expect: fail, env: {{LOG: '{{heat.log}}'}}}}
- {{kind: command, id: cool, check: {{project: cooling}}}}
- {{kind: technique, technique: shape, writes: pots.md}}"
    );
    let project = Project::kiln("[]", &steps);
    for flags in [&[][..], &["--delegate"], &["--direct"]] {
        assert_eq!(story(&simulate(&project, "", flags)), "heat+ crack+ cool+ shape completed");
    }
    let parts = ["$ touch ran", "heat → passed", "crack → failed as expected", "2 turns, 0 questions, 3 commands"];
    assert_has(&project.run(&["simulate", "kiln", "--show"]), &parts);
}

#[test]
fn a_scenario_gives_results_and_the_answer_to_a_failure() {
    let project = Project::kiln("[]", &format!("- {{kind: technique, technique: shape}}\n{HEAT}"));
    for (scenario, expected) in [
        ("commands: {heat: [fail]}", "heat- heat-fix heat+ completed"),
        ("commands: {fire/heat: [2, {exit_code: 127}, pass]}", "heat- heat-fix heat- heat-fix heat+ completed"),
        ("commands: {heat: [fail, fail, fail]}", "heat- heat-fix heat- heat-fix heat- retry heat+ completed"),
        ("commands: {heat: fail}", "heat- heat-fix heat- heat-fix heat- continue completed"),
        ("answers: {heat: abort}", "heat- heat-fix heat- heat-fix heat- abort aborted"),
    ] {
        for flags in [&[][..], &["--delegate"], &["--delegate", "--direct"]] {
            assert_eq!(story(&simulate(&project, scenario, flags)), format!("shape {expected}"), "{flags:?}");
        }
    }
    let run = simulate(&project, "commands: {heat: [{exit_code: 3, output: Too cold}]}", &["--show"]);
    assert_has(&run["turns"][2]["text"].to_string(), &["Add wood.", "Too cold"]);
}

#[test]
fn a_run_may_end_failed_and_then_has_no_cost() {
    let project = Project::kiln("[]", "- {kind: command, id: crack, run: x, expect: fail, on_fail: fail}");
    let run = simulate(&project, "commands: {crack: fail}", &[]);
    assert_eq!(story(&run), "crack- failed");
    assert_has(run["reason"].as_str().unwrap(), &["`crack` succeeded, but was expected to fail"]);
    assert_has(
        &project.refusal(&["cost", "kiln", "--scenario", "scenario.yaml"], 2),
        &["does not complete", "`crack`"],
    );
}

#[test]
fn cost_counts_the_fixes() {
    let project = Project::kiln("[]", HEAT);
    project.write("scenario.yaml", "commands: {heat: fail}");
    let calls = |flags: &[&str]| {
        let cost = project.json(&[&["cost", "kiln"], flags].concat());
        cost["workflows"][0]["arms"][2]["total"]["calls"].as_u64().unwrap_or_else(|| panic!("{cost}"))
    };
    assert_eq!([calls(&[]), calls(&["--scenario", "scenario.yaml"])], [1, 4]);
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_command_without_a_value_for_its_env_is_shown_failing() {
    let project =
        Project::kiln("[{name: glaze, type: string}]", "- {kind: command, id: dip, run: x, env: {A: '{glaze}'}}");
    let run = simulate(&project, "", &[]);
    assert_eq!(story(&run), "dip- continue completed");
    assert_has(run["turns"][0]["result"].as_str().unwrap(), &["needs `glaze`"]);
}

#[test]
fn a_commands_json_is_made_up_from_what_is_read_or_given() {
    let steps = "- {kind: command, id: list, check: x}
- kind: loop
  id: each
  loopType: forEach
  over: list.json.shelves
  variable: shelf
  steps: [{kind: command, id: load, run: x, env: {NAME: '{shelf.name}'}}]";
    let project = Project::kiln("[]", steps);
    assert_eq!(story(&simulate(&project, "", &[])), "list+ load+ completed");
    let scenario = "commands: {list: {json: {shelves: [{name: top}, {name: low}]}}}";
    assert_eq!(story(&simulate(&project, scenario, &[])), "list+ load+ load+ completed");
}

#[test]
fn a_faulty_result_is_refused_with_its_line() {
    let project = Project::kiln("[{name: pots, type: array, schema: {minItems: 2}}]", HEAT);
    for (scenario, fault) in [
        ("commands: {heta: fail}", "Did you mean `heat`"),
        ("commands: {heat: failed}", "`pass`, `fail`"),
        ("commands: {heat: [pass, {exit_code: 256}]}", "from 0 to 255"),
        ("commands: {heat: {ok: true}}", "no key `ok`"),
        ("outputs: {heat: {ok: true}}", "under `commands`"),
        ("answers: {heat: skip}", "no option `skip`"),
        ("outputs: {pots: [jug]}", "2 or more items"),
    ] {
        project.write("scenario.yaml", scenario);
        assert_has(
            &project.refusal(&["simulate", "kiln", "--scenario", "scenario.yaml"], 2),
            &["scenario.yaml:1", fault],
        );
    }
}

#[test]
fn coverage_explores_failures() {
    let steps = |on_fail: &str, max: u8| {
        format!(
            "- {{kind: command, id: heat, check: x, fix: Add wood., max: {max}, on_fail: {on_fail}}}
- {{kind: technique, id: too-cold, technique: shape, when: '!heat.ok'}}
- {{kind: technique, id: no-wood, technique: shape, when: heat.exit_code == 7}}
- {{kind: technique, id: too-hot, technique: shape, when: heat.json.degrees > 1300}}
- {{kind: technique, id: mild, technique: shape, when: heat.json.degrees < 900}}"
        )
    };
    for on_fail in ["ask", "continue"] {
        assert_eq!(coverage(&Project::kiln("[]", &steps(on_fail, 3)))["steps"], json!({ "reached": 6, "declared": 6 }));
    }
    let unreached = coverage(&Project::kiln("[]", &steps("fail", 0)))["unreached"].take();
    assert_eq!(crate::bakery::column(&unreached, "id"), json!(["fire/heat-fix", "fire/too-cold", "fire/no-wood"]));
}

#[test]
fn a_run_that_goes_round_is_stuck_and_does_not_fail_its_way_out() {
    let project =
        Project::kiln("[]", "- {kind: command, id: heat, check: x, on_fail: fail}\ntransitions: [{to: fire}]");
    assert_eq!(simulate(&project, "", &[])["status"], "stuck");
}

#[test]
fn made_up_values_fit_their_schemas() {
    let variables = "[{name: pots, type: array, schema: {minItems: 2, uniqueItems: true, items: {$ref: '#/$defs/pot'}, $defs: {pot: {
  required: [name, size, grams], additionalProperties: false,
  properties: {name: {type: string, minLength: 20}, size: {enum: [small, large]}, grams: {type: integer, minimum: 50}, lid: {$ref: '#/$defs/pot'}}}}}}]";
    let steps = "- {kind: technique, technique: shape}
- {kind: checkpoint, id: big, when: pots.0.size != 'small', message: Go?, options: [{id: go, label: Go}]}
- {kind: checkpoint, id: huge, when: pots.0.size == 'huge', message: Go?, options: [{id: go, label: Go}]}";
    let project = Project::kiln(variables, steps);
    let run = simulate(&project, "", &[]);
    assert_eq!((&run["status"], &reported_pots(&run)[1]["grams"]), (&json!("completed"), &json!(50)));
    assert_eq!(crate::bakery::column(&coverage(&project)["unreached"], "id"), json!(["fire/huge"]));
}

#[test]
fn a_value_that_cannot_be_made_up_comes_from_an_example_a_default_or_the_scenario() {
    let kiln = |more: &str| {
        let steps = format!("- {{kind: technique, technique: shape}}\n{HEAT}");
        Project::kiln(&format!("[{{name: pots, type: string, schema: {{pattern: '^P[0-9]$'{more}}}]"), &steps)
    };
    assert_eq!(reported_pots(&simulate(&kiln(", examples: [P1]}"), "", &[])), "P1");
    assert_eq!(reported_pots(&simulate(&kiln("}, defaultValue: P2"), "", &[])), "P2");
    let project = kiln("}");
    assert_eq!(reported_pots(&simulate(&project, "outputs: {pots: P3}", &[])), "P3");
    let run = simulate(&project, "", &[]);
    assert_eq!(run["status"], "stuck");
    assert_has(run["reason"].as_str().unwrap(), &["`pots`", "under `outputs`", "`examples`"]);
    assert_eq!(coverage(&project)["unreached"], json!([]));
}
