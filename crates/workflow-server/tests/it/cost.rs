use serde_json::{Value, json};

use crate::project::{Project, assert_has};
use crate::simulate::{bakery, technique};

/// The exit code, then standard output and error.
fn gate(project: &Project, more: &[&str]) -> (i32, String) {
    project.outcome(&[&["cost", "bake", "--baseline", "baseline.json", "--gate"], more].concat())
}

fn saved_bakery() -> Project {
    let project = bakery();
    project.run(&["cost", "bake", "--save", "baseline.json"]);
    project
}

#[test]
fn it_prices_six_arms_and_names_the_heaviest_files() {
    let project = bakery();
    let contract = format!(
        "---\nmetadata:\n  version: 1.0.0\n---\n\n## Capability\n\nAll.\n\n## Rules\n\n### hygiene\n\n{}\n",
        "Wash your hands. ".repeat(200)
    );
    project.write("workflows/bake/techniques/TECHNIQUE.md", &contract);
    project.write("workflows/bake/techniques/bake.md", &technique("Follow the [times](../resources/times.md).", ""));
    project.write("workflows/bake/resources/times.md", &format!("# Times\n\n{}\n", "Forty minutes. ".repeat(300)));
    let oven = "workflows/bake/activities/02-oven.yaml";
    project.write(oven, &format!("{}rules: [Wear gloves.]\n", project.read(oven)));

    let report = project.json(&["cost", "bake", "--top", "99"]);
    let (arms, files) = (report["workflows"][0]["arms"].as_array().unwrap(), &report["workflows"][0]["heaviest"]);
    assert_eq!((arms.len(), &report["mode"]["tokenizer"]), (6, &json!("o200k_base")));
    let figure = |size: &Value, name: &str| size[name].as_u64().unwrap();
    for arm in arms {
        let activities = arm["activities"].as_object().unwrap().values();
        assert_eq!(activities.map(|size| figure(size, "tokens")).sum::<u64>(), figure(&arm["total"], "tokens"));
        assert!((2..8).contains(&(figure(&arm["total"], "chars") / figure(&arm["total"], "tokens"))), "{arm}");
        assert!(figure(&arm["activities"]["oven"], "chars") > 4500, "the resource is read: {arm}");
    }
    // Guided runs ask between workers, and classic ones stop a worker to ask.
    let dispatches: Vec<_> = arms.iter().map(|arm| [&arm["fresh"]["count"], &arm["resumed"]["count"]]).collect();
    assert_eq!(json!(dispatches), json!([[2, 0], [2, 0], [0, 0], [2, 1], [1, 1], [0, 0]]));
    let describe = |piece: &Value| json!([piece["file"], piece["kind"], piece["readers"]]);
    // Two workers, and the classic orchestrator.
    assert_eq!(describe(&files[0]), json!(["bake/techniques/TECHNIQUE.md", "contract", 3]));
    assert_eq!(describe(&files[1]), json!(["bake/resources/times.md", "resource", 1]));
    let activity =
        files.as_array().unwrap().iter().find(|piece| piece["file"] == "bake/activities/02-oven.yaml").unwrap();
    assert!((1..figure(activity, "classic_tokens")).contains(&figure(activity, "guided_tokens")), "{activity}");
    assert_has(&project.run(&["cost", "bake", "--all-ways"]), &["classic batched", "oven", "bake/resources/times.md"]);

    let usual = project.run(&["cost", "bake"]);
    let tokens = workflow_insight::report::grouped(figure(&report["workflows"][0]["mixed"]["total"], "tokens"));
    assert!(usual.starts_with(&format!("One simulated run of bake reads {tokens} tokens")), "{usual}");
    assert_has(&usual, &["o200k_base", "bake/resources/times.md", "Left out: mix/flat-dough, oven/glaze"]);
    assert!(!usual.contains("classic"), "{usual}");
}

#[test]
fn the_gate_passes_on_the_same_definitions_anywhere_and_fails_on_growth() {
    let project = saved_bakery();
    assert_eq!(project.read("baseline.json"), saved_bakery().read("baseline.json"));
    let (code, said) = gate(&project, &["--max-regression-pct", "0"]);
    assert!(code == 0 && !said.contains("warning"), "{said}");

    project.write("workflows/bake/techniques/bake.md", &technique(&"Bake the loaf. ".repeat(40), ""));
    let (code, said) = gate(&project, &[]);
    assert_eq!(code, 3, "{said}");
    assert_has(&said, &["guided mixed", "grew", "corpus revision"]);
    let (code, said) = gate(&project, &["--max-regression-pct", "999"]);
    assert!(code == 0 && said.contains("corpus revision"), "{said}");
}

#[test]
fn growth_in_the_fresh_worker_arm_alone_fails_the_gate() {
    let project = saved_bakery();
    let mut baseline: Value = serde_json::from_str(&project.read("baseline.json")).unwrap();
    baseline["workflows"]["bake"]["classic fresh"]["tokens"] = json!(100);
    project.write("baseline.json", &baseline.to_string());
    assert_eq!(gate(&project, &[]).0, 3);
}

#[test]
fn another_mode_never_passes_though_it_is_cheaper() {
    let project = saved_bakery();
    for (flags, named) in [(&["--direct"][..], "`checkpoints`"), (&["--choose", "taste=cancel"], "`scenario`")] {
        let (code, said) = gate(&project, &[flags, &["--max-regression-pct", "99"]].concat());
        assert!(code == 3 && said.contains(named) && !said.contains("grew"), "{said}");
    }
}

#[test]
fn a_stored_baseline_is_read_and_one_that_cannot_vouch_fails() {
    let (project, stored) = (bakery(), include_str!("cost_baseline_1.json"));
    project.write("workflows/tests/bake/again.yaml", "answers: { taste: [again, approve] }");
    for (text, is_old) in [(stored, true), (include_str!("cost_baseline_2.json"), false)] {
        project.write("baseline.json", &format!("\u{feff}{text}"));
        let (code, said) = gate(&project, &[]);
        assert_eq!((code, said.contains("Not compared until you --save again")), (0, is_old), "{said}");
        project.edit("workflows/bake/techniques/bake.md", "Bake the loaf.", &"Bake it well. ".repeat(6000));
        let (code, said) = gate(&project, &[]);
        assert_eq!((code, said.contains("bake/techniques/bake.md grew")), (3, !is_old), "{said}");
        project.edit("workflows/bake/techniques/bake.md", &"Bake it well. ".repeat(6000), "Bake the loaf.");
    }
    for (text, code, part) in [
        (stored.replace("\"bake\"", "\"brew\""), 3, "no workflow `bake`"),
        (stored.replace("\"format\": 1", "\"format\": 3"), 2, "format 3"),
        (String::new(), 2, "--save"),
    ] {
        project.write("baseline.json", &text);
        let (actual, said) = gate(&project, &[]);
        assert!(actual == code && said.contains(part), "{said}");
    }
}

#[test]
fn a_run_that_does_not_complete_has_no_price() {
    let project = bakery();
    project.write("s.yaml", "answers: { taste: again }");
    let arguments = ["cost", "bake", "--scenario", "s.yaml", "--save", "baseline.json"];
    assert_has(&project.refusal(&arguments, 2), &["does not complete"]);
}

#[test]
fn the_gate_names_a_file_that_grew_off_the_path() {
    let project = bakery();
    project.edit("workflows/bake/activities/01-mix.yaml", "  - kind: checkpoint\n    id: taste", SPARE_STEP);
    project
        .write("workflows/bake/techniques/scrape.md", &technique("Use the [tool](../../shed/resources/tool.md).", ""));
    project.write("workflows/shed/resources/tool.md", "# Tool\n\nThe blunt one.\n");
    assert_has(&project.run(&["cost", "--save", "baseline.json"]), &["Left out:", "mix/scrape"]);
    for file in ["bake/techniques/scrape.md", "shed/resources/tool.md"] {
        let path = format!("workflows/{file}");
        let text = project.read(&path);
        project.write(&path, &format!("{text}\nAnd then once more.\n"));
        let (code, said) = gate(&project, &[]);
        assert_eq!((code, said.matches(" grew from ").count()), (3, 1), "{said}");
        assert_has(&said, &[&format!("{file} grew from")]);
        project.write(&path, &text.replace('\n', "\r\n"));
    }
    assert_eq!(gate(&project, &["--max-regression-pct", "0"]).0, 0, "line endings cost nothing");
}

const SPARE_STEP: &str = "  - { kind: technique, id: scrape, technique: scrape, when: '!is_risen' }
  - kind: checkpoint
    id: taste";

#[test]
fn the_gate_covers_the_projects_own_workflows_and_their_scenarios() {
    let project = Project::new();
    let steps = "steps:
  - { id: brew, do: Brew the tea. }
  - { id: taste, ask: Good?, revise: brew }
  - { id: wash, when: \"taste.note\", do: Wash up. }
";
    project.write("workflows/tea.yaml", steps);
    project.write("workflows/tests/tea/again.yaml", "answers: { taste: [revise, approve] }");
    project.write("workflows/tests/tea/cancel.yaml", "answers: { taste: cancel }\nexpect: { status: aborted }");
    project.run(&["cost", "--save", "baseline.json"]);
    let saved: Value = serde_json::from_str(&project.read("baseline.json")).unwrap();
    let keys = |map: &Value| json!(Vec::from_iter(map.as_object().unwrap().keys()));
    assert_eq!(keys(&saved["workflows"]), json!(["tea"]));
    assert_eq!(keys(&saved["scenarios"]["tea"]), json!(["tests/tea/again.yaml", "tests/tea/cancel.yaml"]));

    let gate = ["cost", "--baseline", "baseline.json", "--gate"];
    project.edit("workflows/tea.yaml", "Wash up.", "Wash up. Wash up.");
    assert_has(&project.exits_with(3, &gate), &["tea.yaml#wash grew from 8 to 17 characters"]);
    project.write("workflows/tea.yaml", steps);
    project.edit("workflows/tests/tea/again.yaml", "[revise,", "[revise, revise,");
    assert_has(&project.exits_with(3, &gate), &["tests/tea/again.yaml", "grew"]);
}

#[test]
fn a_project_with_no_workflows_is_held_to_those_of_its_baseline() {
    let project = Project::new();
    project.run(&["cost", "review", "--save", "baseline.json"]);
    let said = project.exits_with(0, &["cost", "--baseline", "baseline.json", "--gate"]);
    assert!(said.contains("review") && !said.contains("implement"), "{said}");
}

#[test]
fn the_bill_counts_each_workers_start_and_reads_the_context_again_at_each_call() {
    let project = Project::new();
    project.write("workflows/job.yaml", "steps: [{ id: draft, do: Draft. }, { id: review, do: Review., fresh: true }]");
    let mixed = |base_tokens: &str| {
        let mut command = project.command(crate::project::BINARY);
        let output = command.args(["cost", "job", "--json"]).env("WORKER_BASE_TOKENS", base_tokens).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["workflows"][0]["mixed"].take()
    };
    let [small, large] = ["1000", "3000"].map(mixed);
    let figure = |arm: &serde_json::Value, group: &str, name: &str| arm[group][name].as_f64().unwrap();
    let [written, read] = ["cache_write_tokens", "cache_read_tokens"].map(|name| figure(&small, "billed", name));
    let calls = figure(&small, "total", "calls");

    assert_eq!(written, figure(&small, "total", "tokens") + 1000.0);
    assert!(read > calls * 1000.0, "earlier replies are read again: {small}");
    assert_eq!(figure(&large, "billed", "cache_read_tokens") - read, calls * 2000.0);
    assert_eq!(figure(&small, "billed", "tokens"), (written * 1.25 + read * 0.1).round());
    assert_has(&project.run(&["cost", "job"]), &["It is billed like", "assumes that each agent starts with 30,000"]);
}
