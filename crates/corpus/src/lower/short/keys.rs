//! The keys of the short format, and what to say about one that is out of place.

use workflow_syntax::yaml::Member;
use workflow_syntax::{clip, did_you_mean};

use crate::lower::{Field, command};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Do,
    File,
    Use,
    Run,
    Check,
    Ask,
    Say,
    Each,
    Repeat,
    Parallel,
    Steps,
    Fail,
}

const VERBS: [(&str, Verb); 12] = [
    ("do", Verb::Do),
    ("file", Verb::File),
    ("use", Verb::Use),
    ("run", Verb::Run),
    ("check", Verb::Check),
    ("ask", Verb::Ask),
    ("say", Verb::Say),
    ("each", Verb::Each),
    ("repeat", Verb::Repeat),
    ("parallel", Verb::Parallel),
    ("steps", Verb::Steps),
    ("fail", Verb::Fail),
];

/// Where a step goes in the workflow that its file extends.
pub(super) const PLACING: [&str; 3] = ["before", "following", "skip"];

/// What other workflow formats call things, and what to write here.
const FOREIGN_KEYS: [(&[&str], &str); 9] = [
    (&["prompt", "instructions", "task"], "do"),
    (&["bash", "shell", "script", "command", "cmd"], "run"),
    (&["outputs", "output", "returns"], "out"),
    (&["if", "condition"], "when"),
    (&["for", "foreach", "for_each", "forEach", "over"], "each"),
    (&["question", "approval", "message"], "ask"),
    (&["nodes", "jobs", "tasks"], "steps"),
    (&["name"], "id"),
    (&["name"], "title"),
];

impl Verb {
    pub(super) fn key(self) -> &'static str {
        VERBS.iter().find(|(_, verb)| *verb == self).map_or("", |(key, _)| key)
    }

    /// The key that holds the steps inside such a step.
    pub(super) fn body_key(self) -> Option<&'static str> {
        match self {
            Self::Each | Self::Steps => Some("steps"),
            Self::Repeat | Self::Parallel => Some(self.key()),
            _ => None,
        }
    }

    /// The keys that may stand beside it, apart from `id` and `when`.
    fn companions(self) -> &'static [&'static str] {
        match self {
            Self::Do | Self::File => &["out", "writes", "edits", "fresh", "model"],
            Self::Use => &["with", "out", "writes", "edits", "fresh", "model"],
            Self::Run | Self::Check => &command::KEYS,
            Self::Ask => &["show", "revise", "options", "default", "after", "as"],
            Self::Each => &["steps", "as", "max", "at_once", "on_fail", "edits", "fresh", "model"],
            Self::Repeat => &["until", "max", "on_fail", "edits", "fresh", "model"],
            Self::Parallel | Self::Steps => &["edits", "fresh", "model"],
            Self::Say | Self::Fail => &[],
        }
    }
}

/// The step's one verb, having checked the keys beside it. `may_be_placed` is for a step that changes another workflow.
pub(super) fn verb_of(step: &Field<'_>, may_be_placed: bool) -> Option<Verb> {
    let has_each = step.node.get("each").is_some();
    let verb_named = |member: &Member| VERBS.iter().find(|(key, _)| *key == member.key).map(|(_, verb)| *verb);
    let written = step.node.members().iter().filter_map(|member| Some((member, verb_named(member)?)));
    let written: Vec<_> = written.filter(|(_, verb)| !(has_each && *verb == Verb::Steps)).collect();
    let placing: &[&str] = if may_be_placed { &PLACING } else { &[] };
    match written[..] {
        [(_, verb)] => {
            check(step, &[&["id", "when", verb.key()], verb.companions(), placing].concat());
            Some(verb)
        }
        [(_, first), (second, verb), ..] => {
            let advice = match (first, verb) {
                (Verb::Repeat | Verb::Parallel, Verb::Steps) => {
                    format!("list the steps directly under `{}`", first.key())
                }
                (Verb::Each, _) | (_, Verb::Each) => "what is done for each item goes under `steps`".to_owned(),
                _ => "keep one, or make two steps".to_owned(),
            };
            let why = format!("a step has one verb, but this has `{}` and `{}`; {advice}", first.key(), verb.key());
            step.fault_at(second.key_span, None, why)
        }
        [] => {
            let verbs = VERBS.map(|(key, _)| key);
            let companions = VERBS.iter().flat_map(|(_, verb)| verb.companions()).copied();
            let known: Vec<_> = ["id", "when"].into_iter().chain(verbs).chain(companions).chain(PLACING).collect();
            if step.node.members().iter().all(|member| known.contains(&member.key.as_str())) {
                return step.fault(format!("a step needs a verb, which is one of: {}", verbs.join(", ")));
            }
            check(step, &known);
            None
        }
    }
}

/// Reports each key of the map that is not one of these.
pub(super) fn check(map: &Field<'_>, known: &[&str]) {
    for member in map.node.members().iter().filter(|member| !known.contains(&member.key.as_str())) {
        if member.key != "$schema" {
            let why = format!("unknown key `{}`.{}", clip(&member.key), advice(member, known));
            map.fault_at::<()>(member.key_span, None, why);
        }
    }
}

/// A sentence, with its leading space.
fn advice(member: &Member, known: &[&str]) -> String {
    let key = member.key.as_str();
    let owners = VERBS.iter().filter(|(_, verb)| verb.companions().contains(&key));
    let owners: Vec<_> = owners.map(|(verb, _)| format!("`{verb}`")).collect();
    let foreign = FOREIGN_KEYS.iter().find(|(theirs, ours)| theirs.contains(&key) && known.contains(ours));
    let close = did_you_mean(key, known.iter().copied().collect::<indexmap::IndexSet<_>>());
    match foreign {
        Some((_, ours)) => format!(" Did you mean `{ours}`?"),
        None if PLACING.contains(&key) => " Only a top-level step of a workflow with `extends` can have it.".to_owned(),
        None if !owners.is_empty() => format!(" It belongs in a step with {}.", owners.join(" or ")),
        None if member.value.scalar().is_some_and(|value| value.is_null()) && close.is_empty() || key.contains(' ') => {
            " If it is part of a text, put that text in quotes: inside `{ }`, a comma ends it.".to_owned()
        }
        None if close.is_empty() && known.len() <= 16 => format!(" Allowed here: {}.", known.join(", ")),
        None => close,
    }
}
