//! The tree of a workflow's steps, with each file's changes made to the one that it extends.

use std::collections::{HashMap, HashSet};

use workflow_syntax::{clip, did_you_mean};

use super::keys::{self, Verb};
use crate::TERMINAL;
use crate::lower::Field;

const MAX_STEPS: usize = 500;
/// The server asks questions of its own under these.
const RESERVED_IDS: [&str; 3] = ["allow-commands", "start-at", TERMINAL];

/// A step that has an id and a verb, but has not been lowered.
pub(super) struct Written<'a> {
    pub(super) field: Field<'a>,
    pub(super) id: String,
    pub(super) verb: Verb,
    pub(super) body: Vec<Written<'a>>,
    /// The workflow in whose file it stands.
    pub(super) home: &'a str,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) steps: Vec<Written<'a>>,
    /// The steps that were skipped or replaced.
    pub(super) removed: Vec<Written<'a>>,
    /// What skipped each step, by its id.
    pub(super) skips: HashMap<String, Field<'a>>,
    /// Every id that was written or made up so far.
    ids: HashSet<String>,
    /// For a step that others were put after, the latest of those.
    followers: HashMap<String, String>,
}

/// In document order.
pub(super) fn flatten<'w, 'a>(steps: &'w [Written<'a>]) -> Vec<&'w Written<'a>> {
    steps.iter().flat_map(|step| [step].into_iter().chain(flatten(&step.body))).collect()
}

impl<'a> Outline<'a> {
    /// Takes the steps of the next file, which extends the one before.
    pub(super) fn add(&mut self, root: &Field<'a>, home: &'a str) {
        self.reserve_ids(root.node);
        self.followers.clear();
        let is_extension = root.node.get("extends").is_some();
        let items = match root.get("steps") {
            Some(list) => items(&list, usize::from(!is_extension)),
            None if is_extension || !root.faults.found.borrow().is_empty() => Vec::new(),
            None => root.required("steps", |_| Some(Vec::new())).unwrap_or_default(),
        };
        let mut changed = HashSet::new();
        for (position, item) in items.iter().enumerate() {
            let place = format!("step-{}", position + 1);
            if !is_extension {
                let step = self.read(item, &place, home, false);
                self.steps.extend(step);
                continue;
            }
            match item.get("id").filter(|id| id.node.as_str().is_some_and(|id| !changed.insert(id))) {
                Some(id) => drop(id.fault::<()>("this id is used twice in this file; give one step another")),
                None => drop(self.change(item, &place, home)),
            }
        }
        self.check(root);
    }

    /// A made-up id must not be one that is written further on.
    fn reserve_ids(&mut self, node: &workflow_syntax::yaml::Node) {
        self.ids.extend(node.get("id").and_then(|id| id.as_str()).map(str::to_owned));
        for inner in node.children() {
            self.reserve_ids(inner);
        }
    }

    fn read(&mut self, item: &Field<'a>, place: &str, home: &'a str, may_be_placed: bool) -> Option<Written<'a>> {
        if item.node.as_str().is_some() {
            return item.fault("a step is a map with a verb; for work, write `do:` before this text");
        }
        item.members()?;
        let id = match item.get("id") {
            Some(written) => id(&written)?,
            None => self.make_up_id(place),
        };
        let field = Field { path: format!("step {}", clip(&id)), ..item.clone() };
        let verb = keys::verb_of(&field, may_be_placed)?;
        let mut body = Vec::new();
        if let Some(key) = verb.body_key() {
            for (position, inner) in field.required(key, |list| Some(items(list, 1)))?.iter().enumerate() {
                body.extend(self.read(inner, &format!("{id}-{}", position + 1), home, false));
            }
        }
        Some(Written { field, id, verb, body, home })
    }

    fn make_up_id(&mut self, place: &str) -> String {
        let mut id = place.to_owned();
        while !self.ids.insert(id.clone()) {
            id.push_str("-x");
        }
        id
    }

    /// Skips, replaces or adds a step.
    fn change(&mut self, item: &Field<'a>, place: &str, home: &'a str) -> Option<()> {
        if item.optional("skip", Field::boolean) == Some(true) {
            keys::check(item, &["id", "skip"]);
            let (list, position) = self.find(&item.required("id", |id| Some(id.clone()))?)?;
            let skipped = list.remove(position);
            self.skips.extend(flatten(std::slice::from_ref(&skipped)).iter().map(|it| (it.id.clone(), item.clone())));
            self.removed.push(skipped);
            return Some(());
        }
        let step = self.read(item, place, home, true)?;
        let (before, following) = (step.field.get("before"), step.field.get("following"));
        let Some(anchor) = before.as_ref().or(following.as_ref()) else { return self.replace(step) };
        if let (Some(_), Some(following)) = (&before, &following) {
            return following.fault("cannot stand beside `before`; keep one");
        }
        if let Some((list, position)) = find(&mut self.steps, &step.id) {
            self.removed.push(list.remove(position));
        }
        let earlier = following.as_ref().and_then(|anchor| self.followers.insert(anchor.string()?, step.id.clone()));
        let (list, anchored) = self.find(anchor)?;
        // Several steps that follow one stay in the order in which they are written.
        let position = list.iter().position(|other| Some(&other.id) == earlier.as_ref()).unwrap_or(anchored);
        list.insert(position + usize::from(following.is_some()), step);
        Some(())
    }

    fn replace(&mut self, step: Written<'a>) -> Option<()> {
        let Some((list, position)) = find(&mut self.steps, &step.id) else {
            let hint = did_you_mean(&step.id, flatten(&self.steps).iter().map(|known| &known.id));
            let why = "no step has this id yet, so say where it goes, with `before: ID` or `following: ID`.";
            return step.field.fault(format!("{why}{hint}"));
        };
        self.removed.push(std::mem::replace(&mut list[position], step));
        Some(())
    }

    fn find(&mut self, name: &Field<'a>) -> Option<(&mut Vec<Written<'a>>, usize)> {
        let wanted = name.string()?;
        let ids: Vec<_> = flatten(&self.steps).iter().map(|step| step.id.clone()).collect();
        find(&mut self.steps, &wanted).or_else(|| {
            let close = did_you_mean(&wanted, &ids);
            let hint = if close.is_empty() { format!(" It has: {}.", clip(&ids.join(", "))) } else { close };
            name.fault(format!("the workflow that this extends has no step `{}`.{hint}", clip(&wanted)))
        })
    }

    fn check(&mut self, root: &Field<'a>) {
        let all = flatten(&self.steps);
        if all.len() > MAX_STEPS {
            root.fault::<()>(format!("a workflow can have at most {MAX_STEPS} steps; split it"));
            return self.steps.clear();
        }
        if all.is_empty() && !self.removed.is_empty() {
            root.fault::<()>("every step is skipped; keep at least one");
        }
        let mut seen = HashMap::new();
        for step in all {
            let Some(other) = seen.insert(&step.id, step) else { continue };
            // The fault is in the file that was just added.
            let is_new = |step: &Written<'_>| std::ptr::eq(step.field.faults, root.faults);
            let (step, other) = if is_new(step) { (step, other) } else { (other, step) };
            let file = other.field.faults.file;
            let place = format!("{}:{}", file.path, file.position(other.field.node.span.start).0);
            let at = step.field.get("id").unwrap_or_else(|| step.field.clone());
            at.fault::<()>(format!("this id is used twice, also at {place}; give one step another"));
        }
    }
}

/// The list that holds the step, at any depth, and its place there.
fn find<'l, 'a>(steps: &'l mut Vec<Written<'a>>, id: &str) -> Option<(&'l mut Vec<Written<'a>>, usize)> {
    match steps.iter().position(|step| step.id == id) {
        Some(position) => Some((steps, position)),
        None => steps.iter_mut().find_map(|step| find(&mut step.body, id)),
    }
}

fn items<'a>(list: &Field<'a>, at_least: usize) -> Vec<Field<'a>> {
    if list.node.items().len() > MAX_STEPS {
        return list.fault(format!("a workflow can have at most {MAX_STEPS} steps; split it")).unwrap_or_default();
    }
    if list.node.items().is_empty() && list.node.scalar().is_none() && !list.node.members().is_empty() {
        return list.fault("expected a list of steps; start each with `- `").unwrap_or_default();
    }
    list.list(at_least, |item| Some(item.clone())).unwrap_or_default()
}

fn id(field: &Field<'_>) -> Option<String> {
    let id = field.filled_string()?;
    if !id.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_') {
        return field.expected("letters, digits, `-` and `_`, such as `write-plan`");
    }
    if RESERVED_IDS.contains(&id.as_str()) {
        return field.fault(format!("the server keeps `{id}` for itself; choose another id"));
    }
    Some(id)
}
