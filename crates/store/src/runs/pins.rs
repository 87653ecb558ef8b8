//! The definitions that guided runs started with, stored by content so that an edit adds only the files it changed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use workflow_corpus::Sources;
use workflow_syntax::{ContentHash, SourceFile, clip};

use super::{Runs, StoreError};

/// The version of [`Manifest`]. It does not follow that of entries.
const MANIFEST_FORMAT: u32 = 1;

/// Stored under the corpus's hash.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Each path, with its file's hash or the reason why it could not be read.
    files: Vec<(String, Result<String, String>)>,
}

impl Runs {
    /// Stores them if they are missing. Until a run names them, [`Runs::prune`] may remove them, and it gives up only
    /// if a session or a text has been added meanwhile. So pin both before and after a new session is committed.
    pub fn pin(&self, hash: ContentHash, sources: &Sources) -> Result<(), StoreError> {
        let name = hash.to_string();
        if self.journal.texts(&[&name])?.iter().all(Option::is_none) {
            let files = sources.iter().map(|(path, file)| {
                (
                    path.to_owned(),
                    file.as_ref().map(|file| file.hash.to_string()).map_err(|fault| fault.message.clone()),
                )
            });
            let manifest = serde_json::json!(Manifest { format: MANIFEST_FORMAT, files: files.collect() }).to_string();
            let hashed: Vec<_> = sources.files().map(|file| (file.hash.to_string(), file.text.as_str())).collect();
            let texts =
                hashed.iter().map(|(hash, text)| (hash.as_str(), *text)).chain([(name.as_str(), manifest.as_str())]);
            self.journal.put_texts(&texts.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// For a session that exists already. Its memo keeps them from being pruned before the session names them.
    pub fn pin_for(&self, index: &str, hash: ContentHash, sources: &Sources) -> Result<(), StoreError> {
        self.keep_memos(&[(format!("definitions {index} {hash}"), hash.to_string())])?;
        self.pin(hash, sources)
    }

    /// `None` if this journal never had them, as for a run that came in through its folder.
    pub fn pinned_sources(&self, hash: ContentHash) -> Result<Option<Sources>, StoreError> {
        let Some(text) = self.journal.texts(&[&hash.to_string()])?.pop().flatten() else { return Ok(None) };
        let tampered = || StoreError::Tampered {
            run: format!("definitions {hash}"),
            fault: "its files do not match their hash".to_owned(),
        };
        let manifest: serde_json::Value = serde_json::from_str(&text).map_err(|_| tampered())?;
        let found = manifest["format"].as_u64().ok_or_else(tampered)?;
        if found > MANIFEST_FORMAT.into() {
            return Err(StoreError::Newer {
                run: format!("definitions {hash}"),
                found: found as u32,
                known: MANIFEST_FORMAT,
            });
        }
        let manifest = Manifest::deserialize(manifest).map_err(|error| StoreError::NewerContent {
            what: format!("the manifest of definitions {hash}"),
            reason: clip(&error.to_string()).into_owned(),
        })?;
        let hashes: Vec<_> = manifest.files.iter().filter_map(|(_, file)| file.as_deref().ok()).collect();
        let mut texts = self.journal.texts(&hashes)?.into_iter();
        let mut sources = Sources::default();
        for (path, file) in &manifest.files {
            match file {
                Ok(_) => sources.insert(Arc::new(SourceFile::new(path, &texts.next().flatten().ok_or_else(tampered)?))),
                Err(reason) => sources.insert_unreadable(path, reason),
            }
        }
        if sources.hash() == hash { Ok(Some(sources)) } else { Err(tampered()) }
    }
}
