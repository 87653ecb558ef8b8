//! Inline conditions and templates: parsing, evaluating and printing.

#![no_main]

use std::hint::black_box;

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use workflow_syntax::expr::parse_when;
use workflow_syntax::template;

fuzz_target!(|text: &str| {
    let values = json!({ "hot": true, "cups": 2, "leaf": "green", "none": null, "pot": { "cups": [1, "2", []] } });
    let variables = values.as_object().expect("an object");
    black_box(template::fill(text, variables));
    let Ok(expression) = parse_when(text) else { return };
    let holds = expression.holds(variables);
    assert_eq!(expression.decide(&|test| Some(test.holds(variables))), Ok(holds));
    black_box((expression.decide(&|_| None).is_ok(), expression.to_string(), expression.claim_text()));
});
