//! `--notify`, for the commands that keep running.

use std::sync::Arc;

use workflow_service::{Notifier, Service};

use crate::environment::setting;

#[derive(Debug, clap::Args)]
pub(crate) struct Notify {
    /// Run this with `sh -c` when a question opens. It gets the question as JSON on standard input [env: WORKFLOW_NOTIFY]
    #[arg(long, value_name = "COMMAND")]
    notify: Vec<String>,
}

impl Notify {
    /// It watches for as long as the value is kept.
    #[must_use]
    pub(crate) fn start(&self, service: &Arc<Service>) -> Option<Notifier> {
        setting(&self.notify, &["WORKFLOW_NOTIFY"]).map(|command| Notifier::start(service.clone(), command))
    }
}
