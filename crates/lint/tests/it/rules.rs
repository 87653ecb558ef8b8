//! Runs the fixtures under `cases/`.
//!
//! `=== guard/check severity` starts a case. Each `«wrong¦right»` in it is a choice: with every left side the rule
//! reports that check and nothing else, and with every right side it is quiet.

use workflow_lint::RULES;

use crate::support::{check, names};

const CASES: [&str; 10] = [
    include_str!("cases/loading.txt"),
    include_str!("cases/short.txt"),
    include_str!("cases/flow.txt"),
    include_str!("cases/conditions.txt"),
    include_str!("cases/silence.txt"),
    include_str!("cases/data.txt"),
    include_str!("cases/commands.txt"),
    include_str!("cases/checkpoints.txt"),
    include_str!("cases/prose.txt"),
    include_str!("cases/configured.txt"),
];

fn cases() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    CASES.iter().flat_map(|file| file.split("=== ").skip(1)).map(|case| {
        let (title, fixture) = case.split_once('\n').unwrap();
        let mut words = title.split(' ');
        (words.next().unwrap(), words.next().unwrap(), fixture)
    })
}

fn choose(fixture: &str, side: usize) -> String {
    let parts = fixture.split(['«', '»']).enumerate();
    let chosen = parts.map(|(index, part)| if index % 2 == 0 { part } else { part.split('¦').nth(side).unwrap() });
    chosen.collect::<String>().replace('␛', "\u{1b}")
}

#[test]
fn each_fixture_fires_its_check_alone() {
    for (name, severity, fixture) in cases() {
        let fixture = choose(fixture, 0);
        let findings = check(&fixture, &[name.split('/').next().unwrap()]).unwrap();
        let mut found = names(&findings);
        found.dedup();
        assert_eq!(found, [name], "{fixture}\n{findings:#?}");
        assert_eq!(findings.reported[0].severity.to_string(), severity, "{fixture}");
    }
}

#[test]
fn each_near_miss_is_quiet() {
    for (name, _, fixture) in cases() {
        let fixture = choose(fixture, 1);
        let findings = check(&fixture, &[name.split('/').next().unwrap()]).unwrap();
        assert!(findings.reported.is_empty(), "{name}\n{fixture}\n{findings:#?}");
        assert!(findings.unloaded.is_empty(), "{name} is quiet only because it does not load\n{fixture}");
    }
}

#[test]
fn every_check_has_a_fixture() {
    let all = RULES.iter().flat_map(|rule| rule.checks.iter().map(|check| format!("{}/{}", rule.id, check.name)));
    let missing: Vec<_> = all.filter(|wanted| cases().all(|(name, ..)| name != wanted)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn one_mistake_gives_one_finding() {
    let start = "@@ w/activities/01-a.yaml\ntransitions: [{to: b}]\n";
    for (rest, expected) in [
        ("@@ w/activities/02-b.yaml\nstep: []", "activities/invalid-activity"),
        ("@@ raw w/activities/02-b.yaml\nUNREADABLE", "source-encoding/unreadable-file"),
        ("@@ w/activities/02-b.yaml\nsteps: [{kind: checkpoint, id: c, ref: x}]", "fragments/unresolved-ref"),
        ("@@ w/activities/02-bb.yaml\n", "unknown-activity/unknown-activity"),
        ("@@ w/activities/02-b.yaml\ntransitions: [{to: __terminal__, wen: x}]", "ignored-key/misplaced-key"),
        ("@@ w/activities/02-b.yaml\ntransitions: [{to: a, when: is late}]", "when-expression/when-syntax"),
        ("@@ w/activities/02-b.yaml\ntransitions: [{to: a, when: is_late}]", "binding-fidelity/read-resolution"),
        (
            "@@ w/activities/02-b.yaml\nsteps: [{kind: command, id: c, run: x, env: {A: '{is_late}'}}]",
            "command-values/unset-env-reference",
        ),
        ("@@ w/workflow.yaml\ntags: 3", "workflow-yaml/invalid-workflow"),
        (
            "@@ w/activities/02-b.yaml\nsteps: [{kind: action, id: s, when: is_late}]",
            "binding-fidelity/read-resolution",
        ),
    ] {
        assert_eq!(names(&check(&format!("{start}{rest}"), &[]).unwrap()), [expected]);
    }
}

#[test]
fn no_rule_objects_to_sound_commands() {
    let fixture = r#"@@ w/activities/01-a.yaml
steps:
- {kind: command, id: list, check: "ls | awk '{print}'"}
- {kind: technique, technique: mix, writes: '{dough_name}.md', edits: false}
- kind: loop
  id: until-done
  loopType: doWhile
  condition: {type: simple, variable: bake.ok, operator: ==, value: false}
  steps: [{kind: command, id: bake, run: 'bake "${DOUGH}"', env: {DOUGH: '{dough_name}'}, on_fail: continue}]
- kind: loop
  id: each-loaf
  loopType: forEach
  over: list.json
  variable: loaf
  steps: [{kind: command, id: taste, check: {project: taste}, env: {LOAF: '{loaf}'}, fix: 'Read {taste.log}.'}]
transitions: [{to: __terminal__, when: taste.exit_code == 0}]
@@ w/techniques/mix.md
## Outputs
### dough_name
"#;
    assert_eq!(names(&check(fixture, &[]).unwrap()), [""; 0]);
}

#[test]
fn a_finding_points_at_the_word_and_suggests_another() {
    let fixture = "@@ w/activities/01-a.yaml\ntransitions:\n  - to: reveiw\n@@ w/activities/02-review.yaml\n";
    let finding = &check(fixture, &[]).unwrap().reported[0];
    assert_eq!((finding.at.file.as_str(), finding.at.line, finding.at.column), ("w/activities/01-a.yaml", 5, 9));
    assert!(finding.help.starts_with("did you mean `review`?"), "{}", finding.help);
}

#[test]
fn the_rules_page_is_current() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md")).unwrap();
    assert!(page == workflow_lint::rules_page(), "run `cargo run -- explain --all > docs/rules.md`");
}

#[test]
fn the_settings_shown_in_explanations_parse() {
    let examples: Vec<_> = RULES.iter().filter_map(|rule| rule.explanation.split("```toml\n").nth(1)).collect();
    assert_eq!(examples.len(), 4);
    for example in examples {
        check(&format!("@@ workflow-server.toml\n{}", example.trim_end_matches('`')), &[]).unwrap();
    }
}
