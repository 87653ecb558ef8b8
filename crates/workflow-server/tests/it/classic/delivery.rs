use serde_json::{Value, json};

use crate::bakery::{Bakery, assert_lacks, column};
use crate::project::{Project, assert_has};

const WEIGHING: &str = "Zero the scale first.";
const KNEADING: &str = "Fold it forty times";
const SECTION: &str = "Use the heel of your hand.";
const WORKER_BUNDLE: &str = "Wipe as you go.";

fn handbook(bakery: &mut Bakery, mut arguments: Value) -> bool {
    arguments["resource_id"] = "handbook".into();
    let reply = bakery.call("get_resource", arguments);
    let is_sent = reply.text.contains(SECTION);
    assert_eq!(reply.meta["delivery"] == "unchanged", !is_sent, "{}", reply.text);
    is_sent
}

#[test]
fn the_workflow_comes_after_its_bundle() {
    let mut bakery = Bakery::new();
    let text = bakery.call("get_workflow", json!({})).text;
    let (bundle, summary) = text.split_once("\n\n---\n\n").unwrap();
    assert_has(bundle, &["Count the orders."]);
    assert_has(
        summary,
        &["id: bakery", "Open at six.", "initialActivity: mix", "artifactPrefix:", "planning_folder_path:"],
    );
    assert_lacks(&text, &["Wear an apron."]);
    assert_has(&bakery.call("get_workflow", json!({})).text, &["Count the orders."]);
}

#[test]
fn a_fresh_worker_gets_the_steps_that_will_run_and_no_resource_bodies() {
    let mut bakery = Bakery::new();
    assert_has(&bakery.refusal("get_activity", json!({ "context_tokens": 1 })), &["next_activity"]);
    bakery.enter("mix");
    let reply = bakery.take("w1");
    assert!(reply.text.starts_with("batch:"), "{}", reply.text);
    assert_has(
        &reply.text,
        &[WORKER_BUNDLE, WEIGHING, KNEADING, "Wear an apron.", "\n\n---\n\n", "artifact_prefix: 01", "\nid: mix\n"],
    );
    assert_lacks(&reply.text, &["warm water", SECTION]);
    for (key, expected) in [
        ("dispatch", json!("fresh")),
        ("artifact_prefix", json!("01")),
        ("artifacts", json!([])),
        ("activity_rules", json!(["Wear an apron."])),
        ("bundled_steps", json!(["weigh", "knead"])),
        ("resource_refs", json!(["handbook#kneading"])),
    ] {
        assert_eq!(reply.meta[key], expected, "{key}");
    }
    assert_eq!(bakery.events("activity_dispatched")[0]["chars"], reply.meta["batch"]["delivered_chars"]);
    assert_eq!(column(&json!(bakery.events("technique_bundled")), "stepId"), json!(["weigh", "knead"]));

    assert_has(&bakery.take("w2").text, &[WORKER_BUNDLE, WEIGHING]);
    assert_eq!(bakery.events("activity_redelivered")[0]["priorAgentId"], "w1");
}

#[test]
fn a_worker_that_returns_from_a_gate_gets_only_what_is_new() {
    let mut bakery = Bakery::at("mix");
    bakery.take("w1");
    bakery.answer("taste", "approve");
    bakery.restart();
    let again = bakery.take("w1");
    assert_has(&again.text, &["id: mix", "approve"]);
    assert_lacks(&again.text, &[WORKER_BUNDLE, WEIGHING, "weigh-flour", "Wear an apron."]);
    assert!(again.text.len() < 1000 && again.meta["dispatch"] == "resume", "{again:?}");
    assert_eq!(bakery.events("step_started").len(), 2);

    bakery.enter("bake");
    let next = bakery.take("w1").text;
    assert_has(&next, &["Light the birch logs."]);
    assert_lacks(&next, &[KNEADING, WORKER_BUNDLE]);
    let all = bakery.call("get_activity", json!({ "agent_id": "w1", "context_tokens": 200_000, "bundle": "full" }));
    assert_has(&all.text, &[KNEADING, WORKER_BUNDLE, "Wear an apron."]);
}

#[test]
fn a_repeated_fetch_gives_a_marker_unless_told_not_to() {
    let mut bakery = Bakery::at("mix");
    assert!(handbook(&mut bakery, json!({ "agent_id": "w1" })));
    assert!(!handbook(&mut bakery, json!({ "agent_id": "w1" })));
    let section = bakery.call("get_resource", json!({ "agent_id": "w1", "resource_id": "handbook#kneading" }));
    assert_eq!(section.meta["delivery"], "unchanged");
    assert!(handbook(&mut bakery, json!({ "agent_id": "w1", "bundle": "full" })));
    assert!(handbook(&mut bakery, json!({ "agent_id": "w1", "bundle": "reference", "full": true })));
    assert_eq!(
        column(&json!(bakery.events("resource_fetched")), "delivery"),
        json!(["full", "unchanged", "unchanged", "full", "full"])
    );
    assert_eq!(bakery.events("activity_dispatched"), [json!({ "agentId": "w1", "dispatch": "fresh" })]);
}

#[test]
fn a_second_agent_on_the_connection_gets_the_content() {
    let mut bakery = Bakery::at("mix");
    for caller in
        [json!({ "agent_id": "w1" }), json!({ "agent_id": "w2", "bundle": "reference" }), json!({}), json!({})]
    {
        assert!(handbook(&mut bakery, caller));
    }
}

#[test]
fn the_sessions_own_id_is_trusted_only_in_reference_mode_and_until_a_fresh_resume() {
    let mut bakery = Bakery::at("mix");
    for _ in 0..2 {
        assert_has(&bakery.call("get_activity", json!({ "context_tokens": 200_000 })).text, &[WORKER_BUNDLE]);
    }
    for _ in 0..2 {
        assert!(handbook(&mut bakery, json!({ "bundle": "reference" })));
        assert!(!handbook(&mut bakery, json!({ "bundle": "reference" })));
        bakery.server.call("start_session", json!({ "planning_folder": bakery.folder, "context_mode": "fresh" }));
    }
    bakery.server.call("start_session", json!({ "planning_folder": bakery.folder, "context_mode": "persistent" }));
    assert_has(&bakery.call("get_workflow", json!({})).text, &["Count the orders."]);
    assert_lacks(&bakery.call("get_workflow", json!({})).text, &["Count the orders."]);
}

#[test]
fn one_budget_bounds_techniques_and_resources_and_the_rest_stays_fetchable() {
    let mut bakery = Bakery::at("mix");
    let mut take = |agent_id, tokens| {
        bakery.call("get_activity", json!({ "agent_id": agent_id, "context_tokens": tokens, "bundle": "reference" }))
    };
    let (roomy, tight) = (take("roomy", 200_000), take("tight", 1));
    assert_has(&roomy.text, &[SECTION]);
    assert_eq!(roomy.meta["bundled_resources"], json!(["handbook#kneading"]));
    assert_has(&tight.text, &[WORKER_BUNDLE]);
    assert_lacks(&tight.text, &[WEIGHING, KNEADING, SECTION]);
    assert_eq!(take("roomy", 1).meta["bundled_steps"], json!(["weigh", "knead"]), "what is held costs nothing");
    let fetched = bakery.call("get_technique", json!({ "agent_id": "tight", "step_ids": ["weigh", "knead", "soak"] }));
    assert_has(&fetched.text, &[WEIGHING, KNEADING, "warm water"]);
    assert_eq!(bakery.view("identity")["currentTechnique"], "soak-seeds");
}

#[test]
fn a_worker_past_its_batch_is_refused_and_that_is_recorded_once() {
    for (limit, tokens, activities) in
        [("activity_cap", 200_000, &["mix", "prove", "bake"][..]), ("delivery_budget", 100, &["mix"])]
    {
        let mut bakery = Bakery::new();
        let take = bakery.addressed(json!({ "agent_id": "w1", "context_tokens": tokens }));
        for activity in activities {
            bakery.enter(activity);
            let may_continue = bakery.server.call("get_activity", take.clone()).meta["batch"]["may_continue"].take();
            assert_eq!(may_continue, Some(activity) != activities.last());
        }
        bakery.server.call("get_activity", take.clone());
        let entered =
            bakery.call("next_activity", json!({ "activity_id": "cool", "agent_id": "w1", "context_tokens": tokens }));
        assert_eq!(entered.meta["batch"]["may_continue"], false);
        for _ in 0..2 {
            assert_has(&bakery.server.refusal("get_activity", take.clone()), &[limit, "w1", "cool", "agent_id"]);
        }
        assert_eq!(column(&json!(bakery.events("batch_refused")), "limit"), json!([limit]));
        assert!(bakery.take("w2").meta["enforcement_notes"]["actions"].is_string());
    }
}

#[test]
fn an_unknown_id_is_refused_with_the_nearest_ones() {
    let mut bakery = Bakery::new();
    assert_has(&bakery.call("get_technique", json!({})).text, &["Count the orders."]);
    assert_has(&bakery.refusal("get_technique", json!({ "step_id": "weigh" })), &["next_activity"]);
    bakery.enter("mix");
    for (tool, arguments, parts) in [
        ("get_technique", json!({ "step_id": "kneed" }), &["kneed", "weigh, knead, soak"][..]),
        ("get_technique", json!({ "step_id": "taste" }), &["taste"]),
        ("get_technique", json!({ "step_id": "weigh", "activity_id": "bake" }), &["bake", "mix"]),
        ("get_technique", json!({}), &["step_id"]),
        ("get_resource", json!({}), &["resource_id"]),
        ("get_resource", json!({ "resource_ids": ["handbook", "handbok"] }), &["handbok", "handbook"]),
        ("get_resource", json!({ "resource_id": "handbook#kneeding" }), &["kneeding", "kneading"]),
    ] {
        assert_has(&bakery.refusal(tool, arguments), parts);
    }
}

#[test]
fn sections_have_the_anchors_that_github_gives_them() {
    let mut bakery = Bakery::new();
    let text = bakery
        .call("get_resource", json!({ "resource_ids": ["handbook#plan--prepare", "bakery/handbook#notes-1"] }))
        .text;
    assert_has(&text, &["Lay out the tins.", "Steam makes the crust."]);
    assert_lacks(&text, &["Salt slows the yeast."]);
}

#[test]
fn a_long_reply_comes_in_pages_and_only_those_sent_count_as_held() {
    let project = Project::bakery();
    let chapters: Vec<_> =
        (0..900).map(|number| format!("Chapter {number}: {}", "crème brûlée ".repeat(6).trim())).collect();
    let sections = chapters.iter().enumerate().map(|(number, text)| format!("## Part {number}\n\n{text}\n\n"));
    project.write("workflows/bakery/resources/tome.md", &sections.collect::<String>());
    let mut bakery = Bakery::with(project, &[]);
    let mut arguments = bakery.addressed(json!({ "resource_id": "tome", "agent_id": "w1" }));
    let (mut whole, mut pages) = (String::new(), 0);
    loop {
        let result =
            bakery.server.request("tools/call", json!({ "name": "get_resource", "arguments": arguments }))["result"]
                .take();
        let blocks: Vec<String> = serde_json::from_value(column(&result["content"], "text")).unwrap();
        assert!(blocks.iter().all(|block| block.chars().count() <= 8000) && blocks.join("\n").len() <= 32_000);
        whole += &blocks.join("\n");
        pages += 1;
        let Some(cursor) = result["_meta"]["next_cursor"].as_str() else { break };
        assert_has(blocks.last().unwrap(), &[cursor]);
        arguments["cursor"] = cursor.into();
    }
    assert!(pages >= 3 && chapters.iter().all(|chapter| whole.matches(chapter).count() == 1));

    bakery.server.try_call("get_resource", bakery.addressed(json!({ "resource_id": "tome", "agent_id": "w2" })));
    let text =
        bakery.call("get_resource", json!({ "resource_ids": ["tome#part-0", "tome#part-899"], "agent_id": "w2" })).text;
    assert!(!text.contains(&chapters[0]) && text.contains(&chapters[899]), "{text}");
    assert_has(&bakery.refusal("get_resource", json!({ "resource_id": "tome", "cursor": "later" })), &["cursor"]);
}

#[test]
fn an_event_gives_the_whole_size_however_much_was_held() {
    let mut bakery = Bakery::at("mix");
    for (id, agent) in [("handbook", "w1"), ("handbook#plan-prepare", "w2"), ("handbook", "w2")] {
        bakery.call("get_resource", json!({ "resource_id": id, "agent_id": agent }));
    }
    let events = bakery.events("resource_fetched");
    assert_eq!(events[2]["chars"], events[0]["chars"]);
    assert!(events[0]["savedChars"] == 0 && events[2]["savedChars"] != 0, "{events:?}");
}

#[test]
fn what_was_sent_under_a_sessions_old_id_is_not_taken_as_held() {
    let mut bakery = Bakery::at("mix");
    let whole = bakery.call("get_resource", json!({ "resource_id": "handbook" })).text;
    bakery.server.call("start_session", json!({ "planning_folder": bakery.folder, "agent_id": "relief" }));
    assert_eq!(
        bakery.call("get_resource", json!({ "resource_id": "handbook", "agent_id": "orchestrator" })).text,
        whole
    );
}
