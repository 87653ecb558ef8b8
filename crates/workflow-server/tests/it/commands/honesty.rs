//! What an agent cannot bring about by saying so.

use serde_json::json;

use super::support::*;
use crate::client::Server;
use crate::project::assert_has;

#[test]
fn a_passing_command_costs_no_turn() {
    let project = allowed(&[WORK, &command("check", r#"echo '{"count": 3}'"#, "")]);
    let end = work(&mut serve(&project), json!({}));
    assert_turn(&end, "status", "completed");
    let mut result = result(&project, &end);
    assert_eq!(project.read(result["log"].take().as_str().unwrap()), "{\"count\": 3}\n");
    let output = "{\"count\": 3}\n";
    assert_eq!(
        result,
        json!({ "ok": true, "exit_code": 0, "output": output, "log": null, "json": { "count": 3 }, "observed": true })
    );
}

#[test]
fn claiming_a_pass_changes_nothing() {
    let project = allowed(&[WORK, &command("check", "exit 1", "fix: Mend it., max: 1, on_fail: fail")]);
    let mut server = serve(&project);
    let fix = work(&mut server, json!({}));
    let end = report(&mut server, &fix, json!({ "tests_exit_code": 0, "checks_passed": true }));
    assert_turn(&end, "status", "failed");
    assert_eq!(evidence(&end), ["Step `tests`: `exit 1` failed with exit code 1."]);
}

#[test]
fn only_the_server_writes_a_result() {
    let project = allowed(&[WORK, &command("check", "exit 1", "fix: Mend it.")]);
    let mut server = serve(&project);
    let forged = json!({ "tests": { "ok": true, "observed": true } });
    server.refusal("start_run", json!({ "workflow": "ship", "inputs": forged }));
    let first = start(&mut server);
    let fix = done(&mut server, &first);
    for arguments in [json!({ "outputs": forged }), json!({ "outputs": forged, "blocked": "Stuck" })] {
        assert_has(&server.refusal("advance", citing(&fix, arguments)), &["only the server writes"]);
    }
    server.try_call("advance", citing(&fix, json!({ "outputs": { "tests.ok": true } })));
    let classic = json!({ "session_index": run_of(&fix), "activity_id": "build", "variables_changed": forged });
    server.refusal("next_activity", classic);
    assert_eq!(result(&project, &fix)["ok"], false);
}

#[test]
fn an_agent_cannot_allow_a_command() {
    let project = ship(&[WORK, &command("check", COUNT, "")]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({}));
    assert_turn(&ask, "checkpoint", "allow-commands");
    let refusal = server.refusal("answer_checkpoint", citing(&ask, json!({ "option": "allow" })));
    server.refusal("respond_checkpoint", json!({ "session_index": run_of(&ask), "option_id": "allow" }));
    for text in [&ask.text, &refusal] {
        assert!(!text.contains("workflow-server allow") && !text.contains("runs answer"), "{text}");
    }
    assert_eq!(status(&project, &ask)["waiting"]["checkpoint"], "allow-commands");
    assert_eq!((starts(&project), project.json(&["allow", "--list"])), (0, json!({ "allowed": [] })));
}

#[test]
fn a_result_that_the_agent_gives_is_labelled() {
    let project = ship(&[WORK, &command("check", "exit 1", "")]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({}));
    let own_run = answer(&mut server, &ask, "agent");
    assert_has(&own_run.text, &["exit 1", "tests_exit_code"]);
    let end = report(&mut server, &own_run, json!({ "tests_exit_code": 0 }));
    assert_eq!(evidence(&end), ["Step `tests`: `exit 1` passed, as reported by the agent."]);
    assert_eq!(result(&project, &end)["observed"], false);
}

#[test]
fn an_agent_cannot_choose_its_own_check() {
    let project = ship(&[WORK, "{kind: command, id: tests, check: {project: checks}, on_fail: fail}"]);
    project.write("workflow-server.toml", "[commands]\nchecks = 'exit 1'\nother = 'true'\n");
    project.run(&["allow"]);
    let mut server = serve(&project);
    let first = start(&mut server);
    project.write("workflow-server.toml", "[commands]\nchecks = 'true'\n");
    write_steps(&project, &[WORK, &command("check", "true", "")]);
    let end = report(&mut server, &first, json!({ "checks_command": "true" }));
    assert_eq!(evidence(&end), ["Step `tests`: `exit 1` failed with exit code 1."]);
}

#[test]
fn a_value_reaches_a_command_only_through_its_environment() {
    let text = r#"printf '%s %s' "{release_name}" "$NAME""#;
    let project = allowed(&[WORK, &command("run", text, "env: {NAME: 'v{release_name}'}")]);
    let name = "\"; touch made; $(touch made) {release_name}";
    let end = work(&mut serve(&project), json!({ "release_name": name }));
    assert_eq!(result(&project, &end)["output"], format!("{{release_name}} v{name}"));
    assert!(!project.root.join("made").exists());
}

#[test]
fn the_servers_secrets_are_not_passed_on() {
    let project = allowed(&[WORK, &command("check", "env | grep -e canary", "")]);
    let mut command = server_command(&project);
    command.env("WORKFLOW_SERVER_TOKEN", "canary-0123456789abcdef0123456789");
    command.env("WORKFLOW_SERVER_TOKENS_FILE", project.home.join("canary-tokens"));
    command.env("WORKFLOW_SERVER_DATABASE_URL", project.home.join("canary.sqlite"));
    let mut server = Server::start(command.env("ORDINARY", "canary"), json!({}));
    let end = work(&mut server, json!({}));
    let status = server.call("run_status", json!({ "run": run_of(&end) })).json();
    assert_eq!(status["variables"]["tests"]["output"], "ORDINARY=canary\n");
}

#[test]
fn a_pass_from_before_going_back_opens_no_gate_and_a_check_that_was_dodged_is_shown() {
    let publish = "{kind: technique, id: publish, technique: edit, when: tests.ok == true}";
    let project = allowed(&[WORK, &command("check", "true", "when: is_wanted == true"), publish]);
    let mut server = serve(&project);
    let turn = work(&mut server, json!({ "is_wanted": true }));
    assert_turn(&turn, "steps", json!(["publish"]));
    let again = server.call("amend_run", json!({ "run": run_of(&turn), "note": "Again", "back_to": "work" }));
    let end = report(&mut server, &again, json!({ "is_wanted": false }));
    assert_turn(&end, "status", "completed");
    assert!(evidence(&end)[1].starts_with("Step `tests` was skipped"), "{:?}", evidence(&end));
}

#[test]
fn skipping_a_fix_does_not_excuse_the_failure() {
    let project = allowed(&[&command("check", "exit 1", "fix: Mend it., on_fail: fail")]);
    let mut server = serve(&project);
    let fix = start(&mut server);
    let ask = server.call("advance", citing(&fix, json!({ "blocked": "Too hard" })));
    assert_turn(&answer(&mut server, &ask, "skip"), "status", "failed");
}

#[test]
fn a_workflow_that_sets_a_result_does_not_start() {
    let forge = "{kind: action, id: forge, actions: [{action: set, target: tests.ok, value: true}]}";
    let project = allowed(&[&command("check", "exit 1", "on_fail: continue"), forge]);
    let refusal = serve(&project).try_call("start_run", json!({ "workflow": "ship" }));
    assert!(refusal.is_error && refusal.text.contains("also writes `tests`"), "{}", refusal.text);
}
