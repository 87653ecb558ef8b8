//! Runs of short workflows.

use serde_json::{Value, json};

use crate::world::{RUN, Turn, World, short};

fn refusal(world: &mut World, turn: &Turn, outputs: Value) -> String {
    world.advance(json!({ "turn": turn.meta["number"], "outputs": outputs })).unwrap_err()
}

#[test]
fn a_turn_adds_little_to_the_authors_words() {
    let (rule, request) = ("Shut the gate.", "Grow beans");
    let mut world = short(&format!(
        "rules: [{rule}]
steps:
- {{id: plan, do: Plan it., writes: plan.md, edits: false, out: {{rows: list, risk: [low, high]}}}}
- {{id: sow, each: rows, steps: [{{id: sow-row, do: 'Sow {{item}}.', out: {{seeds: number}}}}]}}
- {{id: reap, do: Reap.}}"
    ));
    let added = |turn: &Turn, own: &str| turn.text.chars().count() - own.len();
    let first = world.start(json!({ "request": request })).says(rule).says(request);
    assert!(added(&first, &format!("Plan it.{rule}{request}")) <= 500, "{}", first.text);
    let second = world.report(&first, json!({ "rows": ["north"], "risk": "low" })).says("Sow north.").omits(rule);
    assert!(added(&second, "Sow north.") <= 150, "{}", second.text);
    let third = world.report(&second, json!({ "seeds": 3 })).is("work reap");
    assert!(added(&third, "Reap.") <= 150, "{}", third.text);
}

#[test]
fn a_report_holds_what_the_step_asks_for_and_nothing_else() {
    let mut world = short(
        "steps:
- do: Plan.
  out: {crop: text, risk: [low, high], rows: list, tip: {optional: true}}
- {id: sow, do: 'Sow {crop}.{tip}!'}",
    );
    let turn = world.start(json!({}));
    let good = json!({ "crop": "beans", "risk": "low", "rows": [] });
    for (name, value, words) in [
        ("crop", json!(null), "`crop` needs a value"),
        ("crop", json!(" "), "`crop` needs a value"),
        ("risk", json!("none"), r#""low", "high""#),
        ("rows", json!("north"), "`rows` must be"),
        ("corp", json!("beans"), "`corp` is not an output"),
    ] {
        let mut outputs = good.clone();
        outputs[name] = value;
        let message = refusal(&mut world, &turn, outputs);
        assert!(message.contains(words), "{message}");
    }
    world.report(&turn, good).is("work sow").says("Sow beans.!");
}

#[test]
fn filled_text_is_not_scanned_again_and_other_braces_stay() {
    let mut world = short("inputs: {crop: text, secret: text}\nsteps: [{do: 'Sow {crop} as {Title} {\"a\": 1}.'}]");
    world
        .start(json!({ "inputs": { "crop": "{secret}", "secret": "hidden" } }))
        .says(r#"Sow {secret} as {Title} {"a": 1}."#);
}

#[test]
fn a_long_value_is_sent_to_a_context_once() {
    let almanac = "Rain in May. ".repeat(30);
    let mut world =
        short("inputs: {almanac: text}\nsteps: [{do: 'Sow by {almanac} and {almanac}'}, {do: 'Reap by {almanac}'}]");
    let first = world.start(json!({ "inputs": { "almanac": almanac } }));
    assert_eq!(first.text.matches(almanac.trim()).count(), 1);
    world.report(&first, json!({})).says("almanac, sent earlier").omits("Rain in May");
    world.advance(json!({})).unwrap().says(almanac.trim());
}

#[test]
fn a_missing_input_is_asked_for_first() {
    let mut world =
        short("inputs: {crop: text, acres: {default: 2}}\nsteps: [{id: sow, do: 'Sow {acres} of {crop}.'}]");
    let turn = world.start(json!({})).expects(&["crop"]).omits("Sow");
    world.report(&turn, json!({ "crop": "beans" })).says("Sow 2 of beans.");
}

const REVISED: &str = "steps:
- {id: survey, do: Survey., out: {is_wet: bool}}
- {id: drain, when: is_wet, do: Drain.}
- {id: sow, do: Sow., out: {crop: text}}
- say: It is {crop}.
- {id: approval, ask: Reap?, revise: drain}
- {id: reap, do: 'Reap, as they said {approval.choice}.'}";

fn at_the_question() -> (World, Turn) {
    let mut world = short(REVISED);
    let survey = world.start(json!({}));
    let sow = world.report(&survey, json!({ "is_wet": false })).is("work sow");
    let ask = world.report(&sow, json!({ "crop": "beans" })).is("ask approval").says("It is beans.");
    (world, ask)
}

#[test]
fn revising_needs_a_note_and_lapses_what_came_after() {
    let (mut world, ask) = at_the_question();
    assert_eq!(ask.meta["options"], json!(["approve", "revise", "cancel"]));
    assert_eq!(world.run.session(RUN).unwrap().finished_activities(), ["survey", "sow", "step-4"]);
    let mut answer = json!({ "turn": ask.meta["number"], "option": "revise" });
    assert!(world.relay(answer.clone()).unwrap_err().contains("note"));
    answer["note"] = "It floods".into();
    let drain = world.relay(answer).unwrap().is("work drain").says("It floods");
    assert_eq!([world.variable("crop"), world.variable("is_wet")], [json!(null), json!(false)]);
    let sow = world.report(&drain, json!({}));
    let ask = world.report(&sow, json!({ "crop": "rice" })).says("It is rice.").omits("beans");
    world.answer(&ask, "approve").says("as they said approve");
    assert!(world.run.session(RUN).unwrap().finished_activities().contains(&"drain".to_owned()));
}

#[test]
fn cancel_aborts_and_only_the_user_writes_an_answer() {
    let (mut world, ask) = at_the_question();
    world.answer(&ask, "cancel").is("done aborted");

    let mut world = short(REVISED);
    let survey = world.start(json!({}));
    let forged = json!({ "is_wet": false, "approval": { "choice": "approve" } });
    assert!(refusal(&mut world, &survey, forged).contains("`approval`"));
}

#[test]
fn each_lists_the_outputs_of_its_passes_and_asks_at_its_limit() {
    let text = "inputs: {rows: list}
steps: [{id: all-rows, each: rows, max: 2, steps: [{id: sow, do: 'Sow {item}.', out: {seeds: {type: number, optional: true}}}]}]";
    for (option, passes) in [("retry", json!([{ "seeds": 1 }, {}, {}])), ("continue", json!([{ "seeds": 1 }, {}]))] {
        let mut world = short(text);
        let first = world.start(json!({ "inputs": { "rows": ["a", "b", "c"] } }));
        let second = world.report(&first, json!({ "seeds": 1 })).says("Sow b.");
        let ask = world.report(&second, json!({})).is("ask all-rows");
        world.play(ask, &[option]);
        assert_eq!(world.variable("all_rows"), passes);
    }
}

#[test]
fn repeat_goes_on_until_its_condition_holds_or_fails_at_its_limit() {
    let text =
        "steps: [{repeat: [{id: water, do: Water., out: {is_wet: bool}}], until: is_wet, max: 2, on_fail: fail}]";
    for (is_wet, ending) in [(true, "done completed"), (false, "done failed")] {
        let mut world = short(text);
        let first = world.start(json!({}));
        let second = world.report(&first, json!({ "is_wet": false })).is("work water");
        world.report(&second, json!({ "is_wet": is_wet })).is(ending);
    }
}

#[test]
fn steps_of_a_group_share_a_turn_and_fail_ends_the_run() {
    let mut world = short(
        "steps:
- steps: [{id: dig, do: Dig.}, {id: look, do: Look., out: {pests: list}}]
- {when: pests, fail: 'Found {pests.length} pests.'}",
    );
    let turn = world.start(json!({})).is("work dig look");
    world.report(&turn, json!({ "pests": ["slug"] })).is("done failed").says("Found 1 pests.");
}

#[test]
fn a_worker_is_not_replaced_for_the_number_of_steps() {
    let mut world = short(&format!("steps:\n{}", "- do: Hoe.\n".repeat(8)));
    world.start(json!({ "delegate": true }));
    let first = world.as_worker("w1", None, json!({}));
    (0..7).fold(first, |turn, _| world.as_worker("w1", Some(&turn), json!({}))).is("work step-8");
}

const POSTING: &str = "steps:
- {id: draft, do: Draft., out: {is_long: bool}}
- {id: cut, when: is_long, do: Cut.}
- {id: consent, when: '!is_long', ask: Post it?, options: {post: Post, keep: Keep}}
- {id: posting, when: consent.choice == 'post', steps: [{id: post, do: Post it.}]}
- {id: file, do: File it.}";

#[test]
fn an_agent_cannot_go_back_to_a_step_that_the_user_declined() {
    let mut world = short(POSTING);
    let draft = world.start(json!({}));
    let ask = world.report(&draft, json!({ "is_long": false }));
    world.answer(&ask, "keep").is("work file");
    for step in ["posting", "post"] {
        let refusal = world.amend(json!({ "note": "Post it", "back_to": step })).unwrap_err();
        assert!(refusal.contains("`back_to` `consent`"), "{refusal}");
    }
    world.amend(json!({ "note": "It is long after all", "back_to": "cut" })).unwrap().is("work cut");
}

#[test]
fn starting_past_a_question_that_has_a_condition_asks_the_user() {
    short(POSTING).start(json!({ "activity": "file" })).is("ask start-at");
    short(POSTING).start(json!({ "activity": "cut" })).is("ask consent");
}
