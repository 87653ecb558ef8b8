//! Logs go to standard error: JSON lines while serving, and only warnings, in plain text, for a command.

use tracing_subscriber::EnvFilter;

pub(crate) fn start(is_serving: bool) {
    let default = if is_serving { "warn,workflow_server=info" } else { "warn" };
    let filter = EnvFilter::try_from_env("WORKFLOW_SERVER_LOG").unwrap_or_else(|_| default.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if is_serving {
        logs.json().flatten_event(true).with_span_list(false).init();
    } else {
        logs.without_time().with_target(false).init();
    }
}
