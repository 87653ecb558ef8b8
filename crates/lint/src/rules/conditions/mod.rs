mod domain;
mod logic;

use serde_json::Value;
use workflow_corpus::{VariableType, Workflow};
use workflow_syntax::expr::{Dialect, Expr, Operator, Test};
use workflow_syntax::variables::{display, type_name};
use workflow_syntax::{clip, misspelt, template};

use super::prelude::*;
use crate::query::{Condition, conditions, narrow};
use domain::{Domain, Domains};

pub(super) const RULE: Rule = Rule {
    id: "conditions",
    summary: "A condition can come out either way, and means what it seems to.",
    explanation: "A condition that never holds skips its step in every run, and nobody is told. Equality does not convert:\n\
        `3` is not `'3'`, and `High` is not `high`. The right side is always a value, never a variable.\n\n\
        The values that a variable can have are taken from its type, its list of allowed values, and the options\n\
        that set it. `when: \"false\"`, which marks a step that only an answer leads to, is not reported.",
    checks: &[TYPE, VALUE, NAME, WHOLE, MISSING, CONSTANT],
    run,
};

const TYPE: Check = Check::warning(
    "type-mismatch",
    "a test needs a value of another type than the variable has",
    "compare it with a value of its own type: text goes in quotes, and numbers, `true` and `false` do not",
);
const VALUE: Check = Check::warning(
    "impossible-value",
    "a variable is compared with a value that it never has, or has only in another letter case",
    "compare it with one of its values",
);
const NAME: Check = Check::warning(
    "variable-on-the-right",
    "the right side of a comparison names a variable, but is taken as text",
    "have a step compare the two and report a boolean; if the text is meant, put it in quotes in a `when`",
);
const WHOLE: Check = Check::warning(
    "always-true-alone",
    "a name stands alone, and holds for every value that it can have",
    "compare it with the value that you mean, or test a list's `length`",
);
const MISSING: Check = Check::warning(
    "missing-is-not-empty",
    "a note or an optional text is compared with `''`, which it does not equal when it is left out",
    "test the name alone, which holds if there is any text, or with `!` before it",
);
const CONSTANT: Check = Check::warning(
    "constant-condition",
    "a condition's tests of one variable rule each other out, or leave no case over",
    "see whether `&&` and `||` have changed places",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows().chain(context.short_workflows()) {
        let judge = Judge { workflow, domains: Domains::of(workflow) };
        for condition in context.judged_in(workflow).flat_map(conditions) {
            judge.check(&condition, report);
        }
    }
}

struct Judge<'a> {
    workflow: &'a Workflow,
    domains: Domains<'a>,
}

type Fault = (&'static Check, String);

impl Judge<'_> {
    fn check(&self, condition: &Condition<'_>, report: &mut Report) {
        let mut is_sound = true;
        for test in condition.expr.tests() {
            let Some((check, message)) = self.fault(condition, test) else { continue };
            let at = (condition.file, narrow(condition.file, condition.span, &test.path));
            let finding = report.add(check, at, Expr::Test(test.clone()).to_string(), message);
            let values = self.domains.at(&test.path).values;
            let known = values.iter().filter_map(Value::as_str).filter(|_| check.name == VALUE.name);
            let written = test.value.as_ref().map(display).unwrap_or_default();
            if let Some(meant) = misspelt(&written, known).filter(|meant| *meant != written) {
                finding.help = format!("did you mean `{meant}`?");
            }
            is_sound = false;
        }
        if let Some(holds) = logic::constant(condition.expr, |path| self.domains.only_values(path)).filter(|_| is_sound)
        {
            let text = condition.expr.to_string();
            let message = format!("`{}` {} holds", clip(&text), if holds { "always" } else { "never" });
            report.add(&CONSTANT, (condition.file, condition.span), text, message);
        }
    }

    fn fault(&self, condition: &Condition<'_>, test: &Test) -> Option<Fault> {
        let domain = self.domains.at(&test.path);
        if let Some(fault) = self.member_of_a_scalar(&test.path) {
            return Some(fault);
        }
        let Some(value) = test.value.as_ref().filter(|value| !value.is_null() && !test.operator.is_presence()) else {
            return match test.operator {
                Operator::Truthy => self.alone(test, &domain),
                _ => self.without_value(test),
            };
        };
        let is_only_test = || condition.expr.tests().iter().filter(|other| other.path == test.path).count() == 1;
        if value == "" && self.domains.is_optional(&test.path) && is_only_test() {
            return Some((&MISSING, format!("`{}` is not `''` when it is left out", test.path)));
        }
        if let Some(text) = value.as_str().filter(|text| self.names_a_variable(condition, test, &domain, text)) {
            return Some((&NAME, format!("`{}` is compared with the text `{text}`, not with a variable", test.path)));
        }
        match test.operator {
            Operator::Equal | Operator::NotEqual => self.equality(test, &domain, value),
            _ => self.ordering(test, &domain, value),
        }
    }

    fn alone(&self, test: &Test, domain: &Domain) -> Option<Fault> {
        let path = &test.path;
        if domain.value_type == Some(VariableType::Array) {
            return Some((&WHOLE, format!("`{path}` holds even if the list is empty, unlike `{path}.length > 0`")));
        }
        if self.domains.only_values(path).is_some_and(|all| all.iter().all(|value| logic::holds_for(test, Some(value))))
        {
            return Some((&WHOLE, format!("`{path}` always has a value, so it always holds")));
        }
        // With other words, as with an optional value, the question may well be whether there is one.
        let denials = ["no", "none", "off", "never"];
        let words = domain.values.iter().filter_map(Value::as_str).filter(|_| domain.is_closed);
        let denial = words.into_iter().find(|word| denials.contains(&word.to_lowercase().as_str()))?;
        Some((&WHOLE, format!("`{path}` holds even if it is `{denial}`")))
    }

    fn without_value(&self, test: &Test) -> Option<Fault> {
        let is_forgotten = test.value.is_none() && matches!(test.operator, Operator::Equal | Operator::NotEqual);
        let has_default = self.workflow.variable(&test.path).is_some_and(|variable| variable.default.is_some());
        (is_forgotten && has_default).then(|| (&VALUE, format!("the test of `{}` has no `value`", test.path)))
    }

    fn member_of_a_scalar(&self, path: &str) -> Option<Fault> {
        let (whole, member) = path.rsplit_once('.')?;
        let value_type = self.domains.at(whole).value_type?;
        let can_have_it = match value_type {
            VariableType::Object => true,
            VariableType::Array => member == "length" || member.parse::<usize>().is_ok(),
            _ => false,
        };
        (!can_have_it).then(|| (&TYPE, format!("{}, and has no `{member}`", self.is_of(whole, value_type))))
    }

    fn names_a_variable(&self, condition: &Condition<'_>, test: &Test, domain: &Domain, text: &str) -> bool {
        if let Some(path) = template::lone(text) {
            return self.domains.is_name(path);
        }
        let source = condition.file.text.get(condition.span.range()).unwrap_or_default();
        let is_quoted = match test.dialect {
            Dialect::Inline => {
                ["'", "\"", "\\\""].iter().any(|quote| source.contains(&format!("{quote}{text}{quote}")))
            }
            // It has no way to mark text, so a single word counts as that.
            Dialect::Structured => !text.contains(['_', '.']),
        };
        !is_quoted && self.domains.is_name(text) && !domain.values.iter().any(|value| value == text)
    }

    fn equality(&self, test: &Test, domain: &Domain, value: &Value) -> Option<Fault> {
        let path = &test.path;
        let equals = |held: &Value| logic::holds_for(&Test { operator: Operator::Equal, ..test.clone() }, Some(held));
        // The text `"true"` does equal `true`.
        let fits = |value_type: VariableType| {
            value_type.name() == type_name(value) || (value_type == VariableType::String && value.is_boolean())
        };
        if let Some(value_type) = domain.value_type.filter(|value_type| !fits(*value_type)) {
            return Some((&TYPE, format!("{}, so it never equals {}", self.is_of(path, value_type), shown(value))));
        }
        let chosen: Vec<_> = self.domains.options(path).iter().filter(|choice| *value == choice.id).collect();
        if !chosen.is_empty() && chosen.iter().all(|choice| choice.aborts || choice.back_to.is_some()) {
            let effect = if chosen[0].aborts { "ends the run" } else { "goes back, which clears it" };
            return Some((&VALUE, format!("no step sees the answer {}, since that {effect}", shown(value))));
        }
        if domain.values.iter().any(equals) {
            return None;
        }
        let is_in_other_case =
            |held: &Value| held.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.to_lowercase() == b.to_lowercase());
        let values = domain.values.iter().map(shown).collect::<Vec<_>>().join(", ");
        let how = match domain.is_closed {
            true => "can only be",
            false if domain.values.iter().any(is_in_other_case) => "is given as",
            false => return None,
        };
        Some((&VALUE, format!("`{path}` is compared with {}, but {how} {}", shown(value), clip(&values))))
    }

    fn ordering(&self, test: &Test, domain: &Domain, value: &Value) -> Option<Fault> {
        let is_number = |value: &Value| value.as_str().is_none_or(|text| text.trim().parse::<f64>().is_ok());
        let (path, symbol) = (&test.path, test.operator.symbol());
        let message = match domain.value_type {
            _ if !is_number(value) => format!("`{symbol}` orders only numbers, so it never holds for {}", shown(value)),
            Some(VariableType::Array) => format!("`{path}` is a list; its number of items is `{path}.length`"),
            Some(VariableType::Object) => format!("{}, which has no order", self.is_of(path, VariableType::Object)),
            _ if domain.is_closed && !domain.values.iter().any(is_number) => {
                format!("`{symbol}` orders only numbers, and `{path}` is never one")
            }
            _ => return None,
        };
        Some((&TYPE, message))
    }

    fn is_of(&self, path: &str, value_type: VariableType) -> String {
        let name = if self.workflow.is_short() { value_type.short_name() } else { value_type.name() };
        format!("`{path}` is of the type `{name}`")
    }
}

fn shown(value: &Value) -> String {
    clip(&value.to_string()).into_owned()
}
