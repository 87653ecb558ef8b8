//! The steps of a short workflow: the author's words with their values filled in, and little else.

use workflow_corpus::{Prompt, REQUEST, Step, Workflow};
use workflow_delivery::{Composer, Presence, Snippet};
use workflow_syntax::variables::{Variables, lookup, root};
use workflow_syntax::{ContentHash, template};

use super::standing::{paragraph, write_list};
use crate::machine::{Item, Plan};
use crate::state::Session;
use crate::stepping::script::Script;

const OPENING_NOTE: &str =
    "Do what each turn says, then make its call. If you cannot, send \"blocked\":\"<reason>\" as well.";
/// A value that is longer than this is sent once, and named from then on.
const LONG_VALUE_BYTES: usize = 200;
/// The same for a step's text.
const LONG_PROMPT_BYTES: usize = 300;

/// What a context needs once, before its first step.
pub(super) fn write_opening(composer: &mut Composer<'_>, script: &Script<'_>, session: &Session, plan: &Plan) {
    composer.once(OPENING_NOTE);
    let steps =
        plan.items.iter().filter(|item| matches!(item, Item::Technique { .. })).filter_map(|item| script.step(item));
    let quoted: Vec<_> = steps.flat_map(Step::reads).collect();
    for (name, label) in [(REQUEST, "Request"), ("planning_folder_path", "Planning folder")] {
        let text = template::prose(session.variables.get(name), false);
        let piece = value_piece(session, name, &text);
        if composer.is_new(piece) && !text.is_empty() && !(name == REQUEST && quoted.contains(&name)) {
            composer.place(piece, format!("{label}: {text}"));
        }
    }
    // The rules may name an input that is still being asked for.
    if !matches!(plan.items.first(), Some(Item::Gather(_))) {
        let workflow = script.workflow;
        let rules: Vec<_> = workflow.worker_rules.iter().map(|rule| workflow.fill(rule, &session.variables)).collect();
        write_list(composer, "Rules:", Snippet::Rule, &rules);
    }
}

pub(super) struct PromptText<'t, 'c> {
    pub(super) composer: &'t mut Composer<'c>,
    pub(super) workflow: &'t Workflow,
    pub(super) session: &'t Session,
    /// As they stand at the step.
    pub(super) variables: &'t Variables,
}

impl PromptText<'_, '_> {
    /// `is_repeated` says that the step stands in a loop, so that its values had better be named from the first.
    pub(super) fn write(mut self, step: &Step, prompt: &Prompt, is_repeated: bool) {
        self.write_heading(&step.id);
        let piece = prompt.piece(step);
        let is_long = prompt.text.len() > LONG_PROMPT_BYTES;
        if !is_long || self.composer.is_new(piece) {
            self.write_filled(&prompt.text, is_long && is_repeated);
            return self.composer.claim(piece);
        }
        self.composer.leave_out(piece, prompt.text.len());
        let paths = template::placeholders(&prompt.text).map(|(_, path)| path);
        let paths: indexmap::IndexSet<_> = paths.filter(|path| self.workflow.is_reference(path)).collect();
        self.composer.line(if paths.is_empty() { "As sent earlier." } else { "As sent earlier, now with:" });
        for path in paths {
            self.write_filled(&format!("{{{path}}}"), true);
        }
    }

    /// Writes a text with its values. A long one, or with `names_values` any, has its name before it.
    pub(super) fn write_filled(&mut self, text: &str, names_values: bool) {
        let mut carried = Vec::new();
        let filled = template::replace(text, |path, is_alone| {
            if !self.workflow.is_reference(path) {
                return None;
            }
            let value = lookup(self.variables, path);
            let prose = template::prose(value.as_deref(), is_alone);
            let is_long = prose.len() > LONG_VALUE_BYTES;
            let piece = value_piece(self.session, path, &template::prose(value.as_deref(), false));
            let presence = if carried.contains(&piece) { Presence::Above } else { self.composer.presence(piece) };
            if is_long && presence != Presence::New {
                self.composer.leave_out(piece, prose.len());
                return Some(format!(
                    "[{path}, {}]",
                    if presence == Presence::Held { "sent earlier" } else { "above" }
                ));
            }
            carried.extend((is_long || path == REQUEST).then_some(piece));
            let space = if is_alone && prose.starts_with("- ") { '\n' } else { ' ' };
            Some(if is_long || names_values { format!("[{path}]{space}{prose}") } else { prose })
        });
        self.composer.line(filled);
        for piece in carried {
            self.composer.claim(piece);
        }
    }

    pub(super) fn write_heading(&mut self, id: &str) {
        self.composer.heading(format!("{} {id}", if self.workflow.is_short() { "#" } else { "▼ STEP" }), "");
    }

    pub(super) fn write_paragraph(&mut self, text: &str) {
        if self.workflow.is_short() {
            self.composer.gap();
            self.write_filled(text, false);
        } else {
            paragraph(self.composer, template::fill(text, self.variables).trim_end());
        }
    }
}

/// A value can come back to what it once was, so the piece is one write of it.
fn value_piece(session: &Session, path: &str, text: &str) -> ContentHash {
    let revision = session.revisions.get(root(path)).copied().unwrap_or(0);
    ContentHash::of(["filled value", path, &revision.to_string(), text])
}
