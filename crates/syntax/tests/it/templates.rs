use serde_json::{Value, json};
use workflow_syntax::template::list_elements;

#[test]
fn a_list_splits_at_commas_outside_quotes_and_brackets() {
    for (text, expected) in [
        ("[]", json!([])),
        (" [ ] ", json!([])),
        ("[{done_items}, done-{item},]", json!(["{done_items}", "done-{item}"])),
        ("[1, -0.5, true, null, '2']", json!([1, -0.5, true, null, "2"])),
        (r#"["a, \"b]", 'it\'s, é']"#, json!(["a, \"b]", "it's, é"])),
        (r#"[[1, 2], {"name": "{item}", "end": "]"}]"#, json!([[1, 2], { "name": "{item}", "end": "]" }])),
        ("[it's late, that's all, 'a' or 'b', ...]", json!(["it's late", "that's all", "'a' or 'b'", "..."])),
    ] {
        let values: Value = list_elements(text).unwrap().into_iter().map(|element| element.value).collect();
        assert_eq!(values, expected, "{text}");
    }
}

#[test]
fn three_dots_spread_an_element() {
    let elements = list_elements("[...{done_items}, {item}, '...{item}']").unwrap();
    let read: Vec<_> = elements.iter().map(|element| (element.value.as_str().unwrap(), element.is_spread)).collect();
    assert_eq!(read, [("{done_items}", true), ("{item}", false), ("...{item}", false)]);
}

#[test]
fn other_text_is_not_a_list() {
    for text in ["", "[", "{items}", "a, b", "[a] b", "[a] or [b]", "[[a]", "['a, b]", r"['a\]"] {
        assert_eq!(list_elements(text), None, "{text}");
    }
}
