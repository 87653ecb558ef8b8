use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use workflow_syntax::yaml::{Kind, Node};
use workflow_syntax::{Diagnostic, SourceFile, clip, did_you_mean};

use super::activity::{Scope, inline_activity};
use super::condition::condition;
use super::step::{CHECKPOINT_BODY, bare_step, checkpoint_body};
use super::{Faults, Field};
use crate::compile::{Compiler, Trees};
use crate::lazy::LazyMap;
use crate::{
    Activity, CheckpointFragment, DataFlow, Fragments, Loaded, META, Schema, Summary, Variable, VariableType, Workflow,
    fault,
};

/// A fault's code and its message.
type BadRef = (&'static str, String);

/// The valid `fragments` block of each workflow.
#[derive(Debug)]
pub(crate) struct FragmentIndex(LazyMap<Option<Fragments>>);

impl FragmentIndex {
    pub(crate) fn new(trees: Arc<Trees>) -> Self {
        Self(LazyMap::new(trees.clone().keys().map(String::as_str), move |workflow| {
            let (file, tree) = trees.get(workflow)?.as_ref().ok()?;
            let faults = Faults::new(file);
            faults.finish(faults.root(tree).optional("fragments", fragments)).ok()
        }))
    }

    pub(crate) fn checkpoint(&self, workflow: &str, reference: &str) -> Result<&CheckpointFragment, BadRef> {
        self.find(workflow, reference, |fragments| &fragments.checkpoints)
    }

    fn find<T>(
        &self,
        workflow: &str,
        reference: &str,
        kind: fn(&Fragments) -> &IndexMap<String, T>,
    ) -> Result<&T, BadRef> {
        let (homes, name) = match reference.split("::").collect::<Vec<_>>()[..] {
            [name] => (vec![workflow, META], name),
            [home, name] if !home.is_empty() && !name.is_empty() => (vec![home], name),
            _ => {
                let why = format!("malformed fragment ref `{}`; write `name` or `workflow::name`", clip(reference));
                return Err((fault::MALFORMED_REF, why));
            }
        };
        let declared = || homes.iter().filter_map(|home| self.0.get(home)?.as_ref()).map(kind);
        declared().find_map(|fragments| fragments.get(name)).ok_or_else(|| {
            let hint = did_you_mean(name, declared().flat_map(IndexMap::keys));
            let homes = homes.join(" or ");
            (
                fault::UNRESOLVED_REF,
                format!("unresolved fragment ref `{}`: not declared in {homes}.{hint}", clip(reference)),
            )
        })
    }
}

/// What a listing needs, which a workflow that does not load may still have.
pub(crate) fn summary(file: &Arc<SourceFile>, tree: &Node) -> Result<Summary, Diagnostic> {
    let faults = Faults::new(file);
    let root = faults.root(tree);
    let read = || {
        root.members()?;
        let filled = |field: &Field<'_>| {
            field.string().and_then(|text| if text.is_empty() { field.fault("is empty") } else { Some(text) })
        };
        Some(Summary {
            id: root.required("id", filled)?,
            title: root.required("title", filled)?,
            version: root.required("version", |version| {
                if version.node.as_str().is_some() { filled(version) } else { version.version() }
            })?,
            tags: tree.get("tags").and_then(|tags| tags.to_json().as_array().cloned()),
            superseded_by: tree.get("supersededBy").and_then(Node::as_str).map(str::to_owned),
        })
    };
    faults.finish(read()).map_err(|mut faults| faults.remove(0))
}

pub(crate) fn workflow(file: &Arc<SourceFile>, tree: Node, scope: Scope<'_>, files: &Compiler) -> Loaded<Workflow> {
    let faults = Faults::new(file);
    let workflow = faults.finish(lower(&faults.root(&tree), file, scope, files))?.indexed();
    for activity in &workflow.activities {
        faults.add_misplaced_keys(&activity.misplaced_keys);
    }
    Ok(Workflow { ignored_keys: faults.ignored_keys(&tree), misplaced_keys: faults.misplaced_keys(), tree, ..workflow })
}

fn lower(root: &Field<'_>, file: &Arc<SourceFile>, scope: Scope<'_>, files: &Compiler) -> Option<Workflow> {
    root.members()?;
    let id = root.required("id", Field::string);
    let version = root.required("version", Field::version);
    let title = root.required("title", Field::string);
    let tags = root.optional("tags", |tags| tags.list(0, |tag| tag.string().map(Into::into)));
    root.optional("author", Field::string);
    let superseded_by = root.optional("supersededBy", Field::string);

    let by_role = |key| root.get(key).filter(|roles| roles.members().is_some());
    let (rules, techniques) = (by_role("rules"), by_role("techniques"));
    let rules = |role| {
        rules.iter().flat_map(|rules| rules.optional_list(role, |item| rule(item, scope))).flatten().collect::<Vec<_>>()
    };
    let techniques =
        |role| techniques.iter().flat_map(|lists| lists.optional_list(role, Field::spanned_string)).collect();
    let universal = rules("universal");

    let folder = root.optional("activitiesDir", Field::string);
    let (mut activities, activity_errors) =
        files.scan(file, folder.as_deref().unwrap_or("activities"), scope.workflow).unwrap_or_else(|| {
            root.optional("activitiesDir", |folder| folder.fault::<()>("must be a relative path inside the corpus"));
            Default::default()
        });
    let at_least = usize::from(activities.is_empty());
    let mut ids: HashSet<_> = activities.iter().map(|activity| activity.id.clone()).collect();
    for listed in root
        .optional("activities", |list| list.list(at_least, |item| listed(item, file, scope, files)))
        .into_iter()
        .flatten()
    {
        if ids.insert(listed.id.clone()) {
            activities.push(listed);
        }
    }
    Some(Workflow {
        name: scope.workflow.to_owned(),
        file: file.clone(),
        tree: Node { span: root.node.span, kind: Kind::Map(Vec::new()) },
        description: root.optional("description", Field::string),
        initial_activity: root.optional("initialActivity", Field::spanned_string),
        orchestrator_rules: [rules("workflow"), universal.clone()].concat(),
        worker_rules: [rules("activity"), universal].concat(),
        orchestrator_techniques: techniques("workflow"),
        worker_techniques: techniques("activity"),
        after_activity: root.optional_list("afterActivity", |item| bare_step(item, &scope)),
        fragments: root.optional("fragments", fragments).unwrap_or_default(),
        variables: root.optional_list("variables", variable),
        activities,
        activity_errors,
        data_flow: DataFlow::default(),
        places: Default::default(),
        ignored_keys: Vec::new(),
        misplaced_keys: Vec::new(),
        short: None,
        summary: Summary { id: id?, title: title?, version: version?, tags, superseded_by },
    })
}

/// An entry of `activities`: a file of this workflow, a borrowed one, or an activity written in place.
fn listed(item: &Field<'_>, file: &Arc<SourceFile>, scope: Scope<'_>, files: &Compiler) -> Option<Arc<Activity>> {
    let Some(entry) = item.node.as_str() else { return inline_activity(item, file, scope).map(Arc::new) };
    let (home, rest) = entry.split_once('/').unwrap_or((scope.workflow, entry));
    let path = format!("{home}/activities/{}", rest.strip_prefix("activities/").unwrap_or(rest));
    match files.load(&path, home) {
        Some(Ok(activity)) => Some(activity),
        Some(Err(faults)) => item.fault(format!("`{entry}` does not load: {}", crate::list(&faults))),
        None => item.fault(format!("there is no file {}", clip(&path))),
    }
}

fn rule(item: &Field<'_>, scope: Scope<'_>) -> Option<Vec<String>> {
    if item.node.members().is_empty() {
        return Some(vec![item.string()?]);
    }
    if item.node.get("ref").is_none() {
        return item.fault("expected text or `ref: name`; a rule that contains `: ` needs quotes");
    }
    item.closed(&["ref"])?;
    item.required("ref", |reference| {
        match scope.fragments.find(scope.workflow, &reference.string()?, |fragments| &fragments.rules) {
            Ok(rules) => Some(rules.value.clone()),
            Err((code, why)) => reference.coded_fault(code, why),
        }
    })
}

fn fragments(field: &Field<'_>) -> Option<Fragments> {
    field.closed(&["rules", "checkpoints"])?;
    let rules = |rules: &Field<'_>| match rules.node.kind {
        Kind::List(_) => Some(rules.spanned(rules.list(1, Field::string)?)),
        _ => Some(rules.spanned(vec![rules.string()?])),
    };
    let checkpoint = |fragment: &Field<'_>| {
        fragment.closed(&[&CHECKPOINT_BODY[..], &["condition"]].concat())?;
        let condition = fragment.optional("condition", condition);
        let (span, written) = (fragment.node.span, fragment.node.to_json());
        let body = checkpoint_body(fragment)?;
        let misplaced_keys = fragment.misplaced_keys_of(checkpoint_body);
        Some(CheckpointFragment { span, body, condition, written, misplaced_keys })
    };
    Some(Fragments {
        rules: field.optional("rules", |map| map.entries(rules)).unwrap_or_default(),
        checkpoints: field.optional("checkpoints", |map| map.entries(checkpoint)).unwrap_or_default(),
    })
}

fn variable(field: &Field<'_>) -> Option<Variable> {
    field.members()?;
    let name = field.required("name", |name| match name.string()? {
        text if ["true", "false", "null"].contains(&text.as_str()) => {
            name.fault(format!("a condition reads `{text}` as a value, so it cannot name a variable"))
        }
        text if is_snake_case(&text) => Some(text),
        _ => name.expected("lower-case words joined by `_`, such as `review_passed`"),
    });
    let types = VariableType::ALL.map(|value_type| (value_type.name(), value_type));
    let value_type = field.required("type", |written| written.one_of(&types));
    let schema = field.optional("schema", schema);
    let default = field.get("defaultValue");
    if let (Some(name), Some(schema), Some(default)) = (&name, &schema, &default)
        && let Err(why) = schema.check(name, &default.node.to_json())
    {
        return default.fault(format!("{why} Change the default or the schema"));
    }
    Some(Variable {
        span: field.node.span,
        description: field.optional("description", Field::string),
        default: default.map(|value| value.node.to_json()),
        required: field.optional("required", Field::boolean).unwrap_or(false),
        schema,
        name: name?,
        value_type: value_type?,
    })
}

fn schema(field: &Field<'_>) -> Option<Arc<Schema>> {
    field.members()?;
    match Schema::compile(field.node.to_json()) {
        Ok(schema) => Some(Arc::new(schema)),
        Err(why) => field.fault(why),
    }
}

pub(super) fn is_snake_case(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('_').all(is_word)
}
