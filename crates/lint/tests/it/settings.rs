//! Selecting rules, accepting findings, and comparing with a base.

use workflow_lint::Severity;

use crate::support::{check, names};

const ASKS_FIRST: &str =
    "@@ w/activities/01-a.yaml\nsteps: [{kind: checkpoint, id: ask, message: Go?, options: [{id: y, label: Y}]}]\n";
const TITLED: &str = "@@ w/techniques/t.md\n# Title\n";
const AT_ENTRY: &str = "checkpoint-entry/checkpoint-at-entry";
const H1: &str = "technique-template/h1-title";

fn with(settings: &str) -> String {
    format!("{ASKS_FIRST}{TITLED}@@ workflow-server.toml\n{settings}")
}

fn suppression(fields: &str, verdict: &str) -> String {
    with(&format!("[[suppress]]\nguard = 'checkpoint-entry'\n{fields}\nverdict = '{verdict}'\nreason = 'A menu.'\n"))
}

#[test]
fn settings_and_names_select_checks() {
    for (settings, only, expected) in [
        ("", &[][..], &[AT_ENTRY][..]),
        ("house-style = true", &[], &[AT_ENTRY, H1]),
        ("house-style = true\ndisable = ['h1-title']", &[], &[AT_ENTRY]),
        ("enable = ['technique-template']\ndisable = ['checkpoint-entry']", &[], &[H1]),
        ("enable = ['technique-template/h1-title']", &[], &[AT_ENTRY, H1]),
        ("disable = ['h1-title']", &["h1-title", "refs"], &[H1]),
    ] {
        assert_eq!(names(&check(&with(&format!("[check]\n{settings}")), only).unwrap()), expected, "{settings}");
    }
}

#[test]
fn the_severity_of_a_check_outranks_that_of_its_rule() {
    let settings = "[check.severity]\ncheckpoint-entry = 'error'\ncheckpoint-at-entry = 'warning'";
    assert_eq!(check(&with(settings), &[]).unwrap().reported[0].severity, Severity::Warning);
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    for (fixture, expected) in [
        (with("[check]\nhouse_style = true"), "workflow-server.toml:2:1: unknown field `house_style`"),
        (with("[check]\nenable = ['audiense']"), "Did you mean `audience`"),
        (suppression("file = '*'", "fine"), "toml:4:11: unknown variant `fine`"),
        (suppression("file = '*'\ncheck = 'entry'", "harmless"), "It has: checkpoint-at-entry"),
        (suppression("file = '*'", "harmless").replace("A menu.", " "), "needs a reason"),
        (suppression("file = '['", "harmless"), "toml:3:8: error parsing glob"),
        ("@@ section-framing-triage.json\n{".to_owned(), "section-framing-triage.json: EOF"),
    ] {
        let error = check(&fixture, &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_rule_named_with_nothing_to_check_does_not_pass() {
    for rule in ["stealth-isolation", "bootstrap-self-contained"] {
        assert!(check("", &[rule]).unwrap_err().contains("nothing to check"));
    }
}

#[test]
fn a_suppression_survives_rewording_and_moved_lines() {
    let fixture = suppression("file = 'w/activities/*-a.yaml'\nsubject = 'ask'", "fix-later");
    for fixture in [fixture.replace("steps:", "\n\nsteps:").replace("Go?", "Ready?").replace("01-a", "07-a"), fixture] {
        let findings = check(&fixture, &[]).unwrap();
        assert_eq!((findings.reported.len(), findings.suppressed.len()), (0, 1));
    }
}

#[test]
fn a_live_bug_is_still_reported() {
    let findings = check(&suppression("file = '**'", "live-bug"), &[]).unwrap();
    assert_eq!(findings.reported[0].acceptance.as_ref().unwrap().to_string(), "live-bug: A menu.");
}

#[test]
fn a_suppression_is_stale_only_if_its_finding_was_looked_for() {
    let fixture = suppression("file = '**'\nsubject = 'other'", "harmless");
    assert_eq!(names(&check(&fixture, &[]).unwrap()), [AT_ENTRY, "checkpoint-entry/stale-triage"]);
    assert!(check(&fixture, &["refs"]).unwrap().reported.is_empty());
    assert_eq!(names(&check(&fixture.replace("steps:", "stops:"), &[]).unwrap()), ["activities/invalid-activity"]);
}

#[test]
fn the_framing_triage_file_hides_under_any_verdict_and_can_be_stale() {
    let fixture = format!(
        "@@ w/resources/g.md\n{}\n## Part\n@@ w/README.md\n[p](resources/g.md#part)\n@@ section-framing-triage.json\n{}",
        "Opening words. ".repeat(10),
        r#"{"note": "", "rationales": {"intro": "It introduces."}, "entries": [
            {"site": "w/resources/g.md", "verdict": "live-bug", "rationale": "intro"},
            {"site": "w/resources/gone.md", "verdict": "harmless", "rationale": "intro"}]}"#,
    );
    let findings = check(&fixture, &[]).unwrap();
    assert_eq!(findings.suppressed[0].acceptance.as_ref().unwrap().reason, "It introduces.");
    assert_eq!((names(&findings), findings.reported[0].at.line), (vec!["section-framing/stale-triage".into()], 3));
}

#[test]
fn subtracting_a_base_counts_repeats() {
    let with_links = |count| check(&format!("@@ w/README.md\n{}", "[x](x.md#y)\n".repeat(count)), &[]).unwrap();
    for (before, now, new, fixed) in [(2, 2, 0, 0), (2, 3, 1, 0), (3, 1, 0, 2)] {
        let mut findings = with_links(now);
        assert_eq!((findings.subtract(&with_links(before)), findings.reported.len()), (fixed, new));
    }
}
