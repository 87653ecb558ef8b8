use serde_json::{Value, json};

use crate::project::{BINARY, Project, assert_has};
use crate::simulate::{bakery, technique};

/// The exit code, then standard output and error.
fn gate(project: &Project, more: &[&str]) -> (i32, String) {
    let arguments = [&["cost", "bake", "--baseline", "baseline.json", "--gate"], more].concat();
    let output = project.command(BINARY).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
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
    assert_has(&project.run(&["cost", "bake"]), &["o200k_base", "classic batched", "oven", "bake/resources/times.md"]);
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
    assert_has(&said, &["guided fresh", "grew", "corpus revision"]);
    let (code, said) = gate(&project, &["--max-regression-pct", "99"]);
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
    project.write("baseline.json", &format!("\u{feff}{stored}"));
    assert_eq!(gate(&project, &[]).0, 0);
    for (text, code, part) in [
        (stored.replace("\"bake\"", "\"brew\""), 3, "no workflow `bake`"),
        (stored.replace("\"format\": 1", "\"format\": 2"), 2, "format 2"),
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
