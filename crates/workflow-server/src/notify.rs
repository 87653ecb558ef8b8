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
    pub(crate) fn flag_given(&self) -> Vec<String> {
        self.notify.iter().take(1).flat_map(|command| ["--notify".to_owned(), command.clone()]).collect()
    }

    /// It watches for as long as the value is kept.
    #[must_use]
    pub(crate) fn start(&self, service: &Arc<Service>) -> Option<Notifier> {
        self.command().map(|command| Notifier::start(service.clone(), command, None))
    }

    /// The same for one run.
    #[must_use]
    pub(crate) fn start_for(&self, service: &Arc<Service>, run: &str) -> Option<Notifier> {
        self.command().map(|command| Notifier::start(service.clone(), command, Some(run.to_owned())))
    }

    fn command(&self) -> Option<String> {
        setting(&self.notify, &["WORKFLOW_NOTIFY"])
    }
}
