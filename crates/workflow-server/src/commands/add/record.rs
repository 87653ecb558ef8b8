//! What was added, and from where. The file is a stored format: add to it, never reshape it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use workflow_syntax::clip;

use super::source::is_plain_path;

pub(super) const FILE: &str = "added.json";
const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    format: u64,
    pub(super) workflows: BTreeMap<String, Added>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Added {
    pub(super) url: String,
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub(super) reference: Option<String>,
    pub(super) commit: String,
    /// The [`fingerprint`] that each had in the source. A file that has another has been edited here.
    pub(super) files: BTreeMap<String, String>,
}

impl Record {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { format: FORMAT, workflows: BTreeMap::new() });
            }
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Self::parse(text.trim_start_matches('\u{feff}')).with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        const ADVICE: &str = "it is not a record of added workflows. Mend it, or move it away";
        let saved: Value = serde_json::from_str(text).context(ADVICE)?;
        let format = saved["format"].as_u64().unwrap_or(FORMAT);
        ensure!(format <= FORMAT, "it has format {format}, and this version reads {FORMAT}. Upgrade workflow-server");
        let record: Self = serde_json::from_value(saved).context(ADVICE)?;
        for path in record.workflows.values().flat_map(|added| added.files.keys()) {
            ensure!(
                is_plain_path(path),
                "it names {:?}, which is no file among the workflows. Remove that",
                clip(path)
            );
        }
        Ok(record)
    }

    pub(super) fn text(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Each source that has given this file, with its fingerprint there.
    pub(super) fn origins_of<'r>(&'r self, path: &'r str) -> impl Iterator<Item = (&'r str, &'r str)> {
        self.workflows.values().filter_map(move |added| Some((added.url.as_str(), added.files.get(path)?.as_str())))
    }
}

/// The same whichever line endings git checks a file out with.
pub(super) fn fingerprint(content: &[u8]) -> String {
    let mut hasher = Sha256::new();
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        match line.strip_suffix(b"\r\n") {
            Some(text) => hasher.update([text, b"\n"].concat()),
            None => hasher.update(line),
        }
    }
    data_encoding::HEXLOWER.encode(&hasher.finalize()[..16])
}

pub(super) fn is_same_repository(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|url| url.trim_start_matches("file://").trim_end_matches('/').trim_end_matches(".git"));
    a.trim_end_matches('/') == b.trim_end_matches('/')
}
