//! Compiles a folder's worth of definitions into one immutable, resolved snapshot.
//!
//! Invariants: nothing here reads a file; callers pass [`Sources`]. Compiling never fails: a broken file leaves a
//! diagnostic where its definition would be, and hurts only what uses it. Every lookup is a key into the snapshot,
//! so no id can reach outside it. Each part is compiled when it is first wanted, to the same result in any order.

mod activity;
mod activity_text;
mod bundle;
mod command;
mod compile;
mod compose;
mod data_flow;
pub mod fault;
mod lazy;
mod lower;
mod material;
mod profile;
mod provenance;
mod resource;
mod schema;
mod sources;
mod step;
mod technique;
mod unsent;
mod uses;
mod workflow;

use std::collections::BTreeMap;
use std::sync::Arc;

use workflow_syntax::{ContentHash, Diagnostic, Span, clip, did_you_mean};

pub use activity::*;
pub use bundle::{Artifact, Bundle};
pub use command::{Command, CommandSource, OnFail, Purpose};
pub use compose::{Composed, Library, Owned};
pub use data_flow::{DataFlow, Producer, ProducerKind, is_path, over_path};
pub use lazy::{Lazy, LazyMap};
pub use lower::IgnoredKey;
pub use material::{Link, Material};
pub use profile::{Profile, StandIn};
pub use provenance::{Provenance, RUNTIME_NAMES};
pub use resource::{Resource, ResourcePart, Section, Segment};
pub use schema::Schema;
pub use sources::{BUILT_IN_FOLDER, Sources, TESTS_FOLDER, has_scenario_extension, join_path, top_name};
pub use step::*;
pub use technique::{Entry, ProtocolBlock, Rule, Technique};
pub use unsent::{Unsent, UnsentCause};
pub use uses::Uses;
pub use workflow::*;

/// The workflow that every other one falls back on.
pub const META: &str = "meta";

/// The variable that holds the user's request in a short workflow.
pub const REQUEST: &str = "request";

/// A value and where it was written.
#[derive(Debug, Clone, PartialEq)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// A definition, or every reason why it did not load.
pub type Loaded<T> = Result<T, Vec<Diagnostic>>;

#[derive(Debug)]
pub struct Corpus {
    pub sources: Sources,
    /// Changes whenever any file does.
    pub hash: ContentHash,
    /// By the name of the folder or loose file, `meta` included.
    pub workflows: Arc<LazyMap<Loaded<Workflow>>>,
    /// Every activity file, by path, whether or not a workflow uses it.
    pub activity_files: Lazy<BTreeMap<String, Loaded<Arc<Activity>>>>,
    pub library: Arc<Library>,
    pub profile: Profile,
    /// By path.
    pub resources: LazyMap<Resource>,
    compiler: Arc<compile::Compiler>,
}

/// A workflow as lists show it.
pub struct Listed<'c> {
    pub name: &'c str,
    pub summary: Summary,
    pub description: Option<&'c str>,
}

impl Corpus {
    pub fn compile(sources: Sources) -> Self {
        compile::compile(sources)
    }

    /// Every workflow but `meta`, in name order. A long one is here even if its activities do not load.
    pub fn listing(&self) -> impl Iterator<Item = Result<Listed<'_>, Diagnostic>> {
        self.workflows.keys().filter(|name| *name != META).filter_map(|name| {
            let whole = || {
                let workflow = self.workflows.get(name)?.as_ref().map_err(|faults| faults[0].clone());
                Some(workflow.map(|workflow| (workflow.summary.clone(), workflow.description.as_deref())))
            };
            let listed = self.compiler.long_summary(name).or_else(whole)?;
            Some(listed.map(|(summary, description)| Listed { name, summary, description }))
        })
    }

    /// The workflow, or a message that says why there is none.
    pub fn workflow(&self, name: &str) -> Result<&Workflow, String> {
        match self.workflows.get(name) {
            Some(Ok(workflow)) => Ok(workflow),
            Some(Err(faults)) => {
                Err(format!("Workflow `{name}` does not load. Mend it and call again:\n{}", list(faults)))
            }
            None => {
                let close = did_you_mean(name, self.workflows.keys());
                let names: Vec<_> = self.workflows.keys().take(40).map(String::as_str).collect();
                let hint = match (close.is_empty(), names.is_empty()) {
                    (false, _) => close,
                    (true, false) => format!(" Available: {}.", names.join(", ")),
                    (true, true) => " The corpus has none; check --workflow-dir.".to_owned(),
                };
                Err(format!("Workflow `{}` not found.{hint}", clip(name)))
            }
        }
    }
}

/// The first faults, one a line.
fn list(faults: &[Diagnostic]) -> String {
    const SHOWN: usize = 20;
    let mut lines: Vec<_> = faults.iter().take(SHOWN).map(Diagnostic::to_string).collect();
    if faults.len() > SHOWN {
        lines.push(format!("and {} more; `workflow-server check` lists them all", faults.len() - SHOWN));
    }
    lines.join("\n")
}
