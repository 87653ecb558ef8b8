//! `run`: takes a request through a workflow, with the launcher as its coordinator.

mod agent;
mod asking;
mod ending;
mod flags;
mod lines;
mod opening;
mod screen;
mod signals;
mod view;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use workflow_engine::Status;
use workflow_launcher::{Launcher, Stop};
use workflow_mcp::{Ask, Handler, Schemas};

pub(crate) use flags::Run;

use super::Outcome;
use crate::environment::{client_overrides, path_setting};
use crate::options::Options;
use crate::schemas::SCHEMAS;
use agent::Agent;
use ending::Ending;
use opening::Opened;
use view::View;

impl Run {
    pub(super) fn run(self, options: &Options) -> Result<Outcome> {
        let agent = Agent::choose(&self, &options.project())?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let scratch = scratch_folder()?;
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let signals = signals::listen(&runtime)?;

        let Opened { service, wheel, worktree, remarks } = opening::open(&self, options)?;
        let run = wheel.run.clone();
        let again = self.resume_command(&run, &agent, options, None);
        runtime.spawn(signals.follow(is_interrupted.clone(), again, scratch.path().to_owned()));
        let mut view = View::new(&self, service.real_folder(&service.runs()?.view(&run)?), is_interrupted.clone());
        let status = service.status(&run)?;
        view.begin(&run, status["workflow"].as_str().unwrap_or_default(), &agent.name(), worktree.as_ref(), &remarks);

        let _notifier = self.notify.start_for(&service, &run);
        let launcher = Launcher {
            handler: Handler::new(service.clone(), Ask::Relay, client_overrides(), Schemas(&SCHEMAS)),
            service: service.clone(),
            runtime: runtime.handle().clone(),
            program: &agent,
            scratch: scratch.path(),
            limits: self.limits(),
            is_interactive: view.can_ask(),
            waits: self.wait,
            is_unattended: self.unattended,
            is_interrupted: &is_interrupted,
        };
        let stop = launcher.drive(wheel, &mut view);
        let resume = self.resume_command(&run, &agent, options, Some(&stop));
        view.end(&Ending::of(&service, &run, &stop, &agent, worktree, resume));
        runtime.shutdown_background();
        Ok(match stop {
            Stop::Ended(Status::Completed) => Outcome::Success,
            Stop::Ended(_) => Outcome::Failure,
            Stop::Waiting(_) | Stop::Halted(_) => Outcome::Resumable,
        })
    }
}

/// Not under `TMPDIR`, which may be too long for a socket's path.
fn scratch_folder() -> Result<tempfile::TempDir> {
    let parent =
        path_setting(&[], &["XDG_RUNTIME_DIR"]).filter(|folder| folder.is_dir()).unwrap_or(PathBuf::from("/tmp"));
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("workflow-server-").permissions(private).tempdir_in(&parent);
    folder.with_context(|| format!("cannot make a folder in {}. Set XDG_RUNTIME_DIR to another", parent.display()))
}
