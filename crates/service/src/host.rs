//! The machine that a project is on: its files, the commands that may run there, and the processes that run them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use workflow_checkout::consent::{Allowed, Consents};
use workflow_checkout::git::{self, Files, Worktree};
use workflow_checkout::liveness::{self, Held};
use workflow_checkout::{process, settings_file};
use workflow_engine::jobs::{Ending, Order, Outcome};
use workflow_engine::machine::Request;
use workflow_engine::{CommandPolicy, Site};
use workflow_store::folder::STATE_FILE;
use workflow_syntax::ContentHash;

/// The server's own secrets.
pub const HIDDEN_ENV: [&str; 3] =
    ["WORKFLOW_SERVER_TOKEN", "WORKFLOW_SERVER_TOKENS_FILE", "WORKFLOW_SERVER_DATABASE_URL"];
/// A longer document is known by this much of it, and by its length.
const DOCUMENT_BYTES_READ: u64 = 4 << 20;

pub trait Host: Send + Sync {
    /// The project as one call sees it. It compares the files at most once.
    fn site(&self) -> Box<dyn Site + '_>;

    /// Shows other processes that `holder` is alive, for as long as the value is kept.
    fn hold(&self, holder: &str) -> Box<dyn Send + Sync>;

    /// Clears away what a dead holder left.
    fn forget(&self, holder: &str);

    /// Runs a command to its end, or until `should_stop`, and then there is no outcome.
    fn run(&self, order: &Order, log: &Path, should_stop: &mut dyn FnMut() -> bool) -> Option<Outcome>;

    /// Stores the user's consent, and a proposal as the project's command. Doing so twice changes nothing.
    fn save(&self, request: &Request) -> Result<(), String>;

    /// The project's files, for comparing line by line.
    fn files(&self) -> Option<&Files> {
        None
    }

    /// The texts under `[commands]` in the project's settings that the user has allowed.
    fn allowed_project_commands(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the project was removed or renamed while this process ran.
    fn has_vanished(&self) -> bool {
        false
    }

    /// Whether this is the repository of a project that was once at `path`, and had this commit.
    fn was_at(&self, _path: &Path, _commit: &str) -> bool {
        false
    }

    /// The project in another checkout of its repository. `None` if that is this one, or is there no more.
    fn other_checkout(&self, _path: &Path) -> Option<Arc<dyn Host>> {
        None
    }

    /// Whether the project's settings say that `session.json` is committed. The error is for the user.
    fn commit_state(&self) -> Result<Option<bool>, String> {
        Ok(Some(true))
    }

    /// Whether git tracks any run's `session.json` under this planning root.
    fn tracks_state(&self, _planning_root: &Path) -> bool {
        false
    }

    /// Whether another branch has a planning folder of this name, which starts with today's date.
    fn is_name_in_git(&self, _name: &str) -> bool {
        false
    }
}

/// A project on this machine.
#[derive(Clone)]
pub struct Checkout {
    workspace: PathBuf,
    /// What showed at the start that the project is there: its folder, and its `.git`.
    landmarks: Vec<PathBuf>,
    files: Files,
    consents: Consents,
    holders: PathBuf,
    policy: CommandPolicy,
}

impl Checkout {
    /// Changes under the paths in `left_out` are not changes to the project.
    pub fn new(workspace: &Path, state_dir: &Path, left_out: &[PathBuf], policy: CommandPolicy) -> Self {
        let dot_git = Worktree::around(workspace).map(|worktree| worktree.top.join(".git"));
        Self {
            workspace: workspace.to_owned(),
            landmarks: dot_git.into_iter().chain([workspace.into()]).filter(|path| path.exists()).collect(),
            files: Files::new(workspace, left_out, &state_dir.join("files")),
            consents: Consents::new(state_dir, workspace),
            holders: state_dir.join("jobs"),
            policy,
        }
    }
}

impl Host for Checkout {
    fn site(&self) -> Box<dyn Site + '_> {
        Box::new(Glance { checkout: self, files: OnceCell::new() })
    }

    fn hold(&self, holder: &str) -> Box<dyn Send + Sync> {
        // Without it the lease still holds, and only takes longer to lapse.
        let held = Held::take(&self.holders, holder);
        Box::new(held.inspect_err(|error| tracing::warn!(%error, "could not mark a job as running")).ok())
    }

    fn forget(&self, holder: &str) {
        liveness::forget(&self.holders, holder);
    }

    fn run(&self, order: &Order, log: &Path, should_stop: &mut dyn FnMut() -> bool) -> Option<Outcome> {
        // A client may have started us by a path that a command's `PATH` does not have.
        let own_path = std::env::current_exe().ok().filter(|path| path.is_file());
        let own_path = own_path.and_then(|path| Some(("WORKFLOW_SERVER".to_owned(), path.to_str()?.to_owned())));
        let spec = process::Spec {
            text: order.text.clone(),
            directory: self.workspace.clone(),
            env: own_path.into_iter().chain(order.env.clone()).collect(),
            hidden_env: HIDDEN_ENV.map(str::to_owned).into(),
            timeout: Duration::from_millis(order.timeout_millis),
            log: log.to_owned(),
        };
        let finished = process::run(&spec, should_stop);
        let ending = match finished.ending {
            process::Ending::Exited(code) => Ending::Exited(code),
            process::Ending::Signalled(signal) => Ending::Signalled(signal),
            process::Ending::TimedOut => Ending::TimedOut,
            process::Ending::NotStarted(reason) => Ending::NotStarted(reason),
            process::Ending::Stopped => return None,
        };
        let log = finished.has_log.then(|| log.to_string_lossy().into_owned());
        Some(Outcome { ending, output: finished.output, log, json: finished.stdout_json })
    }

    fn save(&self, request: &Request) -> Result<(), String> {
        let Some(text) = &request.text else { return Ok(()) };
        self.consents.allow(&[Allowed { text: text.clone(), env: request.env.clone() }])?;
        request.proposed_for.iter().try_for_each(|name| settings_file::save_command(&self.workspace, name, text))
    }

    fn files(&self) -> Option<&Files> {
        Some(&self.files)
    }

    fn allowed_project_commands(&self) -> Vec<String> {
        let allowed = self.consents.list().unwrap_or_default();
        let texts = settings_file::commands(&self.workspace).unwrap_or_default().into_values();
        texts.filter(|text| allowed.iter().any(|allowed| allowed.text == *text)).collect()
    }

    fn has_vanished(&self) -> bool {
        self.landmarks.iter().any(|path| !path.exists())
    }

    fn was_at(&self, path: &Path, commit: &str) -> bool {
        Worktree::around(&self.workspace).is_some_and(|worktree| {
            let is_same_part = self.workspace.strip_prefix(&worktree.top).is_ok_and(|part| path.ends_with(part));
            is_same_part && worktree.has_commit(commit)
        })
    }

    fn other_checkout(&self, path: &Path) -> Option<Arc<dyn Host>> {
        let is_other = path != self.workspace && path.is_dir() && git::home_of(path) == git::home_of(&self.workspace);
        is_other.then(|| {
            Arc::new(Self { workspace: path.into(), files: self.files.in_checkout(path), ..self.clone() }) as _
        })
    }

    fn commit_state(&self) -> Result<Option<bool>, String> {
        settings_file::commit_state(&self.workspace)
    }

    fn tracks_state(&self, planning_root: &Path) -> bool {
        git::tracks_any(planning_root, STATE_FILE)
    }

    fn is_name_in_git(&self, name: &str) -> bool {
        git::has_recent_folder(&self.workspace, name)
    }
}

struct Glance<'c> {
    checkout: &'c Checkout,
    files: OnceCell<Option<String>>,
}

impl Site for Glance<'_> {
    fn checkout(&self) -> Option<(String, Option<String>)> {
        let workspace = &self.checkout.workspace;
        Some((workspace.to_string_lossy().into_owned(), Worktree::around(workspace)?.branch()))
    }

    fn commit(&self) -> Option<String> {
        Worktree::around(&self.checkout.workspace)?.commit()
    }

    fn files(&self) -> Option<String> {
        self.files.get_or_init(|| self.checkout.files.mark()).clone()
    }

    fn changed_files(&self, from: &str, to: &str) -> Option<Vec<String>> {
        self.checkout.files.changed(from, to)
    }

    fn document(&self, folder: &str, name: &str) -> Option<ContentHash> {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let path = Path::new(folder).join(name);
        // Opening a pipe would wait for ever.
        let length = fs::metadata(&path).ok().filter(|found| is_inside && found.is_file())?.len();
        let mut bytes = Vec::new();
        fs::File::open(&path).ok()?.take(DOCUMENT_BYTES_READ).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let is_blank = text.trim_start_matches('\u{feff}').trim().is_empty();
        (!is_blank).then(|| ContentHash::of([&*text, &length.to_string()]))
    }

    fn document_names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    fn project_command(&self, name: &str) -> Result<Option<String>, String> {
        Ok(settings_file::commands(&self.checkout.workspace)?.remove(name))
    }

    fn command_policy(&self) -> CommandPolicy {
        self.checkout.policy
    }

    fn is_allowed(&self, text: &str, env: &BTreeMap<String, String>) -> bool {
        let allowed =
            self.checkout.consents.list().inspect_err(|error| tracing::warn!(error, "could not read consent"));
        allowed.unwrap_or_default().iter().any(|allowed| allowed.text == text && allowed.env == *env)
    }

    fn is_alive(&self, holder: &str) -> Option<bool> {
        liveness::is_alive(&self.checkout.holders, holder)
    }
}
