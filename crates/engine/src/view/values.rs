//! The values that a work turn lists under its steps.

use indexmap::IndexMap;
use serde_json::Value;
use workflow_corpus::{Workflow, is_path};
use workflow_delivery::Composer;
use workflow_syntax::variables::{lookup, root};
use workflow_syntax::{ContentHash, template};

use crate::state::Session;
use crate::stepping::scratch::Scratch;

/// A value of a step's own input that is no longer than this is repeated, which is shorter than pointing back at it.
const SHORT_VALUE_BYTES: usize = 60;

/// How much a step needs to be told a variable's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// The step is about it, so it is at least named.
    Input,
    /// The step's text mentions it.
    Mention,
}

pub(super) struct Values<'v> {
    workflow: &'v Workflow,
    session: &'v Session,
    /// The variables at the step that is being written.
    pub(super) scratch: Scratch<'v>,
    /// The value last listed in this turn for each name.
    pub(super) listed: IndexMap<String, String>,
}

impl<'v> Values<'v> {
    pub(super) fn new(workflow: &'v Workflow, session: &'v Session) -> Self {
        Self { workflow, session, scratch: Scratch::new(&session.variables), listed: IndexMap::new() }
    }

    pub(super) fn fill(&self, text: &str) -> String {
        template::fill(text, &self.scratch.variables)
    }

    /// A name that has a value stands for it; so does a lone `{name}`. What is not known yet stays in braces.
    pub(super) fn bound(&self, bound: &Value) -> String {
        let Some(text) = bound.as_str() else { return bound.to_string() };
        if self.workflow.is_short() {
            let whole = template::lone(text).and_then(|path| lookup(&self.scratch.variables, path));
            let filled = || Value::from(self.workflow.fill(text, &self.scratch.variables));
            return whole.map_or_else(filled, |value| value.into_owned()).to_string();
        }
        let path = template::lone(text).or(is_path(text).then_some(text));
        match path.map(|path| (path, lookup(&self.scratch.variables, path).filter(|value| !value.is_null()))) {
            Some((_, Some(value))) => value.to_string(),
            Some((path, None)) if self.scratch.is_unsettled(path) || path != text => format!("{{{path}}}"),
            Some((path, None)) if self.is_variable(root(path)) => format!("{{{path}}}, which has no value"),
            _ => Value::from(self.fill(text)).to_string(),
        }
    }

    /// The variable whose whole value a binding stands for, if that is worth pointing at.
    pub(super) fn long_variable_in<'b>(&self, bound: &'b Value) -> Option<&'b str> {
        let text = bound.as_str()?;
        let name = template::lone(text).or((!self.workflow.is_short()).then_some(text))?;
        (self.scratch.variables.get(name)?.to_string().len() > SHORT_VALUE_BYTES).then_some(name)
    }

    /// The line for a bound input. A long value is spelt out once, under `source` if it has one.
    pub(super) fn bound_line(&mut self, id: &str, value: String, source: Option<&str>) -> String {
        let earlier = self.listed.insert(id.to_owned(), value.clone());
        match source {
            Some(name) => format!("{id} = the value of {name}"),
            None if value.len() > SHORT_VALUE_BYTES && earlier.as_ref() == Some(&value) => format!("{id} unchanged"),
            None => format!("{id} = {value}"),
        }
    }

    fn is_variable(&self, name: &str) -> bool {
        self.workflow.variable(name).is_some() || !self.workflow.data_flow.producers(name).is_empty()
    }

    /// Lists `lines`, then the value of each variable that the reader has not just been told.
    pub(super) fn write<'n>(
        &mut self,
        composer: &mut Composer<'_>,
        lines: Vec<String>,
        variables: impl IntoIterator<Item = (&'n str, Need)>,
    ) {
        let mut lines: Vec<_> = lines.into_iter().map(|line| (None, line)).collect();
        for (name, need) in variables {
            lines.extend(self.line_for(composer, name, need));
        }
        if !lines.is_empty() {
            composer.line("values:");
        }
        for (piece, line) in lines {
            composer.line(format!("- {line}"));
            if let Some(piece) = piece {
                composer.claim(piece);
            }
        }
    }

    /// The line for one variable, if it needs one, and the piece that the line carries.
    fn line_for(
        &mut self,
        composer: &mut Composer<'_>,
        name: &str,
        need: Need,
    ) -> Option<(Option<ContentHash>, String)> {
        let value = self.scratch.variables.get(name).unwrap_or(&Value::Null);
        // A value can come back to what it once was, so the piece is one write of it.
        let revision = self.session.revisions.get(name).copied().unwrap_or(0);
        let stored = self.session.variables.get(name).unwrap_or(&Value::Null);
        let was_cleared = !self.scratch.is_unsettled(name) && (revision > 1 || !stored.is_null());
        if value.is_null() && !was_cleared {
            return None;
        }
        let text = value.to_string();
        let earlier = self.listed.insert(name.to_owned(), text.clone());
        if earlier.as_ref() == Some(&text) {
            return None;
        }
        let piece = (stored == value).then(|| ContentHash::of(["value", name, &revision.to_string(), &text]));
        // The reader may since have been given another value under this name.
        let is_in_doubt = earlier.is_some() || self.workflow.data_flow.is_shadowed(name);
        match piece.filter(|piece| !is_in_doubt && !composer.is_new(*piece)) {
            Some(held) if need == Need::Mention || text.len() > SHORT_VALUE_BYTES => {
                composer.leave_out(held, text.len());
                (need == Need::Input).then(|| (None, format!("{name} unchanged")))
            }
            _ => Some((piece, format!("{name} = {text}"))),
        }
    }
}
