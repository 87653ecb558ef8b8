//! Guided runs through the real server: what needs a store, a process or a client's form.

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::project::{Project, assert_has};

fn write_technique(project: &Project, name: &str, words: &str, output: &str) {
    let text = format!("---\nmetadata:\n  version: 1.0.0\n---\n## Capability\n{words}\n## Outputs\n### {output}\n");
    project.write(format!("workflows/tea/techniques/{name}.md"), &text);
}

/// Boil, then a question, then pour; then, in a second activity, serve.
fn tea() -> Project {
    let project = Project::new();
    let variables =
        "[{name: water_heat, type: number}, {name: cup_count, type: number}, {name: is_served, type: boolean}]";
    project
        .write("workflows/tea/workflow.yaml", &format!("id: tea\nversion: 1.0.0\ntitle: Tea\nvariables: {variables}"));
    project.write(
        "workflows/tea/activities/1-brew.yaml",
        "id: brew\nversion: 1.0.0\nname: Brew\ntransitions: [{to: serve}]\nsteps:
- {kind: technique, technique: boil}
- {kind: checkpoint, id: hot, message: 'Is {water_heat} hot enough?', options: [{id: yes-pour, label: Pour}, {id: reject, label: Boil again, effect: {transitionTo: brew}}]}
- {kind: technique, technique: pour}",
    );
    project.write(
        "workflows/tea/activities/2-serve.yaml",
        "id: serve\nversion: 1.0.0\nname: Serve\nsteps: [{kind: technique, technique: carry}]",
    );
    write_technique(&project, "boil", "Boil the water.", "water_heat");
    write_technique(&project, "pour", "Pour it.", "cup_count");
    write_technique(&project, "carry", "Carry the tray.", "is_served");
    project
}

fn start(server: &mut Server) -> Reply {
    server.call("start_run", json!({ "workflow": "tea", "request": "Tea for two" }))
}

fn cite(turn: &Reply, key: &str, value: Value) -> Value {
    json!({ "run": turn.turn()["run"], "turn": turn.turn()["number"], key: value })
}

fn report(server: &mut Server, turn: &Reply, outputs: Value) -> Reply {
    server.call("advance", cite(turn, "outputs", outputs))
}

fn answer(server: &mut Server, turn: &Reply, option: &str) -> Reply {
    server.call("answer_checkpoint", cite(turn, "option", option.into()))
}

fn reach_question(server: &mut Server) -> Reply {
    let boil = start(server);
    report(server, &boil, json!({ "water_heat": 80 }))
}

fn status(server: &mut Server, turn: &Reply) -> Value {
    server.call("run_status", json!({ "run": turn.turn()["run"] })).json()
}

#[test]
fn an_unanswered_gate_cannot_be_left_behind() {
    let project = tea();
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    assert_has(&server.refusal("advance", cite(&ask, "outputs", json!({ "cup_count": 2 }))), &["answer_checkpoint"]);
    assert_has(
        &server.refusal("answer_checkpoint", cite(&ask, "option", "maybe".into())),
        &["yes-pour, reject", "answer_checkpoint"],
    );
    server.refusal("next_activity", json!({ "session_index": ask.turn()["run"], "activity_id": "serve" }));
    assert_eq!(status(&mut server, &ask)["waiting"]["checkpoint"], "hot");
}

#[test]
fn a_new_run_of_a_workflow_leaves_the_old_one_at_its_gate() {
    let project = tea();
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    let again = answer(&mut server, &ask, "reject");
    let old = report(&mut server, &again, json!({ "water_heat": 90 }));
    let new = reach_question(&mut server);
    assert_ne!(new.turn()["run"], old.turn()["run"]);
    answer(&mut server, &new, "yes-pour");
    assert_eq!(status(&mut server, &old)["waiting"]["message"], "Is 90 hot enough?");
    assert_has(
        &server.call("start_run", json!({})).text,
        &[old.turn()["run"].as_str().unwrap(), "waiting on hot", "feature"],
    );
}

#[test]
fn finished_steps_and_their_outputs_outlast_any_number_of_resumes() {
    let project = tea();
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    let pour = answer(&mut server, &ask, "yes-pour");
    let carry = report(&mut server, &pour, json!({ "cup_count": 2 }));
    server.call("advance", cite(&carry, "blocked", "The tray broke".into()));
    for _ in 0..2 {
        server = project.serve();
        let ask = server.call("start_run", json!({ "run": carry.turn()["run"] }));
        let retry = answer(&mut server, &ask, "retry");
        assert_eq!(retry.turn()["steps"], json!(["carry"]));
        assert_has(&retry.text, &["Carry the tray."]);
        server.call("advance", cite(&retry, "blocked", "Still broken".into()));
    }
    let variables = &status(&mut server, &carry)["variables"];
    assert_eq!((&variables["water_heat"], &variables["cup_count"]), (&json!(80), &json!(2)));
}

#[test]
fn a_run_keeps_its_definitions_until_it_adopts_new_ones() {
    let project = tea();
    let ask = reach_question(&mut project.serve());
    write_technique(&project, "pour", "Pour from a height.", "cup_count");
    write_technique(&project, "carry", "Use the trolley.", "is_served");
    project.run(&["runs", "adopt", ask.turn()["run"].as_str().unwrap()]);
    let mut server = project.serve();
    let pour = answer(&mut server, &ask, "yes-pour");
    assert_has(&pour.text, &["Pour it."]);
    assert_has(&report(&mut server, &pour, json!({ "cup_count": 2 })).text, &["Use the trolley."]);
}

#[test]
fn a_child_run_shows_under_its_parent_and_returns_its_results() {
    let project = tea();
    let mut server = project.serve();
    let parent = start(&mut server);
    let own_cost = status(&mut server, &parent)["cost"]["sent_chars"].as_u64().unwrap();
    let start = json!({ "parent": parent.turn()["run"], "activity": "serve" });
    let ask = server.call("start_run", start.clone());
    assert_eq!(server.call("start_run", start.clone()).text, ask.text);
    let child = answer(&mut server, &ask, "approve");
    assert_has(&child.text, &["Tea for two"]);
    assert_has(&report(&mut server, &child, json!({ "is_served": true })).text, &["is_served = true"]);
    let status = status(&mut server, &parent);
    assert_eq!(
        (&status["children"][0]["run"], &status["children"][0]["status"]),
        (&child.turn()["run"], &json!("completed"))
    );
    assert_eq!(status["cost"]["sent_chars"], own_cost + status["children"][0]["cost"]["sent_chars"].as_u64().unwrap());
    assert_ne!(server.call("start_run", start).turn()["run"], child.turn()["run"]);
}

#[test]
fn a_long_first_turn_pages_without_starting_another_run() {
    let project = tea();
    write_technique(&project, "boil", &format!("{}The last word.", "Watch the pot.\n".repeat(3000)), "water_heat");
    let first = start(&mut project.serve());
    assert_eq!((first.text.matches("Watch the pot.").count(), first.meta["next_cursor"].is_string()), (3000, true));
    assert_eq!(project.run(&["runs", "list"]).matches("Tea for two").count(), 1);
}

/// Reports the first turn of a new run, and returns that turn and the form that the server then shows.
fn reach_form(server: &mut Server) -> (Reply, Value) {
    let boil = start(server);
    let arguments = cite(&boil, "outputs", json!({ "water_heat": 80 }));
    server.begin("tools/call", json!({ "name": "advance", "arguments": arguments, "_meta": { "progressToken": "p" } }));
    let form = server.receive().unwrap();
    assert_eq!(form["params"]["requestedSchema"]["properties"]["option"]["enum"], json!(["yes-pour", "reject"]));
    assert_eq!(server.receive().unwrap()["method"], "notifications/progress");
    (boil, form)
}

fn next_result(server: &mut Server) -> Reply {
    std::iter::from_fn(|| server.receive()).find(|message| message.get("result").is_some()).unwrap().into()
}

#[test]
fn a_form_that_gives_no_answer_falls_back_to_relay() {
    let project = tea();
    let mut server =
        Server::start(project.server_command().env("CHECKPOINT_FORM_SECONDS", "0.5"), json!({ "elicitation": {} }));
    let unseen = json!({ "action": "accept", "content": {} });
    let bad_value = json!({ "action": "accept", "content": { "option": "maybe" } });
    for result in [Some(json!({ "action": "cancel" })), Some(unseen), Some(bad_value), None] {
        let (_, form) = reach_form(&mut server);
        if let Some(result) = result {
            server.send(json!({ "id": form["id"], "result": result }));
        }
        let ask = next_result(&mut server);
        answer(&mut server, &ask, "yes-pour");
        assert_eq!(status(&mut server, &ask)["decisions"][0]["decided_by"], "relayed");
    }
}

#[test]
fn an_answer_from_the_command_line_closes_an_open_form() {
    let project = tea();
    let mut server = Server::start(&mut project.server_command(), json!({ "elicitation": {} }));
    let (boil, _) = reach_form(&mut server);
    project.run(&["runs", "answer", boil.turn()["run"].as_str().unwrap(), "yes-pour", "--note", "Milk first"]);
    assert_has(&next_result(&mut server).text, &["Milk first", "Pour it."]);
}

#[test]
fn relay_mode_shows_no_form() {
    let project = tea();
    let mut server = Server::start(project.server_command().args(["--ask", "relay"]), json!({ "elicitation": {} }));
    assert_eq!(reach_question(&mut server).turn()["kind"], "ask");
}

#[test]
fn each_workflow_is_a_prompt() {
    let project = tea();
    let mut server = project.serve();
    let listed = server.request("prompts/list", json!({}));
    let names: Vec<_> = listed["result"]["prompts"].as_array().unwrap().iter().map(|prompt| &prompt["name"]).collect();
    assert_eq!(names, ["bugfix", "code-review", "feature", "fix", "implement", "new-workflow", "review", "tea"]);
    let prompt = server.request("prompts/get", json!({ "name": "tea", "arguments": { "request": "A \"big\" pot" } }));
    assert_has(
        prompt["result"]["messages"][0]["content"]["text"].as_str().unwrap(),
        &[r#"{"workflow":"tea","request":"A \"big\" pot"}"#],
    );
}

#[test]
fn an_adopted_mend_to_an_exit_lets_the_run_go_on() {
    let (project, brew) = (tea(), "workflows/tea/activities/1-brew.yaml");
    project.edit(brew, "to: serve", "to: srve");
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    let pour = answer(&mut server, &ask, "yes-pour");
    let astray = report(&mut server, &pour, json!({ "cup_count": 2 }));
    assert_has(&astray.text, &["srve", "runs adopt"]);
    project.edit(brew, "to: srve", "to: serve");
    project.run(&["runs", "adopt", ask.turn()["run"].as_str().unwrap()]);
    assert_eq!(answer(&mut server, &astray, "retry").turn()["activity"], "serve");
}

#[test]
fn adopted_definitions_choose_the_next_activity() {
    let project = tea();
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    let steep = "id: steep\nversion: 1.0.0\nname: Steep\nsteps: [{kind: technique, technique: carry}]";
    project.write("workflows/tea/activities/3-steep.yaml", steep);
    project.edit("workflows/tea/activities/1-brew.yaml", "to: serve", "to: steep");
    project.run(&["runs", "adopt", ask.turn()["run"].as_str().unwrap()]);
    let pour = answer(&mut server, &ask, "yes-pour");
    assert_eq!(report(&mut server, &pour, json!({ "cup_count": 2 })).turn()["activity"], "steep");
}

#[test]
fn aborting_a_run_ends_its_children_and_allows_no_more() {
    let project = tea();
    let mut server = project.serve();
    let run = start(&mut server).turn()["run"].clone();
    let under = json!({ "parent": run, "workflow": "review" });
    let child = server.call("start_run", under.clone());
    project.run(&["runs", "abort", run.as_str().unwrap()]);
    assert_eq!(report(&mut server, &child, json!({})).turn()["status"], "aborted");
    assert_has(&server.refusal("start_run", under), &["aborted"]);
}

#[test]
fn a_form_carries_what_the_worker_has_said_since_the_last_one() {
    let project = tea();
    let say = |words| format!("- {{kind: action, id: {words}, actions: [{{action: message, message: {words}}}]}}\n");
    let again = "- {kind: checkpoint, id: more, message: More?, options: [{id: yes-pour, label: Pour}]}";
    let brew = "workflows/tea/activities/1-brew.yaml";
    project.edit(brew, "- {kind: checkpoint", &format!("{}- {{kind: checkpoint", say("boiled")));
    project.write(brew, &format!("{}\n{}{again}", project.read(brew), say("poured")));
    let mut server = Server::start(&mut project.server_command(), json!({ "elicitation": {} }));
    let run = server.call("start_run", json!({ "workflow": "tea", "delegate": true })).turn()["run"].clone();
    let mut turn = server.call("advance", json!({ "run": run, "agent": "w1" }));
    for (output, message) in [("water_heat", "enough?\n\nboiled"), ("cup_count", "More?\n\npoured")] {
        let mut arguments = cite(&turn, "outputs", json!({ output: 80 }));
        arguments["agent"] = "w1".into();
        let form = server.request("tools/call", json!({ "name": "advance", "arguments": arguments }));
        assert!(form["params"]["message"].as_str().unwrap().ends_with(message), "{form}");
        server.send(json!({ "id": form["id"], "result": { "action": "accept", "content": { "option": "yes-pour" } } }));
        turn = next_result(&mut server);
    }
}

#[test]
fn an_adopted_exit_that_reads_something_new_does_not_end_the_run() {
    let project = tea();
    let mut server = project.serve();
    let ask = reach_question(&mut server);
    let gated = "to: serve, condition: {type: simple, variable: is_steeped, operator: exists}";
    project.edit("workflows/tea/activities/1-brew.yaml", "to: serve", gated);
    project.run(&["runs", "adopt", ask.turn()["run"].as_str().unwrap()]);
    let pour = answer(&mut server, &ask, "yes-pour");
    assert_eq!(report(&mut server, &pour, json!({ "cup_count": 2 })).turn()["activity"], "serve");
}

#[test]
fn a_question_that_was_opened_elsewhere_still_gets_a_form() {
    let project = tea();
    let ask = reach_question(&mut project.serve());
    let mut server = Server::start(&mut project.server_command(), json!({ "elicitation": {} }));
    let form = server.request("tools/call", json!({ "name": "start_run", "arguments": { "run": ask.turn()["run"] } }));
    assert_eq!(form["params"]["message"], "Is 80 hot enough?");
}
