//! What a turn says, and what it leaves out.

use serde_json::json;
use workflow_engine::guided;

use crate::world::{World, parse, reference_marker, technique, workflow};

const TWO_TURNS: &str =
    "steps: [{kind: technique, technique: one}, {kind: technique, id: two, technique: one, when: is_ready}]";

fn with_files(header: &str, steps: &str, more: &[(&str, String)]) -> World {
    let mut files = workflow(header, &[("only", steps)], &["one: is_ready"]);
    files.extend(more.iter().map(|(path, text)| (path.to_string(), text.clone())));
    World::new(files)
}

#[test]
fn citing_a_turn_is_the_receipt_and_a_resend_changes_nothing() {
    let mut world = with_files("rules: {activity: [Mind the gap.]}", TWO_TURNS, &[]);
    let first = world.start(json!({})).says("Mind the gap.").says("Do the one thing.");
    assert!(first.text.len() < 1000, "{}", first.text);
    let second = world.report(&first, json!({ "is_ready": true })).omits("Mind the gap.").omits("Do the one thing.");
    let before = world.records.len();
    assert_eq!(world.report(&first, json!({ "is_ready": true })), second);
    assert_eq!(world.records.len(), before);
    let whole = world.advance(json!({})).unwrap().says("Mind the gap.").says("Do the one thing.");
    assert_eq!(whole.meta, second.meta);
}

#[test]
fn nothing_that_teaches_stepping_is_sent_unless_a_step_binds_it() {
    let files = [
        ("meta/techniques/variable-binding.md", technique("Bind by hand.", "")),
        ("meta/techniques/workflow-engine/TECHNIQUE.md", technique("Engine.", "## Rules\n### step\nBe the engine.")),
        ("meta/techniques/workflow-engine/readme.md", technique("Write it, then call inspect_session.", "")),
        (
            "meta/techniques/agent-conduct.md",
            technique("Conduct.", "## Rules\n### checkpoint-discipline\nYield.\n### file-sensitivity\nLeave CI alone."),
        ),
    ];
    let mut world = with_files(
        "techniques: {activity: [variable-binding]}",
        "steps: [{kind: technique, technique: workflow-engine::readme}]",
        &files,
    );
    let turn = world.start(json!({})).says("Write it").says("Leave CI alone.").says("call run_status");
    turn.omits("Bind by hand").omits("Be the engine").omits("Yield.");
}

#[test]
fn a_long_resource_comes_as_an_outline_and_held_sections_are_not_sent_again() {
    let filler = "Filler words.\n".repeat(200);
    let files = [
        ("w/techniques/one.md", technique("See [the guide](../resources/guide.md) and [its helper](helper.md).", "")),
        ("w/techniques/helper.md", technique("Helping words.", "")),
        ("w/resources/guide.md", format!("# Guide\nOpening words.\n## Short\nShort words.\n## Long\n{filler}")),
    ];
    let mut world = with_files("", "steps: [{kind: technique, technique: one}]", &files);
    world.page_bytes = 2000;
    assert_eq!(world.start(json!({})).says("[its helper](helper)").meta["material"], json!(["guide", "helper"]));
    let mut fetch =
        |request| world.call(|change| guided::fetch_material(change, &parse(request))).map(|reply| reply.text());
    let outline = fetch(json!({ "ids": ["guide"] })).unwrap();
    assert!(outline.contains("guide#long (2807)") && !outline.contains("Filler"), "{outline}");
    assert!(outline.contains("Opening words."), "{outline}");
    let parts = fetch(json!({ "ids": ["guide#short", "helper"] })).unwrap();
    assert!(parts.contains("Short words.") && parts.contains("Helping words."), "{parts}");
    let whole = fetch(json!({ "ids": ["guide"], "whole": true })).unwrap();
    assert!(whole.contains("Filler") && !whole.contains("Short words."), "{whole}");
    assert!(fetch(json!({ "ids": ["guide#short"], "full": true })).unwrap().contains("Short words."));
    assert!(fetch(json!({ "ids": ["giude"] })).unwrap_err().contains("`guide`"));
}

#[test]
fn the_material_has_what_inputs_and_actions_link_to_and_no_technique_of_the_turn_itself() {
    let files = [
        ("w/techniques/apply.md", technique("Do as in [one](one.md).", "## Inputs\n### method\n### guide")),
        ("w/techniques/kit/scan.md", technique("Scanning words.", "")),
        ("w/resources/sizes.md", "# Sizes\n## Größe\nSize words.\n## Other\nOther words.".to_owned()),
        ("w/resources/tone.md", "Tone words.".to_owned()),
    ];
    let steps = "steps:
- {kind: technique, technique: one}
- kind: technique
  technique: {name: apply, inputs: {method: 'kit::scan', guide: '[sizes](../resources/sizes.md#gr%C3%B6%C3%9Fe)'}}
- {kind: action, id: tell, actions: [{action: message, message: 'Keep to the [tone](../resources/tone.md).'}]}";
    let mut world = with_files("", steps, &files);
    let turn = world.start(json!({}));
    let ids = &turn.meta["material"];
    assert_eq!(ids, &json!(["kit::scan"]));
    let fetched = world.call(|change| guided::fetch_material(change, &parse(json!({ "ids": ids })))).unwrap();
    let sent = turn.text + &fetched.text();
    assert!(["Scanning words.", "Size words.", "Tone words."].iter().all(|words| sent.contains(words)), "{sent}");
    assert!(!sent.contains("Other words."), "{sent}");
}

#[test]
fn a_bound_word_that_its_input_lists_is_not_taken_for_a_variable() {
    let inputs = "## Inputs\n### part\nOne of `summary`, `open_questions`.\n### source";
    let steps =
        "steps: [{kind: technique, technique: {name: fill, inputs: {part: open_questions, source: raw_notes}}}]";
    let header = "variables: [{name: open_questions, type: array}, {name: raw_notes, type: string, defaultValue: Hi}]";
    let mut world = with_files(header, steps, &[("w/techniques/fill.md", technique("Fill it in.", inputs))]);
    world.start(json!({})).says("part = \"open_questions\"").says("source = \"Hi\"");
}

#[test]
fn a_value_that_returns_to_an_earlier_one_is_listed_again() {
    let files = [("w/techniques/one.md", technique("Use {shade}.", ""))];
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: each, over: list, steps: [{kind: action, id: s, actions: [{action: set, target: shade, value: '{each}'}]}, {kind: technique, technique: one}]}]";
    let mut world = with_files("", steps, &files);
    let mut turn = world.start(json!({ "inputs": { "list": ["red", "blue", "red"] } }));
    for shade in ["red", "blue", "red"] {
        turn = world.report(&turn.says(&format!("shade = \"{shade}\"")), json!({}));
    }
}

#[test]
fn a_variable_is_listed_again_after_a_step_bound_its_name_to_something_else() {
    let files = [("w/techniques/use.md", technique("Clean {place}.", "## Outputs\n### is_ready"))];
    let steps = "steps:
- {kind: technique, id: a, technique: use}
- {kind: technique, id: b, technique: {name: use, inputs: {place: /tmp}}, when: is_ready}
- {kind: technique, id: c, technique: use, when: is_ready}";
    let mut world = with_files("", steps, &files);
    let first = world.start(json!({ "inputs": { "place": "/srv" } })).says("place = \"/srv\"");
    let second = world.report(&first, json!({ "is_ready": true })).says("place = \"/tmp\"");
    world.report(&second, json!({ "is_ready": true })).says("place = \"/srv\"");
}

#[test]
fn a_step_is_told_of_a_set_that_hangs_on_the_same_turn() {
    let files = [("w/techniques/use.md", technique("Open {page}.", ""))];
    let steps = "steps:
- {kind: technique, technique: one, actions: [{action: set, target: page, value: '/{site}/{is_ready}'}]}
- {kind: technique, technique: use}";
    let turn = with_files("", steps, &files).start(json!({ "inputs": { "site": "shop", "page": "/old" } }));
    turn.is("work one use").says("page = \"/shop/{is_ready}\"").omits("/old");
}

#[test]
fn a_variable_with_no_value_is_not_passed_off_as_text_or_as_its_last_value() {
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: each, over: list, steps: [{kind: technique, technique: {name: one, inputs: {into: target_dir, mode: quick}}}]}]";
    let mut world = with_files("variables: [{name: target_dir, type: string}]", steps, &[]);
    let first = world.start(json!({ "inputs": { "list": ["red", null] } }));
    let first = first.says("into = {target_dir}, which has no value").says("mode = \"quick\"");
    world.report(&first, json!({})).says("each = null");
}

#[test]
fn code_and_table_cells_arrive_as_written() {
    let text = "| a    | b |\n|------|---|\n| - | - |\n| x  y   | z |\n\n```yaml\nkind: A\n\n---\n\nkind: B\n```\n";
    let mut world = with_files("", TWO_TURNS, &[("w/resources/sheet.md", text.to_owned())]);
    world.start(json!({}));
    let sent = world.call(|change| guided::fetch_material(change, &parse(json!({ "ids": ["sheet"] })))).unwrap().text();
    assert!(sent.contains("| a | b |\n|---|---|\n| - | - |\n| x  y | z |"), "{sent}");
    assert!(sent.lines().any(|line| line.trim_end() == "---"), "{sent}");
}

#[test]
fn a_condition_on_something_else_says_when_to_validate() {
    let check = |variable: &str| {
        let condition = format!("{{type: simple, variable: {variable}, operator: '==', value: true}}");
        let steps = format!(
            "steps: [{{kind: action, id: v, actions: [{{action: validate, target: is_signed, condition: {condition}}}]}}]"
        );
        with_files("", &steps, &[]).start(json!({}))
    };
    check("is_public").says("Only if `is_public == true`, check `is_signed`");
    check("signed").says("Only if `signed == true`, check `is_signed`");
    check("is_signed").says("Check `is_signed` and `is_signed == true`");
}

#[test]
fn only_the_authors_words_bring_a_stand_in_for_a_classic_tool() {
    let first_turn = |words: &str, request: &str, is_reference: bool| {
        let mut files = workflow("", &[("only", "steps: [{kind: technique, technique: one}]")], &[]);
        files.push(("w/techniques/one.md".to_owned(), technique(words, "")));
        files.extend(is_reference.then(reference_marker));
        World::new(files).start(json!({ "request": request }))
    };
    first_turn("Call start_session.", "Tidy", true).says("In place of start_session");
    first_turn("Call start_session.", "Tidy", false).omits("In place of");
    first_turn("Look at restart_session.", "start_session crashes", true).says("crashes").omits("In place of");
}
