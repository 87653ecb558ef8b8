use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use workflow_engine::{CommandPolicy, ToolSet};
use workflow_launcher::SOCKET_VARIABLE;
use workflow_mcp::{Ask, Handler, Schemas};
use workflow_service::Service;

use super::Outcome;
use crate::environment::{client_overrides, setting};
use crate::http_options::HttpOptions;
use crate::notify::Notify;
use crate::options::Options;
use crate::schemas::SCHEMAS;

const ASKS: &[(&str, Ask)] = &[("direct", Ask::Direct), ("relay", Ask::Relay), ("approver", Ask::Approver)];
const TOOL_SETS: &[(&str, ToolSet)] =
    &[("classic", ToolSet::Classic), ("guided", ToolSet::Guided), ("all", ToolSet::All)];
const TRANSPORTS: &[(&str, Transport)] = &[("stdio", Transport::Stdio), ("http", Transport::Http)];

/// Serve MCP (the default command)
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  workflow-server\n  workflow-server --workflow-dir ~/workflows --workspace ~/src/shop\n  workflow-server --transport http --port 8080"
)]
pub(crate) struct Serve {
    /// classic, guided or all [env: WORKFLOW_TOOLS] [default: classic if the corpus has a bootstrap protocol, else guided]
    #[arg(long, value_name = "SET")]
    tools: Vec<String>,
    /// How checkpoints are answered: direct, relay or approver [env: WORKFLOW_ASK] [default: direct]
    #[arg(long, value_name = "HOW")]
    ask: Vec<String>,
    /// stdio or http [env: TRANSPORT] [default: stdio]
    #[arg(long, value_name = "KIND")]
    transport: Vec<String>,
    /// Run the commands that a run begins with, without asking. Over HTTP none runs without this
    #[arg(long, overrides_with = "allow_commands")]
    allow_commands: bool,
    #[command(flatten)]
    notify: Notify,
    #[command(flatten)]
    http: HttpOptions,
}

#[derive(Debug, Clone, Copy)]
enum Transport {
    Stdio,
    Http,
}

impl Serve {
    fn choices(&self) -> Result<(Ask, Option<ToolSet>, Transport)> {
        Ok((
            choice("ask", &self.ask, "WORKFLOW_ASK", ASKS)?.unwrap_or(Ask::Direct),
            choice("tools", &self.tools, "WORKFLOW_TOOLS", TOOL_SETS)?,
            choice("transport", &self.transport, "TRANSPORT", TRANSPORTS)?.unwrap_or(Transport::Stdio),
        ))
    }

    /// Whether a client that starts it with these flags could talk to it.
    pub(super) fn check_for_stdio(&self) -> Result<()> {
        let (.., transport) = self.choices()?;
        let is_http = !self.transport.is_empty() && matches!(transport, Transport::Http);
        ensure!(!is_http, "a client talks to a server that it starts over stdio. Leave out --transport");
        Ok(())
    }

    pub(super) fn run(self, options: &Options) -> Result<Outcome> {
        let (ask, tools, transport) = self.choices()?;
        if let (Transport::Stdio, Some(socket)) = (transport, std::env::var_os(SOCKET_VARIABLE)) {
            let relayed = workflow_launcher::relay(socket.as_ref());
            relayed.context("cannot reach the `workflow-server run` that started this worker")?;
            return Ok(Outcome::Success);
        }
        options.check_paths()?;
        let options = match transport {
            Transport::Stdio => {
                options.check_workspace()?;
                &options.for_client_in(".".into())
            }
            // Its volume may be mounted later, and `/ready` says so until then.
            Transport::Http => options,
        };
        let mut config = options.service_config(match transport {
            _ if self.allow_commands => CommandPolicy::AllowedOrOriginal,
            Transport::Stdio => CommandPolicy::Allowed,
            Transport::Http => CommandPolicy::Never,
        })?;
        config.settings.agents_may_answer = ask != Ask::Approver;
        config.settings.tools = tools.unwrap_or(config.settings.tools);
        let service = Arc::new(Service::new(config));
        let _notifier = self.notify.start(&service);
        // The handshake needs no definitions, so they compile meanwhile.
        let warming = Arc::downgrade(&service);
        std::thread::spawn(move || warming.upgrade().map(|service| service.current_corpus()));

        let handler = Handler::new(service.clone(), ask, client_overrides(), Schemas(&SCHEMAS));
        let mut threads = match transport {
            Transport::Stdio => tokio::runtime::Builder::new_current_thread(),
            Transport::Http => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = threads.enable_all().build()?;
        let served = match transport {
            Transport::Stdio => runtime.block_on(workflow_mcp::serve_stdio(handler)),
            Transport::Http => {
                runtime.block_on(workflow_web::http::serve(self.http.config()?, service.clone(), handler))
            }
        };
        runtime.shutdown_background();
        service.remove_empty_scratch_folders();
        served.map(|()| Outcome::Success)
    }
}

fn choice<T: Copy>(flag: &str, given: &[String], variable: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(text) = setting(given, &[variable]) else { return Ok(None) };
    if let Some((_, chosen)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)) {
        return Ok(Some(*chosen));
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    bail!("--{flag} must be one of {}, not `{text}`", names.join(", "))
}

/// Arguments that name no command mean `serve`. Like the reference server, that ignores flags it does not know, so
/// that an existing client configuration starts it unchanged.
pub(crate) fn as_default_command(arguments: Vec<OsString>, cli: &clap::Command) -> Vec<OsString> {
    let serve = cli.find_subcommand("serve").into_iter().flat_map(clap::Command::get_arguments);
    let known: Vec<_> = cli.get_arguments().chain(serve).collect();
    let (mut kept, mut ignored) =
        (arguments.iter().take(1).cloned().chain(["serve".into()]).collect::<Vec<_>>(), Vec::new());
    let mut rest = arguments.iter().skip(1).peekable();
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy();
        if !text.starts_with('-') || ["-h", "--help", "-V", "--version"].contains(&&*text) {
            return arguments;
        }
        let name = text.split('=').next().unwrap_or_default();
        let flag = known.iter().find(|flag| flag.get_long() == name.strip_prefix("--"));
        let takes_value = !text.contains('=') && flag.is_none_or(|flag| flag.get_action().takes_values());
        let is_value = |next: &&OsString| {
            takes_value
                && !next.to_string_lossy().starts_with("--")
                && (flag.is_some() || cli.find_subcommand(next).is_none())
        };
        let value = rest.next_if(is_value);
        match flag {
            Some(_) if takes_value && value.is_none() => {}
            Some(_) => kept.extend([argument].into_iter().chain(value).cloned()),
            None => ignored.push(name.to_owned()),
        }
    }
    for flag in ignored {
        eprintln!("{}", serde_json::json!({ "level": "WARN", "message": "ignored an unknown flag", "flag": flag }));
    }
    kept
}
