use serde_json::{Value, json};
use workflow_service::definitions::Location;

use crate::project::{BINARY, Project, assert_has};

const WORKFLOW: &str = "id: bake
version: 1.0.0
title: Bake bread
initialActivity: mix
variables:
  - { name: is_risen, type: boolean, defaultValue: false }
  - { name: is_approved, type: boolean, defaultValue: false }
  - { name: loaf_list, type: array }
";

const MIX: &str = "id: mix
version: 1.0.0
name: Mix
steps:
  - { kind: technique, id: weigh, technique: weigh }
  - kind: loop
    id: proving
    loopType: while
    condition: { type: simple, variable: is_risen, operator: '==', value: false }
    maxIterations: 3
    steps:
      - { kind: technique, id: knead, technique: knead }
  - kind: checkpoint
    id: flat-dough
    when: '!is_risen'
    message: It never rose.
    options:
      - { id: bake-anyway, label: Bake }
  - kind: checkpoint
    id: taste
    message: Good?
    options:
      - { id: again, label: Again }
      - { id: cancel, label: Cancel, effect: { transitionTo: __terminal__ } }
      - { id: approve, label: Approve, effect: { setVariable: { is_approved: true } } }
transitions:
  - { to: oven, condition: { type: simple, variable: is_approved, operator: '==', value: true } }
  - { to: mix, isDefault: true }
";

const OVEN: &str = "id: oven
version: 1.0.0
name: Oven
steps:
  - kind: loop
    id: each-loaf
    loopType: forEach
    over: loaf_list
    variable: loaf
    steps:
      - { kind: technique, id: bake, technique: bake }
      - { kind: technique, id: glaze, technique: bake, when: \"loaf.kind == 'sweet' && loaf.grams > 500\" }
";

pub(crate) fn technique(words: &str, output: &str) -> String {
    let outputs = if output.is_empty() { String::new() } else { format!("## Outputs\n\n### {output}\n\nIt.\n\n") };
    format!(
        "---\nmetadata:\n  version: 1.0.0\n---\n\n## Capability\n\nA kitchen job.\n\n{outputs}## Protocol\n\n1. {words}\n"
    )
}

/// Its first option and its default exit both go round for ever.
pub(crate) fn bakery() -> Project {
    let project = Project::new();
    project.write("workflows/bake/workflow.yaml", WORKFLOW);
    project.write("workflows/bake/activities/01-mix.yaml", MIX);
    project.write("workflows/bake/activities/02-oven.yaml", OVEN);
    project.write("workflows/bake/techniques/weigh.md", &technique("Weigh the flour.", "loaf_list"));
    project.write("workflows/bake/techniques/knead.md", &technique("Knead the dough.", "is_risen"));
    project.write("workflows/bake/techniques/bake.md", &technique("Bake the loaf.", ""));
    project
}

/// The steps done and the options taken, in order.
fn story(run: &Value) -> String {
    let turns = run["turns"].as_array().unwrap().iter();
    let told = turns.flat_map(|turn| turn["steps"].as_array().into_iter().flatten().chain(turn.get("option")));
    told.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

/// What a command that must exit with 1 printed.
fn failure(project: &Project, arguments: &[&str]) -> String {
    let output = project.command(BINARY).args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_defaults_find_the_way_out_and_touch_nothing() {
    let project = bakery();
    let before = project.files();
    let run = project.json(&["simulate", "bake"]);
    assert_eq!(story(&run), "weigh knead approve bake");
    assert_eq!((&run["status"], &run["path"]), (&json!("completed"), &json!(["mix", "oven"])));
    assert_eq!(run["turns"][0]["outputs"]["loaf_list"].as_array().unwrap().len(), 1);
    assert_has(&project.run(&["simulate", "bake"]), &["taste → approve", "mix → oven", "Status: completed"]);
    assert_eq!(run["left_out"], json!(["mix/flat-dough", "oven/glaze"]));
    assert_eq!(project.files(), before);
    assert_eq!(std::fs::read_dir(&project.home).unwrap().count(), 0);
}

#[test]
fn show_prints_the_text_whose_size_is_counted() {
    let project = bakery();
    assert!(!project.run(&["simulate", "bake"]).contains("Knead the dough."));
    assert_has(
        &project.run(&["simulate", "bake", "--show", "--request", "Two rolls"]),
        &["Knead the dough.", "Two rolls"],
    );
    let run = project.json(&["simulate", "bake", "--show"]);
    let pages = run["turns"].as_array().unwrap().iter().flat_map(|turn| turn["text"].as_array().unwrap());
    assert_eq!(run["totals"]["chars"], pages.map(|page| page.as_str().unwrap().encode_utf16().count()).sum::<usize>());
}

#[test]
fn workers_and_forms_do_the_same_work() {
    let project = bakery();
    let solo = project.json(&["simulate", "bake", "--choose", "flat-dough=bake-anyway"]);
    let relayed = project.json(&["simulate", "bake", "--choose", "flat-dough=bake-anyway", "--delegate"]);
    let direct = project.json(&["simulate", "bake", "--choose", "flat-dough=bake-anyway", "--delegate", "--direct"]);
    assert_eq!([story(&relayed), story(&direct)], [story(&solo), story(&solo)]);
    assert_eq!([&solo, &relayed, &direct].map(|run| run["totals"]["workers"].clone()), [0, 2, 1]);
}

#[test]
fn a_choice_is_made_once_and_the_run_is_steered_to_it() {
    let project = bakery();
    let chosen = |choice| story(&project.json(&["simulate", "bake", "--choose", choice]));
    assert_eq!(chosen("taste=cancel"), "weigh knead cancel");
    assert_eq!(chosen("mix/taste=again"), "weigh knead again weigh approve bake");
    assert_eq!(chosen("flat-dough=bake-anyway"), "weigh knead knead knead bake-anyway approve bake");
}

#[test]
fn a_scenario_gives_successive_answers_and_outputs_however_it_is_saved() {
    let project = bakery();
    let yaml = "answers:\n  taste: [again, approve]\noutputs:\n  loaf_list: [{kind: sweet, grams: 900}, {kind: rye}]\nsteps:\n  mix/knead: [{is_risen: false}]\n";
    let as_json = json!({
        "answers": { "mix/taste": ["again", "approve"] },
        "outputs": { "is_risen": [false, true], "loaf_list": [[], [{ "kind": "sweet", "grams": 900 }, {}]] },
    });
    for text in [yaml.to_owned(), format!("\u{feff}{}", yaml.replace('\n', "\r\n")), as_json.to_string()] {
        project.write("scenario", &text);
        let run = project.json(&["simulate", "bake", "--scenario", "scenario"]);
        assert_eq!(story(&run), "weigh knead knead again weigh approve bake glaze bake", "{text}");
        assert_eq!(run["unused"], json!([]));
    }
    project.write("scenario", "inputs: { is_risen: true }\nanswers: { taste: [approve, again] }");
    let run = project.json(&["simulate", "bake", "--scenario", "scenario"]);
    assert_eq!(story(&run), "weigh approve bake");
    assert_has(run["unused"][0].as_str().unwrap(), &["again", "taste"]);
    project.write("scenario", "# Nothing yet.\n");
    assert_eq!(project.json(&["simulate", "bake", "--scenario", "scenario"])["status"], "completed");
}

#[test]
fn a_mistake_in_a_scenario_is_refused_with_its_line_and_the_nearest_name() {
    let project = bakery();
    for (text, parts) in [
        ("anwsers: {}", ["s.yaml:1:1", "`answers`"]),
        ("answers:\n  tast: again", ["s.yaml:2:3", "`taste`"]),
        ("answers:\n  oven/taste: again", ["s.yaml:2:3", "`mix/taste`"]),
        ("answers:\n  taste: [again, aprove]", ["s.yaml:2:18", "`approve`"]),
        ("outputs:\n  is_rizen: true", ["s.yaml:2:3", "`is_risen`"]),
        ("outputs:\n  is_risen: soon", ["s.yaml:2:13", "boolean"]),
        ("inputs:\n  is_approved: true", ["s.yaml:2:3", "`taste`"]),
        ("steps:\n  kneed: {}", ["s.yaml:2:3", "`knead`"]),
        ("answers: [again]", ["s.yaml:1:10", "map"]),
        ("answers: {", ["s.yaml:", "error"]),
    ] {
        project.write("s.yaml", text);
        assert_has(&project.refusal(&["simulate", "bake", "--scenario", "s.yaml"], 2), &parts);
    }
    assert_has(&project.refusal(&["simulate", "bake", "--choose", "taste"], 2), &["CHECKPOINT=OPTION"]);
    assert_has(&project.refusal(&["simulate", "bake", "--choose", "taste=agin"], 2), &["`again`"]);
    assert_has(&project.refusal(&["simulate", "baek"], 2), &["`bake`"]);
}

#[test]
fn a_run_that_cannot_end_is_stuck_and_says_where() {
    let project = bakery();
    project.write("s.yaml", "answers: { taste: again }");
    assert_has(&failure(&project, &["simulate", "bake", "--scenario", "s.yaml"]), &["Status: stuck", "`mix` 20 times"]);
    project.write("workflows/bake/activities/02-oven.yaml", "id: oven\nsteps: 3\n");
    let stuck = failure(&project, &["simulate", "bake", "--choose", "taste=approve"]);
    assert_has(&stuck, &["Status: stuck", "02-oven.yaml:"]);
    assert_has(&failure(&project, &["simulate", "bake"]), &["Status: stuck", "02-oven.yaml:"]);
}

#[test]
fn coverage_steers_outputs_and_lists_only_what_no_run_reaches() {
    let project = bakery();
    let covered = &project.json(&["simulate", "--coverage", "bake"])["workflows"][0];
    assert_eq!(covered["steps"], json!({ "reached": 8, "declared": 8 }));
    assert_eq!(covered["options"], json!({ "reached": 4, "declared": 4 }));

    let dead = "  - kind: checkpoint\n    id: unapproved\n    when: '!is_approved'\n    message: Why?\n    options: [{ id: shrug, label: Shrug }]\n";
    project.write("workflows/bake/activities/02-oven.yaml", &format!("{OVEN}{dead}"));
    project.write("workflows/bake/activities/03-sell.yaml", "id: sell\nversion: 1.0.0\nname: Sell\nsteps: []\n");
    let report: Value =
        serde_json::from_str(&failure(&project, &["simulate", "--coverage", "bake", "--json"])).unwrap();
    let unreached = report["workflows"][0]["unreached"].as_array().unwrap().iter();
    assert_eq!(unreached.map(|one| &one["id"]).collect::<Vec<_>>(), ["oven/unapproved", "sell"]);
    assert_has(
        &failure(&project, &["simulate", "--coverage"]),
        &["bake/activities/02-oven.yaml:13:", "shrug", "8 of 9"],
    );
}

#[test]
fn every_option_of_the_built_in_workflows_can_be_chosen_and_the_run_still_ends() {
    let project = Project::new();
    let built_in = Location::only(concat!(env!("CARGO_MANIFEST_DIR"), "/builtin")).compile();
    for coverage in project.json(&["simulate", "--coverage"])["workflows"].as_array().unwrap() {
        let (name, mut choices) = (coverage["workflow"].as_str().unwrap(), Vec::new());
        assert_eq!(project.json(&["simulate", name, "--delegate"])["status"], "completed");
        for activity in &built_in.workflow(name).unwrap().activities {
            let options = activity.checkpoints().flat_map(|(step, it)| it.options.iter().map(move |one| (step, one)));
            choices.extend(options.map(|(step, option)| (format!("{}={}", step.id, option.id), option.aborts)));
        }
        assert_eq!(coverage["options"]["reached"], choices.len());
        for (choice, aborts) in choices {
            let output = project.command(BINARY).args(["simulate", name, "--json", "--choose", &choice]).output();
            let run: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
            let status = if aborts { "aborted" } else { "completed" };
            assert_eq!((&run["status"], &run["unused"]), (&json!(status), &json!([])), "{name} {choice}");
        }
    }
}

#[test]
fn what_would_block_a_real_run_fails_simulate_and_cost() {
    let (mix, oven) = ("workflows/bake/activities/01-mix.yaml", "workflows/bake/activities/02-oven.yaml");
    for (file, from, to, cause) in [
        (mix, "technique: weigh", "technique: wiegh", "wiegh"),
        // The usual run does not come to this step.
        (oven, "glaze, technique: bake", "glaze, technique: glaze", "step `glaze`"),
        ("workflows/bake/techniques/knead.md", "## Capability", "## Ability", "step `knead`"),
        (mix, "'!is_risen'", "it is flat", "it is flat"),
        (mix, "label: Again }", "label: Again, transitionTo: mix }", "transitionTo"),
        (oven, "loopType: forEach", "loopType: each", "02-oven.yaml"),
    ] {
        let project = bakery();
        project.edit(file, from, to);
        for command in ["simulate", "cost"] {
            let (code, said) = project.outcome(&[command, "bake"]);
            assert!(code != 0 && said.contains(cause), "{command} with `{to}`: {said}");
            assert!(!said.contains("DRYRUN") && !said.contains("runs adopt"), "there is no such run: {said}");
        }
    }
}
