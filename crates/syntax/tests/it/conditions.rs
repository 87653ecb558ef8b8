use serde_json::{Value, json};
use workflow_syntax::expr::{Dialect, Expr, parse_when};

#[test]
fn inline_gates_compare_without_coercion_and_order_with_it() {
    for (text, values, expected) in [
        ("x", json!([[], {}, "falsehood", "true"]), true),
        ("x", json!([null, false, 0, ""]), false),
        ("x == 1", json!(["1"]), false),
        ("x == y", json!(["y"]), true),
        ("!x == 1", json!([2]), true),
        ("x >= 0", json!([null, true, []]), true),
        ("x > 4", json!(["0x10", [5]]), true),
        ("x.length > 0", json!([[1]]), true),
        ("x.length > 0", json!(["ab"]), false),
        ("y == null || y == false || y < 1", json!([0]), false),
        ("y != null && y != true && !y", json!([0]), true),
    ] {
        for value in values.as_array().unwrap() {
            let variables = [("x".to_owned(), value.clone())].into_iter().collect();
            assert_eq!(parse_when(text).unwrap().holds(&variables), expected, "{text} with {value}");
        }
    }
}

#[test]
fn structured_conditions_order_only_numbers_and_text() {
    let Ok(Expr::Test(mut test)) = parse_when("x >= 0") else { panic!("not a test") };
    test.dialect = Dialect::Structured;
    let holds = |value: Value| test.holds(&[("x".to_owned(), value)].into_iter().collect());
    assert_eq!([json!(null), json!(true), json!([]), json!(" 1e2 ")].map(holds), [false, false, false, true]);
}

#[test]
fn malformed_gates_do_not_parse() {
    for text in
        ["x > 1.5x", "x > .", "x > -", "x == a-b", "1 == x", "x === 1", "(x) == 1", "null", "", &"(".repeat(100_000)]
    {
        assert!(parse_when(text).is_err(), "{text}");
    }
}

fn holds(text: &str, x: Value) -> bool {
    parse_when(text).unwrap().holds(&[("x".to_owned(), x)].into_iter().collect())
}

#[test]
fn numbers_may_be_decimals() {
    for text in ["x > 0.5", "x > .5", "x > -0.25", "x > -.25", "x == 0.75", "(x < 1.0)&&x>=0.750"] {
        assert!(holds(text, json!(0.75)), "{text}");
    }
    assert!(!holds("x > 0.5", json!(0.5)));
}

#[test]
fn a_bare_version_is_told_to_take_quotes() {
    let why = parse_when("x == 1.2.3 && y").unwrap_err();
    assert!(why.starts_with("`1.2.3` is not a number; a version goes in quotes"), "{why}");
    assert!(holds("x == '1.2.3'", json!("1.2.3")));
}

#[test]
fn the_text_false_opens_no_gate() {
    for word in ["false", "False", " FALSE\n"] {
        for text in ["x", "x != false", "x == true"] {
            assert!(!holds(text, json!(word)), "{text} with {word:?}");
        }
        assert!(holds("!x && x == false && x != true", json!(word)));
    }
    assert!(holds("x && x == true && x != false", json!(" True")));
    assert!(holds("x != true && x != false", json!("yes")));
    assert!(holds("x == 'false'", json!("false")));
    assert!(!holds("x == 'false'", json!(false)));
}
