//! JSON-RPC, a message a line, on standard input and output.
//!
//! The SDK's own transport passes over lines that it cannot read, which leaves their sender waiting. This one answers.

use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, mpsc};

use crate::handler::Handler;
use crate::prompt_watch::PromptWatch;

const MAX_REQUEST_BYTES: usize = 4 << 20;

type Output = Arc<Mutex<dyn AsyncWrite + Send + Unpin>>;

struct Lines {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

/// Serves until the client closes its end, or the process is told to stop. Calls under way are finished first.
pub async fn serve_stdio(handler: Handler) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let output: Output = Arc::new(Mutex::new(output));
    let (sender, messages) = mpsc::channel(16);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let reading = read_messages(input, sender, output.clone());
    let prompts = Arc::new(PromptWatch::default());
    let handler = handler.watching_prompts(prompts.clone());
    tokio::spawn(async move {
        tokio::select! {
            read = reading => read.unwrap_or_else(|error| tracing::warn!(%error, "the connection broke")),
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        prompts.close();
    });
    serve(handler, Lines { messages, output }).await
}

/// Serves the same lines on a connection, until the other side closes it.
pub async fn serve_connection(
    handler: Handler,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> anyhow::Result<()> {
    let output: Output = Arc::new(Mutex::new(output));
    let (sender, messages) = mpsc::channel(16);
    tokio::spawn(read_messages(input, sender, output.clone()));
    serve(handler, Lines { messages, output }).await
}

async fn serve(handler: Handler, lines: Lines) -> anyhow::Result<()> {
    match handler.serve(lines).await {
        Ok(running) => drop(running.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

async fn read_messages(
    input: impl AsyncRead + Unpin,
    messages: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
) -> io::Result<()> {
    let mut input = BufReader::new(input);
    let mut has_begun = false;
    loop {
        let mut line = Vec::new();
        if (&mut input).take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let mut is_unfinished = line.len() > MAX_REQUEST_BYTES && !line.ends_with(b"\n");
        while is_unfinished {
            let mut rest = Vec::new();
            is_unfinished =
                (&mut input).take(1 << 16).read_until(b'\n', &mut rest).await? > 0 && !rest.ends_with(b"\n");
        }
        match parse(&line) {
            // The SDK would end the connection over a response to nothing that it asked.
            Ok(Some(message)) if has_begun || matches!(message, ClientJsonRpcMessage::Request(_)) => {
                has_begun = true;
                messages.send(message).await.map_err(io::Error::other)?;
            }
            Ok(_) => {}
            Err((code, message)) => {
                let mut response = json!({ "jsonrpc": "2.0", "error": { "code": code, "message": message } });
                if let Some(id) = request_id(&line) {
                    response["id"] = id;
                }
                write_line(&output, &response).await?;
            }
        }
    }
}

/// `None` for a line that calls for no answer.
fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, (ErrorCode, String)> {
    if line.len() > MAX_REQUEST_BYTES {
        let limit = MAX_REQUEST_BYTES >> 20;
        return Err((
            ErrorCode::INVALID_REQUEST,
            format!("The request is over the limit of {limit} MiB. Put long values in files and send their paths."),
        ));
    }
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let value: Value =
        serde_json::from_slice(line).map_err(|error| (ErrorCode::PARSE_ERROR, format!("Parse error: {error}")))?;
    let has = |key| value.get(key).is_some();
    let is_response = !has("method") && (has("result") || has("error"));
    let has_good_id = value.get("id").is_none_or(|id| id.is_string() || id.is_i64());
    let is_call = value["jsonrpc"] == "2.0" && value["method"].is_string() && has_good_id;
    if !is_response && !is_call {
        let form = "Invalid request: send one object with \"jsonrpc\":\"2.0\", a string `method`, and a string or integer `id`";
        return Err((ErrorCode::INVALID_REQUEST, form.to_owned()));
    }
    let is_request = !is_response && has("id");
    match serde_json::from_value(value) {
        Ok(message @ ClientJsonRpcMessage::Request(_)) => Ok(Some(message)),
        _ if is_request => {
            Err((ErrorCode::INVALID_PARAMS, "`params` does not have the form that this method takes".to_owned()))
        }
        other => Ok(other.ok()),
    }
}

/// The `id` of a request that is unreadable as a whole, if it can be read as far as that.
fn request_id(line: &[u8]) -> Option<Value> {
    struct Finder<'a>(&'a mut Value);
    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(key) = members.next_key::<String>()? {
                if key == "id" {
                    *self.0 = members.next_value()?;
                    break;
                }
                members.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let mut id = Value::Null;
    // Reading stops at the id or at the fault, so it is always cut short.
    let _cut_short = serde_json::Deserializer::from_slice(line).deserialize_map(Finder(&mut id));
    (id.is_string() || id.is_i64()).then_some(id)
}

async fn write_line(output: &Output, message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = output.lock().await;
    output.write_all(&line).await?;
    output.flush().await
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move { write_line(&output, &message).await }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.lock().await.flush().await
    }
}
