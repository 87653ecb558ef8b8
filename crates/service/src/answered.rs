//! What was before a person when they answered: the question's words, and the documents as they then stood.
//!
//! The run itself records only ids. This is kept beside it, so losing it loses nothing that the run needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use workflow_engine::questions::Question;
use workflow_engine::{Change, History, Session, Timestamp};
use workflow_syntax::ContentHash;

use crate::failure::Failure;
use crate::planning_folder::{PlanningFolder, is_markdown};
use crate::service::Service;

const DOCUMENTS_KEPT: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answered {
    pub serial: u64,
    pub message: String,
    /// Of the option that was chosen.
    pub label: String,
    /// By name, the memo that has each one's text.
    documents: BTreeMap<String, String>,
}

/// Names one answer.
#[derive(Debug, Clone, Copy)]
pub struct AnswerKey<'a> {
    pub session: &'a str,
    pub checkpoint: &'a str,
    pub at: Timestamp,
}

impl AnswerKey<'_> {
    fn memo_name(&self) -> String {
        format!("answer {} {} {}", self.session, self.at.0, ContentHash::of([self.checkpoint]))
    }
}

impl Service {
    /// For each key, in order. `None` for a question that nobody was asked, or that was answered in another journal.
    pub fn answered(&self, keys: &[AnswerKey<'_>]) -> Result<Vec<Option<Answered>>, Failure> {
        let memos = self.runs()?.memos(&keys.iter().map(AnswerKey::memo_name).collect::<Vec<_>>())?;
        Ok(memos.into_iter().map(|memo| serde_json::from_str(&memo?).ok()).collect())
    }

    /// A document's text at the time of an answer, if it was kept.
    pub fn document_as_answered(&self, answered: &Answered, name: &str) -> Result<Option<String>, Failure> {
        let Some(memo) = answered.documents.get(name) else { return Ok(None) };
        Ok(self.runs()?.memos(std::slice::from_ref(memo))?.pop().flatten())
    }

    pub(crate) fn keep_answered(&self, index: &str, memos: &[(String, String)]) {
        if !memos.is_empty()
            && let Err(error) = self.runs().and_then(|runs| runs.keep_memos(memos))
        {
            tracing::warn!(run = index, %error, "could not keep the question and documents of an answer");
        }
    }
}

/// What there is to keep, if a call has answered the question that was open `before` it.
pub(crate) fn memos_of_answer(before: &Session, change: &Change<'_>) -> Option<Vec<(String, String)>> {
    let open = before.open_checkpoint()?;
    let response = change.draft.records().iter().find_map(|record| match record.history()? {
        History::CheckpointResponse(response) if record.checkpoint.as_ref() == Some(&open.checkpoint_id) => {
            Some(response)
        }
        _ => None,
    })?;
    let folder = PlanningFolder::of(change.run())?;
    let question = Question::of(before, change.workflow().ok()?).ok()??;
    let label = question.option(&response.option_id).ok()?.label.clone();

    let others = folder.documents().into_iter().map(|document| document.name).filter(|name| is_markdown(name));
    let (mut memos, mut documents) = (Vec::new(), BTreeMap::new());
    for name in question.document.into_iter().chain(others).take(DOCUMENTS_KEPT) {
        let Ok(text) = folder.read(&name) else { continue };
        let memo = format!("document {}", ContentHash::of([text.as_str()]));
        if documents.insert(name, memo.clone()).is_none() {
            memos.push((memo, text));
        }
    }
    let key = AnswerKey { session: &before.index, checkpoint: &open.checkpoint_id, at: change.now() };
    let answered = Answered { serial: question.serial, message: question.message, label, documents };
    memos.push((key.memo_name(), serde_json::to_string(&answered).ok()?));
    Some(memos)
}
