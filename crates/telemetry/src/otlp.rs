//! Sends spans to an OpenTelemetry collector, as the standard `OTEL_*` variables say.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use opentelemetry::Context;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData, SpanProcessor};
use ureq::tls::{Certificate, TlsConfig};

use crate::spans::PROGRAM;

/// A collector that is away holds up the exit for no longer.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT_MILLIS: u64 = 10_000;

static TRACES: OnceLock<Traces> = OnceLock::new();

struct Traces {
    /// Sends from a thread of its own, and drops spans rather than hold up a call.
    batches: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
}

/// The variables may be meant for the program that started this one, so a fault in them only turns traces off.
pub fn start_traces() {
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")),
        None => exporter_setting("ENDPOINT").is_some(),
    };
    if is_wanted && !is_disabled {
        match Traces::from_environment() {
            Ok(traces) => drop(TRACES.set(traces)),
            Err(error) => tracing::warn!(%error, "traces are off"),
        }
    }
}

pub fn flush_traces() {
    if let Some(Err(error)) = TRACES.get().map(|traces| traces.batches.shutdown_with_timeout(FLUSH_LIMIT)) {
        tracing::warn!(%error, "the last spans were not sent");
    }
}

pub(super) fn is_on() -> bool {
    TRACES.get().is_some()
}

/// `client` is the context that a request came with.
pub(super) fn export(span: SpanData, client: Option<&Context>) {
    let Some(Traces { batches, sampler }) = TRACES.get() else { return };
    // With no parent given, the trace's id decides alone, and so alike on every replica.
    let sampling = sampler.should_sample(client, span.span_context.trace_id(), &span.name, &span.span_kind, &[], &[]);
    if sampling.decision == SamplingDecision::RecordAndSample {
        batches.on_end(span);
    }
}

fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// A blank one counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Traces {
    fn from_environment() -> Result<Self> {
        let is_spoken = exporter_setting("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf");
        ensure!(is_spoken, "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf");
        let exporter = SpanExporter::builder().with_http().with_http_client(Client::new()).build()?;
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        let resource = Resource::builder();
        let resource = if is_named { resource } else { resource.with_service_name(PROGRAM) };
        let mut batches = BatchSpanProcessor::builder(exporter).build();
        batches.set_resource(&resource.build());
        Ok(Self { batches, sampler: Config::default().sampler })
    }
}

/// It blocks, which the exporter's thread may.
#[derive(Debug)]
struct Client(ureq::Agent);

impl Client {
    fn new() -> Self {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots.into()).build();
        let millis = exporter_setting("TIMEOUT").and_then(|millis| millis.parse().ok());
        let timeout = Duration::from_millis(millis.unwrap_or(DEFAULT_TIMEOUT_MILLIS));
        let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_global(Some(timeout));
        Self(config.tls_config(tls).build().into())
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, mut body) = self.0.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}
