//! Who runs a command: the server if the user has allowed its exact text, else the agent. And where its text comes from.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use workflow_corpus::{Command, CommandSource, Step, Workflow};

use super::commands::text_of;
use super::{asking, boundary};
use crate::change::Change;
use crate::jobs::visible;
use crate::machine::{CommandEvent, Commands, Item, Next, Plan, ProjectCommand, Reason, Request};
use crate::questions::{self, ALLOW, CONSENT};
use crate::refusal::Refusal;
use crate::site::{CommandPolicy, Site};

const AGENT: &str = "agent";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    Server,
    Agent,
    /// The project has no such command.
    Nobody {
        is_agreed: bool,
    },
    /// The user has yet to say.
    Undecided,
    /// The agent has yet to propose a text.
    Unknown,
}

/// What a run begins with. A child goes by its parent's project commands, and by what the user said of them.
pub(crate) fn at_start(site: &dyn Site, workflow: &Workflow, parent: Option<&Commands>) -> Result<Commands, Refusal> {
    let mut commands = Commands {
        project: parent.map(|parent| parent.project.clone()).unwrap_or_default(),
        left_to_agent: parent.map(|parent| parent.left_to_agent.clone()).unwrap_or_default(),
        ..Commands::default()
    };
    for (_, command) in command_steps(workflow) {
        if let CommandSource::Project { name, .. } = &command.source
            && !commands.project.contains_key(name)
            && let Some(text) = site.project_command(name).map_err(|fault| format!("{fault} No run was started."))?
        {
            commands.project.insert(name.clone(), ProjectCommand { text: Some(text), is_proposal: false });
        }
        let original = request_for(command, &commands).filter(|request| request.proposed_for.is_none());
        commands.vouched.extend(original.map(|request| request.digest()));
    }
    Ok(commands)
}

/// Every command of the workflow, in the order of its text.
pub fn command_steps(workflow: &Workflow) -> impl Iterator<Item = (&Step, &Command)> {
    let own = workflow.activities_with_commands().flat_map(|activity| activity.all_steps());
    own.chain(&workflow.after_activity).filter_map(|step| Some((step, step.command()?)))
}

/// The output in which the agent proposes a project command.
pub(crate) fn proposal_output(name: &str) -> String {
    format!("{}_command", name.replace('-', "_"))
}

/// Has a work turn also ask for each project command that has no text yet. Returns whether there is any.
pub(super) fn add_proposals(change: &Change<'_>, plan: &mut Plan) -> Result<bool, Refusal> {
    let machine = change.machine()?;
    let names = command_steps(change.workflow()?).filter_map(|(_, command)| match &command.source {
        CommandSource::Project { name, .. } if !machine.commands.project.contains_key(name) => Some(name),
        _ => None,
    });
    let names: IndexSet<_> = names.collect();
    plan.items.extend(names.iter().map(|name| Item::Propose(name.to_string())));
    plan.expects.extend(names.iter().map(|name| proposal_output(name)));
    Ok(!names.is_empty())
}

/// `None` while a project command has no entry.
fn request_for(command: &Command, commands: &Commands) -> Option<Request> {
    let proposed_for = match &command.source {
        CommandSource::Text(_) => None,
        CommandSource::Project { name, .. } => commands.project.get(name)?.is_proposal.then(|| name.clone()),
    };
    let text = text_of(command, commands).map(str::to_owned);
    Some(Request { text, env: command.env.clone().into_iter().collect(), proposed_for })
}

pub(crate) fn runner_of(change: &Change<'_>, command: &Command) -> Result<Runner, Refusal> {
    let (machine, site) = (change.machine()?, change.env.site);
    let commands = &machine.commands;
    let Some(request) = request_for(command, commands) else { return Ok(Runner::Unknown) };
    // A proposal always goes to the user, or the agent could choose among the commands that were allowed for other ends.
    let is_settled = request.proposed_for.is_none();
    let is_left_to_agent =
        site.command_policy() == CommandPolicy::Never || commands.left_to_agent.contains(&request.digest());
    Ok(match &request.text {
        None if is_settled || is_left_to_agent => Runner::Nobody { is_agreed: is_settled },
        Some(text) if is_settled && may_run(site, commands, &request, text) => Runner::Server,
        _ if is_left_to_agent => Runner::Agent,
        _ => Runner::Undecided,
    })
}

fn may_run(site: &dyn Site, commands: &Commands, request: &Request, text: &str) -> bool {
    match site.command_policy() {
        CommandPolicy::Never => false,
        CommandPolicy::AllowedOrOriginal if commands.vouched.contains(&request.digest()) => true,
        CommandPolicy::Allowed | CommandPolicy::AllowedOrOriginal => {
            commands.unsaved.iter().any(|allowed| allowed.accepted() == *request) || site.is_allowed(text, &request.env)
        }
    }
}

/// Whether the commands that stand under no `when` have yet to be looked at.
pub(super) fn is_survey_due(change: &Change<'_>) -> Result<bool, Refusal> {
    Ok(!change.machine()?.commands.is_surveyed && command_steps(change.workflow()?).next().is_some())
}

/// Settles who runs the command that is `needed` now, and with it all that stand under no `when`. Then goes on.
pub(super) fn decide(change: &mut Change<'_>, needed: Option<&Step>, then: Next) -> Result<(), Refusal> {
    let (workflow, machine) = (change.workflow()?, change.machine()?);
    let mut steps = Vec::from_iter(needed);
    for list in workflow.activities.iter().map(|activity| &activity.steps).chain([&workflow.after_activity]) {
        add_ungated(list, &mut steps);
    }
    let mut undecided = IndexMap::new();
    for (step, command) in steps.into_iter().filter_map(|step| Some((step, step.command()?))) {
        if runner_of(change, command)? == Runner::Undecided
            && let Some(request) = request_for(command, &machine.commands)
        {
            undecided.entry(request.digest()).or_insert((request, IndexSet::new())).1.insert(step.id.as_str());
        }
    }
    if !machine.commands.is_surveyed {
        change.emit(CommandEvent::Surveyed);
    }
    if !undecided.is_empty() && !questions::is_run_unattended(change) {
        return ask(change, undecided.into_values().collect(), then);
    }
    if !undecided.is_empty() {
        change.emit(CommandEvent::LeftToAgent(undecided.into_keys().collect()));
    }
    boundary::go(change, then);
    Ok(())
}

fn add_ungated<'s>(steps: &'s [Step], ungated: &mut Vec<&'s Step>) {
    for step in steps.iter().filter(|step| step.when.is_none()) {
        if step.as_loop().is_some() || step.condition.is_none() {
            ungated.push(step);
            add_ungated(step.body(), ungated);
        }
    }
}

fn ask(change: &mut Change<'_>, listed: Vec<(Request, IndexSet<&str>)>, then: Next) -> Result<(), Refusal> {
    let (opening, allowing, leaving) = match listed.iter().any(|(request, _)| request.text.is_some()) {
        true => (
            "May the server run these commands in this project? They run with your rights, outside your client's sandbox.",
            "Allow them for this project: the server runs them and sees the results",
            "Let the agent run them: the results are only its word",
        ),
        false => (
            "Is this right? If not, have the agent go back and look again.",
            "It is right: skip it",
            "Skip it on the agent's word alone",
        ),
    };
    let mut paragraphs = vec![opening.to_owned()];
    paragraphs.extend(listed.iter().map(|(request, steps)| describe(request, steps)));
    let options = [(ALLOW, allowing), (AGENT, leaving)];
    let requests = listed.into_iter().map(|(request, _)| request).collect();
    asking::ask(change, CONSENT, paragraphs.join("\n\n"), &options, Reason::Consent { requests, then })
}

/// The question with only its commands. `None` if it is about a command that the project is said to lack.
pub(crate) fn brief(requests: &[Request]) -> Option<String> {
    let commands = requests.iter().map(|request| Some(quoted_with_env(request.text.as_ref()?, &request.env)));
    let commands = commands.collect::<Option<Vec<_>>>()?.join("\n");
    Some(format!("May the server run these, with your rights and outside the sandbox?\n{commands}"))
}

fn describe(request: &Request, steps: &IndexSet<&str>) -> String {
    let steps = steps.iter().map(|id| format!("`{}`", visible(id))).collect::<Vec<_>>().join(", ");
    let Some(text) = &request.text else {
        let name = visible(request.proposed_for.as_deref().unwrap_or_default());
        return format!("For {steps}, the agent says that the project has no `{name}` command. It would be skipped.");
    };
    let origin = request
        .proposed_for
        .as_ref()
        .map(|name| format!(", proposed by the agent, to be saved as `{}` in workflow-server.toml", visible(name)));
    format!("For {steps}{}:\n{}", origin.unwrap_or_default(), quoted_with_env(text, &request.env))
}

/// A command as the user is shown it for consent.
pub fn quoted_with_env(text: &str, env: &BTreeMap<String, String>) -> String {
    let env: String = env.iter().map(|(name, text)| format!("\n  with {}={}", visible(name), visible(text))).collect();
    quoted(text) + &env
}

/// Every line is marked, so that no line of a command can pass for the question's own words.
pub(super) fn quoted(text: &str) -> String {
    let lines = text.trim_end_matches('\n').split('\n').enumerate();
    let lines = lines.map(|(number, line)| format!("    {} {}", if number == 0 { '$' } else { '>' }, visible(line)));
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn take_answer(change: &mut Change<'_>, requests: &[Request], option: &str) {
    change.emit(match option {
        ALLOW => CommandEvent::Allowed(requests.to_vec()),
        _ => CommandEvent::LeftToAgent(requests.iter().map(Request::digest).collect()),
    });
}
