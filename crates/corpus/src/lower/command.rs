use indexmap::IndexMap;
use jiff::SignedDuration;
use serde_json::Value;
use workflow_syntax::yaml::Kind;
use workflow_syntax::{clip, template};

use super::Field;
use super::workflow::is_snake_case;
use crate::{Command, CommandSource, OnFail, Purpose};

const DEFAULT_TIMEOUT_MILLIS: u64 = 10 * 60 * 1000;
const MAX_TIMEOUT_MILLIS: u64 = 24 * 60 * 60 * 1000;
const DEFAULT_MAX_FIXES: u64 = 3;

pub(super) const KEYS: [&str; 7] = ["env", "expect", "timeout", "fix", "max", "on_fail", "as"];

pub(super) fn command(field: &Field<'_>, id: Option<&str>) -> Option<Command> {
    let verb = verb(field);
    let env = field.optional("env", environment).unwrap_or_default();
    let expects_failure = field.optional("expect", |expect| expect.one_of(&[("fail", true), ("pass", false)]));
    let timeout_millis = field.optional("timeout", duration_millis).unwrap_or(DEFAULT_TIMEOUT_MILLIS);
    let fix = field.optional("fix", Field::filled_string);
    let max_fixes = field.optional("max", |max| max.integer(0)).unwrap_or(DEFAULT_MAX_FIXES);
    let on_fail = on_fail(field);
    let result = variable_name(field, id?)?;
    let (purpose, source) = verb?;
    let expects_failure = expects_failure.unwrap_or(false);
    Some(Command { purpose, source, env, expects_failure, timeout_millis, fix, max_fixes, on_fail, result })
}

pub(super) fn on_fail(step: &Field<'_>) -> OnFail {
    const CHOICES: [(&str, OnFail); 3] = [("ask", OnFail::Ask), ("continue", OnFail::Continue), ("fail", OnFail::Fail)];
    step.optional("on_fail", |written| written.one_of(&CHOICES)).unwrap_or(OnFail::Ask)
}

fn verb(field: &Field<'_>) -> Option<(Purpose, CommandSource)> {
    match (field.get("check"), field.get("run")) {
        (Some(check), None) => Some((Purpose::Check, source(&check)?)),
        (None, Some(run)) => Some((Purpose::Run, source(&run)?)),
        (Some(_), Some(run)) => run.fault("cannot stand beside `check`; keep one, or make two steps"),
        (None, None) => field.fault("a command needs `check`, if it changes nothing, or else `run`"),
    }
}

fn source(field: &Field<'_>) -> Option<CommandSource> {
    if let Kind::Map(_) = field.node.kind {
        field.closed(&["project", "description"])?;
        let description = field.optional("description", Field::string);
        return Some(CommandSource::Project { name: field.required("project", project_name)?, description });
    }
    let text = field.string()?;
    if text.trim().is_empty() {
        return field.fault("is empty; write a shell command, or `{project: NAME}`");
    }
    Some(CommandSource::Text(text))
}

/// An agent proposes a project's command in the variable `NAME_command`.
fn project_name(field: &Field<'_>) -> Option<String> {
    let name = field.string()?;
    if !is_snake_case(&name.replace('-', "_")) {
        return field.expected("lower-case words joined by `-` or `_`, such as `unit-tests`");
    }
    Some(name)
}

fn environment(field: &Field<'_>) -> Option<IndexMap<String, String>> {
    let mut env = IndexMap::new();
    for member in field.members()? {
        let name = &member.key;
        let entry = field.child(clip(name), &member.value);
        if !is_identifier(name) {
            let why = "a name takes letters, digits and `_`, and does not start with a digit";
            entry.fault_at::<()>(member.key_span, None, why);
        } else if let Some(value) = environment_value(name, &entry) {
            env.insert(name.clone(), value);
        }
    }
    Some(env)
}

fn environment_value(name: &str, field: &Field<'_>) -> Option<String> {
    let text = match field.node.scalar() {
        Some(Value::String(text)) => text.clone(),
        Some(scalar @ (Value::Number(_) | Value::Bool(_))) => {
            // As it is written: `1.10` is a version, and not 1.1.
            let written = field.faults.file.text.get(field.node.span.range()).filter(|text| !text.starts_with('*'));
            written.map_or_else(|| scalar.to_string(), str::to_owned)
        }
        _ => return field.expected("text, a number, true or false (a `{reference}` needs quotes)"),
    };
    let chooses_code = matches!(name, "PATH" | "ENV" | "BASH_ENV") || name.starts_with("LD_");
    if chooses_code && template::placeholders(&text).next().is_some() {
        return field.fault("decides which code runs, so it cannot hold a `{reference}`; write a fixed value");
    }
    Some(text)
}

pub(super) fn duration_millis(field: &Field<'_>) -> Option<u64> {
    let duration = field.node.as_str().and_then(|text| text.parse::<SignedDuration>().ok());
    match duration.and_then(|duration| u64::try_from(duration.as_millis()).ok()) {
        Some(millis @ 1..=MAX_TIMEOUT_MILLIS) => Some(millis),
        _ => field.expected("a time from `1ms` to `24h`, such as `90s` or `10m`"),
    }
}

/// The variable of a step: as its `as` says, else named like it.
pub(super) fn variable_name(field: &Field<'_>, id: &str) -> Option<String> {
    if let Some(written) = field.get("as") {
        let name = written.string()?;
        if !is_readable(&name) {
            return written.expected("a name that conditions can read, such as `unit_tests`");
        }
        return Some(name);
    }
    let name = id.replace('-', "_");
    if !is_readable(&name) {
        let why = format!("a condition cannot read a result named `{}`; change the id, or add `as`", clip(&name));
        return field.get("id").unwrap_or_else(|| field.clone()).fault(why);
    }
    Some(name)
}

pub(super) fn is_readable(name: &str) -> bool {
    is_identifier(name) && !matches!(name, "true" | "false" | "null")
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
