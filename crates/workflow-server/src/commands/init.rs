use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use workflow_corpus::META;
use workflow_syntax::clip;

use super::{Outcome, print_json};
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
const MAX_NAME: usize = 64;

/// Create a small working workflow to build on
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
        check_name(name)?;
        let corpus = options.definitions().folder;
        for taken in ["", ".yaml", ".yml"].map(|ending| corpus.join(format!("{name}{ending}"))) {
            ensure!(taken.symlink_metadata().is_err(), "{} already exists. Choose another name", taken.display());
        }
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
        writeln!(out, "\nNext:")?;
        let flags = options.to_arguments()?;
        for (purpose, command) in [
            ("Find mistakes", "check"),
            ("Walk it with no model", &format!("simulate {name}")),
            ("Give it to your agent", "connect claude-code"),
        ] {
            let line = shlex::try_join(command.split(' ').chain(flags.iter().map(String::as_str)))?;
            writeln!(out, "  {purpose:<22} workflow-server {line}")?;
        }
        Ok(Outcome::Success)
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !(name.len() <= MAX_NAME && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('-').all(is_word)) {
        bail!(
            "`{}` cannot name a workflow. Use up to {MAX_NAME} lower-case letters, digits and single hyphens, \
             starting with a letter, as in `release-notes`",
            clip(name)
        );
    }
    ensure!(name != META, "`{META}` holds what all workflows share. Choose another name");
    Ok(())
}

/// Builds the folder under a hidden name, so that a running server or a failure never meets half a workflow.
fn create(corpus: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let template = TEMPLATE.map(|(path, text)| (PathBuf::from(path), text.replace("WORKFLOW_NAME", name)));
    let schemas = SCHEMAS.iter().filter(|(id, _)| ["workflow", "activity"].contains(id));
    let schemas = schemas.map(|(id, text)| (PathBuf::from(format!(".schemas/{id}.schema.json")), (*text).to_owned()));
    fs::create_dir_all(corpus)?;
    let staging = tempfile::tempdir_in(corpus)?;
    let draft = staging.path().join(name);
    let mut written = Vec::new();
    for (path, text) in template.into_iter().chain(schemas) {
        fs::create_dir_all(draft.join(path.parent().unwrap_or(&path)))?;
        fs::write(draft.join(&path), text)?;
        written.push(path);
    }
    fs::rename(draft, corpus.join(name))?;
    Ok(written)
}
