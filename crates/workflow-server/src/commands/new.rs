use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use workflow_corpus::{TESTS_FOLDER, Workflow, top_name};
use workflow_service::definitions::Location;
use workflow_syntax::{SourceFile, yaml};

use super::served::Served;
use super::{Outcome, print_json, scaffold};
use crate::options::Options;
use crate::schemas;

const TEMPLATE: &str = include_str!("../../template/short.yaml");
const SCHEMA_PATH: &str = ".schemas/short.schema.json";
const SCHEMA_COMMENT: &str = "# yaml-language-server: $schema=";

/// Create a workflow, as one short file
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server new upgrade
  workflow-server new our-review --from code-review")]
pub(crate) struct New {
    /// Lower-case letters, digits and hyphens, starting with a letter
    name: String,
    /// Start from a copy of this workflow, built in or your own
    #[arg(long, value_name = "WORKFLOW")]
    from: Option<String>,
    /// List the files as JSON
    #[arg(long)]
    json: bool,
}

/// Paths within the workflows folder, each with its text.
type Files = Vec<(PathBuf, String)>;

impl New {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let (name, location) = (&self.name, options.definitions());
        let corpus = &location.folder;
        scaffold::check_name(corpus, name)?;
        let files = match &self.from {
            Some(original) => copy(&location, original, name)?,
            None => {
                let (path, title) = (format!("{name}.yaml"), json!(name.replace('-', " ")).to_string());
                let text = with_schema(&path, &TEMPLATE.replace("WORKFLOW_NAME", &title));
                vec![(path.into(), text)]
            }
        };
        let cannot_write = || format!("cannot write in {}", corpus.display());
        if files.iter().any(|(_, text)| text.contains(SCHEMA_PATH)) {
            write_schema(&corpus.join(SCHEMA_PATH)).with_context(cannot_write)?;
        }
        scaffold::create(corpus, &files).with_context(cannot_write)?;

        let paths: Vec<_> = files.iter().map(|(path, _)| corpus.join(path)).collect();
        if self.json {
            print_json(out, &json!({ "workflow": name, "files": paths }))?;
            return Ok(Outcome::Success);
        }
        for path in paths {
            writeln!(out, "Created {}", path.display())?;
        }
        scaffold::write_next_steps(name, options, out)?;
        Ok(Outcome::Success)
    }
}

/// One copy serves every short workflow of the project. An older release's is brought up to date.
fn write_schema(path: &Path) -> std::io::Result<()> {
    if fs::read_to_string(path).is_ok_and(|text| text == schemas::SHORT) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, schemas::SHORT)
}

fn with_schema(path: &str, text: &str) -> String {
    let rest = text.split_once('\n').filter(|_| text.starts_with(SCHEMA_COMMENT)).map_or(text, |(_, rest)| rest);
    format!("{SCHEMA_COMMENT}{}{SCHEMA_PATH}\n{rest}", "../".repeat(path.matches('/').count()))
}

/// The workflow's file, the definitions in its folder and its scenarios, under the new name.
fn copy(location: &Location, original: &str, name: &str) -> Result<Files> {
    let served = Served::at(Location { serves_built_in: true, ..location.clone() });
    let corpus = &served.corpus;
    let workflow = corpus.workflow(original).map_err(|message| anyhow!(message))?;
    let own = corpus.sources.files().filter(|file| top_name(&file.path) == Some(&workflow.name));
    let own = own.filter(|file| !corpus.sources.is_scenario(&file.path));
    let copies = own.map(|file| {
        let path = format!("{name}{}", &file.path[workflow.name.len()..]);
        let text = match file.path == workflow.file.path {
            true if workflow.is_short() => with_schema(&path, &file.text),
            true => renamed(workflow, name),
            false => file.text.to_string(),
        };
        (path.into(), text)
    });
    let cases = served.cases_for(std::slice::from_ref(&workflow.name));
    let scenarios = cases.iter().filter_map(|case| {
        let rest = case.path.split('/').skip_while(|part| [TESTS_FOLDER, original].contains(part));
        let path = [TESTS_FOLDER, name].into_iter().chain(rest).collect::<PathBuf>();
        Some((path, retargeted(case.file.as_ref().ok()?, name)))
            .filter(|(path, _)| !location.folder.join(path).exists())
    });
    Ok(copies.chain(scenarios).collect())
}

/// A scenario may name its workflow.
fn retargeted(scenario: &SourceFile, name: &str) -> String {
    let mut text = scenario.text.clone();
    if let Some(span) = yaml::parse(scenario).ok().and_then(|tree| Some(tree.get("workflow")?.span)) {
        text.replace_range(span.range(), &json!(name).to_string());
    }
    text
}

/// A long workflow names itself, and its copy has no successor.
fn renamed(workflow: &Workflow, name: &str) -> String {
    let mut text = workflow.file.text.to_string();
    for member in workflow.tree.members().iter().rev() {
        let (key, value) = (member.key_span.range(), member.value.span.range());
        match member.key.as_str() {
            "id" => text.replace_range(value, &json!(name).to_string()),
            "supersededBy" if text[value.end..].starts_with('\n') => text.replace_range(key.start..=value.end, ""),
            _ => {}
        }
    }
    text
}
