use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use workflow_insight::graph;

use super::Outcome;
use crate::options::Options;
use crate::terminal::printable;

/// Draw a workflow, with its questions, loops, commands and conditions
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server graph implement --output implement.svg
  workflow-server graph implement --format mermaid")]
pub(crate) struct Graph {
    /// The workflow's name
    workflow: String,
    /// [default: mermaid for an output file that ends in .mmd, text for a terminal, else svg]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Give the nodes and edges as JSON, and no picture
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Svg,
    Mermaid,
    Text,
}

impl Graph {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let corpus = options.definitions().compile();
        let workflow = corpus.workflow(&self.workflow).map_err(|message| anyhow!(message))?;
        for error in &workflow.activity_errors {
            eprintln!("warning: activity `{}` does not load:\n{}", error.activity_id, error.message());
        }
        let graph = graph::Graph::of(workflow);
        let is_mmd = self.output.as_ref().and_then(|path| path.extension()).is_some_and(|ending| ending == "mmd");
        let usual = match &self.output {
            Some(_) if is_mmd => Format::Mermaid,
            None if std::io::stdout().is_terminal() => Format::Text,
            _ => Format::Svg,
        };
        let text = match self.format.unwrap_or(usual) {
            _ if self.json => serde_json::to_string_pretty(&graph)? + "\n",
            Format::Svg => graph.svg_document(),
            Format::Mermaid => graph.mermaid(),
            Format::Text if self.format.is_some() => printable(&graph.plain()) + "\n",
            Format::Text => printable(&graph.plain()) + "\n\nFor a picture, add --output FILE.svg.\n",
        };
        match &self.output {
            Some(path) => std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?,
            None => out.write_all(text.as_bytes())?,
        }
        Ok(Outcome::Success)
    }
}
