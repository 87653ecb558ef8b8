use serde_json::{Value, json};

use super::{serve_as, shed};
use crate::bakery::column;
use crate::client::Server;
use crate::project::assert_has;

#[test]
fn each_guided_tool_says_what_it_may_do_and_is_loaded_up_front() {
    let project = shed();
    let mut server = Server::start(project.server_command().env("WORKFLOW_TOOLS", "guided"), json!({}));
    let tools = server.request("tools/list", json!({}))["result"]["tools"].take();
    let having = |hint: &str, value: bool| -> Value {
        let tools = tools.as_array().unwrap().iter();
        tools.filter(|tool| tool["annotations"][hint] == value).map(|tool| tool["name"].clone()).collect()
    };
    assert_eq!(having("readOnlyHint", true), json!(["run_status"]));
    assert_eq!(having("openWorldHint", false), json!(["fetch_material", "run_status"]));
    assert_eq!(column(&column(&tools, "_meta"), "anthropic/alwaysLoad"), json!(vec![true; 6]));
}

#[test]
fn a_client_of_the_revision_with_batches_is_served_the_one_before() {
    let project = shed();
    for (asked, agreed) in [("2025-03-26", "2024-11-05"), ("2025-06-18", "2025-06-18"), ("2030-01-01", "2025-11-25")] {
        let (mut server, result) = Server::start_as(&mut project.server_command(), "tests", asked, json!({}));
        assert_eq!(result["protocolVersion"], agreed);
        assert_has(&server.call("start_run", json!({})).text, &["shed"]);
    }
}

#[test]
fn a_client_hears_when_the_prompts_that_it_has_listed_change() {
    let project = shed();
    let (mut server, result) = Server::start_as(&mut project.server_command(), "tests", "2025-11-25", json!({}));
    assert_eq!(result["capabilities"]["prompts"]["listChanged"], true);
    server.request("prompts/list", json!({}));
    project.write("workflows/fence.yaml", "steps: [{ id: posts, do: Set the posts. }]");
    assert_eq!(server.receive().unwrap()["method"], "notifications/prompts/list_changed");
    assert_has(&server.request("prompts/list", json!({})).to_string(), &["fence"]);
}

#[test]
fn a_slash_prompt_keeps_the_users_words_in_clients_that_would_drop_them() {
    let project = shed();
    let is_required = |client: &str| {
        let prompts = serve_as(&project, client, json!({})).request("prompts/list", json!({}));
        prompts["result"]["prompts"][0]["arguments"][0]["required"] == true
    };
    assert!(is_required("gemini-cli-mcp-client") && !is_required("claude-code"));
    let prompt = |client: &str| {
        let params = json!({ "name": "shed", "arguments": { "request": "paint" } });
        serve_as(&project, client, json!({})).request("prompts/get", params).to_string()
    };
    assert_has(&prompt("claude-code"), &["all of the arguments that I typed", "paint"]);
    assert_has(&prompt("tests"), &[r#"\"request\":\"paint\""#]);
}
