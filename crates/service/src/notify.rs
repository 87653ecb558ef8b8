//! Runs the user's command for each question that opens in the workspace, whichever process opened it.
//!
//! Invariant: of all the processes that share a journal and a command, one runs it for a question.

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use workflow_engine::Timestamp;
use workflow_store::journal::{Filter, Listing};
use workflow_store::runs::StoreError;
use workflow_syntax::ContentHash;

use crate::failure::Failure;
use crate::host::HIDDEN_ENV;
use crate::service::Service;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The latest this many are looked at, which is more than can open between two looks.
const WAITING_RUNS_WATCHED: u64 = 200;
/// How long a process that is ending waits for commands that it has started. They are left to finish.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// Watches until it is dropped, and then looks once more.
pub struct Notifier {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

struct Watch {
    service: Arc<Service>,
    command: String,
    since: Timestamp,
    /// The session whose questions, with its children's, are the only ones to tell of.
    only: Option<String>,
    /// The sessions that were waiting at the last look, each with its question's serial.
    seen: HashSet<(String, Option<u64>)>,
    running: Vec<Child>,
}

impl Notifier {
    /// `command` is run with `sh -c` in the workspace, with the question as a line of JSON on its standard input.
    /// With `only`, it tells of that run's questions alone, and also of one that is open already.
    pub fn start(service: Arc<Service>, command: String, only: Option<String>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let since = if only.is_some() { Timestamp(0) } else { service.now() };
        let mut watch = Watch { since, only, service, command, seen: HashSet::new(), running: Vec::new() };
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                watch.look();
            }
            watch.look();
            let ending = Instant::now();
            while !watch.running.is_empty() && ending.elapsed() < LAST_WAIT {
                thread::sleep(Duration::from_millis(10));
                watch.reap();
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watch {
    fn look(&mut self) {
        self.reap();
        // Opening them would create them.
        if !self.service.storage.has_key() || !self.service.storage.has_journal() {
            return;
        }
        let filter = Filter { only_waiting: true, limit: Some(WAITING_RUNS_WATCHED), ..Filter::default() };
        // Calls and pages say so when the journal is away, and the next look catches up.
        let Ok(waiting) = self.service.runs().and_then(|runs| runs.list(&filter)) else { return };
        let mut seen = HashSet::new();
        for listing in waiting.iter().rev() {
            let key = (listing.index.clone(), listing.serial);
            if !self.seen.contains(&key)
                && let Err(error) = self.tell(listing)
            {
                tracing::warn!(run = listing.index, %error, "could not notify of a question");
                if error.is_passing() {
                    continue;
                }
            }
            seen.insert(key);
        }
        self.seen = seen;
    }

    fn tell(&mut self, listing: &Listing) -> Result<(), Failure> {
        let (service, index) = (&self.service, &listing.index);
        let runs = service.runs()?;
        let run = runs.view(index)?;
        if self.only.as_ref().is_some_and(|only| run.family(only).all(|member| member.index != *index)) {
            return Ok(());
        }
        let is_new = |session: &&Arc<workflow_engine::Session>| {
            session.open_checkpoint().is_some_and(|open| open.timed_from() >= self.since)
        };
        let Some(session) = run.session(index).filter(is_new) else { return Ok(()) };
        let Some(question) = service.question(&run, session)? else { return Ok(()) };

        let (command, began) = (ContentHash::of([self.command.as_str()]), session.header.started_at.0);
        let claim = (format!("notified {index} {began} {} {command}", question.serial), service.world.ids.new_id());
        runs.keep_memos(std::slice::from_ref(&claim))?;
        if runs.memos(&[claim.0])? != [Some(claim.1)] {
            return Ok(());
        }
        let mut input = json!(question);
        input["run"] = index.as_str().into();
        input["workflow"] = listing.workflow.as_str().into();
        input["request"] = session.variables.get("user_request").cloned().unwrap_or_default();
        input["answer_command"] = question.answer_command().into();
        self.running.push(self.spawn(&input).map_err(|error| format!("the command did not start: {error}"))?);
        Ok(())
    }

    fn spawn(&self, input: &Value) -> std::io::Result<Child> {
        // A file, so that a command which never reads it holds nothing up.
        let mut file = tempfile::tempfile()?;
        file.write_all(format!("{input}\n").as_bytes())?;
        file.rewind()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "--", &self.command]).current_dir(self.service.world.folders.workspace());
        for name in HIDDEN_ENV {
            command.env_remove(name);
        }
        // Our own standard output may carry the protocol.
        command.stdin(file).stdout(Stdio::null()).spawn()
    }

    fn reap(&mut self) {
        self.running.retain_mut(|child| match child.try_wait() {
            Ok(Some(status)) if !status.success() => {
                tracing::warn!(%status, "the --notify command failed");
                false
            }
            ended => matches!(ended, Ok(None)),
        });
    }
}

impl Failure {
    fn is_passing(&self) -> bool {
        matches!(self, Self::Store(StoreError::Journal(_) | StoreError::Behind(_)))
    }
}
