use serde_json::Value;

use super::{Dialect, Expr, Operator, Test};
use crate::clip;

const MAX_DEPTH: usize = 64;

/// Parses an inline `when`. The error says what was expected, and where.
pub fn parse_when(text: &str) -> Result<Expr, String> {
    let mut parser = Parser { rest: text, depth: 0 };
    let expr = parser.any()?;
    if parser.rest.trim().is_empty() { Ok(expr) } else { Err(parser.expected("`&&`, `||` or the end")) }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self) -> Result<Expr, String> {
        self.joined("||", Self::all, Expr::Any)
    }

    fn all(&mut self) -> Result<Expr, String> {
        self.joined("&&", Self::term, Expr::All)
    }

    fn joined(
        &mut self,
        separator: &str,
        member: fn(&mut Self) -> Result<Expr, String>,
        combine: fn(Vec<Expr>) -> Expr,
    ) -> Result<Expr, String> {
        let mut members = vec![member(self)?];
        while self.eat(separator) {
            members.push(member(self)?);
        }
        Ok(if members.len() == 1 { members.remove(0) } else { combine(members) })
    }

    fn term(&mut self) -> Result<Expr, String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("nested more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let term = if self.eat("!") {
            Expr::Not(Box::new(self.term()?))
        } else if self.eat("(") {
            let inner = self.any()?;
            if !self.eat(")") {
                return Err(self.expected("`)`"));
            }
            Expr::Group(Box::new(inner))
        } else {
            self.test()?
        };
        self.depth -= 1;
        Ok(term)
    }

    fn test(&mut self) -> Result<Expr, String> {
        let path = match self.word() {
            Some("true") => return Ok(Expr::Literal(true)),
            Some("false") => return Ok(Expr::Literal(false)),
            Some("null") | None => return Err(self.expected("a variable name")),
            Some(path) => path.to_owned(),
        };
        let mut comparisons = Operator::WRITTEN.iter().filter(|(_, operator)| !operator.is_presence());
        let (operator, value) = match comparisons.find(|(symbol, _)| self.eat(symbol)) {
            Some((_, operator)) => (*operator, Some(self.value()?)),
            None => (Operator::Truthy, None),
        };
        Ok(Expr::Test(Test { path, operator, value, dialect: Dialect::Inline }))
    }

    fn value(&mut self) -> Result<Value, String> {
        if let Some(word) = self.word() {
            return Ok(match word {
                "true" => true.into(),
                "false" => false.into(),
                "null" => Value::Null,
                text => text.into(),
            });
        }
        if let Some(quote) = self.rest.chars().next().filter(|c| matches!(c, '"' | '\'')) {
            return self.quoted(quote);
        }
        self.number()
    }

    fn number(&mut self) -> Result<Value, String> {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let written = &self.rest[..self.rest.len() - rest.len()];
        let value = match (written.parse::<i64>(), written.parse::<f64>()) {
            (Ok(whole), _) => whole.into(),
            (_, Ok(decimal)) if decimal.is_finite() => decimal.into(),
            _ if written.matches('.').count() > 1 => {
                let written = clip(written);
                return Err(format!("`{written}` is not a number; a version goes in quotes, and takes `==` or `!=`"));
            }
            _ => return Err(self.expected("a number, a word or quoted text")),
        };
        self.rest = rest;
        Ok(value)
    }

    fn quoted(&mut self, quote: char) -> Result<Value, String> {
        let mut text = String::new();
        let mut chars = self.rest[1..].chars();
        while let Some(c) = chars.next() {
            if c == quote {
                self.rest = chars.as_str();
                return Ok(text.into());
            }
            text.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        Err(format!("a closing {quote} is missing"))
    }

    fn word(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        if !self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            return None;
        }
        let length = self.rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.'));
        let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        Some(word)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", clip(rest)),
        }
    }
}
