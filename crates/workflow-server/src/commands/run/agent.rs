//! The program that does the work: a client that we know, or the user's own command.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use workflow_checkout::process::SHELL;
use workflow_checkout::settings_file;
use workflow_corpus::ModelSize;
use workflow_launcher::{Launch, Listener, Program, Trouble};

use crate::connect::headless::{Headless, Start};
use crate::connect::{self, Client};
use crate::environment::find_program;

const SIZES: [ModelSize; 3] = [ModelSize::Small, ModelSize::Medium, ModelSize::Large];
/// What `[models]` calls the user's own command.
const OWN_COMMAND: &str = "command";
/// A model still has to write its last line, and some clients count their tokens only then.
const CLIENT_GRACE: Duration = Duration::from_secs(30);
const COMMAND_GRACE: Duration = Duration::from_secs(10);

pub(super) struct Agent {
    kind: Kind,
    /// The user's own, from after `--`.
    arguments: Vec<String>,
    /// By size.
    models: BTreeMap<String, String>,
    has_full_access: bool,
    server: String,
    has_lacked_a_model: Cell<bool>,
}

enum Kind {
    Client { client: Client, headless: &'static Headless, program: PathBuf },
    Command(String),
}

/// The clients that `--agent` takes, in the order in which they are looked for.
pub(super) fn clients() -> impl Iterator<Item = (Client, &'static Headless)> {
    Client::value_variants().iter().filter_map(|client| Some((*client, client.headless()?)))
}

impl Agent {
    pub(super) fn choose(flags: &super::Run, project: &Path) -> Result<Self> {
        let kind = match &flags.agent_command {
            Some(command) if command.trim().is_empty() => bail!("--agent-command is empty. Give a shell command"),
            Some(command) => Kind::Command(command.clone()),
            None => installed(flags.agent.as_deref())?,
        };
        let (name, defaults) = match &kind {
            Kind::Client { client, headless, .. } => (client.name(), headless.models),
            Kind::Command(_) => (OWN_COMMAND.to_owned(), Some(SIZES.map(ModelSize::name))),
        };
        let (names, sizes): (Vec<_>, _) = (
            clients().map(|(client, _)| client.name()).chain([OWN_COMMAND.to_owned()]).collect(),
            SIZES.map(ModelSize::name),
        );
        let defaults = sizes.iter().zip(defaults.into_iter().flatten());
        let mut models: BTreeMap<_, _> = defaults.map(|(size, model)| (size.to_string(), model.to_owned())).collect();
        models.extend(settings_file::models(project, &name, &names, &sizes).map_err(|fault| anyhow!(fault))?);
        Ok(Self {
            kind,
            arguments: flags.agent_arguments.clone(),
            models,
            has_full_access: flags.full_access,
            server: connect::program()?,
            has_lacked_a_model: Cell::new(false),
        })
    }

    pub(super) fn name(&self) -> String {
        match &self.kind {
            Kind::Client { client, .. } => client.name(),
            Kind::Command(_) => "the agent command".to_owned(),
        }
    }

    /// The flag that chooses it again.
    pub(super) fn flag(&self) -> [String; 2] {
        match &self.kind {
            Kind::Client { client, .. } => ["--agent".to_owned(), client.name()],
            Kind::Command(command) => ["--agent-command".to_owned(), command.clone()],
        }
    }

    /// If some step asked for a size of model that nothing names.
    pub(super) fn remark_on_models(&self) -> Option<String> {
        let (name, file) = (self.name(), settings_file::FILE);
        self.has_lacked_a_model.get().then(|| {
            format!(
                "A step asked for a size of model, and got the usual one. Name them under [models.{name}] in {file}."
            )
        })
    }

    /// What to do about it, as far as its last words tell.
    pub(super) fn advice(&self, trouble: &Trouble) -> String {
        if let Some(refusal) = &trouble.last_refusal {
            let refusal = refusal.lines().next().unwrap_or_default();
            return format!("The last refusal was: {refusal}\nResume with a new worker, perhaps on a larger model.");
        }
        let words = trouble.last_words.join(" ").to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        match &self.kind {
            _ if says(&["429", "rate limit", "rate_limit", "usage limit", "quota", "overloaded", "credit balance"]) => {
                "It seems to have met a limit of its provider's. Wait for that to pass, or use fewer --jobs.".to_owned()
            }
            Kind::Client { headless, .. }
                if says(&["401", "login", "log in", "logged in", "auth", "api key", "api_key"]) =>
            {
                format!("It seems not to be signed in. Run `{}`, or set its API key.", headless.sign_in)
            }
            _ if trouble.is_hung => "If it was only busy, allow it longer with --idle-minutes.".to_owned(),
            Kind::Client { headless, .. } => {
                format!("Check that `{}` works by itself here, and is up to date.", headless.program)
            }
            Kind::Command(_) => "Check that the command works by itself here.".to_owned(),
        }
    }

    /// A step's size of model beats the one that the user gave for the rest.
    fn arguments_with(&self, model: Option<&str>) -> Vec<String> {
        let Some(model) = model else { return self.arguments.clone() };
        let (mut kept, mut words) = (vec!["--model".to_owned(), model.to_owned()], self.arguments.iter());
        while let Some(word) = words.next() {
            match word.as_str() {
                "--model" | "-m" => drop(words.next()),
                word if word.starts_with("--model=") => {}
                word => kept.push(word.to_owned()),
            }
        }
        kept
    }
}

fn installed(name: Option<&str>) -> Result<Kind> {
    let wanted: Vec<_> = clients().filter(|(client, _)| name.is_none_or(|name| client.name() == name)).collect();
    for &(client, headless) in &wanted {
        if let Some(program) = find_program(headless.program) {
            return Ok(Kind::Client { client, headless, program: std::path::absolute(program)? });
        }
    }
    if let [(_, Headless { program, package, .. })] = wanted[..] {
        bail!("`{program}` is not on your PATH. Install it with `npm install -g {package}`, or choose another --agent");
    }
    let programs: Vec<_> = wanted.iter().map(|(_, headless)| headless.program).collect();
    bail!("none of {} is on your PATH. Install one, or name your own with --agent-command", programs.join(", "))
}

impl Program for Agent {
    fn command(&self, launch: &Launch<'_>) -> io::Result<Command> {
        let start = Start { launch, server: &self.server, arguments: &self.arguments_with(launch.model) };
        let mut command;
        match &self.kind {
            Kind::Client { headless, program, .. } => {
                command = Command::new(program);
                (headless.prepare)(&mut command, &start)?;
            }
            Kind::Command(text) => {
                command = Command::new(SHELL);
                let text = if self.arguments.is_empty() { text.clone() } else { format!("{} \"$@\"", text.trim_end()) };
                command.args(["-c", "--", &text, "sh"]).args(&self.arguments);
                command.env("WORKFLOW_MCP_CONFIG", start.write_servers_file()?);
            }
        }
        command.env("WORKFLOW_RUN", launch.run).env("WORKFLOW_AGENT", launch.agent.to_string());
        command.env("WORKFLOW_MODEL", launch.model.unwrap_or_default());
        Ok(command)
    }

    fn listener(&self, launch: &Launch<'_>) -> Option<Box<dyn Listener>> {
        match &self.kind {
            Kind::Client { headless, .. } => Some((headless.listener)(launch)),
            Kind::Command(_) => None,
        }
    }

    fn is_restricted(&self) -> bool {
        matches!(self.kind, Kind::Client { .. }) && !self.has_full_access
    }

    fn model(&self, size: ModelSize) -> Option<String> {
        let model = self.models.get(size.name()).cloned();
        self.has_lacked_a_model.set(self.has_lacked_a_model.get() || model.is_none());
        model
    }

    fn grace(&self) -> Duration {
        if let Kind::Client { .. } = self.kind { CLIENT_GRACE } else { COMMAND_GRACE }
    }
}
