//! Sessions as lists show them: what is stored for that at each commit, and how a person finds them.

use std::collections::HashMap;

use serde::Serialize;
use workflow_engine::{Run, Session, Status, Timestamp};
use workflow_syntax::clip;

use super::{Runs, StoreError};
use crate::journal::{Filter, Hit, Listing, words_of};

const FORMAT: u32 = 2;

#[derive(Debug)]
pub struct Found {
    pub rows: Vec<Row>,
    /// Whether the filter's limit left any out.
    pub has_more: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub listing: Listing,
    /// A session under it that has a question open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_in: Option<String>,
}

impl Runs {
    /// Like [`Runs::list`], but a session whose child has a question open is known to be waiting too.
    pub fn find(&self, filter: &Filter) -> Result<Found, StoreError> {
        let (limit, mut waiting_in) = (filter.limit.unwrap_or(u64::MAX), self.waiting_in_children()?);
        let one_more = Filter { limit: Some(limit.saturating_add(1)), ..filter.clone() };
        let mut listings = self.list(&one_more)?;
        if filter.only_waiting && !waiting_in.is_empty() {
            let above =
                self.list(&Filter { only_waiting: false, indexes: waiting_in.keys().cloned().collect(), ..one_more })?;
            listings.extend(above.into_iter().filter(|listing| listing.waiting.is_none()));
        }
        let has_more = listings.len() as u64 > limit;
        listings.truncate(limit as usize);

        let row = |listing: Listing| Row {
            waiting_in: waiting_in.remove(&listing.index),
            listing: Listing { format: None, words: String::new(), ..self.upgraded(listing) },
        };
        Ok(Found { rows: listings.into_iter().map(row).collect(), has_more })
    }

    /// Each running session that has one under it with a question open, and that one.
    fn waiting_in_children(&self) -> Result<HashMap<String, String>, StoreError> {
        let mut waiting_in = HashMap::new();
        for child in self.list(&Filter { only_waiting: true, only_children: true, ..Filter::default() })? {
            // One damaged run must not hide the others. Its own page says what is wrong.
            let Ok(run) = self.view(&child.index) else { continue };
            let ancestors = run.session(&child.index).into_iter().flat_map(|session| run.ancestors(session));
            for above in ancestors.filter(|above| above.header.status == Status::Running) {
                waiting_in.entry(above.index.clone()).or_insert(child.index.clone());
            }
        }
        Ok(waiting_in)
    }

    /// What the first format lacks is read from the run. The next commit stores it.
    fn upgraded(&self, stored: Listing) -> Listing {
        let run = stored.format.is_none().then(|| self.view(&stored.index).ok()).flatten();
        let fresh = run.and_then(|run| Some(listing(&run, run.session(&stored.index)?, self.clock.now())));
        match fresh {
            Some(fresh) => Listing { updated_at: stored.updated_at, ..fresh },
            None => stored,
        }
    }

    /// In the order of a list. One pass over the sessions so gives both a search's counts and any of its pages.
    pub fn hits(&self, filter: &Filter) -> Result<Vec<Hit>, StoreError> {
        let (mut hits, waiting_in) = (self.journal.hits(self.folders.scope(), filter)?, self.waiting_in_children()?);
        for hit in &mut hits {
            hit.is_waiting |= waiting_in.contains_key(&hit.index);
        }
        hits.sort_by(|a, b| (b.is_waiting, b.updated_at, &a.index).cmp(&(a.is_waiting, a.updated_at, &b.index)));
        Ok(hits)
    }
}

pub(super) fn listing(run: &Run, session: &Session, now: Timestamp) -> Listing {
    let header = &session.header;
    let request = session.variables.get("user_request").and_then(|request| request.as_str()).unwrap_or_default();
    let title = if request.is_empty() { &run.slug } else { request };
    Listing {
        index: session.index.clone(),
        run: run.root().to_owned(),
        parent: session.parent.clone(),
        workflow: header.workflow_id.clone(),
        status: header.status.name().to_owned(),
        activity: header.current_activity.clone(),
        waiting: session.open_checkpoint().map(|open| open.checkpoint_id.clone()),
        guided: session.guided.is_some(),
        slug: run.slug.clone(),
        request: clip(request).into_owned(),
        commit: session.guided.as_ref().and_then(|machine| machine.footing.as_ref()?.began.commit.clone()),
        checkout: session.guided.as_ref().and_then(|machine| machine.checkout()).map(str::to_owned),
        started_at: header.started_at.0,
        // An imported session was last touched when it says, not when it was found.
        updated_at: if header.ts == now.seconds() { now.0 } else { header.ts.saturating_mul(1000) },
        format: Some(FORMAT),
        serial: session.open_serial(),
        awaits_agent: run.awaits_agent(session),
        driven_until: session.driven_until().map(|until| until.0),
        cancelled: session.is_cancelled(),
        words: Vec::from_iter(words_of(&format!("{} {} {title}", session.index, header.workflow_id))).join(" "),
    }
}
