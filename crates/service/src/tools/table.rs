//! Every tool: what a model is told about it, and what it calls.

use serde::de::DeserializeOwned;
use serde_json::Value;
use workflow_engine::{Change, Refusal, Reply, classic, guided};

use super::parameters::Shape::{Flag, Index, Integer, List, Name, Object, OneOf, Record, Text};
use super::parameters::{Parameter, Shape};
use super::tool::Tool;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

const fn required(name: &'static str, shape: Shape, help: &'static str) -> Parameter {
    Parameter { name, shape, is_required: true, help }
}

const fn optional(name: &'static str, shape: Shape, help: &'static str) -> Parameter {
    Parameter { name, shape, is_required: false, help }
}

const NAMES: Shape = List { of: &Name, at_least: 1 };
const RUN_INDEX: Shape = Index { from: "start_run" };
const SESSION: Parameter = required("session_index", Index { from: "start_session" }, "");
const RUN: Parameter = required("run", RUN_INDEX, "");
const CURSOR: Parameter = optional("cursor", Name, "For the next page");
/// A page ends by saying how to get the next.
const PAGE: Parameter = optional("cursor", Name, "");
const READER: Parameter = optional("agent_id", Name, "Your own context's id");
const BUNDLE: Parameter =
    optional("bundle", OneOf(&["reference", "full"]), "reference: omit what you hold. full: send all again");
const FULL: Parameter = optional("full", Flag, "Send again what you have lost");
const CONTEXT_MODE: Parameter =
    optional("context_mode", OneOf(&["persistent", "fresh"]), "persistent: one context runs it all");
const REPO: Parameter = optional("repo", Text, "owner/repo");
const WORKER: Parameter = optional("agent", Name, "A worker's id, from its prompt");

fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T, Failure> {
    T::deserialize(arguments).map_err(|error| format!("Invalid arguments: {error}").into())
}

fn index(arguments: &Value) -> &str {
    arguments["session_index"].as_str().or(arguments["run"].as_str()).unwrap_or_default()
}

fn cursor(arguments: &Value) -> Option<&str> {
    arguments["cursor"].as_str()
}

/// A tool that is one engine call on its session.
fn engine<T: DeserializeOwned>(
    service: &Service,
    arguments: &Value,
    caller: &Caller,
    act: fn(&mut Change<'_>, &T) -> Result<Reply, Refusal>,
) -> Result<Reply, Failure> {
    let request = parse(arguments)?;
    service.on_session(index(arguments), caller, |change| act(change, &request))
}

pub(super) const CLASSIC: &[Tool] = &[
    Tool {
        name: "discover",
        description: "Call first. Returns the steps that open a workflow session.",
        parameters: &[CURSOR],
        run: |service, arguments, caller| service.discover(cursor(arguments), caller),
    },
    Tool {
        name: "list_workflows",
        description: "Lists the workflows: id, title, version, tags.",
        parameters: &[CURSOR],
        run: |service, arguments, caller| service.list_workflows(cursor(arguments), caller),
    },
    Tool {
        name: "health_check",
        description: "Reports that the server is up.",
        parameters: &[],
        run: |service, _, _| service.health_check(),
    },
    Tool {
        name: "start_session",
        description: "Opens a session, or resumes the one saved in planning_folder. Returns the session_index that other tools take.",
        parameters: &[
            optional("workflow_id", Name, "Default meta"),
            optional("planning_folder", Text, "Absolute path"),
            REPO,
            optional("user_request", Text, ""),
            optional("agent_id", Name, "Default orchestrator"),
            CONTEXT_MODE,
        ],
        run: |service, arguments, caller| service.start_session(&parse(arguments)?, caller),
    },
    Tool {
        name: "dispatch_child",
        description: "Starts a workflow under this session, or continues the unfinished one saved under planning_slug. Returns the child's session_index.",
        parameters: &[
            SESSION,
            required("workflow_id", Name, ""),
            optional("agent_id", Name, "Default worker"),
            optional("planning_slug", Text, "Name of the planning folder"),
            REPO,
            CONTEXT_MODE,
        ],
        run: |service, arguments, caller| service.dispatch_child(index(arguments), &parse(arguments)?, caller),
    },
    Tool {
        name: "get_workflow",
        description: "For the orchestrator: its techniques and rules, then after --- the workflow's variables and activities.",
        parameters: &[SESSION, FULL, CURSOR],
        run: |service, arguments, caller| service.get_workflow(index(arguments), &parse(arguments)?, caller),
    },
    Tool {
        name: "next_activity",
        description: "For the orchestrator: reports the activity being left and enters the next. Tell the user its announcement.",
        parameters: &[
            SESSION,
            required("activity_id", Name, "__terminal__ ends the workflow"),
            optional("transition_condition", Text, ""),
            optional(
                "step_manifest",
                List { of: &Record(&[required("step_id", Text, ""), required("output", Text, "")]), at_least: 0 },
                "Steps done, in order",
            ),
            optional(
                "activity_manifest",
                List {
                    of: &Record(&[
                        required("activity_id", Name, ""),
                        required("outcome", Text, ""),
                        optional("transition_condition", Text, ""),
                    ]),
                    at_least: 0,
                },
                "",
            ),
            optional("variables_changed", Object, ""),
            optional(
                "artifacts_produced",
                List {
                    of: &Record(&[required("id", Name, ""), required("name", Name, ""), optional("path", Text, "")]),
                    at_least: 0,
                },
                "",
            ),
            optional("agent_id", Name, "The worker that ran the activity"),
            optional("context_tokens", Integer { at_least: 1 }, "That worker's window, to learn if it may continue"),
            optional("progress_published", Flag, ""),
        ],
        run: |service, arguments, caller| service.next_activity(index(arguments), &parse(arguments)?, caller),
    },
    Tool {
        name: "get_activity",
        description: "For a worker: its batch standing, techniques and rules, then after --- the current activity. Omits what this agent_id was sent before.",
        parameters: &[
            SESSION,
            required("context_tokens", Integer { at_least: 1 }, "Size of your context window"),
            READER,
            BUNDLE,
            CURSOR,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::get_activity),
    },
    Tool {
        name: "get_technique",
        description: "Returns the techniques of steps that get_activity did not inline.",
        parameters: &[
            SESSION,
            optional("step_id", Name, ""),
            optional("step_ids", NAMES, "Several at once"),
            optional("activity_id", Name, "Refused unless current"),
            READER,
            BUNDLE,
            FULL,
            CURSOR,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::get_technique),
    },
    Tool {
        name: "get_resource",
        description: "Returns resources, sections or linked techniques by the ids that links and resource_refs give.",
        parameters: &[
            SESSION,
            optional("resource_id", Name, "[workflow/]id[#section]"),
            optional("resource_ids", NAMES, "Several at once"),
            READER,
            BUNDLE,
            FULL,
            CURSOR,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::get_resource),
    },
    Tool {
        name: "yield_checkpoint",
        description: "For a worker at a checkpoint. yielded: stop and wait. replayed: it has its answer, so carry on.",
        parameters: &[
            SESSION,
            required("checkpoint_id", Name, "id, or id#instance in a loop"),
            READER,
            optional("message", Text, "With options, for an undeclared question"),
            optional(
                "options",
                List {
                    of: &Record(&[
                        required("id", Name, ""),
                        required("label", Name, ""),
                        optional("description", Text, ""),
                    ]),
                    at_least: 2,
                },
                "",
            ),
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::yield_checkpoint),
    },
    Tool {
        name: "present_checkpoint",
        description: "For the orchestrator: the open checkpoint's message and options, to put to the user.",
        parameters: &[SESSION, CURSOR],
        run: |service, arguments, caller| {
            service
                .on_session(index(arguments), caller, |change| classic::present_checkpoint(change, cursor(arguments)))
        },
    },
    Tool {
        name: "respond_checkpoint",
        description: "For the orchestrator: closes the open checkpoint. Pass one of option_id, auto_advance and condition_not_met.",
        parameters: &[
            SESSION,
            optional("option_id", Name, "The user's choice"),
            optional("auto_advance", Flag, "Take the default once it is due"),
            optional("condition_not_met", Flag, "Its gate is false"),
            optional("note", Text, "What the user added"),
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::respond_checkpoint),
    },
    Tool {
        name: "resume_checkpoint",
        description: "For a resumed worker: confirms that its checkpoint is answered.",
        parameters: &[SESSION],
        run: |service, arguments, caller| service.on_session(index(arguments), caller, classic::resume_checkpoint),
    },
    Tool {
        name: "record_usage",
        description: "Records the tokens that an activity used.",
        parameters: &[
            SESSION,
            required("activity", Name, ""),
            required("usage", Object, "input_tokens, output_tokens, total_tokens, subagent_tokens"),
            optional("basis", OneOf(&["delta", "cumulative"]), "Default delta"),
            optional("agent_id", Name, ""),
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, classic::record_usage),
    },
    Tool {
        name: "get_workflow_status",
        description: "A session's status, current and completed activities, and variables.",
        parameters: &[SESSION, CURSOR],
        run: |service, arguments, caller| {
            service
                .on_session(index(arguments), caller, |change| classic::get_workflow_status(change, cursor(arguments)))
        },
    },
    Tool {
        name: "inspect_session",
        description: "Reads one view of a session or of its child.",
        parameters: &[
            SESSION,
            optional(
                "view",
                OneOf(&[
                    "summary",
                    "identity",
                    "variables",
                    "checkpoints",
                    "activities",
                    "history",
                    "children",
                    "usage",
                ]),
                "",
            ),
            optional("child_index", Integer { at_least: 0 }, ""),
            optional("variable", Name, "Only this one, in variables"),
            optional("agent_id", Name, "Filters history and usage"),
            CURSOR,
        ],
        run: |service, arguments, caller| service.inspect_session(index(arguments), &parse(arguments)?, caller),
    },
    Tool {
        name: "get_trace",
        description: "The session's tool calls: all of them, or those in the given tokens.",
        parameters: &[
            SESSION,
            optional("trace_tokens", List { of: &Text, at_least: 0 }, ""),
            optional("agent_id", Name, ""),
            CURSOR,
        ],
        run: |service, arguments, caller| service.get_trace(index(arguments), &parse(arguments)?, caller),
    },
];

pub(super) const GUIDED: &[Tool] = &[
    Tool {
        name: "start_run",
        description: "Starts a workflow and returns its first turn, which says what to do and call next. \
                      With only `run`, returns to that run. With no arguments, lists workflows and unfinished runs.",
        parameters: &[
            optional("workflow", Name, ""),
            optional("request", Text, "What the user asked for, in their words"),
            optional("inputs", Object, "Variables to start with"),
            optional("delegate", Flag, "true: sub-agents do every step. false: you have none"),
            optional("unattended", Flag, "The user is away: timed defaults are taken at once"),
            optional("context_tokens", Integer { at_least: 1 }, "A worker's window"),
            optional("parent", RUN_INDEX, "Start it under this run"),
            optional("activity", Name, "Start at this activity"),
            optional("run", RUN_INDEX, ""),
            PAGE,
        ],
        run: |service, arguments, caller| service.start_run(&parse(arguments)?, caller),
    },
    Tool {
        name: "advance",
        description: "Reports a turn done and returns the next. Safe to repeat. When new, or after losing replies, \
                      omit `turn` to get your turn in full.",
        parameters: &[
            RUN,
            WORKER,
            optional("turn", Integer { at_least: 1 }, "The turn that you have done"),
            optional("outputs", Object, "What the turn asks for"),
            optional("blocked", Text, "Why you cannot do the turn. The user is asked"),
            optional("note", Text, "What the user has said meanwhile"),
            optional("wait", Flag, ""),
            PAGE,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, guided::advance),
    },
    Tool {
        name: "answer_checkpoint",
        description: "Records the user's answer to an `ask` turn and returns the next turn. Never choose for them.",
        parameters: &[
            RUN,
            required("turn", Integer { at_least: 0 }, ""),
            required("option", Name, "The id of their choice"),
            optional("note", Text, "Anything they added"),
            PAGE,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, guided::answer_checkpoint),
    },
    Tool {
        name: "amend_run",
        description: "Records what the user said in mid-run, for every later step, and returns your turn.",
        parameters: &[
            RUN,
            WORKER,
            required("note", Text, "Their words"),
            optional("back_to", Text, "An earlier activity or step to do again"),
            optional("cancel", Flag, "They want the run ended"),
            PAGE,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, guided::amend_run),
    },
    Tool {
        name: "fetch_material",
        description: "Returns resources and techniques by the ids in a turn or link.",
        parameters: &[
            RUN,
            WORKER,
            required("ids", NAMES, ""),
            optional("whole", Flag, "All of a long resource, not its outline"),
            FULL,
            PAGE,
        ],
        run: |service, arguments, caller| engine(service, arguments, caller, guided::fetch_material),
    },
    Tool {
        name: "run_status",
        description: "A run's position, variables, decisions and cost.",
        parameters: &[RUN, PAGE],
        run: |service, arguments, caller| {
            service.on_session(index(arguments), caller, |change| guided::run_status(change, cursor(arguments)))
        },
    },
];
