//! Logs go to standard error: JSON lines while serving, and only warnings, in plain text, for a command.

use tracing_subscriber::EnvFilter;

pub(crate) fn start(is_serving: bool) {
    let default = if is_serving { "warn,workflow_server=info" } else { "warn" };
    // The program's name stands for all its crates. A target is matched by how it starts.
    let parse = |filter: &str| EnvFilter::try_new(filter.replace("workflow_server=", "workflow_=")).ok();
    let chosen = std::env::var("WORKFLOW_SERVER_LOG").ok().and_then(|filter| parse(&filter));
    let filter = chosen.or_else(|| parse(default)).unwrap_or_default();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if is_serving {
        logs.json().flatten_event(true).with_span_list(false).init();
    } else {
        logs.without_time().with_target(false).init();
    }
}
