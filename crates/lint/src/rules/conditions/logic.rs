//! Finds conditions that come out the same whatever their variables hold.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::variables::Variables;

/// A condition with more tests or more cases than this is not looked into.
const MAX_TESTS: usize = 32;
const MAX_CASES: usize = 4096;

/// How it always comes out, if its tests of one path contradict or complete each other. `only_values` gives
/// those of a path that can have no others.
pub(super) fn constant(condition: &Expr, only_values: impl Fn(&str) -> Option<Vec<Value>>) -> Option<bool> {
    let tests = condition.tests();
    let mut by_path = BTreeMap::<&str, Vec<&Test>>::new();
    for test in &tests {
        by_path.entry(&test.path).or_default().push(test);
    }
    if by_path.len() == tests.len() || tests.len() > MAX_TESTS {
        return None;
    }
    let values = |path: &str, tests: &[&Test]| match only_values(path).filter(|values| !values.is_empty()) {
        Some(values) => values.into_iter().map(Some).collect(),
        None => telling_values(tests),
    };
    let choices: Vec<_> = by_path.iter().map(|(path, tests)| (*path, values(path, tests))).collect();
    let cases =
        choices.iter().try_fold(1, |cases, (_, values)| Some(cases * values.len()).filter(|n| *n <= MAX_CASES))?;
    let outcome = |mut case: usize| {
        let mut chosen = BTreeMap::new();
        for (path, values) in &choices {
            chosen.insert(*path, &values[case % values.len()]);
            case /= values.len();
        }
        condition.decide(&|test| Some(holds_for(test, chosen[test.path.as_str()].as_ref()))) == Ok(true)
    };
    let first = outcome(0);
    (1..cases).all(|case| outcome(case) == first).then_some(first)
}

pub(super) fn holds_for(test: &Test, value: Option<&Value>) -> bool {
    let variables: Variables = value.map(|value| ("it".to_owned(), value.clone())).into_iter().collect();
    Test { path: "it".to_owned(), ..test.clone() }.holds(&variables)
}

/// One value, or its absence, for each way that these tests of one path can come out together.
fn telling_values(tests: &[&Test]) -> Vec<Option<Value>> {
    let written: Vec<_> = tests.iter().filter_map(|test| test.value.clone()).collect();
    let mut numbers: Vec<f64> =
        written.iter().filter_map(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok())).collect();
    numbers.push(0.0);
    numbers.sort_by(f64::total_cmp);
    let between = numbers.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let around = numbers.iter().flat_map(|number| [number - 1.0, *number, number + 1.0]);
    let others = [json!(null), json!(true), json!(false), json!(""), json!("\u{0}")];
    let all = written.iter().cloned().chain(between.chain(around).map(Value::from)).chain(others).map(Some);
    let outcomes = |value: &Option<Value>| tests.iter().map(|test| holds_for(test, value.as_ref())).collect();
    let distinct: BTreeMap<Vec<bool>, _> = all.chain([None]).map(|value| (outcomes(&value), value)).collect();
    distinct.into_values().collect()
}
