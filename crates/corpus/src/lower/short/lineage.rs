//! Follows `extends` from a workflow's file to the one that extends nothing.

use std::sync::Arc;

use workflow_syntax::yaml::{self, Node};
use workflow_syntax::{Diagnostic, SourceFile, clip, did_you_mean};

use super::is_short;
use crate::{BUILT_IN_FOLDER, Loaded, Sources};

const MAX_LAYERS: usize = 16;

pub(super) struct Layer {
    pub(super) name: String,
    pub(super) file: Arc<SourceFile>,
    pub(super) tree: Node,
}

/// The base first, and the workflow's own file last.
pub(super) fn layers(sources: &Sources, name: &str, file: &Arc<SourceFile>, tree: Node) -> Loaded<Vec<Layer>> {
    let mut layers = vec![Layer { name: name.to_owned(), file: file.clone(), tree }];
    while let Some(base) = base_of(sources, &layers).map_err(|fault| vec![fault])? {
        layers.push(base);
    }
    layers.reverse();
    Ok(layers)
}

/// What the last of these layers extends.
fn base_of(sources: &Sources, layers: &[Layer]) -> Result<Option<Layer>, Diagnostic> {
    let Some(last) = layers.last() else { return Ok(None) };
    let Some(written) = last.tree.get("extends") else { return Ok(None) };
    let fault = |why: String| last.file.diagnostic(written.span, format!("extends: {why}"));
    let name = written.as_str().ok_or_else(|| fault("expected the name of one workflow".to_owned()))?;
    let own = sources.workflow_file(name).filter(|_| name != last.name && !name.contains('/'));
    let Some(file) = own.or_else(|| sources.workflow_file(&format!("{BUILT_IN_FOLDER}/{name}"))) else {
        if name == last.name {
            return Err(fault(format!(
                "`{name}` cannot extend itself, which would be a cycle. Only a built-in workflow can be extended under its \
                 own name, so rename this file, or name another workflow"
            )));
        }
        let others = sources.top_names().into_iter().filter(|other| sources.workflow_file(other).is_some());
        let hint = did_you_mean(name, others.filter(|other| *other != last.name));
        return Err(fault(format!("there is no workflow `{}`.{hint}", clip(name))));
    };
    let file = file.clone()?;
    if let Some(first) = layers.iter().position(|layer| layer.file.path == file.path) {
        let names: Vec<_> = layers[first..].iter().map(|layer| layer.name.as_str()).chain([name]).collect();
        return Err(fault(format!("this makes a cycle ({}); remove one `extends`", names.join(" → "))));
    }
    if layers.len() == MAX_LAYERS {
        return Err(fault(format!("at most {MAX_LAYERS} workflows can build on one another")));
    }
    let tree = yaml::parse(&file)?;
    if !is_short(sources, name, &tree) {
        return Err(fault(format!("`{name}` is in the long format, and only a short workflow can be extended")));
    }
    Ok(Some(Layer { name: name.to_owned(), file, tree }))
}
