use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::{Outcome, print_json, scaffold};
use crate::options::Options;
use crate::schemas::SCHEMAS;

const TEMPLATE: [(&str, &str); 6] = [
    ("workflow.yaml", include_str!("../../template/workflow.yaml")),
    ("activities/01-plan.yaml", include_str!("../../template/activities/01-plan.yaml")),
    ("activities/02-carry-out.yaml", include_str!("../../template/activities/02-carry-out.yaml")),
    ("techniques/write-plan.md", include_str!("../../template/techniques/write-plan.md")),
    ("techniques/follow-plan.md", include_str!("../../template/techniques/follow-plan.md")),
    ("resources/plan.md", include_str!("../../template/resources/plan.md")),
];

/// Create a workflow in the long format, as a folder of files
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server init release
  workflow-server init release --workflow-dir ../team-workflows")]
pub(crate) struct Init {
    /// Lower-case letters, digits and hyphens, starting with a letter
    name: String,
    /// List the files as JSON
    #[arg(long)]
    json: bool,
}

impl Init {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let name = &self.name;
        let corpus = options.definitions().folder;
        scaffold::check_name(&corpus, name)?;
        let folder = corpus.join(name);
        let files = create(&corpus, name).with_context(|| format!("cannot create {}", folder.display()))?;
        if self.json {
            print_json(out, &json!({ "workflow": name, "folder": folder, "files": files }))?;
            return Ok(Outcome::Success);
        }
        writeln!(out, "Created {}:", folder.display())?;
        for file in &files {
            writeln!(out, "  {}", file.display())?;
        }
        scaffold::write_next_steps(name, options, out)?;
        Ok(Outcome::Success)
    }
}

/// Returns the paths within the workflow's folder.
fn create(corpus: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let template = TEMPLATE.map(|(path, text)| (PathBuf::from(path), text.replace("WORKFLOW_NAME", name)));
    let schemas = SCHEMAS.iter().filter(|(id, _)| ["workflow", "activity"].contains(id));
    let schemas = schemas.map(|(id, text)| (PathBuf::from(format!(".schemas/{id}.schema.json")), (*text).to_owned()));
    let files: Vec<_> = template.into_iter().chain(schemas).collect();
    let placed: Vec<_> = files.iter().map(|(path, text)| (Path::new(name).join(path), text.clone())).collect();
    scaffold::create(corpus, &placed)?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
