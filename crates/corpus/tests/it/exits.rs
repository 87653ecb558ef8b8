//! The gates of exits, and the keys that would send a run the wrong way.

use workflow_corpus::Corpus;

use crate::definitions::compile;

const IS_HOT: &str = "{type: simple, variable: is_hot, operator: exists}";

fn one_activity(text: &str) -> Corpus {
    compile(&[("w/workflow.yaml", ""), ("w/activities/1-a.yaml", text)])
}

fn checkpoint(option_keys: &str) -> String {
    format!("steps: [{{kind: checkpoint, id: c, message: M, options: [{{id: o, label: O, {option_keys}}}]}}]")
}

fn decision(branch_keys: &str) -> String {
    format!("decisions: [{{id: d, name: D, branches: [{{id: x, label: X, {branch_keys}}}, {{id: y, label: Y}}]}}]")
}

#[test]
fn an_exit_needs_both_its_when_and_its_condition() {
    let corpus = one_activity(&format!(
        "transitions:
- {{to: a, when: is_risen}}
- {{to: a, when: is_risen || is_late, condition: {IS_HOT}}}
- {{to: a, when: is risen, condition: {IS_HOT}}}
- {{to: a, when: is risen}}
- {{to: a}}
{}",
        decision("transitionTo: a, when: loaf.grams > 0.5")
    ));
    let workflow = corpus.workflow("w").unwrap();
    let mut gates = Vec::new();
    for exit in workflow.activity("a").unwrap().exits() {
        let condition = exit.condition.map(ToString::to_string).unwrap_or_default();
        gates.push(format!("{condition}?{}", exit.unreadable.map_or("", |when| &when.text)));
    }
    let expected = [
        "is_risen?",
        "(is_risen || is_late) && is_hot exists?",
        "is_hot exists?is risen",
        "?is risen",
        "?",
        "loaf.grams > 0.5?",
    ];
    assert_eq!(gates, expected);
    assert!(workflow.data_flow.is_read("loaf") && workflow.data_flow.is_read("is_late"));
    assert_eq!(workflow.misplaced_keys(), []);
}

#[test]
fn a_misplaced_key_loads_and_is_told_where_it_belongs() {
    let misspelt = "{type: simple, variable: v, operator: '==', vaule: 1}";
    let nested = format!("{{type: or, conditions: [{IS_HOT}, {{type: not, condition: {misspelt}}}]}}");
    for (text, expected) in [
        (checkpoint("transitionTo: a"), "`transitionTo` is not a key of an option. It belongs under `effect`."),
        (checkpoint("setVariables: {}"), "Did you mean `setVariable`, under `effect`?"),
        (checkpoint("effects: {transitionTo: a}"), "Did you mean `effect`?"),
        (checkpoint("effect: {transitonTo: a}"), "an effect. Did you mean `transitionTo`?"),
        (checkpoint("effect: {description: D}"), "It belongs beside `effect`."),
        ("transitions: [{to: a, if: is_hot}]".to_owned(), "Allowed here: when, condition, isDefault, to."),
        (format!("transitions: [{{to: a, condition: {nested}}}]"), "this condition. Did you mean `value`"),
        (decision("to: a"), "a decision branch. Did you mean `transitionTo`?"),
        (decision(&format!("condition: {misspelt}")), "this condition. Did you mean `value`"),
    ] {
        let corpus = one_activity(&text);
        let workflow = corpus.workflow("w").unwrap();
        let [key] = workflow.misplaced_keys() else { panic!("{text}: {:?}", workflow.misplaced_keys()) };
        assert!(key.message.contains(expected), "{key}");
        assert_eq!((key.file.as_str(), key.line), ("w/activities/1-a.yaml", 4));
        assert!(workflow.activity("a").unwrap().ignored_keys.is_empty(), "{text}");
    }
}

#[test]
fn keys_elsewhere_are_only_ignored() {
    let corpus = one_activity(
        "steps: [{kind: action, id: s, condition: {type: simple, variable: v, operator: exists, note: N}}]",
    );
    let workflow = corpus.workflow("w").unwrap();
    assert_eq!((workflow.misplaced_keys().len(), workflow.activity("a").unwrap().ignored_keys.len()), (0, 1));
}

#[test]
fn misplaced_keys_follow_fragments_and_inline_and_borrowed_activities() {
    let fragments = "fragments:
  checkpoints:
    sound: {message: M, options: [{id: o, label: O}]}
    first: {message: M, options: &options [{id: o, label: O, transitionTo: a}]}
    second: {message: M, options: *options}";
    let corpus = compile(&[
        ("meta/workflow.yaml", fragments),
        ("sound/workflow.yaml", ""),
        ("sound/activities/1-a.yaml", "steps: [{kind: checkpoint, id: c, ref: sound}]"),
        ("user/workflow.yaml", ""),
        (
            "user/activities/1-a.yaml",
            "steps: [{kind: checkpoint, id: c, ref: second}, {kind: checkpoint, id: d, ref: second}]",
        ),
        ("borrower/workflow.yaml", "activities: [user/1-a.yaml]"),
        ("inline/workflow.yaml", "activities: [{id: a, version: 1.0.0, name: A, transitions: [{to: a, wen: x}]}]"),
    ]);
    let places = |name| -> Vec<String> {
        let keys = corpus.workflow(name).unwrap().misplaced_keys();
        keys.iter().map(|key| format!("{}:{}", key.file, key.line)).collect()
    };
    assert_eq!(places("sound"), [""; 0]);
    assert_eq!(places("user"), ["meta/workflow.yaml:7"]);
    assert_eq!(places("borrower"), ["meta/workflow.yaml:7"]);
    assert_eq!(places("inline"), ["inline/workflow.yaml:4"]);
}
