use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use super::Outcome;
use crate::http::{self, HttpOptions};
use crate::mcp::{self, Ask, Handler, ToolSet};
use crate::options::{Options, setting};
use crate::service::Service;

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
    #[command(flatten)]
    http: HttpOptions,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Transport {
    Stdio,
    Http,
}

impl Serve {
    fn choices(&self) -> Result<(Ask, Option<ToolSet>, Transport)> {
        Ok((
            choice("ask", &self.ask, "WORKFLOW_ASK")?.unwrap_or(Ask::Direct),
            choice("tools", &self.tools, "WORKFLOW_TOOLS")?,
            choice("transport", &self.transport, "TRANSPORT")?.unwrap_or(Transport::Stdio),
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
        let mut service = Service::new(options)?;
        let (ask, tools, transport) = self.choices()?;
        service.settings.agents_may_answer = ask != Ask::Approver;
        let tools = tools.unwrap_or_else(|| ToolSet::for_corpus(service.definitions.location()));
        let service = Arc::new(service);
        // The handshake needs no definitions, so they compile meanwhile.
        let warming = Arc::downgrade(&service);
        std::thread::spawn(move || warming.upgrade().map(|service| service.definitions.current()));

        let handler = Handler::new(service.clone(), tools, ask);
        let mut threads = match transport {
            Transport::Stdio => tokio::runtime::Builder::new_current_thread(),
            Transport::Http => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = threads.enable_all().build()?;
        let served = match transport {
            Transport::Stdio => runtime.block_on(mcp::serve_stdio(handler)),
            Transport::Http => runtime.block_on(http::serve(&self.http, service.clone(), handler)),
        };
        runtime.shutdown_background();
        service.remove_empty_scratch_folders();
        served.map(|()| Outcome::Success)
    }
}

fn choice<T: ValueEnum>(flag: &str, given: &[String], variable: &str) -> Result<Option<T>> {
    let names = || {
        T::value_variants()
            .iter()
            .filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()))
            .collect::<Vec<_>>()
    };
    let parse = |text: String| {
        T::from_str(&text, true).map_err(|_| anyhow!("--{flag} must be one of {}, not `{text}`", names().join(", ")))
    };
    setting(given, &[variable]).map(parse).transpose()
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
    ignored.iter().for_each(|flag| {
        eprintln!("{}", serde_json::json!({ "level": "WARN", "message": "ignored an unknown flag", "flag": flag }))
    });
    kept
}
