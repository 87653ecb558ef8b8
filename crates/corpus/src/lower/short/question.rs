//! `ask`: a question, its options, and the steps that they go back to.

use workflow_syntax::yaml::Kind;
use workflow_syntax::{clip, did_you_mean};

use super::keys;
use super::outline::{self, Outline};
use super::text::text;
use crate::lower::Field;
use crate::lower::command::{duration_millis, variable_name};
use crate::lower::step::written_file;
use crate::{Checkpoint, Choice, Step, StepKind, flatten};

pub(super) fn question(field: &Field<'_>, id: &str) -> Option<Checkpoint> {
    let message = field.required("ask", text);
    let options = match (field.get("options"), field.get("revise")) {
        (Some(_), Some(revise)) => {
            revise.fault("cannot stand beside `options`; give one of those `back_to` and `note: required` instead")
        }
        (Some(map), None) => own_options(&map),
        (None, revise) => usual_options(field, revise.as_ref()),
    };
    let default_option = field.optional("default", |default| default_option(default, options.as_deref()?));
    let mut ways_back = options.iter().flatten().filter(|choice| choice.back_to.is_some());
    let is_default_a_way_back = ways_back.any(|choice| Some(&choice.id) == default_option.as_ref());
    let auto_advance_ms = field.optional("after", |after| match field.node.get("default") {
        Some(_) if is_default_a_way_back => {
            after.fault("with a default that goes back, a run with nobody there would never end; use `repeat`")
        }
        Some(_) => duration_millis(after),
        None => after.fault("needs `default`, the option to take when the time is up"),
    });
    Some(Checkpoint {
        document: field.optional("show", written_file),
        answer: Some(variable_name(field, id)?),
        default_option,
        auto_advance_ms,
        message: message?,
        options: options?,
        ..Checkpoint::default()
    })
}

fn usual_options(field: &Field<'_>, revise: Option<&Field<'_>>) -> Option<Vec<Choice>> {
    let option = |id: &str, label: &str| Choice {
        span: field.node.span,
        id: id.to_owned(),
        label: label.to_owned(),
        ..Choice::default()
    };
    let mut options = vec![option("approve", "Approve")];
    if let Some(target) = revise {
        options.push(Choice {
            needs_note: true,
            back_to: Some(target.spanned_string()?),
            ..option("revise", "Revise")
        });
    }
    options.push(Choice { aborts: true, ..option("cancel", "Cancel the run") });
    Some(options)
}

fn own_options(map: &Field<'_>) -> Option<Vec<Choice>> {
    if map.node.members().is_empty() {
        return map.fault("expected each option's id with its label, such as `{ ship: Ship it, wait: Not yet }`");
    }
    let options = map.node.members().iter().map(|member| {
        let field = map.child(clip(&member.key), &member.value);
        if member.key.is_empty() || member.key.contains(char::is_whitespace) {
            let why = "an option's id is one word; if this is part of a label, put the label in quotes";
            return field.fault_at(member.key_span, None, why);
        }
        Some(Choice { span: member.key_span, id: member.key.clone(), ..own_option(&field, &member.key)? })
    });
    // Every option is read before any is missed, so that all their faults are reported.
    options.collect::<Vec<_>>().into_iter().collect()
}

fn own_option(field: &Field<'_>, id: &str) -> Option<Choice> {
    if !matches!(field.node.kind, Kind::Map(_)) {
        return Some(Choice { label: text(field)?, ..Choice::default() });
    }
    keys::check(field, &["label", "description", "note", "back_to", "cancel"]);
    let needs_note = field.optional("note", |note| note.one_of(&[("required", true), ("optional", false)]));
    let choice = Choice {
        label: field.optional("label", text).unwrap_or_else(|| id.to_owned()),
        description: field.optional("description", text),
        needs_note: needs_note.unwrap_or(false),
        back_to: field.optional("back_to", Field::spanned_string),
        aborts: field.optional("cancel", Field::boolean).unwrap_or(false),
        ..Choice::default()
    };
    if choice.aborts && choice.back_to.is_some() {
        return field.fault("an option can go back or cancel the run, not both");
    }
    Some(choice)
}

fn default_option(field: &Field<'_>, options: &[Choice]) -> Option<String> {
    let id = field.string()?;
    match options.iter().find(|choice| choice.id == id) {
        Some(choice) if choice.needs_note => field.fault(format!("`{id}` needs a note, so it cannot be the default")),
        Some(_) => Some(id),
        None => {
            let ids: Vec<_> = options.iter().map(|choice| choice.id.as_str()).collect();
            field.fault(format!("there is no option `{}`; choose one of: {}", clip(&id), ids.join(", ")))
        }
    }
}

/// Checks that each option which goes back names a step that the run can return to.
pub(super) fn check_ways_back(outline: &Outline<'_>, steps: &[Step]) {
    let all = flatten(steps);
    for (position, (written, asker)) in outline::flatten(&outline.steps).into_iter().zip(&all).enumerate() {
        let options = asker.checkpoint().into_iter().flat_map(|question| &question.options);
        for target in options.filter_map(|choice| choice.back_to.as_ref()) {
            let Some(why) = obstacle(&all, position, &target.value) else { continue };
            match outline.skips.get(&target.value) {
                Some(skip) => {
                    skip.fault(format!("`{}` goes back to `{}`; skip or replace that too", asker.id, target.value))
                }
                None => written.field.fault_at::<()>(target.span, None, why),
            };
        }
    }
}

fn obstacle(all: &[&Step], position: usize, id: &str) -> Option<String> {
    let (asker, earlier) = (all[position], &all[..position]);
    let Some(target) = earlier.iter().find(|step| step.id == id) else {
        let hint = did_you_mean(id, earlier.iter().map(|step| &step.id));
        return Some(match all.iter().any(|step| step.id == id) {
            true => {
                format!("`{id}` is not an earlier step, and an answer can only go back; name one before this question")
            }
            false => format!("there is no step `{}` to go back to.{hint}", clip(id)),
        });
    };
    let stands_in = |outer: &Step, step: &Step| outer.body().iter().any(|inner| inner.holds(step));
    earlier.iter().find_map(|outer| {
        let share_a_branch = match &outer.kind {
            StepKind::Parallel(entries) => entries.iter().any(|entry| entry.holds(asker) && entry.holds(target)),
            _ => stands_in(outer, asker) && stands_in(outer, target),
        };
        let name = &outer.id;
        let is_closed = outer.is_concurrent() || outer.is_fresh || outer.as_loop().is_some();
        if outer.is_concurrent() && stands_in(outer, asker) && !share_a_branch {
            Some(format!("an answer in a branch of `{name}` cannot go back out of that branch; ask after `{name}`"))
        } else if is_closed && stands_in(outer, target) && !share_a_branch {
            Some(format!("`{id}` is inside `{name}`, which has ended by then; go back to `{name}`"))
        } else {
            None
        }
    })
}
