//! Command steps, `writes` and `edits`.

use workflow_corpus::{Command, CommandSource, Corpus, OnFail, ProducerKind, Purpose};

use crate::definitions::compile;

fn with_steps(steps: &str) -> Corpus {
    compile(&[("w/workflow.yaml", ""), ("w/activities/1-a.yaml", &format!("steps:\n{steps}"))])
}

fn command(fields: &str) -> Command {
    let corpus = with_steps(&format!("- {{kind: command, {fields}}}"));
    corpus.workflow("w").unwrap().activity("a").unwrap().steps[0].command().unwrap().clone()
}

fn assert_fault(step: &str, fault: &str) {
    let message = with_steps(&format!("- {{{step}}}")).workflow("w").unwrap().activity("a").unwrap_err();
    assert!(message.contains("1-a.yaml:5:") && message.contains(fault), "no `{fault}` in {message}");
}

#[test]
fn a_command_needs_only_an_id_and_a_text() {
    let expected = Command {
        purpose: Purpose::Check,
        source: CommandSource::Text("make taste".into()),
        env: Default::default(),
        expects_failure: false,
        timeout_millis: 600_000,
        fix: None,
        max_fixes: 3,
        on_fail: OnFail::Ask,
        result: "taste_test".into(),
    };
    assert_eq!(command("id: taste-test, check: make taste"), expected);
}

#[test]
fn every_field_of_a_command_is_read() {
    let fields = "id: 1st, run: {project: big-oven, description: Bakes.}, env: {LOAF: 'a {loaf}', HEAT: 220, FAN: true, PATH: /bin}, \
        expect: fail, timeout: 90s, fix: Knead., max: 5, on_fail: continue, as: baked";
    let env = [("LOAF", "a {loaf}"), ("HEAT", "220"), ("FAN", "true"), ("PATH", "/bin")];
    let expected = Command {
        purpose: Purpose::Run,
        source: CommandSource::Project { name: "big-oven".into(), description: Some("Bakes.".into()) },
        env: env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        expects_failure: true,
        timeout_millis: 90_000,
        fix: Some("Knead.".into()),
        max_fixes: 5,
        on_fail: OnFail::Continue,
        result: "baked".into(),
    };
    assert_eq!(command(fields), expected);
    assert_eq!(command("id: c, run: x, env: {VERSION: 1.10}").env["VERSION"], "1.10");
    for (written, millis) in [("500ms", 500), ("10m", 600_000), ("1h", 3_600_000), ("1m 30s", 90_000)] {
        assert_eq!(command(&format!("id: c, run: x, timeout: {written}")).timeout_millis, millis);
    }
}

#[test]
fn a_faulty_command_does_not_load() {
    for (fields, fault) in [
        ("check: x", "id: this required key is missing"),
        ("check: x, as: c", "id: this required key is missing"),
        ("id: c", "needs `check`"),
        ("id: c, check: x, run: y", "cannot stand beside `check`"),
        ("id: c, run: ' '", "run: is empty"),
        ("id: c, check: ! grep crumbs", "in quotes"),
        ("id: c, run: true", "text in quotes"),
        ("id: c, run: {project: Big Oven}", "such as `unit-tests`"),
        ("id: c, run: {projekt: oven}", "Did you mean `project`"),
        ("id: c, run: x, env: {A-B: y}", "env.A-B: a name takes letters"),
        ("id: c, run: x, env: {A: {loaf}}", "needs quotes"),
        ("id: c, run: x, env: {PATH: '{loaf}'}", "decides which code runs"),
        ("id: c, run: x, env: {ENV: '{loaf}'}", "decides which code runs"),
        ("id: c, run: x, env: {BASH_ENV: '{loaf}'}", "decides which code runs"),
        ("id: c, run: x, env: {LD_PRELOAD: 'lib/{loaf}'}", "decides which code runs"),
        ("id: c, run: x, timeout: 90", "such as `90s`"),
        ("id: c, run: x, timeout: 0s", "such as `90s`"),
        ("id: c, run: x, timeout: -1m", "such as `90s`"),
        ("id: c, run: x, timeout: 25h", "to `24h`"),
        ("id: c, run: x, on_fail: retry", "one of ask, continue, fail"),
        ("id: 1st, run: x", "add `as`"),
        ("id: 'null', run: x", "add `as`"),
        ("id: c, run: x, as: a.b", "conditions can read"),
        ("id: c, run: x, writes: a.md", "unknown key `writes`"),
    ] {
        assert_fault(&format!("kind: command, {fields}"), fault);
    }
}

#[test]
fn a_command_writes_its_result_and_reads_its_env_and_fix() {
    let corpus = with_steps(
        "- {kind: command, id: taste, check: 'eat {not_read}', env: {A: '{loaf.name}'}, fix: 'Add {spice}.'}",
    );
    let workflow = corpus.workflow("w").unwrap();
    let step = &workflow.activity("a").unwrap().steps[0];
    assert_eq!(step.produces(), [("taste", ProducerKind::Command)]);
    assert_eq!(step.reads(), ["loaf.name", "spice"]);
    assert!(workflow.data_flow.is_command_result("taste") && !workflow.data_flow.is_command_result("loaf"));
}

#[test]
fn writes_names_files_inside_the_planning_folder() {
    let corpus = with_steps(
        "- {kind: action, id: one, writes: plan.md}\n- {kind: technique, technique: t, writes: [a..b.md, 'notes/{loaf}.md']}",
    );
    let steps = &corpus.workflow("w").unwrap().activity("a").unwrap().steps;
    assert_eq!(steps[0].writes, ["plan.md"]);
    assert_eq!(steps[1].writes, ["a..b.md", "notes/{loaf}.md"]);
    assert_eq!(steps[1].reads(), ["loaf"]);
    for (written, fault) in [
        ("../plan.md", "inside the planning folder"),
        ("[a.md, b/../../c.md]", "writes.1: must be a path inside"),
        ("/plan.md", "inside the planning folder"),
        ("notes/", "names a folder"),
        ("''", "is empty"),
        ("{loaf}", "needs quotes"),
    ] {
        assert_fault(&format!("kind: action, id: s, writes: {written}"), fault);
    }
}

#[test]
fn a_loop_hands_edits_down_to_its_body() {
    let corpus = with_steps(
        "- kind: loop
  id: outer
  loopType: while
  edits: false
  steps:
  - {kind: action, id: says-otherwise, edits: true}
  - {kind: loop, id: inner, loopType: while, steps: [{kind: action, id: inherits}]}
- {kind: action, id: after}",
    );
    let steps = corpus.workflow("w").unwrap().activity("a").unwrap().all_steps();
    let editing: Vec<_> = steps.iter().filter(|step| step.may_edit).map(|step| step.id.as_str()).collect();
    assert_eq!(editing, ["says-otherwise", "after"]);
}
