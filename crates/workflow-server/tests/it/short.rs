//! Short workflows, in every command and both tool sets.

use serde_json::{Value, json};
use workflow_corpus::Schema;
use workflow_syntax::{SourceFile, yaml};

use crate::commands::support::{COUNT, assert_turn, done, evidence, report, run_of, serve, starts};
use crate::project::{Project, assert_has};

const PICNIC: &str = "title: Pack a picnic
steps:
  - id: menu
    file: menu.md
    out: { dishes: list }
  - id: cook
    each: dishes
    at_once: 2
    steps: [{ id: dish, do: 'Cook {item}.' }]
  - id: pack
    parallel:
      - { id: basket, do: Fill the basket., model: small }
      - { id: flask, when: dishes, check: 'true' }
  - { id: approval, ask: Set off?, revise: menu }
";

fn picnic() -> Project {
    let project = Project::new();
    project.write("workflows/picnic/workflow.yaml", PICNIC);
    project.write("workflows/picnic/menu.md", "# Role\n\nYou choose the menu.\n");
    project
}

pub(crate) fn misfit_with_schema(project: &Project, name: &str, text: &str) -> Option<String> {
    let schema = Schema::compile(project.json(&["schema", name])).unwrap();
    schema.check("file", &yaml::parse(&SourceFile::new("", text)).unwrap().to_json()).err()
}

#[test]
fn the_schema_takes_the_built_in_workflows_and_refuses_mistakes() {
    let project = Project::new();
    for name in ["implement", "fix", "code-review", "new-workflow"] {
        let text = project.read(format!("{}/builtin/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
        assert_eq!(misfit_with_schema(&project, "short", &text), None);
    }
    for step in ["{do: a, run: b}", "{do: a, fix: b}", "{prompt: a}", "{each: a}", "{do: a, out: {b: string}}"] {
        assert!(misfit_with_schema(&project, "short", &format!("steps: [{step}]")).is_some(), "{step}");
    }
}

#[test]
fn check_is_quiet_about_a_sound_one_and_places_a_mistake() {
    let project = picnic();
    assert_has(&project.run(&["check", "--strict", "--house-style"]), &["1 workflow: no findings"]);
    project.write("workflows/picnic/workflow.yaml", &PICNIC.replace("{item}", "{itme}"));
    let finding = &project.json(&["check"])["findings"][0];
    assert_eq!([&finding["file"], &finding["line"]], [&json!("picnic/workflow.yaml"), &json!(9)]);
    assert_has(finding["message"].as_str().unwrap(), &["{itme}", "{item}"]);
}

#[test]
fn the_graph_draws_loops_branches_conditions_and_ways_back() {
    let project = picnic();
    let nodes = project.json(&["graph", "picnic"])["nodes"].take();
    let steps = json!([
        { "id": "pack", "kind": "parallel", "depth": 0, "remarks": ["at once"] },
        { "id": "basket", "kind": "work", "depth": 1, "remarks": ["fresh, small model"] },
        { "id": "flask", "kind": "command", "depth": 1, "remarks": ["if dishes", "true"] },
    ]);
    assert_eq!(nodes[2]["steps"], steps);
    assert_eq!(
        nodes[3]["edges"][0],
        json!({ "to": "menu", "when": [{ "kind": "answer", "checkpoint": "approval", "option": "revise" }] })
    );
    assert_has(&project.run(&["graph", "picnic"]), &[">↻ cook<", ">each of dishes · 2 at once<", ">$ flask<"]);
}

#[test]
fn cost_counts_a_prompt_file() {
    assert_has(&picnic().run(&["cost", "picnic"]), &["picnic/menu.md"]);
}

#[test]
fn a_run_keeps_its_prompt_files_and_shows_its_branches() {
    let project = picnic();
    let run = run_of(&serve(&project).call("start_run", json!({ "workflow": "picnic" }))).to_owned();
    project.write("workflows/picnic/menu.md", "Something else.");
    let mut server = serve(&project);
    let menu = server.call("advance", json!({ "run": run }));
    assert_has(&menu.text, &["# Role\n\nYou choose the menu."]);

    report(&mut server, &menu, json!({ "dishes": ["pie", "tart", "flan"] }));
    assert_has(&project.run(&["runs", "show", &run]), &["cook[1] (working), cook[2] (working)"]);
    for agent in ["w1", "w2"] {
        server.call("advance", json!({ "run": run, "agent": agent }));
    }
    let report = project.json(&["report", &run]);
    let open = report["dispatches"].as_array().unwrap().iter().filter(|dispatch| dispatch["is_open"] == true);
    assert_eq!(open.filter_map(|dispatch| dispatch["branch"].as_str()).collect::<Vec<_>>(), ["cook[1]", "cook[2]"]);
    assert_has(&project.run(&["report", &run]), &["w2 (cook[2])"]);
}

#[test]
fn commands_of_branches_run_side_by_side() {
    // Neither ends until both have begun.
    let check = json!(format!("{COUNT}; until [ $(wc -l <~/starts) = 2 ]; do sleep 0.02; done"));
    let entries =
        ["left", "right"].map(|id| format!("{{id: {id}, check: {check}, env: {{SIDE: {id}}}, timeout: 20s}}"));
    let project = Project::new();
    project.write("workflows/both.yaml", &format!("steps: [{{do: Begin.}}, {{parallel: [{}]}}]", entries.join(", ")));
    project.run(&["allow", "both"]);
    let mut server = serve(&project);
    let first = server.call("start_run", json!({ "workflow": "both" }));
    let last = done(&mut server, &first);
    assert_turn(&last, "status", "completed");
    assert_eq!((starts(&project), evidence(&last).len()), (2, 2));
}

#[test]
fn a_projects_file_extends_the_built_in_one_of_its_name() {
    let project = Project::new();
    project
        .write("workflows/implement.yaml", "extends: implement\nsteps: [{id: sketch, do: Sketch it., before: plan}]");
    for flags in [&[][..], &["--workflow-dir", "workflows"]] {
        let path = project.json(&[&["simulate", "implement"], flags].concat())["path"].to_string();
        assert_has(&path, &[r#""sketch","plan","plan-approval""#]);
    }
}

#[test]
fn the_classic_tools_serve_each_step_as_an_activity() {
    let project = picnic();
    let mut server = project.serve();
    let session = server.call("start_session", json!({ "workflow_id": "picnic" })).json()["session_index"].take();
    let mut call = |tool: &str, mut arguments: Value| {
        arguments["session_index"] = session.clone();
        server.call(tool, arguments).text
    };
    assert_has(&call("get_workflow", json!({})), &["initialActivity: menu"]);
    call("next_activity", json!({ "activity_id": "menu" }));
    assert_has(&call("get_activity", json!({ "context_tokens": 100_000 })), &["You choose the menu.", "cook"]);
    call("next_activity", json!({ "activity_id": "approval" }));
    call("yield_checkpoint", json!({ "checkpoint_id": "approval" }));
    assert_has(&call("present_checkpoint", json!({})), &["Set off?", "revise"]);
    assert_has(&call("respond_checkpoint", json!({ "option_id": "revise", "note": "No pie" })), &["menu"]);
}
