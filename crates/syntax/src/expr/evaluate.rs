use serde_json::Value;

use super::{Dialect, Expr, Operator, Test};
use crate::variables::{Variables, lookup};

impl Expr {
    pub fn holds(&self, variables: &Variables) -> bool {
        self.decide(&|test| Some(test.holds(variables))) == Ok(true)
    }

    /// Evaluates when only some tests have an answer. The error lists the unanswered tests that the result hangs on.
    pub fn decide(&self, answer: &dyn Fn(&Test) -> Option<bool>) -> Result<bool, Vec<&Test>> {
        let (members, decisive) = match self {
            Self::Literal(value) => return Ok(*value),
            Self::Test(test) => return answer(test).ok_or_else(|| vec![test]),
            Self::Not(inner) => return inner.decide(answer).map(|value| !value),
            Self::Group(inner) => return inner.decide(answer),
            Self::All(members) => (members, false),
            Self::Any(members) => (members, true),
        };
        let mut open = Vec::new();
        for member in members {
            match member.decide(answer) {
                Ok(value) if value == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(tests) => open.extend(tests),
            }
        }
        if open.is_empty() { Ok(!decisive) } else { Err(open) }
    }
}

impl Test {
    pub fn holds(&self, variables: &Variables) -> bool {
        let found = lookup(variables, &self.path);
        let (left, right) = (found.as_deref(), self.value.as_ref());
        let order = || number(left?, self.dialect)?.partial_cmp(&number(right?, self.dialect)?);
        match self.operator {
            Operator::Truthy => left.is_some_and(is_truthy),
            Operator::Exists => left.is_some_and(|value| !value.is_null()),
            Operator::NotExists => left.is_none_or(Value::is_null),
            Operator::Equal => equal(left, right),
            Operator::NotEqual => !equal(left, right),
            Operator::Greater => order().is_some_and(|order| order.is_gt()),
            Operator::Less => order().is_some_and(|order| order.is_lt()),
            Operator::AtLeast => order().is_some_and(|order| order.is_ge()),
            Operator::AtMost => order().is_some_and(|order| order.is_le()),
        }
    }
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && text_boolean(text) != Some(false),
        Value::Array(_) | Value::Object(_) => true,
    }
}

/// Agents report `"false"` for `false` often enough that it must not open a gate.
fn text_boolean(text: &str) -> Option<bool> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("true") => Some(true),
        word if word.eq_ignore_ascii_case("false") => Some(false),
        _ => None,
    }
}

fn equal(left: Option<&Value>, right: Option<&Value>) -> bool {
    match (left, right) {
        (Some(Value::Number(left)), Some(Value::Number(right))) => left.as_f64() == right.as_f64(),
        (Some(Value::String(text)), Some(Value::Bool(literal))) => text_boolean(text) == Some(*literal),
        (Some(Value::Array(_) | Value::Object(_)), _) => false,
        _ => left == right,
    }
}

/// Definitions in the wild were written against JavaScript's conversions, so these are the same.
fn number(value: &Value, dialect: Dialect) -> Option<f64> {
    match (value, dialect) {
        (Value::Number(number), _) => number.as_f64(),
        (Value::String(text), _) => text_number(text.trim()),
        (Value::Null, Dialect::Inline) => Some(0.0),
        (Value::Bool(value), Dialect::Inline) => Some(f64::from(*value)),
        (Value::Array(items), Dialect::Inline) => match items.as_slice() {
            [] => Some(0.0),
            [item] if !item.is_boolean() => number(item, dialect),
            _ => None,
        },
        _ => None,
    }
}

fn text_number(text: &str) -> Option<f64> {
    let radix = match text.get(..2) {
        _ if text.is_empty() => return Some(0.0),
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => return text.parse::<f64>().ok().filter(|number| number.is_finite()),
    };
    let digits = Some(&text[2..]).filter(|digits| !digits.starts_with('+'))?;
    u128::from_str_radix(digits, radix).ok().map(|number| number as f64)
}
