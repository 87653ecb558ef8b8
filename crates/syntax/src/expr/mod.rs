//! One tree for both ways of writing a condition: the inline `when` and the structured `condition`.

mod evaluate;
mod parse;

use std::fmt;

use serde_json::{Value, json};

pub use parse::parse_when;

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Literal(bool),
    Test(Test),
    Not(Box<Expr>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
    /// Written in brackets.
    Group(Box<Expr>),
}

/// A question about one variable path.
#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    pub path: String,
    pub operator: Operator,
    pub value: Option<Value>,
    pub dialect: Dialect,
}

/// The dialects differ in which values an ordering converts to numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Inline,
    Structured,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// A lone path.
    Truthy,
    Exists,
    NotExists,
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
}

impl Operator {
    /// As written, each before any that it starts with.
    pub const WRITTEN: [(&str, Operator); 8] = [
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        (">=", Self::AtLeast),
        ("<=", Self::AtMost),
        (">", Self::Greater),
        ("<", Self::Less),
        ("exists", Self::Exists),
        ("notExists", Self::NotExists),
    ];

    pub fn symbol(self) -> &'static str {
        Self::WRITTEN.iter().find(|(_, operator)| *operator == self).map_or("", |(symbol, _)| symbol)
    }

    /// Whether it asks only if there is a value.
    pub fn is_presence(self) -> bool {
        matches!(self, Self::Exists | Self::NotExists)
    }
}

impl Expr {
    /// Every test, left to right.
    pub fn tests(&self) -> Vec<&Test> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Test(test) => vec![test],
            Self::Not(inner) | Self::Group(inner) => inner.tests(),
            Self::All(members) | Self::Any(members) => members.iter().flat_map(Self::tests).collect(),
        }
    }

    /// A structured condition as a definition writes it.
    pub fn to_structured(&self) -> Value {
        let list = |members: &[Expr]| members.iter().map(Self::to_structured).collect::<Value>();
        match self {
            Self::Literal(value) => (*value).into(),
            Self::Test(Test { path, operator, value, .. }) => {
                let mut simple = json!({ "type": "simple", "variable": path, "operator": operator.symbol() });
                if let Some(value) = value {
                    simple["value"] = value.clone();
                }
                simple
            }
            Self::Not(inner) => json!({ "type": "not", "condition": inner.to_structured() }),
            Self::All(members) => json!({ "type": "and", "conditions": list(members) }),
            Self::Any(members) => json!({ "type": "or", "conditions": list(members) }),
            Self::Group(inner) => inner.to_structured(),
        }
    }

    /// The wording that an agent's claimed transition condition is compared with.
    pub fn claim_text(&self) -> String {
        let join = |members: &[Expr], word| members.iter().map(Self::claim_text).collect::<Vec<_>>().join(word);
        match self {
            Self::Literal(value) => value.to_string(),
            Self::Test(Test { path, operator, value, .. }) => {
                let value = value.as_ref().map_or("undefined".to_owned(), Value::to_string);
                format!("{path} {} {value}", operator.symbol())
            }
            Self::Not(inner) => format!("NOT ({})", inner.claim_text()),
            Self::All(members) => join(members, " AND "),
            Self::Any(members) => join(members, " OR "),
            Self::Group(inner) => inner.claim_text(),
        }
    }
}

/// For people: the inline spelling, bracketed wherever `&&` and `||` meet.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |members: &[Expr], word| {
            let written = members.iter().map(|member| match member {
                Self::All(_) | Self::Any(_) => format!("({member})"),
                _ => member.to_string(),
            });
            written.collect::<Vec<_>>().join(word)
        };
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Test(Test { path, operator: Operator::Truthy, .. }) => f.write_str(path),
            Self::Test(Test { path, operator, value: Some(value), .. }) if !operator.is_presence() => {
                write!(f, "{path} {} {value}", operator.symbol())
            }
            Self::Test(Test { path, operator, .. }) => write!(f, "{path} {}", operator.symbol()),
            Self::Not(inner) => match &**inner {
                Self::Group(_) | Self::Test(Test { operator: Operator::Truthy, .. }) => write!(f, "!{inner}"),
                _ => write!(f, "!({inner})"),
            },
            Self::All(members) => f.write_str(&join(members, " && ")),
            Self::Any(members) => f.write_str(&join(members, " || ")),
            Self::Group(inner) => write!(f, "({inner})"),
        }
    }
}
