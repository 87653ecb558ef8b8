use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::replica::{Client, MCP_HEADERS, Replica, citing, message, rest_of, start_up_error};
use crate::client::Reply;
use crate::project::{Project, assert_has};

#[test]
fn any_replica_takes_any_call_with_no_handshake() {
    let project = Project::new();
    let replicas = [project.replica(&[]), project.replica(&[])];
    let [one, other] = replicas.each_ref().map(Replica::client);
    let answer = one.reach_checkpoint();
    let work = other.call("answer_checkpoint", answer);
    assert_has(&work.text, &["Pin it to the board."]);
    assert_eq!(one.call("advance", citing(&work)).turn()["status"], "completed");
}

#[test]
fn a_handshake_leaves_no_session() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let response = replica.client().post(&message("initialize", hello));
    assert_eq!(response.json()["result"]["protocolVersion"], "2025-11-25");
    assert!(!response.headers.contains_key("mcp-session-id"));
    assert_eq!(replica.client().with("mcp-session-id", "from-another-server").ping().status, 200);
    assert_eq!(["GET", "DELETE"].map(|method| replica.client().send(method, "/mcp", "").status), [405, 405]);
}

#[test]
fn a_form_opened_on_one_replica_is_answered_on_another() {
    let project = Project::new();
    let replicas = [project.replica(&[]), project.replica(&[])];
    let [one, other] = replicas.each_ref().map(Replica::client);
    let mut call = json!({ "name": "advance", "arguments": one.start_notice() });
    let asked = &one.call_with_forms("2026-07-28", call.clone())["result"];
    assert_eq!(asked["resultType"], "input_required");

    call["requestState"] = asked["requestState"].clone();
    call["inputResponses"] = json!({ "checkpoint": { "action": "accept", "content": { "option": "approve" } } });
    assert_eq!(Reply::from(other.call_with_forms("2026-07-28", call.clone())).turn()["activity"], "post");
    assert_eq!(one.decision(&call["arguments"])["decided_by"], "user");
}

/// A call that has met a form, as the client sends it again with this answer.
fn form_answered(client: &Client, option: &str) -> Value {
    let mut call = json!({ "name": "advance", "arguments": client.start_notice() });
    call["requestState"] = client.call_with_forms("2026-07-28", call.clone())["result"]["requestState"].take();
    call["inputResponses"] = json!({ "checkpoint": { "action": "accept", "content": { "option": option } } });
    call
}

#[test]
fn a_forms_state_is_bound_to_its_run_and_its_tool() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let client = replica.client();
    let call = form_answered(&client, "approve");
    for (key, value) in [("arguments", client.start_notice()), ("name", json!("run_status"))] {
        let mut astray = call.clone();
        astray[key] = value;
        let reply = Reply::from(client.call_with_forms("2026-07-28", astray));
        assert!(reply.is_error && reply.text.contains("another run or another tool"), "{reply:?}");
    }
    assert_eq!(client.decision(&call["arguments"]), Value::Null);
}

#[test]
fn a_form_that_has_expired_or_was_answered_elsewhere_records_nothing_and_says_so() {
    let project = Project::new();
    let replica = Replica::start(project.http_command().env("CHECKPOINT_FORM_SECONDS", "0.3"));
    let client = replica.client();
    let call = form_answered(&client, "approve");
    std::thread::sleep(std::time::Duration::from_millis(400));
    let ask = Reply::from(client.call_with_forms("2026-07-28", call.clone()));
    assert_has(&ask.text, &["expired"]);

    let answer =
        json!({ "run": ask.turn()["run"], "turn": ask.turn()["number"], "option": "approve", "note": "Relayed" });
    client.call("answer_checkpoint", answer);
    let mut late = call.clone();
    late["inputResponses"]["checkpoint"]["content"]["note"] = "Too late".into();
    assert_has(&Reply::from(client.call_with_forms("2026-07-28", late)).text, &["not recorded", "stands: `approve`"]);
    assert_eq!(client.decision(&call["arguments"])["note"], "Relayed");
}

#[test]
fn the_earlier_revision_relays_even_for_a_client_with_forms() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let call = json!({ "name": "advance", "arguments": replica.client().start_notice() });
    assert_eq!(Reply::from(replica.client().call_with_forms("2025-11-25", call)).turn()["kind"], "ask");
}

#[test]
fn bad_requests_get_named_errors() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let (client, ping, [json, accept]) = (replica.client(), message("ping", json!({})), MCP_HEADERS);
    assert_has(&client.get("/.well-known/oauth-authorization-server").problem(404, "NotFoundError"), &["/mcp"]);
    client.with(json.0, json.1).send("POST", "/mcp", &ping).problem(406, "NotAcceptable");
    client.with(accept.0, accept.1).send("POST", "/mcp", &ping).problem(415, "UnsupportedMediaType");
    let unreadable = client.post("{\"jsonrpc\":");
    assert_eq!((unreadable.status, &unreadable.json()["error"]["code"]), (400, &json!(-32700)));
}

#[test]
fn a_request_id_is_echoed_or_made_and_reaches_the_log() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let client = replica.client();
    let made = [client.ping(), client.with("x-request-id", &"long".repeat(100)).ping()];
    let [first, second] = made.map(|response| response.headers["x-request-id"].clone());
    assert!(first != second && (first.len(), second.len()) == (36, 36));

    let id = r#"mine", "level": "ERROR"#;
    assert_eq!(client.with("x-request-id", id).get("/health").headers["x-request-id"], id);
    let report = client.start_notice();
    client.with("x-request-id", id).call("advance", report.clone());
    let log = replica.stop();
    let line = log.iter().find(|line| line["span"]["id"] == id).unwrap();
    assert_eq!(
        json!([line["level"], line["route"], line["status"], line["span"]["tool"], line["span"]["run"]]),
        json!(["INFO", "/mcp", 200, "advance", report["run"]])
    );
}

#[test]
fn a_signal_finishes_the_requests_under_way() {
    for signal in ["TERM", "INT"] {
        let project = Project::new();
        let mut replica = project.replica(&[]);
        let body = message("tools/call", json!({ "name": "start_run", "arguments": { "workflow": "notice" } }));
        let (_idle, _stalled) = (replica.connect(""), replica.connect("GET /hea"));
        let mut under_way = replica.begin_post(body.len());
        replica.signal(signal);
        replica.logged("draining");
        assert!(TcpStream::connect(&replica.address).is_err());

        under_way.write_all(body.as_bytes()).unwrap();
        assert_has(&rest_of(under_way), &["200 OK", "Keep it to one line."]);
        replica.finish();
    }
}

#[test]
fn settings_that_cannot_be_served_are_named() {
    let project = Project::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (flag, value, complaint) in [
        ("--transport", "sse", "stdio, http"),
        ("--port", "70000", "at most 65535"),
        ("--port", &port, &format!("cannot listen on 127.0.0.1:{port}")),
        ("--max-rate", "fast", "WORKFLOW_SERVER_MAX_RATE"),
        ("--allow-origin", "example.com", "--allow-origin takes a URL"),
        ("--allow-host", "https://example.com", "--allow-host takes"),
    ] {
        assert_has(&start_up_error(project.http_command().args([flag, value])), &[complaint]);
    }
}

/// The refusal names the address, so the default shows without being bound.
#[test]
fn a_port_that_is_no_positive_integer_means_3000() {
    let project = Project::new();
    let _in_case_the_refusal_fails = TcpListener::bind("127.0.0.1:3000");
    for port in ["0", "-1", "http", " "] {
        let error = start_up_error(project.http_command().env("PORT", port).env("HOST", "0.0.0.0"));
        assert_has(&error, &["0.0.0.0:3000", "no token is set", "--allow-anonymous"]);
    }
}
