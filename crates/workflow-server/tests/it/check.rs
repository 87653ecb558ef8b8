use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{BINARY, Project, assert_has};

fn run(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(BINARY);
    command.current_dir(folder).args(arguments).env_remove("WORKFLOW_DIR").env_remove("WORKFLOWS_DIR");
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn misdirect(project: &Path, workflow: &str, to: &str) {
    let folder = project.join("workflows").join(workflow);
    std::fs::create_dir_all(&folder).unwrap();
    let text = format!("id: '{workflow}'\nversion: 1.0.0\ntitle: T\ninitialActivity: {to}\n");
    std::fs::write(folder.join("workflow.yaml"), text).unwrap();
}

#[test]
fn a_finding_is_printed_in_each_format() {
    let project = tempfile::tempdir().unwrap();
    misdirect(project.path(), "a,b", r#""5%\nx""#);
    let (code, text) = run(project.path(), &["check"]);
    assert!(code == 1 && text.contains("4 | initialActivity") && text.contains("= help:"), "{text}");
    let finding = json!({"guard": "unknown-activity", "check": "unknown-activity", "severity": "error",
        "file": "a,b/workflow.yaml", "line": 4, "column": 18, "message": "`a,b` has no activity named `5%\nx`"});
    let printed: Value = serde_json::from_str(&run(project.path(), &["check", "--json"]).1).unwrap();
    assert_eq!(printed, json!({ "findings": [finding] }));
    let text = run(project.path(), &["check", "--format", "github"]).1;
    assert!(text.starts_with("::error file=workflows/a%2Cb/workflow.yaml,line=4,") && text.contains("5%25%0Ax"));
}

#[test]
fn the_folder_and_the_rules_decide_what_is_checked() {
    let project = tempfile::tempdir().unwrap();
    let run = |arguments| run(project.path(), arguments);
    assert_eq!((run(&["check"]).0, run(&["check", "."]).0), (2, 2));
    for name in ["a", "b"] {
        misdirect(project.path(), name, "x");
    }
    assert_eq!((run(&["check", "--only", "refs"]).0, run(&["check", "--only", "refs,rfs"]).0), (0, 2));
    assert!(run(&["check", "workflows/a"]).1.contains("Checked 1 workflow: 1 error,"));
    assert!(run(&["explain", "dead-output"]).1.starts_with("## binding-fidelity"));
}

#[test]
fn since_reports_only_what_is_new() {
    let project = tempfile::tempdir().unwrap();
    misdirect(project.path(), "a", "old");
    for git in ["init -q", "add .", "-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm m"] {
        assert!(Command::new("git").current_dir(&project).args(git.split(' ')).status().unwrap().success());
    }
    assert_eq!(run(project.path(), &["check", "--since", "HEAD"]).0, 0);
    misdirect(project.path(), "b", "fresh");
    let (code, text) = run(project.path(), &["check", "--since", "HEAD"]);
    assert!(code == 1 && text.contains("`fresh`") && !text.contains("`old`"), "{text}");
    assert_eq!(run(project.path(), &["check", "--since=--all"]).0, 2);
}

#[test]
fn the_built_in_workflows_and_a_new_one_have_no_findings() {
    let project = tempfile::tempdir().unwrap();
    assert_eq!(run(project.path(), &["init", "release"]).0, 0);
    for folder in ["workflows", concat!(env!("CARGO_MANIFEST_DIR"), "/builtin")] {
        let (code, text) = run(project.path(), &["check", folder, "--house-style", "--strict"]);
        assert_eq!(code, 0, "{text}");
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn the_reference_corpus_has_these_findings() {
    let shared = std::env::var("SHARED_DIR").expect("SHARED_DIR is set");
    let (code, text) = run(Path::new(&shared), &["check", "corpus", "--json", "--show-suppressed"]);
    let mut counts = BTreeMap::<String, usize>::new();
    for finding in serde_json::from_str::<Value>(&text).unwrap()["findings"].as_array().unwrap() {
        *counts.entry(finding["check"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    let expected = json!({"dead-output": 38, "orphan-input": 23, "read-resolution": 4, "qualifier-as-sub-bullet": 11,
        "framing-outside-any-section": 104, "stale-triage": 1, "missing-file": 7, "unreachable-activity": 10,
        "unset-variable": 5, "do-while-tested-first": 3, "blocking-timer": 1, "checkpoint-mid-activity": 2,
        "limit-leads-on": 6, "outside-sections": 3, "outside-entries": 1, "raw-braces": 2});
    assert_eq!((code, json!(counts)), (0, expected));
}

#[test]
fn a_built_in_technique_resolves_where_a_server_would_have_it() {
    let project = Project::new();
    project.run(&["init", "tidy"]);
    project.edit("workflows/tidy/activities/02-carry-out.yaml", "follow-plan", "feature::verify-change");
    for arguments in [&["check"][..], &["check", "workflows/tidy"]] {
        let (code, text) = run(&project.root, arguments);
        assert!(code == 0 && text.contains("Checked 1 workflow"), "{text}");
    }
    assert_eq!(run(&project.root, &["check", "--workflow-dir", "workflows"]).0, 1);
}

#[test]
fn annotations_are_relative_to_the_top_of_githubs_checkout() {
    let project = Project::new();
    misdirect(&project.root.join("tools"), "a", "x");
    let mut command = project.command(BINARY);
    command.current_dir(project.root.join("tools")).env("GITHUB_WORKSPACE", &project.root);
    let printed = command.args(["check", "--format", "github"]).output().unwrap().stdout;
    assert_has(&String::from_utf8(printed).unwrap(), &["::error file=tools/workflows/a/workflow.yaml,"]);
}

#[test]
fn checking_one_workflow_says_nothing_of_a_broken_neighbour() {
    let project = Project::new();
    project.run(&["init", "long"]);
    project.run(&["new", "short"]);
    project.write("workflows/torn.yaml", "steps: [");
    project.write("workflows/worn/workflow.yaml", "id: worn");
    project.write("workflows/worn/techniques/mend.md", "No sections.");
    for path in ["workflows/long", "workflows/short.yaml"] {
        assert_eq!(project.exits_with(0, &["check", "--strict", path]), "Checked 1 workflow: no findings.\n");
    }
    assert_has(&project.exits_with(1, &["check"]), &["torn.yaml", "Some definitions do not load"]);
}
