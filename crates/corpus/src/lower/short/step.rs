//! Lowers each step by its verb.

use indexmap::{IndexMap, IndexSet};
use workflow_syntax::expr::parse_when;
use workflow_syntax::{clip, did_you_mean, template};

use super::keys::Verb;
use super::outline::Written;
use super::text::text;
use super::{question, values};
use crate::lower::command::{command, is_readable, on_fail, variable_name};
use crate::lower::condition::when;
use crate::lower::step::{bound_input, written_files};
use crate::lower::{Field, branches};
use crate::{Binding, Collection, Library, Loop, LoopType, Prompt, Sources, Step, StepKind, join_path};

const DEFAULT_ITEM: &str = "item";
const DEFAULT_MAX_REPEATS: u64 = 10;

pub(super) struct Lowering<'l> {
    pub(super) sources: &'l Sources,
    pub(super) library: &'l Library,
}

impl Lowering<'_> {
    /// `may_edit` is what a step with no `edits` of its own inherits.
    pub(super) fn steps(&self, written: &[Written<'_>], may_edit: bool) -> Vec<Step> {
        written.iter().filter_map(|step| self.step(step, may_edit)).collect()
    }

    fn step(&self, written: &Written<'_>, may_edit: bool) -> Option<Step> {
        let Written { field, id, verb, .. } = written;
        let is_concurrent = *verb == Verb::Parallel || field.node.get("at_once").is_some();
        let may_edit = branches::may_edit(field, is_concurrent, may_edit);
        let (body, value) = (self.steps(&written.body, may_edit), field.get(verb.key())?);
        let kind = match verb {
            Verb::Do => text(&value).map(|text| StepKind::Prompt(Prompt { text, file: None })),
            Verb::File => self.prompt_file(&value).map(StepKind::Prompt),
            Verb::Use => self.binding(written, &value).map(|binding| StepKind::Technique(binding, Vec::new())),
            Verb::Run | Verb::Check => {
                // The command's own reader does not look for text that a comment has cut off.
                field.get("fix").filter(|fix| fix.node.as_str().is_some()).and_then(|fix| text(&fix));
                command(field, Some(id)).map(StepKind::Command)
            }
            Verb::Ask => question::question(field, id).map(StepKind::Checkpoint),
            Verb::Say => text(&value).map(StepKind::Say),
            Verb::Fail => text(&value).map(StepKind::Fail),
            Verb::Each => each(field, id, &value, body).map(StepKind::Loop),
            Verb::Repeat => repeat(field, body).map(StepKind::Loop),
            Verb::Parallel => Some(StepKind::Parallel(body)),
            Verb::Steps => Some(StepKind::Group(body)),
        };
        let (is_fresh, model) = branches::staffing(field);
        let step = Step {
            when: field.optional("when", when),
            writes: field.optional("writes", written_files).unwrap_or_default(),
            outputs: field.optional("out", values::outputs).unwrap_or_default(),
            may_edit,
            is_fresh,
            model,
            ..Step::new(id.clone(), field.faults.file, field.node.span, kind?)
        };
        branches::check(field, &step);
        Some(step)
    }

    fn prompt_file(&self, field: &Field<'_>) -> Option<Prompt> {
        let name = field.filled_string()?;
        let Some(path) = join_path(&field.faults.file.path, &name) else {
            return field.fault("must be a path from this file's folder that stays inside the workflows folder");
        };
        if !path.ends_with(".md") {
            return field.fault(format!("a prompt file's name must end in `.md`; rename `{}`", clip(&name)));
        }
        match self.sources.get(&path) {
            Some(Ok(file)) if file.text.trim().is_empty() => {
                field.fault(format!("{path} is empty; write the prompt there"))
            }
            Some(Ok(file)) => Some(Prompt { text: file.text.trim_end().to_owned(), file: Some(file.clone()) }),
            Some(Err(fault)) => field.fault(format!("{path} {}", fault.message)),
            None => {
                let same_name = |other: &&str| other.rsplit('/').next() == path.rsplit('/').next();
                let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
                let others = self.sources.iter().map(|(other, _)| other).filter(|other| other.ends_with(".md"));
                let hint = did_you_mean(&path, others.filter(|other| other.starts_with(folder) || same_name(other)));
                let why =
                    format!("there is no file {} in the workflows folder; create it, or mend the path.", clip(&path));
                field.fault(why + &hint)
            }
        }
    }

    fn binding(&self, written: &Written<'_>, field: &Field<'_>) -> Option<Binding> {
        let reference = field.spanned_string()?;
        let composed = match self.library.step_technique(written.home, None, &reference.value) {
            Ok(composed) => composed,
            Err(why) => return field.fault(why),
        };
        let with = written.field.get("with");
        if let Some(with) = &with {
            with.closed(&composed.inputs().iter().map(|(_, input)| input.id.as_str()).collect::<Vec<_>>())?;
        }
        let inputs = with.and_then(|map| map.entries(bound_input)).unwrap_or_default();
        Some(Binding { reference, inputs, outputs: IndexMap::new(), resolved: Ok(composed) })
    }
}

fn each(field: &Field<'_>, id: &str, list: &Field<'_>, steps: Vec<Step>) -> Option<Loop> {
    let over = list.node.as_str().map(|text| template::lone(text).unwrap_or(text));
    let over = over.filter(|path| template::lone(&format!("{{{path}}}")).is_some()).or_else(|| {
        list.expected("the name of a list, such as `each: tasks`; a fixed list can be the `default` of an input")
    });
    let item = match field.get("as") {
        Some(_) => variable_name(field, id),
        None => Some(DEFAULT_ITEM.to_owned()),
    };
    let variable = id.replace('-', "_");
    if !is_readable(&variable) {
        return field.fault(format!("the list of its outputs cannot be named `{}`; change the id", clip(&variable)));
    }
    Some(Loop {
        loop_type: LoopType::ForEach,
        name: None,
        break_condition: None,
        max_iterations: field.optional("max", |max| max.integer(1)),
        on_limit: Some(on_fail(field)),
        at_once: field.optional("at_once", branches::at_once),
        collection: Some(Collection { variable, outputs: Vec::from_iter(outputs_of(&steps)), cleared: Vec::new() }),
        variable: Some(item?),
        over: Some(over?.to_owned()),
        steps,
    })
}

/// What the agent reports in these steps. An inner `each` stands for all that is reported in it.
fn outputs_of(steps: &[Step]) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for step in steps {
        match step.as_loop().and_then(|repeat| repeat.collection.as_ref()) {
            Some(inner) => names.extend((!inner.outputs.is_empty()).then(|| inner.variable.clone())),
            None if step.is_task() => names.extend(step.produces().into_iter().map(|(name, _)| name.to_owned())),
            None => names.extend(outputs_of(step.body())),
        }
    }
    names
}

fn repeat(field: &Field<'_>, steps: Vec<Step>) -> Option<Loop> {
    let until = field.required("until", |until| match parse_when(&until.string()?) {
        Ok(condition) => Some(until.spanned(condition)),
        Err(why) => until.fault(format!("{why}; write a condition such as `verdict == 'pass'`")),
    });
    Some(Loop {
        loop_type: LoopType::DoWhile,
        name: None,
        variable: None,
        over: None,
        max_iterations: Some(field.optional("max", |max| max.integer(1)).unwrap_or(DEFAULT_MAX_REPEATS)),
        on_limit: Some(on_fail(field)),
        at_once: None,
        collection: None,
        break_condition: Some(until?),
        steps,
    })
}
