//! Checks that each name which a step reads can have a value by then, and points out braces that nearly name one.

use std::collections::BTreeSet;

use workflow_syntax::expr::{Expr, Operator};
use workflow_syntax::variables::root;
use workflow_syntax::yaml::Node;
use workflow_syntax::{Diagnostic, SourceFile, Span, clip, did_you_mean, markdown, misspelt, template};

use super::names::{Names, Role};
use super::outline::Written;
use super::text::seems_cut_short;
use crate::lower::Field;
use crate::{Checkpoint, Command, ProducerKind, Prompt, Step, StepKind, fault, flatten};

const MAX_DOUBTS: usize = 200;
/// The keys whose texts are filled in before the step is done, and after.
const READ_BEFORE: [&str; 8] = ["do", "ask", "say", "fail", "show", "options", "env", "with"];
const READ_AFTER: [&str; 2] = ["writes", "fix"];

/// The names that can have a value at some step.
type Known<'s> = BTreeSet<&'s str>;

/// Reports faults through the fields, and returns the doubts.
pub(super) fn check(names: &Names, roots: &[Field<'_>], written: &[Written<'_>], steps: &[Step]) -> Vec<Diagnostic> {
    let mut checker = Checker { names, all: flatten(steps), reader: None, doubts: Vec::new() };
    let mut known = names.with_role(&[Role::Input, Role::Removed]).collect();
    for rules in roots.iter().filter_map(|root| root.get("rules")) {
        checker.texts(&rules, rules.node, &known);
    }
    for (written, step) in written.iter().zip(steps) {
        checker.step(written, step, &mut known);
    }
    checker.doubts
}

struct Checker<'s> {
    names: &'s Names,
    all: Vec<&'s Step>,
    /// The step that is being checked. `None` for the rules.
    reader: Option<&'s Step>,
    doubts: Vec<Diagnostic>,
}

/// A stretch of a file in which a text was written.
#[derive(Clone, Copy)]
struct Site<'f, 'a> {
    field: &'f Field<'a>,
    file: &'f SourceFile,
    span: Span,
}

impl<'s> Checker<'s> {
    fn step(&mut self, written: &Written<'_>, step: &'s Step, known: &mut Known<'s>) {
        let field = &written.field;
        self.reader = Some(step);
        if let (Some(when), Some(Ok(gate))) = (field.get("when"), step.when.as_ref().map(|when| &when.parsed)) {
            self.condition(&when, gate, known);
        }
        for value in READ_BEFORE.iter().filter_map(|key| field.get(key)) {
            self.texts(&value, value.node, known);
        }
        if let StepKind::Prompt(Prompt { text, file: Some(file) }) = &step.kind {
            self.text(Site { field, file, span: Span::new(0, file.text.len()) }, text, known);
        }
        self.slips(field, step);
        for command in ["run", "check"].iter().filter_map(|key| field.get(key)) {
            self.command_text(&command);
        }
        if !step.body().is_empty() {
            self.body(written, step, known);
        }
        known.extend(given_by(step));
        self.reader = Some(step);
        for value in READ_AFTER.iter().filter_map(|key| field.get(key)) {
            self.texts(&value, value.node, known);
        }
    }

    /// What loads, but is unlikely to be what the author meant.
    fn slips(&mut self, field: &Field<'_>, step: &Step) {
        for text in ["do", "ask", "say", "fail", "fix"].iter().filter_map(|key| field.get(key)).filter(seems_cut_short)
        {
            let message = "the text ends here, since YAML takes the rest of the line for a comment".to_owned();
            self.doubt(Site::of(&text, text.node), fault::CUT_BY_COMMENT, message);
        }
        for value in ["env", "writes"].iter().filter_map(|key| field.get(key)) {
            self.only_references(&value);
        }
        let written = || self.all.iter().flat_map(|step| &step.writes).map(String::as_str);
        let shown = step.checkpoint().and_then(|question| question.document.as_deref());
        let meant =
            shown.filter(|name| written().all(|other| other != *name)).and_then(|name| misspelt(name, written()));
        if let Some((show, meant)) = field.get("show").zip(meant) {
            let message = format!("no step `writes` this document. Did you mean `{meant}`?");
            self.doubt(Site::of(&show, show.node), fault::NEAR_MISS, message);
        }
    }

    fn body(&mut self, written: &Written<'_>, step: &'s Step, known: &mut Known<'s>) {
        let (field, mut inside) = (&written.field, known.clone());
        if let Some(repeat) = step.as_loop() {
            if let Some((list, path)) = field.get("each").zip(repeat.over.as_deref()) {
                self.list(&list, path, known);
            }
            if let Some(item) = repeat.variable.as_deref().filter(|item| !inside.insert(item)) {
                field.fault::<()>(format!(
                    "an outer loop's item is also named `{item}`; give this one another with `as`"
                ));
            }
            match &repeat.collection {
                Some(_) if step.is_concurrent() => {}
                Some(collection) => inside.extend([collection.variable.as_str()]),
                // A pass can read what the one before it gave.
                None => inside.extend(flatten(&repeat.steps).into_iter().flat_map(given_by)),
            }
        }
        let at_fork = inside.clone();
        for (written, inner) in written.body.iter().zip(step.body()) {
            let is_branch = matches!(step.kind, StepKind::Parallel(_));
            let mut seen = if is_branch { at_fork.clone() } else { std::mem::take(&mut inside) };
            self.step(written, inner, &mut seen);
            inside.append(&mut seen);
        }
        let Some(repeat) = step.as_loop() else { return known.append(&mut inside) };
        self.reader = Some(step);
        if let Some((until, condition)) = field.get("until").zip(repeat.break_condition.as_ref()) {
            self.condition(&until, &condition.value, &inside);
        }
        if !step.is_concurrent() {
            known.extend(inside.into_iter().filter(|name| Some(*name) != repeat.variable.as_deref()));
        }
    }

    fn list(&mut self, field: &Field<'_>, path: &str, known: &Known<'_>) {
        self.path(Site::of(field, field.node), path, known);
        let declared = self.names.get(path).and_then(|name| name.declared.as_ref());
        if let Some(variable) = declared.filter(|_| !self.names.is_list(path)) {
            field.fault::<()>(format!(
                "`{path}` is of the type `{}`; make it a `list`",
                variable.value_type.short_name()
            ));
        }
    }

    fn condition(&mut self, field: &Field<'_>, condition: &Expr, known: &Known<'_>) {
        for test in condition.tests() {
            let (site, path) = (Site::of(field, field.node).narrowed(&test.path), &test.path);
            self.path(site, path, known);
            let member = match self.names.get(path).map(|name| name.role) {
                Some(Role::Result) => "ok",
                Some(Role::Answer) => "choice",
                _ => continue,
            };
            if test.operator == Operator::Truthy || test.value.as_ref().is_some_and(|value| !value.is_null()) {
                let message = format!("this tests all of `{path}`, whatever came of it; test `{path}.{member}`");
                self.doubt(site, fault::TESTED_WHOLE, message);
            }
        }
    }

    /// Every text at or under the node.
    fn texts(&mut self, field: &Field<'_>, node: &Node, known: &Known<'_>) {
        if let Some(text) = node.as_str() {
            self.text(Site::of(field, node), text, known);
        }
        for inner in node.children() {
            self.texts(field, inner, known);
        }
    }

    fn text(&mut self, site: Site<'_, '_>, text: &str, known: &Known<'_>) {
        let mut braced = indexmap::IndexMap::<&str, bool>::new();
        for line in markdown::lines(text) {
            let inners = line.text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            for inner in inners.filter(|inner| inner.len() <= 100) {
                *braced.entry(inner).or_insert(true) &= is_for_the_agent_to_fill(&line, inner);
            }
        }
        for (inner, is_in_template) in braced {
            let written = format!("{{{inner}}}");
            if template::lone(&written).is_some() && self.names.get(root(inner)).is_some() {
                self.path(site.narrowed(&written), inner, known);
            } else if let Some(meant) = self.nearly_named(inner).filter(|_| !is_in_template) {
                let message = format!("`{}` is sent as it is written. Did you mean `{{{meant}}}`?", clip(&written));
                self.doubt(site.narrowed(&written), fault::NEAR_MISS, message);
            } else if let Some(item) = self.item_name().filter(|_| inner == "item") {
                let message = format!("`{{item}}` is sent as it is written. This loop calls it `{{{item}}}`");
                self.doubt(site.narrowed(&written), fault::NEAR_MISS, message);
            }
        }
    }

    /// Braces in a prompt may be for the agent. In a file's name or a command's environment they hardly are.
    fn only_references(&mut self, field: &Field<'_>) {
        let inner = field.node.children();
        for node in inner.chain([field.node]) {
            let text = node.as_str().unwrap_or_default();
            for (range, path) in template::placeholders(text) {
                let is_unknown = self.names.get(root(path)).is_none() && self.nearly_named(path).is_none();
                if is_unknown
                    && path.starts_with(char::is_lowercase)
                    && !text[..range.start].ends_with(['$', '^', '@', '%'])
                {
                    let message = format!("`{{{path}}}` stays as it is written, since no input or step gives it");
                    self.doubt(Site::of(field, node).narrowed(&text[range]), fault::NEAR_MISS, message);
                }
            }
        }
    }

    /// Of the innermost loop round the step that is being checked.
    fn item_name(&self) -> Option<&'s str> {
        let around = self.all.iter().filter(|outer| self.reader.is_some_and(|reader| outer.holds(reader)));
        around.filter_map(|outer| outer.as_loop()?.variable.as_deref()).next_back()
    }

    fn nearly_named(&self, braced: &str) -> Option<String> {
        let tidied = braced.trim().replace('-', "_");
        let tidied = tidied.strip_prefix("inputs.").unwrap_or(&tidied);
        template::lone(&format!("{{{tidied}}}"))?;
        let (name, members) = tidied.split_at(root(tidied).len());
        let roles = [Role::Input, Role::Output, Role::Result, Role::Answer, Role::Collection, Role::Item];
        let names = || self.names.with_role(&roles);
        // As in `{plan.tasks}`, for the output `tasks` of the step `plan`.
        let output = members.strip_prefix('.').filter(|path| self.names.get(root(path)).is_some());
        if let Some(path) = output.filter(|_| self.all.iter().any(|step| step.id.replace('-', "_") == name)) {
            return Some(path.to_owned());
        }
        let meant =
            names().find(|known| name == "user_request" && *known == "request").or_else(|| misspelt(name, names()));
        Some(format!("{}{members}", meant?))
    }

    fn command_text(&mut self, field: &Field<'_>) {
        let text = field.node.as_str().unwrap_or_default();
        for (range, path) in template::placeholders(text) {
            if self.names.get(root(path)).is_some() && !text[..range.start].ends_with(['$', '^']) {
                let site = Site::of(field, field.node).narrowed(&text[range]);
                self.doubt(
                    site,
                    fault::REFERENCE_IN_COMMAND,
                    format!("`{{{path}}}` reaches the shell as it is written"),
                );
            }
        }
    }

    fn path(&self, site: Site<'_, '_>, path: &str, known: &Known<'_>) {
        let (name, member) = (root(path), path.split('.').nth(1));
        let members: &[&str] = match self.names.get(name).map(|name| name.role) {
            None => {
                let hint = did_you_mean(name, known);
                return site.fault(format!("no input or earlier step gives `{}`.{hint}", clip(name)));
            }
            Some(_) if !known.contains(name) => return site.fault(self.why_unknown(name)),
            Some(Role::Result) => &Command::RESULT_MEMBERS,
            Some(Role::Answer) => &Checkpoint::ANSWER_MEMBERS,
            Some(_) => return,
        };
        if let Some(member) = member.filter(|member| !members.contains(member)) {
            site.fault(format!("`{name}` has no `{}`; it has: {}", clip(member), members.join(", ")));
        }
    }

    fn why_unknown(&self, name: &str) -> String {
        let givers = self.all.iter().filter(|step| step.produces().iter().any(|(given, _)| *given == name));
        let (Some(giver), Some(reader)) = (givers.copied().next(), self.reader) else {
            return format!("a rule holds from the start, when `{name}` has no value; only inputs can be used here");
        };
        let (id, position) = (&giver.id, |step| self.all.iter().position(|other| std::ptr::eq(*other, step)));
        let is_round_giver =
            |outer: &&&Step| outer.is_concurrent() && outer.body().iter().any(|inner| inner.holds(giver));
        let is_apart = |outer: &&&Step| !outer.body().iter().any(|inner| inner.holds(giver) && inner.holds(reader));
        let fork = self.all.iter().filter(is_round_giver).rfind(is_apart);
        match fork {
            _ if self.names.get(name).is_some_and(|name| name.role == Role::Item) => {
                format!("`{name}` is the item of `{id}`, and has a value only inside that loop")
            }
            Some(fork) if matches!(fork.kind, StepKind::Parallel(_)) && fork.holds(reader) => {
                format!("`{name}` comes from `{id}`, in another branch of `{0}`; use it in a step after `{0}`", fork.id)
            }
            _ if std::ptr::eq(giver, reader) => {
                format!("`{name}` comes from this very step, so it has no value yet; write it without braces")
            }
            _ if position(giver) > position(reader) => {
                format!("`{name}` comes from `{id}`, which is a later step; move one of them, or use an earlier value")
            }
            _ => {
                let each = self
                    .all
                    .iter()
                    .find(|outer| outer.is_concurrent() && outer.as_loop().is_some() && outer.holds(giver));
                let list = each.map_or(id, |each| &each.id).replace('-', "_");
                format!("each branch has its own `{name}`; after the loop, `{list}` lists the outputs of them all")
            }
        }
    }

    fn doubt(&mut self, site: Site<'_, '_>, code: &'static str, message: String) {
        if self.doubts.len() < MAX_DOUBTS {
            self.doubts.push(site.file.diagnostic(site.span, message).with_code(code));
        }
    }
}

/// Whether braces look like those of a pasted template, as in `# {Title}`, even if a value has a name like theirs.
fn is_for_the_agent_to_fill(line: &markdown::Line<'_>, braced: &str) -> bool {
    let is_layout = line.fenced || line.text.trim_start().starts_with(['#', '|', '>', '*', '-']);
    braced.starts_with(char::is_uppercase) && (is_layout || line.text.contains(&format!(": {{{braced}}}")))
}

/// The names that have a value once the step itself is done.
fn given_by(step: &Step) -> impl Iterator<Item = &str> {
    step.produces().into_iter().filter(|(_, kind)| *kind != ProducerKind::LoopVariable).map(|(name, _)| name)
}

impl<'f, 'a> Site<'f, 'a> {
    fn of(field: &'f Field<'a>, node: &Node) -> Self {
        Self { field, file: field.faults.file, span: node.span }
    }

    /// Where the text first stands in it, if it is written there as it reads.
    fn narrowed(self, text: &str) -> Self {
        let found = self.file.text.get(self.span.range()).and_then(|within| within.find(text));
        let start = found.map(|offset| self.span.range().start + offset);
        Self { span: start.map_or(self.span, |start| Span::new(start, start + text.len())), ..self }
    }

    fn fault(self, reason: String) {
        self.field.fault_in(self.file, self.span, reason);
    }
}
