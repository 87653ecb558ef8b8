//! The tool list, the schemas, and whatever a client may send by mistake.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::bakery::{Bakery, assert_lacks, column, keys};
use crate::client::Server;
use crate::project::{Project, assert_has};

#[test]
fn each_tool_set_is_small_and_the_corpus_picks_the_default() {
    for (project, count, limit, other) in
        [(Project::bakery(), 18, 12_000, "advance"), (Project::new(), 6, 4_000, "discover")]
    {
        let mut server = Server::start(project.server_command().env_remove("WORKFLOW_TOOLS"), json!({}));
        let tools = server.request("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!(tools.as_array().unwrap().len(), count);
        assert!(tools.to_string().len() < limit, "{} characters", tools.to_string().len());
        let error = &server.request("tools/call", json!({ "name": other }))["error"];
        assert_eq!(error["code"], -32602);
        assert_has(&error.to_string(), &["--tools"]);
    }
}

#[test]
fn the_schemas_are_resources() {
    let project = Project::new();
    let mut server = project.serve();
    let mut read = |uri: &str| server.request("resources/read", json!({ "uri": uri }));
    let parsed = |response: Value| {
        serde_json::from_str::<Value>(response["result"]["contents"][0]["text"].as_str().unwrap()).unwrap()
    };
    let all = parsed(read("workflow-server://schemas"));
    assert_eq!(keys(&all), ["workflow", "activity", "condition", "technique", "state", "short"]);
    for id in keys(&all) {
        assert_eq!(parsed(read(&format!("workflow-server://schemas/{id}"))), all[id]);
    }
    assert_eq!(read("workflow-server://schemas/../secret")["error"]["code"], -32002);
    let names = column(&server.request("resources/list", json!({}))["result"]["resources"], "name");
    assert_has(&names.to_string(), &["\"schema-state\"", "\"schemas\""]);
}

#[test]
fn a_wrong_argument_is_named_with_its_right_form() {
    let mut bakery = Bakery::at("mix");
    for (tool, arguments, parts) in [
        ("get_activity", json!({}), &["`context_tokens`", "integer"][..]),
        ("get_activity", json!({ "context_tokens": 0 }), &["`context_tokens`", "1 or more"]),
        ("get_activity", json!({ "context_tokens": "nine" }), &["`context_tokens`", "\"nine\""]),
        ("get_activity", json!({ "context_tokens": 9, "bundle": "all" }), &["`bundle`", "reference, full"]),
        ("get_activity", json!({ "context_tokens": 9, "agent_id": ["a"] }), &["`agent_id`", "string"]),
        (
            "next_activity",
            json!({ "activity_id": "bake", "step_manifest": [{ "step_id": "weigh" }] }),
            &["`step_manifest[0].output`"],
        ),
        ("record_usage", json!({ "activity": "mix", "usage": [] }), &["`usage`", "object"]),
    ] {
        assert_has(&bakery.refusal(tool, arguments), parts);
    }
    assert_has(
        &bakery.server.refusal("get_workflow", json!({ "session_index": "../etc" })),
        &["`session_index`", "six"],
    );
    assert_has(
        &bakery.server.request("tools/call", json!({ "name": "get_activities" })).to_string(),
        &["get_activity`"],
    );
    bakery.call("get_activity", json!({ "context_tokens": 2e5, "bundle": null, "cursor": "", "mood": "ignored" }));
}

#[test]
fn input_past_a_limit_gets_a_short_refusal_that_does_not_echo_it() {
    let mut bakery = Bakery::at("mix");
    let nested = (0..40).fold(json!("zzzz"), |inner, _| json!({ "a": inner }));
    let many: Value = (0..10_001).map(|number| (format!("zzzz{number}"), json!(1))).collect();
    let changing = |variables| json!({ "activity_id": "bake", "variables_changed": variables });
    bakery.call(
        "next_activity",
        json!({ "activity_id": "prove", "variables_changed": { "first": "y".repeat(3 << 20) } }),
    );
    for (tool, arguments, limit) in [
        ("next_activity", changing(nested), "32"),
        ("next_activity", changing(many), "10000"),
        ("next_activity", changing(json!({ "second": "z".repeat(2 << 20) })), "4 MiB"),
        ("next_activity", json!({ "activity_id": "z".repeat(501) }), "500"),
        ("next_activity", json!({ "activity_id": "bake", "transition_condition": "z".repeat(600_000) }), "512 KiB"),
        ("get_resource", json!({ "resource_ids": vec!["zzzz"; 1001] }), "1000"),
    ] {
        let message = bakery.server.refusal(tool, bakery.addressed(arguments));
        assert_has(&message, &[limit]);
        assert_lacks(&message, &["zzzz"]);
        assert!(message.len() < 300, "{message}");
    }
    assert_eq!(bakery.current(), "prove");
}

#[test]
fn sessions_nest_only_as_deep_as_their_file_can_be_read() {
    let mut bakery = Bakery::new();
    for _ in 1..16 {
        bakery.index = bakery.call("dispatch_child", json!({ "workflow_id": "bakery" })).index();
    }
    assert_has(&bakery.refusal("dispatch_child", json!({ "workflow_id": "bakery" })), &["16"]);
    let deepest = (0..32).fold(json!(1), |inner, _| json!({ "a": inner }));
    bakery.call("next_activity", json!({ "activity_id": "mix", "variables_changed": deepest }));
    bakery.lose_journal();
    assert_eq!(bakery.view("variables")["a"], deepest["a"]);
}

#[test]
fn a_malformed_line_gets_its_error_and_the_server_carries_on() {
    let project = Project::new();
    let mut server = project.serve();
    let request = |rest: &str| format!(r#"{{"jsonrpc":"2.0","id":7{rest}}}"#).into_bytes();
    for (line, code, id) in [
        (b"hello".to_vec(), -32700, json!(null)),
        (b"{\"jsonrpc\":\"2.0\",\"method\":\"\xff\xfe\"}".to_vec(), -32700, json!(null)),
        (request(&format!(r#","method":"ping","params":{}"#, "[".repeat(100_000))), -32700, json!(7)),
        (b"[]".to_vec(), -32600, json!(null)),
        (b"42".to_vec(), -32600, json!(null)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.to_vec(), -32600, json!(null)),
        (br#"{"id":"a","method":"ping"}"#.to_vec(), -32600, json!("a")),
        (request(""), -32600, json!(7)),
        (request(&format!(r#","method":"ping","params":{{"x":"{}"}}"#, "z".repeat(5 << 20))), -32600, json!(7)),
        (request(r#","method":"tools/bake""#), -32601, json!(7)),
        (request(r#","method":"tools/call""#), -32602, json!(7)),
        (request(r#","method":"tools/call","params":"discover""#), -32602, json!(7)),
        (request(r#","method":"tools/call","params":{"name":"discover","arguments":[1]}"#), -32602, json!(7)),
    ] {
        server.input.write_all(&[&line[..], b"\r\n\n"].concat()).unwrap();
        let response = server.receive().unwrap();
        assert_eq!((&response["error"]["code"], &response["id"]), (&json!(code), &id), "{response}");
        assert_eq!(response.get("id").is_none(), id.is_null());
        assert!(response.to_string().len() < 300, "{response}");
    }
    server.send(json!({ "method": "notifications/unheard-of" }));
    server.send(json!({ "id": 99, "result": {} }));
    assert_eq!(server.call("health_check", json!({})).json()["status"], "healthy");
}

#[test]
fn mistakes_before_the_handshake_do_not_end_the_connection() {
    let client = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "tests", "version": "1" } });
    let lines = [
        json!({ "id": 1, "method": "ping" }),
        json!({ "method": "notifications/initialized" }),
        json!({ "id": 2, "method": "tools/list" }),
        json!({ "id": 3, "method": "initialize", "params": {} }),
        json!({ "id": 4, "method": "initialize", "params": client }),
        json!({ "method": "notifications/initialized" }),
        json!({ "id": 5, "method": "tools/call", "params": { "name": "health_check" } }),
    ];
    let project = Project::new();
    let mut process = project.server_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for mut line in lines {
        line["jsonrpc"] = "2.0".into();
        writeln!(process.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
    let output = process.wait_with_output().unwrap();
    let responses: Value =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap).collect();
    assert_eq!(column(&responses, "id"), json!([1, 2, 3, 4, 5]), "{responses}");
    assert_has(&responses[4].to_string(), &["healthy"]);
    assert!(output.status.success());
}
