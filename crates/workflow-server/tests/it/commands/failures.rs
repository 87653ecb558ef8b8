//! The fix loop, `on_fail` and `expect: fail`.

use serde_json::json;

use super::support::*;
use crate::project::assert_has;

#[test]
fn a_fix_is_followed_by_the_command_again() {
    let project = allowed(&[WORK, &command("check", "echo $((6 * 7)) broke; test -e mended", "fix: Mend it.")]);
    let mut server = serve(&project);
    let fix = work(&mut server, json!({}));
    assert_turn(&fix, "steps", ["tests-fix"].as_slice());
    assert_has(&fix.text, &["Mend it.", "42 broke", "fix 1 of 3"]);
    let second = done(&mut server, &fix);
    assert_has(&second.text, &["fix 2 of 3"]);
    project.write("mended", "");
    assert_turn(&done(&mut server, &second), "status", "completed");
    assert_eq!(result(&project, &fix)["ok"], true);
}

#[test]
fn the_user_is_asked_when_the_fixes_run_out() {
    let project = allowed(&[WORK, &command("check", &format!("{COUNT}; exit 3"), "fix: Mend it., max: 1")]);
    let mut server = serve(&project);
    let fix = work(&mut server, json!({}));
    let ask = done(&mut server, &fix);
    assert_has(&ask.text, &["failed with exit code 3, after 1 fix", "retry", "continue", "abort"]);
    assert_eq!(starts(&project), 2);
    let fix = answer(&mut server, &ask, "retry");
    let ask = done(&mut server, &fix);
    assert_eq!(starts(&project), 4);
    let end = answer(&mut server, &ask, "continue");
    assert_turn(&end, "status", "completed");
    assert_has(evidence(&end)[0], &["failed with exit code 3"]);
}

#[test]
fn the_user_may_abort_at_a_failure() {
    let project = allowed(&[WORK, &command("check", "false", "")]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({}));
    assert_turn(&answer(&mut server, &ask, "abort"), "status", "aborted");
}

#[test]
fn on_fail_continue_lets_a_later_step_read_the_result() {
    let after = "{kind: technique, id: explain, technique: edit, when: tests.exit_code == 3}";
    let project = allowed(&[WORK, &command("check", "exit 3", "on_fail: continue"), after]);
    assert_turn(&work(&mut serve(&project), json!({})), "steps", ["explain"].as_slice());
}

#[test]
fn on_fail_fail_ends_the_run_as_failed() {
    let later = format!("{{kind: command, id: later, run: '{COUNT}'}}");
    let project = allowed(&[WORK, &command("check", "false", "on_fail: fail"), &later]);
    let end = work(&mut serve(&project), json!({}));
    assert_turn(&end, "status", "failed");
    assert_eq!(starts(&project), 0);
    assert_eq!(project.json(&["runs", "list", "--status", "failed"])["runs"][0]["index"], run_of(&end));
    let folder = status(&project, &end)["variables"]["planning_folder_path"].as_str().unwrap().to_owned();
    let session: serde_json::Value = project.read(format!("{folder}/session.json")).parse().unwrap();
    assert_eq!(session["status"], "aborted");
}

#[test]
fn with_nobody_to_ask_a_failure_fails_the_run() {
    let project = allowed(&[&command("check", "false", "")]);
    assert_turn(
        &serve(&project).call("start_run", json!({ "workflow": "ship", "unattended": true })),
        "status",
        "failed",
    );
}

#[test]
fn expect_fail_wants_a_real_failure() {
    for (text, rest, status, verdict) in [
        ("exit 1", "", "completed", "failed as expected"),
        ("true", "", "failed", "expected to fail"),
        ("no-such-program-here", "", "failed", "not found"),
        ("./workflows", "", "failed", "could not be run"),
        ("kill -s KILL $$", "", "failed", "signal 9"),
        ("sleep 600", "timeout: 100ms", "failed", "timed out"),
    ] {
        let project = allowed(&[&command("check", text, &format!("expect: fail, on_fail: fail, {rest}"))]);
        let end = start(&mut serve(&project));
        assert_turn(&end, "status", status);
        assert_has(evidence(&end)[0], &[verdict]);
    }
}

#[test]
fn a_flood_of_bad_bytes_from_a_command_that_reads_input_gives_a_small_turn() {
    let text = r"cat; head -c 20000000 /dev/zero | tr '\0' '\377'; echo last words; exit 1";
    let project = allowed(&[&command("check", text, "fix: Mend it.")]);
    let fix = start(&mut serve(&project));
    assert_has(&fix.text, &["\u{fffd}last words", "Mend it."]);
    assert!(fix.text.chars().count() < 10_000);
}
