//! Sending a context what it asks for, and keeping account of it.

use std::sync::Arc;

use workflow_corpus::{Material, ResourcePart};
use workflow_delivery::{Composer, Cursor, Document, Held, Mark, Pager, Presence, Rules, chars};
use workflow_syntax::ContentHash;

use crate::change::Change;
use crate::refusal::Refusal;
use crate::reply::{Reply, parse_cursor};
use crate::state::{Delivery, Event, Extent, History, Private, Session};

/// The context that a reply is composed for.
pub(crate) struct Reader {
    pub(crate) agent_id: String,
    pub(crate) session: Arc<Session>,
    /// False when its identity is in doubt, or when it says that it has lost what it was sent.
    pub(crate) trusts_ledger: bool,
    cursor: Option<Cursor>,
}

impl Reader {
    pub(crate) fn new(
        session: Arc<Session>,
        agent_id: &str,
        trusts_ledger: bool,
        cursor: Option<&str>,
    ) -> Result<Self, Refusal> {
        let cursor = parse_cursor(cursor)?;
        if cursor.as_ref().is_some_and(|cursor| session.context(agent_id).ledger.has_forgotten_since(cursor.mark)) {
            return Err("This context was reset after the first page. Make the call again without `cursor`.".into());
        }
        Ok(Self { agent_id: agent_id.to_owned(), session, trusts_ledger, cursor })
    }

    /// Events describe a whole reply, so only its first page records them.
    pub(crate) fn is_on_first_page(&self) -> bool {
        self.cursor.is_none()
    }

    fn mark(&self) -> Mark {
        self.cursor.as_ref().map_or_else(|| self.session.context(&self.agent_id).ledger.mark(), |cursor| cursor.mark)
    }

    pub(crate) fn held(&self) -> Held<'_> {
        if self.trusts_ledger { self.session.context(&self.agent_id).ledger.as_of(self.mark()) } else { Held::NOTHING }
    }

    /// The reader's page of a document. What it carries enters the reader's ledger.
    pub(crate) fn send(&self, change: &mut Change<'_>, head: &str, document: &Document) -> Result<Reply, Refusal> {
        let pager = Pager {
            max_bytes: change.env.page_bytes,
            session: change.index,
            reader: &self.agent_id,
            mark: self.mark(),
        };
        let mut page = pager.page(head, document, self.cursor.as_ref())?;
        let mut pieces = std::mem::take(&mut page.pieces);
        pieces.retain(|piece| !self.session.context(&self.agent_id).ledger.holds(*piece));
        if !pieces.is_empty() {
            change.emit(Private::Sent { agent_id: self.agent_id.clone(), pieces });
        }
        change.count();
        Ok(page.into())
    }

    pub(crate) fn emit_on_first_page(
        &self,
        change: &mut Change<'_>,
        events: impl IntoIterator<Item = impl Into<Event>>,
    ) {
        if self.is_on_first_page() {
            for event in events {
                change.emit(event);
            }
        }
    }

    /// Writes one technique or resource, and says what that cost.
    pub(crate) fn deliver<'c>(
        &self,
        composer: &mut Composer<'c>,
        write: impl Fn(&mut Composer<'c>) -> Presence,
    ) -> Delivery {
        let saved_before = composer.saved_chars();
        let (presence, sent) = composer.measure(&write);
        if presence != Presence::New {
            return Delivery::marker(&self.agent_id, composer.full_size(&write));
        }
        let chars = if composer.saved_chars() == saved_before { sent } else { composer.full_size(&write).max(sent) };
        Delivery { agent_id: self.agent_id.clone(), chars, saved_chars: chars - sent, ..Delivery::default() }
    }

    /// Writes the material under a heading, and returns the event that records it.
    pub(crate) fn deliver_material(&self, composer: &mut Composer<'_>, id: &str, material: &Material<'_>) -> History {
        composer.heading(material_heading(id, material), id);
        match material {
            Material::Resource(part) => {
                let delivery = self.deliver(composer, |composer| composer.resource(part));
                History::ResourceFetched(Delivery { resource_id: Some(id.to_owned()), ..delivery })
            }
            Material::Technique(composed) => {
                let delivery = self.deliver(composer, |composer| composer.technique(composed, Rules::Included));
                History::TechniqueFetched(Delivery { technique_id: Some(composed.id.clone()), ..delivery })
            }
        }
    }
}

impl Delivery {
    /// A delivery that only named something of this size.
    pub(crate) fn marker(agent_id: &str, chars: u64) -> Self {
        Self {
            agent_id: agent_id.to_owned(),
            chars,
            saved_chars: chars,
            delivery: Extent::Unchanged,
            ..Self::default()
        }
    }
}

pub(crate) fn material_heading(id: &str, material: &Material<'_>) -> String {
    match material {
        Material::Resource(part) => resource_heading(id) + &resource_identity(part),
        Material::Technique(_) => format!("▼ technique {id}"),
    }
}

pub(crate) fn resource_heading(id: &str) -> String {
    format!("▼ resource_id: {id}")
}

/// What a whole resource's front matter says that its id does not.
fn resource_identity(part: &ResourcePart<'_>) -> String {
    let name =
        part.resource.name.iter().filter(|name| **name != part.resource.stem).map(|name| format!(" · id: {name}"));
    let version = part.resource.version.iter().map(|version| format!(" · version: {version}"));
    name.chain(version).filter(|_| part.section.is_none()).collect()
}

pub(crate) fn step_heading(step_id: &str, technique_id: &str) -> String {
    format!("▼ STEP {step_id} · technique {technique_id}")
}

/// The piece that stands for having told a context that something can be fetched.
pub(crate) fn offer_piece(id: &str) -> ContentHash {
    ContentHash::of(["offer", id])
}

/// The size of a document's text.
pub(crate) fn size(document: &Document) -> u64 {
    chars(&document.text)
}
