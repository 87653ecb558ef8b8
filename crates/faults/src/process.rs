//! One server process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use workflow_engine::person::Asked;
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Reply, Settings, ToolSet};
use workflow_service::definitions::{Definitions, Version};
use workflow_service::{AfterForm, Caller, Config, Corpora, Failure, Identity, Service};
use workflow_store::runs::World;

use crate::call::{Act, Handle, Request, Response, STUCK, Shown, note_tag, receipt_name};
use crate::outside::{MemoryFolders, MemoryHost, MemoryJournal, Outside};

pub(crate) struct Process(Service);

/// The definition files, which are edited at most once.
pub(crate) struct Files {
    pub(crate) versions: [Arc<Version>; 2],
    pub(crate) current: AtomicUsize,
}

/// What the agents' client takes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Client {
    pub(crate) page_bytes: usize,
    pub(crate) form_millis: Option<u64>,
}

impl Definitions for Files {
    fn current(&self) -> Arc<Version> {
        self.versions[self.current.load(Ordering::Relaxed)].clone()
    }

    fn is_available(&self) -> bool {
        true
    }
}

pub(crate) fn service(
    outside: &Arc<Outside>,
    files: &Arc<Files>,
    corpora: Arc<Corpora>,
    host: Arc<MemoryHost>,
) -> Service {
    let folders = Arc::new(MemoryFolders(outside.clone()));
    Service::new(Config {
        identity: Identity { name: "simulated".to_owned(), version: "0".to_owned() },
        settings: Settings { tools: ToolSet::Guided, min_answer_millis: 0, ..Settings::default() },
        definitions: files.clone(),
        corpora,
        world: World { clock: outside.clone(), ids: outside.clone(), folders },
        host,
        storage: Box::new(MemoryJournal(outside.clone())),
        observer: |_, _, _| {},
    })
}

impl Process {
    pub(crate) fn start(outside: &Arc<Outside>, files: &Arc<Files>, corpora: Arc<Corpora>) -> Self {
        Self(service(outside, files, corpora, Arc::default()))
    }

    pub(crate) fn serve(&self, request: &Request, client: Client) -> Result<Response, Failure> {
        let (service, run) = (&self.0, &request.run);
        let caller = Caller {
            agent_id: request.worker.clone(),
            page_bytes: client.page_bytes,
            form_millis: client.form_millis,
            ..Caller::default()
        };
        if let Some(form) = &request.form {
            let caller = Caller { tool: Some("advance"), ..caller };
            return Ok(response(service.after_form(form, decision(&request.act).as_ref(), &caller)?, &caller));
        }
        match &request.act {
            Act::Look => return self.look(run),
            Act::Status => return self.status(run),
            Act::Answer { question: Handle::Serial(serial), .. } => {
                service.answer(run, Asked::Serial(*serial), &decision(&request.act).unwrap())?;
            }
            Act::Redo { activity } => service.redo(run, activity)?,
            Act::Abort => service.abort(run)?,
            Act::Adopt => drop(service.adopt(run)?),
            _ => {
                let (tool, arguments) = tool_call(request);
                return Ok(response(self.call(tool, arguments, caller.clone())?, &caller));
            }
        }
        Ok(Response::default())
    }

    fn call(&self, tool: &str, arguments: Value, caller: Caller) -> Result<Reply, Failure> {
        let Value::Object(mut arguments) = arguments else { unreachable!("arguments are an object") };
        arguments.retain(|_, value| !value.is_null());
        self.0.call_tool(tool, arguments, caller)
    }

    fn look(&self, run: &str) -> Result<Response, Failure> {
        let view = self.0.runs()?.view(run)?;
        Ok(self
            .0
            .question(&view, &view.session(run).cloned().unwrap_or_default())?
            .as_ref()
            .map(question_response)
            .unwrap_or_default())
    }

    fn status(&self, run: &str) -> Result<Response, Failure> {
        let text = self.call("run_status", json!({ "run": run }), Caller::default())?.text();
        let shown = Shown::Status(serde_json::from_str(&text).expect("a status is JSON"));
        Ok(Response { run: run.to_owned(), shown, ..Response::default() })
    }
}

fn note_text(mark: u32) -> String {
    format!("Mind «{}».", note_tag(mark))
}

fn decision(act: &Act) -> Option<Decision> {
    let Act::Answer { option, note, .. } = act else { return None };
    Some(Decision { note: note.map(note_text), ..Decision::new(option, Decider::User) })
}

fn tool_call(request: &Request) -> (&'static str, Value) {
    let (tool, mut arguments) = match &request.act {
        Act::Start { mark, parent, delegate } => {
            let workflow = if parent.is_some() { "errand" } else { "main" };
            // Top-level runs all want the same folder.
            let words = if parent.is_some() { format!("Errand {mark}") } else { "Build it".to_owned() };
            let start = json!({ "workflow": workflow, "request": words, "parent": parent, "delegate": delegate });
            ("start_run", start)
        }
        Act::Report { mark, turn, flags, is_blocked, .. } => {
            let mut outputs: Value = flags.iter().copied().collect();
            outputs[receipt_name(*mark)] = true.into();
            ("advance", json!({ "turn": turn, "outputs": outputs, "blocked": is_blocked.then_some(STUCK) }))
        }
        Act::Answer { question: Handle::Turn(turn), option, note } => {
            ("answer_checkpoint", json!({ "turn": turn, "option": option, "note": note.map(note_text) }))
        }
        Act::TakeDefault { turn } | Act::CiteDispatch { turn } | Act::CiteStop { turn } => {
            ("advance", json!({ "turn": turn }))
        }
        Act::StartOver => ("advance", json!({})),
        Act::Amend { note, back_to, cancel } => {
            ("amend_run", json!({ "note": note_text(*note), "back_to": back_to, "cancel": cancel }))
        }
        other => unreachable!("{other:?} is not a tool call"),
    };
    if tool != "start_run" {
        arguments["run"] = request.run.as_str().into();
        arguments["agent"] = json!(request.worker);
    }
    arguments["cursor"] = json!(request.cursor);
    (tool, arguments)
}

fn question_response(question: &Question) -> Response {
    let shown = Shown::Question { handle: Handle::Serial(question.serial), checkpoint: question.checkpoint.clone() };
    Response { run: question.session.clone(), shown, text: question.message.clone(), ..Response::default() }
}

fn response(reply: Reply, caller: &Caller) -> Response {
    if let Some(question) = &reply.form {
        return Response { form: Some(AfterForm::of(question, caller)), ..question_response(question) };
    }
    let meta = &reply.meta["turn"];
    let text = |key: &str| meta[key].as_str().unwrap_or_else(|| panic!("no `{key}` in {meta}")).to_owned();
    let turn = meta["number"].as_u64().expect("a turn has a number");
    let shown = match text("kind").as_str() {
        "work" => {
            let steps = serde_json::from_value(meta["steps"].clone()).expect("steps are a list of ids");
            Shown::Work { turn, activity: text("activity"), steps }
        }
        "ask" => Shown::Question { handle: Handle::Turn(turn), checkpoint: text("checkpoint") },
        "dispatch" => Shown::Dispatch { turn, worker: text("agent"), is_resumed: meta["resume"] == true },
        "stop" => Shown::Stop { turn },
        "done" => Shown::Ending { status: text("status") },
        other => panic!("a turn of kind `{other}`"),
    };
    let next_cursor = reply.meta.get("next_cursor").and_then(Value::as_str).map(str::to_owned);
    Response { run: text("run"), shown, text: reply.text(), next_cursor, form: None }
}
