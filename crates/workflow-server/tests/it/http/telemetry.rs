use std::collections::HashSet;
use std::future::IntoFuture;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use axum::body::Bytes;
use axum::routing::post;
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use super::replica::{Replica, citing};
use crate::client::Server;
use crate::project::{Project, assert_has};

struct Collector {
    _runtime: tokio::runtime::Runtime,
    url: String,
    exports: Receiver<Bytes>,
}

impl Collector {
    fn start() -> Self {
        let (runtime, (sender, exports)) = (tokio::runtime::Runtime::new().unwrap(), channel());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let receive = post(async move |body: Bytes| sender.send(body).unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", receive)).into_future());
        Self { _runtime: runtime, url, exports }
    }

    fn watching(&self, mut command: Command) -> Command {
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url);
        command
    }

    fn spans(&self) -> Vec<Span> {
        let exports = self.exports.try_iter().map(|body| ExportTraceServiceRequest::decode(body).unwrap());
        let resources = exports.flat_map(|export| export.resource_spans);
        let named = resources.inspect(|spans| assert_has(&format!("{:?}", spans.resource), &["\"workflow-server\""]));
        named.flat_map(|spans| spans.scope_spans).flat_map(|scope| scope.spans).collect()
    }
}

/// A line `parent > span` for each span of what must be one whole trace, sorted.
fn outline(spans: &[Span]) -> Vec<String> {
    assert_eq!(spans.iter().map(|span| &span.trace_id).collect::<HashSet<_>>().len(), 1);
    assert_eq!(spans.iter().map(|span| &span.span_id).collect::<HashSet<_>>().len(), spans.len());
    let line = |span: &Span| match spans.iter().find(|parent| parent.span_id == span.parent_span_id) {
        Some(parent) => format!("{} > {}", parent.name, span.name),
        None if span.parent_span_id.is_empty() => span.name.clone(),
        None => format!("missing > {}", span.name),
    };
    let mut lines: Vec<_> = spans.iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn spans_from_two_replicas_make_one_trace() {
    let (project, collector) = (Project::new(), Collector::start());
    let replicas = [(); 2].map(|()| Replica::start(&mut collector.watching(project.http_command())));
    let [coordinator, worker] = replicas.each_ref().map(Replica::client);
    let start = json!({ "workflow": "notice", "delegate": true, "request": "Private plans" });
    let dispatch = coordinator.call("start_run", start);
    let mut report = json!({ "run": dispatch.turn()["run"], "agent": dispatch.turn()["agent"] });
    report["turn"] = worker.call("advance", report.clone()).turn()["number"].clone();
    report["outputs"] = json!({ "notice_text": "Private picnic" });
    assert_eq!(worker.call("advance", report).turn()["kind"], "stop");
    let mut answer = citing(&coordinator.call("advance", citing(&dispatch)));
    answer["option"] = "Private doubt".into();
    assert!(coordinator.try_call("answer_checkpoint", answer.clone()).is_error);
    answer["option"] = "drop".into();
    assert_eq!(worker.call("answer_checkpoint", answer).turn()["kind"], "done");
    drop(replicas.map(Replica::stop));

    let spans = collector.spans();
    let expected = [
        "dispatch > tools/call advance",
        "dispatch > tools/call advance",
        "run notice",
        "run notice > activity draft",
        "run notice > dispatch",
        "run notice > tools/call advance",
        "run notice > tools/call answer_checkpoint",
        "run notice > tools/call answer_checkpoint",
        "run notice > tools/call start_run",
    ];
    assert_eq!(outline(&spans), expected);
    let named = |name: &str| spans.iter().find(|span| span.name == name).unwrap();
    let (run, dispatch) = (named("run notice"), named("dispatch"));
    let times =
        [run.start_time_unix_nano, dispatch.start_time_unix_nano, dispatch.end_time_unix_nano, run.end_time_unix_nano];
    assert!(times.is_sorted() && times[0] > 0, "{times:?}");
    assert_has(&format!("{:?}", run.attributes), &["completed"]);
    assert_eq!(spans.iter().filter(|span| span.status.as_ref().is_some_and(|status| status.code != 0)).count(), 1);
    assert!(!format!("{spans:?}").contains("Private"));
}

#[test]
fn a_classic_session_on_stdio_is_traced() {
    let (project, collector) = (Project::new(), Collector::start());
    let mut server = Server::start(&mut collector.watching(project.notice_command()), json!({}));
    let index = server.call("start_session", json!({ "workflow_id": "notice" })).json()["session_index"].take();
    server.call("next_activity", json!({ "session_index": index, "activity_id": "draft" }));
    server.call("get_activity", json!({ "session_index": index, "context_tokens": 200_000, "agent_id": "w1" }));
    server.call("next_activity", json!({ "session_index": index, "activity_id": "__terminal__" }));
    let terminate = format!("kill {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    assert!(server.process.wait().unwrap().success());

    let expected = [
        "dispatch > tools/call get_activity",
        "run notice",
        "run notice > activity draft",
        "run notice > dispatch",
        "run notice > tools/call next_activity",
        "run notice > tools/call next_activity",
        "run notice > tools/call start_session",
    ];
    assert_eq!(outline(&collector.spans()), expected);
}

fn attributes(span: &Span) -> Value {
    let text = |value| if let Some(StringValue(text)) = value { text } else { panic!("not text: {value:?}") };
    span.attributes.iter().map(|it| (it.key.clone(), text(it.value.clone().unwrap().value))).collect()
}

#[test]
fn a_request_joins_its_clients_trace_and_links_to_its_run() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    const CLIENT: &str = "00f067aa0ba902b7";
    let (project, collector) = (Project::new(), Collector::start());
    let replica = Replica::start(&mut collector.watching(project.http_command()));
    let send = |method, mut params: Value, flags: &str| {
        params["_meta"] = json!({ "traceparent": format!("00-{TRACE}-{CLIENT}-{flags}"), "tracestate": "shop=1" });
        replica
            .client()
            .with("mcp-protocol-version", "2025-11-25")
            .post(&super::replica::message(method, params))
            .json()
    };
    let call = |tool, arguments, flags| send("tools/call", json!({ "name": tool, "arguments": arguments }), flags);
    let run = call("start_run", json!({ "workflow": "notice" }), "01")["result"]["_meta"]["turn"]["run"].take();
    call("advance", json!({ "run": "ZZZZZZ" }), "01");
    call("Private", json!({}), "01");
    send("prompts/get", json!({ "name": "notice" }), "01");
    // The client's choice not to sample holds, and a malformed context counts as none.
    call("run_status", json!({ "run": run }), "00");
    call("amend_run", json!({ "run": run, "note": "Private", "cancel": true }), "no");
    replica.stop();

    let (joined, own): (Vec<_>, Vec<_>) =
        collector.spans().into_iter().partition(|it| HEXLOWER.encode(&it.trace_id) == TRACE);
    assert_eq!(outline(&own), ["run notice", "run notice > activity draft", "run notice > tools/call amend_run"]);
    let names: Vec<_> = joined.iter().map(|span| span.name.as_str()).collect();
    assert_eq!(names, ["tools/call start_run", "tools/call advance", "tools/call unknown", "prompts/get notice"]);
    assert!(joined.iter().all(|span| HEXLOWER.encode(&span.parent_span_id) == CLIENT && span.trace_state == "shop=1"));
    let (link, root) = (&joined[0].links[0], own.iter().find(|span| span.name == "run notice").unwrap());
    assert_eq!((&link.trace_id, &link.span_id), (&root.trace_id, &root.span_id));

    let mut expected = json!({
        "mcp.method.name": "tools/call", "mcp.protocol.version": "2025-11-25", "jsonrpc.request.id": "1",
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "advance", "error.type": "tool_error",
        "network.transport": "tcp", "network.protocol.name": "http", "workflow.outcome": "refused",
    });
    assert_eq!(attributes(&joined[1]), expected);
    expected["gen_ai.tool.name"] = "unknown".into();
    (expected["error.type"], expected["rpc.response.status_code"]) = ("-32602".into(), "-32602".into());
    assert_eq!(attributes(&joined[2]), expected);
    assert_eq!((&attributes(&joined[0])["workflow.run"], &attributes(&joined[0])["error.type"]), (&run, &Value::Null));
    assert_eq!(attributes(&joined[3])["gen_ai.prompt.name"], "notice");
    assert!(!format!("{joined:?}").contains("Private"));
}

#[test]
fn a_failed_run_is_an_error_in_its_trace_and_is_counted() {
    let project = Project::kiln("[]", "- {kind: command, id: heat, check: exit 3, on_fail: fail}");
    let collector = Collector::start();
    let replica = Replica::start(
        collector.watching(project.http_command()).env("WORKFLOW_DIR", "workflows").arg("--allow-commands"),
    );
    let client = replica.client();
    assert_eq!(client.call("start_run", json!({ "workflow": "kiln" })).turn()["status"], "failed");
    assert_has(&client.get("/metrics").text, &["workflow_events_total{type=\"workflow_failed\"} 1\n"]);
    replica.stop();

    let spans = collector.spans();
    let run = spans.iter().find(|span| span.name == "run kiln").unwrap();
    assert_has(&format!("{:?}", run.attributes), &["failed"]);
    assert_eq!(run.status.as_ref().unwrap().message, "failed");
}

#[test]
fn the_standard_variables_turn_traces_off() {
    let (project, collector) = (Project::new(), Collector::start());
    for (name, value, spans) in [
        ("OTEL_SDK_DISABLED", "false", 1),
        ("OTEL_SDK_DISABLED", "true", 0),
        ("OTEL_TRACES_EXPORTER", "none", 0),
        ("OTEL_TRACES_SAMPLER", "always_off", 0),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", 0),
    ] {
        let replica = Replica::start(collector.watching(project.http_command()).env(name, value));
        replica.client().start_notice();
        replica.stop();
        assert_eq!(collector.spans().len(), spans, "{name}={value}");
    }
}

#[test]
fn metrics_count_calls_under_labels_that_no_client_chooses() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let client = replica.client();
    client.call("answer_checkpoint", client.reach_checkpoint());
    client.post(&super::replica::message("tools/call", json!({ "name": "invented" })));
    client.try_call("advance", json!({ "run": "ZZZZZZ" }));
    client.get("/invented");
    client.get("/runs/invented");

    let metrics = client.get("/metrics").text;
    let expected = [
        "workflow_tool_calls_total{tool=\"advance\",outcome=\"ok\"} 1\n",
        "workflow_tool_calls_total{tool=\"advance\",outcome=\"refused\"} 1\n",
        "workflow_tool_calls_total{tool=\"unknown\",outcome=\"refused\"} 1\n",
        "workflow_tool_call_duration_seconds_count{tool=\"advance\"} 2\n",
        "workflow_http_requests_total{route=\"/mcp\",status=\"200\"} 5\n",
        "workflow_http_requests_total{route=\"other\",status=\"404\"} 1\n",
        "workflow_events_total{type=\"workflow_started\"} 1\n",
        "workflow_answers_total{decided_by=\"relayed\"} 1\n",
        "workflow_commits_total 3\n",
    ];
    assert_has(&metrics, &expected);
    assert!(!metrics.contains("invented"), "{metrics}");
}
