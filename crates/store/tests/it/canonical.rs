use workflow_store::canonical::to_bytes;

#[track_caller]
fn check(json: &str, expected: &str) {
    assert_eq!(String::from_utf8(to_bytes(&serde_json::from_str(json).unwrap())).unwrap(), expected);
}

#[test]
fn only_the_outermost_object_has_leading_keys() {
    check(
        r#"{"repo": null, "added": true, "variables": {"status": [], "seq": [1, {}]}, "seq": 1, "status": false}"#,
        r#"{
  "status": false,
  "seq": 1,
  "variables": {
    "seq": [
      1,
      {}
    ],
    "status": []
  },
  "added": true,
  "repo": null
}"#,
    );
}

#[test]
fn keys_sort_by_utf16_code_unit() {
    check(r#"{"～": 1, "🙂": 2, "9": 3, "10": 4}"#, "{\n  \"10\": 4,\n  \"9\": 3,\n  \"🙂\": 2,\n  \"～\": 1\n}");
}

#[test]
fn numbers_print_as_in_javascript() {
    check("1.0", "1");
    check("-0.0", "0");
    check("0.25", "0.25");
    check("1e20", "100000000000000000000");
    check("1e21", "1e+21");
    check("0.00000015", "1.5e-7");
}

#[test]
fn integers_keep_every_digit() {
    for integer in ["9007199254740993", "18446744073709551615", "-9223372036854775807"] {
        check(integer, integer);
    }
}

#[test]
fn only_quotes_backslashes_and_controls_are_escaped() {
    check(r#""\"\\\/\b\f\n\r\t\u001F\u007f\u00e9\u2028""#, "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u001f\u{7f}é\u{2028}\"");
}
