use std::sync::Arc;

use tracing::Span;
use workflow_service::{Failure, Service};

/// Runs blocking work off the protocol's thread.
pub(crate) async fn blocking<T: Send + 'static>(
    service: &Arc<Service>,
    work: impl FnOnce(&Service) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (service, span) = (service.clone(), Span::current());
    let finished = tokio::task::spawn_blocking(move || span.in_scope(|| work(&service))).await;
    finished.unwrap_or(Err(Failure::Panicked))
}
