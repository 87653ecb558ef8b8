use workflow_syntax::expr::{Dialect, Expr, Operator, Test, parse_when};

use super::Field;
use crate::{Spanned, When};

pub(super) fn when(field: &Field<'_>) -> Option<When> {
    let text = field.string()?;
    Some(When { parsed: parse_when(&text), text, span: field.node.span })
}

pub(super) fn condition(field: &Field<'_>) -> Option<Spanned<Expr>> {
    Some(field.spanned(expr(field)?))
}

fn expr(field: &Field<'_>) -> Option<Expr> {
    type Reader = fn(&Field<'_>) -> Option<Expr>;
    const TYPES: [(&str, Reader); 4] = [
        ("simple", simple),
        ("and", |field| members(field).map(Expr::All)),
        ("or", |field| members(field).map(Expr::Any)),
        ("not", |field| Some(Expr::Not(Box::new(field.required("condition", expr)?)))),
    ];
    if field.node.as_str().is_some() {
        return field.fault("expected a map with a `type`; an inline expression goes under `when`");
    }
    field.members()?;
    field.required("type", |kind| kind.one_of(&TYPES))?(field)
}

fn members(field: &Field<'_>) -> Option<Vec<Expr>> {
    field.required("conditions", |list| list.list(2, expr))
}

fn simple(field: &Field<'_>) -> Option<Expr> {
    let path = field.required("variable", Field::string);
    let operator = field.required("operator", |operator| operator.one_of(&Operator::WRITTEN));
    let value = field.optional("value", |value| {
        value.node.scalar().cloned().or_else(|| value.expected("text, a number, true, false or null"))
    });
    Some(Expr::Test(Test { path: path?, operator: operator?, value, dialect: Dialect::Structured }))
}
