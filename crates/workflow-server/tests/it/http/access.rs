use std::net::TcpListener;

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::replica::{Client, Replica, start_up_error};
use crate::project::{Project, assert_has};

/// As Notepad saves it.
const TOKENS: &str = "\u{feff}# The team\r\nbuilder agent agent-token\r\n\r\n  Ann Lee\tApprover  ann-token  # lead\r\n\
                      wall viewer viewer-token";

fn team_replica(project: &Project, arguments: &[&str]) -> (Replica, [Client; 3]) {
    project.write("tokens", TOKENS);
    let replica = Replica::start(project.http_command().args(["--tokens", "tokens"]).args(arguments));
    let clients = ["agent-token", "ann-token", "viewer-token"].map(|token| replica.client().with_token(token));
    (replica, clients)
}

fn in_browser(client: &Client, token: &str) -> Client {
    client.with("authorization", &format!("Basic {}", BASE64.encode(format!("anyone:{token}").as_bytes())))
}

/// Sends the dashboard's form, with the hidden fields that `shown_to` was given.
fn answer_in_dashboard(client: &Client, shown_to: &Client, arguments: &Value) -> u16 {
    let path = format!("/runs/{}", arguments["run"].as_str().unwrap());
    let page = shown_to.get(&path).text;
    let hidden = page.split("type=\"hidden\"").skip(1).map(|input| {
        let quoted: Vec<_> = input.split('"').collect();
        format!("&{}={}", quoted[1], quoted[3])
    });
    let form = format!("option=approve{}", hidden.collect::<String>());
    client
        .with("content-type", "application/x-www-form-urlencoded")
        .send("POST", &format!("{path}/answer"), &form)
        .status
}

#[test]
fn only_the_token_gets_in() {
    let project = Project::new();
    let replica = Replica::start(project.http_command().env("WORKFLOW_SERVER_TOKEN", "shared-token\n"));
    let client = replica.client();
    let strangers = ["", "shared", "shared-token2", "SHARED-TOKEN"].map(|token| client.with_token(token));
    for stranger in
        strangers.iter().chain([&client, &client.with("authorization", "Basic ?"), &in_browser(&client, "")])
    {
        let response = stranger.ping();
        response.problem(401, "Unauthorized");
        assert_has(response.headers["www-authenticate"].to_str().unwrap(), &["Bearer"]);
    }
    for path in ["/", "/runs/ABCDEF", "/assets/style.css", "/metrics", "/?token=shared-token"] {
        let response = client.get(path);
        response.problem(401, "Unauthorized");
        assert_has(response.headers["www-authenticate"].to_str().unwrap(), &["Basic"]);
    }
    assert_eq!(client.get("/.well-known/oauth-protected-resource").status, 404);
    assert_eq!(client.with("authorization", "bearer shared-token").ping().status, 200);
    assert_eq!(in_browser(&client, "shared-token").get("/").status, 200);
}

#[test]
fn only_an_approver_answers_in_the_dashboard() {
    let project = Project::new();
    let (replica, [agent, _, viewer]) = team_replica(&project, &[]);
    let (answer, approver) = (agent.reach_checkpoint(), in_browser(&replica.client(), "ann-token"));
    for other in [&agent, &viewer] {
        assert_has(&other.get(&format!("/runs/{}", answer["run"].as_str().unwrap())).text, &["Post the notice?"]);
        assert_eq!(answer_in_dashboard(other, &approver, &answer), 403);
    }
    assert_eq!(answer_in_dashboard(&approver.with("origin", "https://example.com"), &approver, &answer), 403);
    assert!(agent.decision(&answer).is_null());

    assert_eq!(answer_in_dashboard(&approver, &approver, &answer), 303);
    let decision = agent.decision(&answer);
    assert_eq!(json!([decision["decided_by"], decision["approver"]]), json!(["user", "Ann Lee"]));
}

#[test]
fn a_viewer_calls_no_tool() {
    let project = Project::new();
    let (_replica, [.., viewer]) = team_replica(&project, &[]);
    assert_has(&viewer.ping().problem(403, "Forbidden"), &["viewer"]);
    assert_eq!(viewer.get("/metrics").status, 200);
}

#[test]
fn an_approvers_name_goes_on_answers_given_over_mcp() {
    let project = Project::new();
    let (_replica, [agent, approver, _]) = team_replica(&project, &[]);
    for (client, name) in [(&agent, Value::Null), (&approver, json!("Ann Lee"))] {
        let answer = agent.reach_checkpoint();
        client.call("answer_checkpoint", answer.clone());
        let decision = agent.decision(&answer);
        assert_eq!(json!([decision["decided_by"], decision["approver"]]), json!(["relayed", name]));

        let mut call = json!({ "name": "advance", "arguments": agent.start_notice() });
        call["requestState"] = client.call_with_forms("2026-07-28", call.clone())["result"]["requestState"].take();
        call["inputResponses"] = json!({ "checkpoint": { "action": "accept", "content": { "option": "drop" } } });
        client.call_with_forms("2026-07-28", call.clone());
        let decision = agent.decision(&call["arguments"]);
        assert_eq!(json!([decision["decided_by"], decision["approver"]]), json!(["user", name]));
    }
}

#[test]
fn with_ask_approver_no_token_relays_an_answer() {
    let project = Project::new();
    let (_replica, [agent, approver, _]) = team_replica(&project, &["--ask", "approver"]);
    let answer = agent.reach_checkpoint();
    assert!([&agent, &approver].iter().all(|client| client.try_call("answer_checkpoint", answer.clone()).is_error));
    assert_eq!(answer_in_dashboard(&approver, &approver, &answer), 303);
    let next = agent.call("advance", json!({ "run": answer["run"], "turn": answer["turn"] }));
    assert_eq!(next.turn()["activity"], "post");
}

#[test]
fn a_fault_in_the_file_is_named_by_its_line_alone() {
    let project = Project::new();
    for (line, complaint) in [
        ("hunter2", "NAME ROLE TOKEN"),
        ("ann:approver:hunter2", "NAME ROLE TOKEN"),
        ("ann hunter2 approver", "the role must be"),
        ("ann approver \"hunter2\"", "no spaces or quotes"),
        ("ann approver hunter2-first", "the same token"),
    ] {
        project.write("tokens", &format!("bot agent hunter2-first\n\n{line}\n"));
        let error = start_up_error(project.http_command().args(["--tokens", "tokens"]));
        assert_has(&error, &["tokens, line 3", complaint]);
        assert!(!error.contains("hunter2"), "{error}");
    }
    project.write("tokens", "# Nobody yet\n");
    assert_has(&start_up_error(project.http_command().args(["--tokens", "tokens"])), &["holds no token"]);
    assert_has(&start_up_error(project.http_command().args(["--tokens", "absent"])), &["cannot read", "absent"]);
    let both = start_up_error(project.http_command().args(["--tokens", "tokens"]).env("WORKFLOW_SERVER_TOKEN", "t"));
    assert_has(&both, &["both set"]);
}

#[test]
fn a_foreign_host_or_origin_gets_403() {
    let project = Project::new();
    let replica = project.replica(&["--allow-host", "a.test, Flows.test:443", "--allow-origin", "https://app.test/"]);
    let (client, own_origin) = (replica.client(), format!("http://{}", replica.address));
    for host in ["example.com", "localhost.example.com", "example.com@localhost", "127.0.0.2"] {
        assert_has(&client.with("host", host).ping().problem(403, "Forbidden"), &["--allow-host"]);
        assert_eq!(client.with("host", host).get("/").status, 403);
    }
    for origin in ["https://example.com", "null", "http://127.0.0.1:1", "http://app.test", "https://flows.test"] {
        assert_has(&client.with("origin", origin).ping().problem(403, "Forbidden"), &["--allow-origin"]);
    }
    for host in ["localhost", "LOCALHOST:8080", "[::1]:3000", "flows.test"] {
        assert_eq!(client.with("host", host).ping().status, 200, "{host}");
    }
    for origin in [&own_origin, "https://app.test"] {
        assert_eq!(client.with("origin", origin).ping().status, 200, "{origin}");
    }
    assert_eq!(client.with("host", "flows.test").with("origin", "https://flows.test").ping().status, 200);
    assert_eq!(client.with("host", "pod-7.test").get("/ready").status, 200);
}

#[test]
fn no_secret_reaches_the_log_at_any_level() {
    let project = Project::new();
    // Stands in for the database and the collector, and hangs up on both.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    project.write("tokens", "ann approver hunter2-token");
    let mut command = project.http_command();
    command.args(["--tokens", "tokens", "--database", &format!("postgres://ann:hunter2-password@{address}/runs")]);
    command.env("WORKFLOW_SERVER_LOG", "trace").env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}"));
    let replica = Replica::start(command.env("OTEL_EXPORTER_OTLP_HEADERS", "api-key=hunter2-key"));

    let client = replica.client();
    let mut seen = vec![client.get("/ready").text, client.with_token("hunter2-wrong").ping().text];
    for holder in [client.with_token("hunter2-token"), in_browser(&client, "hunter2-token")] {
        seen.push(holder.try_call("start_run", json!({ "workflow": "notice" })).text);
        seen.extend(["/?token=hunter2-token", "/hunter2-token", "/metrics"].map(|path| holder.get(path).text));
    }
    let log = json!(replica.stop()).to_string();
    assert_has(&log, &["TRACE", "rmcp", "call failed", &format!("{address}/runs")]);
    for text in seen.iter().chain([&log]) {
        assert!(!text.contains("hunter2") && !text.contains(&BASE64.encode(b"anyone:hunter2-")), "{text}");
    }
}
