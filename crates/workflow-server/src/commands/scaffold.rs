//! What `new` and `init` share: a free name, files that appear all at once, and what to try next.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use workflow_corpus::{META, TESTS_FOLDER};
use workflow_syntax::clip;

use super::install::{File, install};
use crate::options::Options;

const MAX_NAME: usize = 64;

pub(super) fn check_name(corpus: &Path, name: &str) -> Result<()> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !(name.len() <= MAX_NAME && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('-').all(is_word)) {
        bail!(
            "`{}` cannot name a workflow. Use up to {MAX_NAME} lower-case letters, digits and single hyphens, \
             starting with a letter, as in `release-notes`",
            clip(name)
        );
    }
    ensure!(name != META, "`{META}` holds what all workflows share. Choose another name");
    ensure!(name != TESTS_FOLDER, "`{TESTS_FOLDER}` holds the workflows' scenarios. Choose another name");
    for taken in ["", ".yaml", ".yml"].map(|ending| corpus.join(format!("{name}{ending}"))) {
        ensure!(taken.symlink_metadata().is_err(), "{} already exists. Choose another name", taken.display());
    }
    Ok(())
}

/// The workflow's own file comes last, so that a running server never meets half a workflow.
pub(super) fn create(corpus: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    let file = |text: &String| File { content: text.clone().into_bytes(), is_executable: false };
    let mut files: Vec<_> = files.iter().map(|(path, text)| (path.to_string_lossy(), file(text))).collect();
    files.sort_by_key(|(path, _)| !path.contains('/') || path.contains("/workflow.y"));
    Ok(install(corpus, &Vec::from_iter(files.iter().map(|(path, file)| (&**path, Some(file)))))?)
}

pub(super) fn write_next_steps(name: &str, options: &Options, out: &mut dyn Write) -> Result<()> {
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
    Ok(())
}
