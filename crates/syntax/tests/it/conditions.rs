use serde_json::{Value, json};
use workflow_syntax::expr::{Dialect, Expr, parse_when};

#[test]
fn inline_gates_compare_without_coercion_and_order_with_it() {
    for (text, values, expected) in [
        ("x", json!([[], {}, "false"]), true),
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
    for text in ["x > 1.5", "x == a-b", "1 == x", "x === 1", "(x) == 1", "null", "", &"(".repeat(100_000)] {
        assert!(parse_when(text).is_err(), "{text}");
    }
}
