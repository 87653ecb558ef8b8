use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use workflow_checkout::consent::Consents;
use workflow_web::http::guard::same_origin;

use super::Outcome;
use crate::notify::Notify;
use crate::options::Options;
use crate::terminal::printable;

/// Review runs, answer their questions and steer them in a browser
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  workflow-server dashboard\n  workflow-server dashboard --port 8080 --workspace ~/src/shop"
)]
pub(crate) struct Dashboard {
    /// The port on 127.0.0.1, or 0 for any that is free
    #[arg(long, value_name = "N", default_value_t = 4747)]
    port: u16,
    #[command(flatten)]
    notify: Notify,
}

impl Dashboard {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .with_context(|| format!("cannot listen on port {}. Choose another with --port", self.port))?;
        listener.set_nonblocking(true)?;
        let service = Arc::new(options.service()?);
        service.runs()?.check()?;
        for fault in service.runs()?.import_new_folders()? {
            eprintln!("warning: {}", printable(&fault.to_string()));
        }
        let _notifier = self.notify.start(&service);
        writeln!(out, "The dashboard is at http://{}/ until you press Ctrl-C.", listener.local_addr()?)?;

        let consents = Consents::new(&options.state_dir(), service.world.folders.workspace());
        let router =
            workflow_web::dashboard::local_router(service, consents).layer(axum::middleware::from_fn(same_origin));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await })?;
        Ok(Outcome::Success)
    }
}
