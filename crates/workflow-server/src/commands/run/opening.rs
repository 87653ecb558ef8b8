//! Starts the run or takes it up, in the checkout that it is to work in.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use workflow_checkout::git::{self, NewWorktree};
use workflow_checkout::settings_file;
use workflow_engine::machine::Machine;
use workflow_engine::{CommandPolicy, Status, ToolSet};
use workflow_service::{Service, Wheel};

use super::Run;
use crate::options::Options;
use crate::terminal::printable;

pub(super) struct Opened {
    pub(super) service: Arc<Service>,
    pub(super) wheel: Wheel,
    pub(super) worktree: Option<Worktree>,
    /// For the user.
    pub(super) remarks: Vec<String>,
}

/// Where the run works, if that is not where the user is.
#[derive(Debug, Serialize)]
pub(super) struct Worktree {
    pub(super) path: PathBuf,
    pub(super) branch: Option<String>,
}

pub(super) fn open(flags: &Run, options: &Options) -> Result<Opened> {
    let opened = match (&flags.resume, &flags.workflow) {
        (Some(run), _) => resume(flags, options, run),
        (None, workflow) => start(flags, options, workflow.as_deref().unwrap_or_default()),
    };
    opened.map_err(|error| anyhow!(printable(&format!("{error:#}"))))
}

fn start(flags: &Run, options: &Options, workflow: &str) -> Result<Opened> {
    let (here, start) = (service(flags, options, None)?, flags.start()?);
    if !flags.worktree {
        return Ok(Opened { wheel: here.launch(workflow, start)?, service: here, worktree: None, remarks: Vec::new() });
    }
    here.current_corpus().workflow(workflow).map_err(|fault| anyhow!("{fault}"))?;
    let (project, name) = (options.project(), here.folder_name(workflow, start.request.as_deref().unwrap_or_default()));
    let planning_root = options.layout()?.planning_root(None).unwrap_or_default();
    let new = NewWorktree::add(&project, &name, &planning_root).map_err(|fault| anyhow!(fault))?;
    let launched = bring_settings(&project, &new.project).and_then(|()| service(flags, options, Some(&new.project)));
    match launched.and_then(|service| Ok((service.launch(workflow, start)?, service))) {
        Ok((wheel, service)) => {
            let remark =
                format!("It starts from your last commit, without your changes to {} file(s).", new.files_left_behind);
            let remarks = Vec::from_iter((new.files_left_behind > 0).then_some(remark));
            let worktree = Some(Worktree { path: new.project, branch: Some(new.branch) });
            Ok(Opened { service, wheel, worktree, remarks })
        }
        Err(error) => {
            new.remove();
            Err(error)
        }
    }
}

/// The server saves the project's commands in a file that the user may not have committed yet.
fn bring_settings(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    let [ours, theirs] = [from, to].map(|project| project.join(settings_file::FILE));
    if ours.is_file() && !theirs.exists() {
        fs::copy(ours, theirs)?;
    }
    Ok(())
}

fn resume(flags: &Run, options: &Options, run: &str) -> Result<Opened> {
    let here = service(flags, options, None)?;
    let (stored, project) = (here.runs()?.view(run)?, here.world.folders.workspace().to_owned());
    let running = stored.session(run).filter(|session| session.header.status == Status::Running);
    let (checkout, remarks) = match running.and_then(|session| session.guided.as_deref()) {
        Some(machine) => checkout_of(machine, &project)?,
        None => (project.clone(), Vec::new()),
    };
    let elsewhere = (checkout != project).then_some(&*checkout);
    let service = if elsewhere.is_some() { service(flags, options, elsewhere)? } else { here };
    let branch = |path| git::Worktree::around(path)?.branch();
    let worktree = elsewhere.map(|path| Worktree { path: path.to_owned(), branch: branch(path) });
    Ok(Opened { wheel: service.take_over(run, flags.unattended)?, service, worktree, remarks })
}

/// A run's edits are in the checkout that it last worked in, so it goes on there. It comes with remarks for the user.
fn checkout_of(machine: &Machine, project: &Path) -> Result<(PathBuf, Vec<String>)> {
    let last = machine.checkout().map_or(project, Path::new);
    if last.is_dir() && git::home_of(last) == git::home_of(project) {
        return Ok((last.to_owned(), Vec::new()));
    }
    let (branch, last) = (machine.git_branch(), last.display());
    match (branch.and_then(|branch| git::project_on(project, branch)), branch) {
        (Some(checkout), _) => Ok((checkout, vec![format!("It last worked in {last}, and follows its branch.")])),
        (None, Some(branch)) if git::is_a_runs_branch(branch) => bail!(
            "its worktree {last} has gone, with any edits that were not committed. To go on, check out a branch named \
             {branch}, as with `git worktree add FOLDER {branch}`"
        ),
        (None, _) => Ok((project.to_owned(), vec![format!("It last worked in {last}, and goes on here.")])),
    }
}

/// In another checkout, the workflows are still those that the user has before them.
fn service(flags: &Run, options: &Options, checkout: Option<&Path>) -> Result<Arc<Service>> {
    let policy = if flags.allow_commands { CommandPolicy::AllowedOrOriginal } else { CommandPolicy::Allowed };
    let mut config = options.service_config(policy)?;
    if let Some(checkout) = checkout {
        let definitions = config.definitions;
        config = options.in_checkout(checkout).service_config(policy)?;
        config.definitions = definitions;
    }
    config.settings.tools = ToolSet::Guided;
    Ok(Arc::new(Service::new(config)))
}
