//! Tells a client when the prompts that it has listed are out of date.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::SetOnce;
use workflow_service::{Failure, Service};

use crate::blocking::blocking;
use crate::catalog;
use crate::clients::Client;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// The list that one connection was last given.
#[derive(Default)]
pub(super) struct PromptWatch {
    listed: Mutex<Option<(Client, Value)>>,
    is_closed: SetOnce<()>,
}

pub(super) async fn current_prompts(service: &Arc<Service>, client: Client) -> Result<Value, Failure> {
    blocking(service, move |service| Ok(catalog::prompts(&service.current_corpus(), client))).await
}

impl PromptWatch {
    pub(super) fn note_listed(&self, client: Client, prompts: &Value) {
        *self.listed() = Some((client, prompts.clone()));
    }

    /// Returns once for each list that has been given and has changed since.
    pub(super) async fn changed(&self, service: &Arc<Service>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let listed_by = self.listed().as_ref().map(|(client, _)| *client);
            if let Some(client) = listed_by
                && let Ok(now) = current_prompts(service, client).await
                && self.listed().take_if(|(_, listed)| *listed != now).is_some()
            {
                return;
            }
        }
    }

    /// A subscription is a call under way, which the server would wait for before it exits.
    pub(super) fn close(&self) {
        let _was_closed = self.is_closed.set(());
    }

    pub(super) async fn closed(&self) {
        self.is_closed.wait().await;
    }

    fn listed(&self) -> MutexGuard<'_, Option<(Client, Value)>> {
        self.listed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
