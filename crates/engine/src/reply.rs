use serde_json::{Map, Value};
use workflow_delivery::{Cursor, Document, Mark, Page, Pager};

use crate::json::present;
use crate::questions::Question;
use crate::refusal::Refusal;

/// One page of an answer.
#[derive(Debug, Default)]
pub struct Reply {
    /// The whole answer as far as a model is concerned. Joined by newlines, the blocks are the page.
    pub blocks: Vec<String>,
    /// Mirrors the text for programs.
    pub meta: Map<String, Value>,
    /// A question to put to the user before this reply is sent. Should they answer, the reply is out of date.
    pub form: Option<Question>,
    /// The session whose job the caller is to wait for, before asking for its turn again.
    pub awaits_job_of: Option<String>,
    /// The session whose jobs are to be started, though the caller does not wait for them.
    pub starts_jobs_of: Option<String>,
}

impl Reply {
    /// A page of a text that holds no instructions, and so has nothing to do with any ledger.
    pub fn plain(text: String, page_bytes: usize, cursor: Option<&str>) -> Result<Self, Refusal> {
        let pager = Pager { max_bytes: page_bytes, session: "", reader: "", mark: Mark::default() };
        Ok(pager.page("", &Document::from(text), parse_cursor(cursor)?.as_ref())?.into())
    }

    pub fn json(value: &Value, page_bytes: usize, cursor: Option<&str>) -> Result<Self, Refusal> {
        Self::plain(format!("{value:#}"), page_bytes, cursor)
    }

    pub fn text(&self) -> String {
        self.blocks.join("\n")
    }

    pub fn with(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.meta.insert(key.to_owned(), serde_json::json!(value));
        self
    }

    /// Adds the key unless its value is null or an empty list or map.
    pub(crate) fn with_any(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.meta.extend(present(key, value));
        self
    }
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self { blocks: page.blocks, ..Self::default() }.with_any("next_cursor", page.next_cursor)
    }
}

pub(crate) fn parse_cursor(cursor: Option<&str>) -> Result<Option<Cursor>, Refusal> {
    Ok(cursor.filter(|cursor| !cursor.is_empty()).map(str::parse).transpose()?)
}
