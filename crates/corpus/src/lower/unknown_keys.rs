//! Keys that no reader looked up. Most are merely ignored; where one changes the path of a run, it is misplaced.

use workflow_syntax::yaml::Node;
use workflow_syntax::{Diagnostic, clip, did_you_mean, nearest};

use super::{Faults, Field};
use crate::{Spanned, fault};

const EFFECT_KEYS: [&str; 3] = ["setVariable", "transitionTo", "skipActivities"];

/// A key that the format passes over, such as `default` for a variable's `defaultValue`.
#[derive(Debug, Clone)]
pub struct IgnoredKey {
    pub key: Spanned<String>,
    /// The keys that mean something there.
    pub known: Vec<&'static str>,
}

/// A kind of map that decides where a run goes.
#[derive(Clone, Copy)]
pub(super) enum StrictMap {
    Choice,
    Effect,
    Transition,
    Branch,
    /// That of a transition or a branch.
    Condition,
}

impl Faults<'_> {
    /// The keys at or under a node that no reader has looked up, in maps where one looked up others.
    pub(super) fn ignored_keys(&self, node: &Node) -> Vec<IgnoredKey> {
        let is_strict = self.strict_maps.borrow().contains(&node.span);
        let mut ignored = if is_strict { Vec::new() } else { self.unknown_keys(node) };
        for inner in node.members().iter().map(|member| &member.value).chain(node.items()) {
            ignored.extend(self.ignored_keys(inner));
        }
        ignored
    }

    pub(super) fn misplaced_keys(&self) -> Vec<Diagnostic> {
        self.misplaced.borrow().clone()
    }

    /// Keeps each once, however many steps use the fragment or the alias that holds it.
    pub(super) fn add_misplaced_keys(&self, keys: &[Diagnostic]) {
        let mut misplaced = self.misplaced.borrow_mut();
        for key in keys {
            if misplaced.len() < Self::MAX && !misplaced.contains(key) {
                misplaced.push(key.clone());
            }
        }
    }

    fn unknown_keys(&self, map: &Node) -> Vec<IgnoredKey> {
        let sought = self.sought.borrow();
        let Some(known) = sought.get(&map.span) else { return Vec::new() };
        let mut unknown = Vec::new();
        for member in map.members() {
            if member.key != "$schema" && !known.contains(&member.key.as_str()) {
                let key = Spanned { value: member.key.clone(), span: member.key_span };
                unknown.push(IgnoredKey { key, known: known.clone() });
            }
        }
        unknown
    }

    fn note_misplaced_keys(&self, map: &Node, kind: StrictMap) {
        let is_first_visit = self.strict_maps.borrow_mut().insert(map.span);
        if !is_first_visit {
            return;
        }
        for IgnoredKey { key, known } in self.unknown_keys(map) {
            if self.misplaced.borrow().len() == Self::MAX {
                return;
            }
            let advice = kind.advice(&key.value, &known);
            let message = format!("`{}` is not a key of {}.{advice}", clip(&key.value), kind.noun());
            self.add_misplaced_keys(&[self.file.diagnostic(key.span, message).with_code(fault::MISPLACED_KEY)]);
        }
    }

    fn note_misplaced_condition_keys(&self, condition: &Node) {
        self.note_misplaced_keys(condition, StrictMap::Condition);
        let members = condition.get("conditions").into_iter().flat_map(Node::items);
        for inner in members.chain(condition.get("condition")) {
            self.note_misplaced_condition_keys(inner);
        }
    }
}

impl Field<'_> {
    /// To be called once the map has been read, since reading it is what makes its keys known.
    pub(super) fn note_misplaced_keys(&self, kind: StrictMap) {
        self.faults.note_misplaced_keys(self.node, kind);
        if let (StrictMap::Transition | StrictMap::Branch, Some(condition)) = (kind, self.node.get("condition")) {
            self.faults.note_misplaced_condition_keys(condition);
        }
    }

    /// Those that reading this node alone would note. Spans cannot tell, since an alias may lead anywhere in the file.
    pub(super) fn misplaced_keys_of<T>(&self, read: impl FnOnce(&Field<'_>) -> T) -> Vec<Diagnostic> {
        if self.faults.misplaced.borrow().is_empty() {
            return Vec::new();
        }
        let faults = Faults::new(self.faults.file);
        read(&faults.root(self.node));
        faults.misplaced_keys()
    }
}

impl StrictMap {
    fn noun(self) -> &'static str {
        match self {
            Self::Choice => "an option",
            Self::Effect => "an effect",
            Self::Transition => "a transition",
            Self::Branch => "a decision branch",
            Self::Condition => "this condition",
        }
    }

    /// A sentence to append to a message, with its leading space.
    fn advice(self, key: &str, known: &[&str]) -> String {
        match (self, key) {
            (Self::Choice, _) if EFFECT_KEYS.contains(&key) => return " It belongs under `effect`.".to_owned(),
            (Self::Effect, "label" | "description") => return " It belongs beside `effect`.".to_owned(),
            (Self::Condition, "when" | "isDefault" | "transitionTo") => {
                return " It belongs beside `condition`.".to_owned();
            }
            (Self::Transition, "transitionTo") => return " A transition names its target with `to`.".to_owned(),
            (Self::Effect | Self::Branch, "to") => return " Did you mean `transitionTo`?".to_owned(),
            _ => {}
        }
        if let Self::Choice = self
            && let Some(closest) = nearest(key, known.iter().chain(&EFFECT_KEYS)).first()
            && EFFECT_KEYS.contains(closest)
        {
            return format!(" Did you mean `{closest}`, under `effect`?");
        }
        let close = did_you_mean(key, known);
        if close.is_empty() { format!(" Allowed here: {}.", known.join(", ")) } else { close }
    }
}
