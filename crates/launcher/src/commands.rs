//! Runs the commands of the run and of those under it, each in a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use workflow_engine::{Run, launch};
use workflow_service::{Claim, ClaimedJob, Failure};

use crate::event::{Event, LiveCommand, Watcher};
use crate::office::{Mail, Office};

pub(crate) struct Commands {
    office: Arc<Office>,
    running: Vec<Running>,
    is_called_off: Arc<AtomicBool>,
}

struct Running {
    job: Arc<ClaimedJob>,
    began: Instant,
    /// Set before the loop is woken, which a thread's own end would come after.
    has_ended: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Commands {
    pub(crate) fn new(office: Arc<Office>) -> Self {
        Self { office, running: Vec::new(), is_called_off: Arc::default() }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Starts each that nobody is running.
    pub(crate) fn start(&mut self, run: &Run, watcher: &mut dyn Watcher) -> Result<(), Failure> {
        let has_jobs = |index: &&str| run.session(index).and_then(|it| it.guided.as_ref()?.jobs().next()).is_some();
        for index in run.family(&self.office.run.clone()).map(|session| &*session.index).filter(has_jobs) {
            loop {
                match self.office.service.claim_job(index)? {
                    Claim::Taken(job) => self.run(Arc::from(job), watcher),
                    Claim::Held => break,
                    Claim::Over => {
                        // It needed no running, so the run has moved.
                        self.office.send(Mail::Moved);
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn run(&mut self, job: Arc<ClaimedJob>, watcher: &mut dyn Watcher) {
        watcher.event(&Event::CommandStarted { step: job.order.step.clone(), command: job.order.text.clone() });
        let has_ended = Arc::new(AtomicBool::default());
        let (office, theirs, is_called_off, ended) =
            (self.office.clone(), job.clone(), self.is_called_off.clone(), has_ended.clone());
        let thread = std::thread::spawn(move || {
            office.service.run_job_unless(&theirs, &|| is_called_off.load(Ordering::Relaxed));
            if is_called_off.load(Ordering::Relaxed) {
                // Its lock must end with this process. One that was let go would leave the lease to run out by the clock.
                std::mem::forget(theirs);
            }
            ended.store(true, Ordering::Release);
            office.send(Mail::Moved);
        });
        self.running.push(Running { job, began: Instant::now(), has_ended, thread });
    }

    /// Tells of those that have ended.
    pub(crate) fn collect(&mut self, watcher: &mut dyn Watcher) {
        let service = &self.office.service;
        let is_over = |running: &mut Running| {
            running.has_ended.load(Ordering::Acquire) || matches!(service.is_wanted(&running.job), Ok(false))
        };
        for Running { job, began, thread, .. } in self.running.extract_if(.., is_over) {
            let _ = thread.join();
            let run = service.runs().and_then(|runs| runs.view(&job.index)).ok();
            let session = run.as_ref().and_then(|run| run.session(&job.index));
            let finding = session.and_then(|session| launch::last_finding(session, job.order.branch, &job.order.step));
            watcher.event(&Event::CommandEnded {
                step: job.order.step.clone(),
                command: job.order.text.clone(),
                ok: finding.is_some_and(|finding| finding.is_ok),
                result: finding.map_or("ended", |finding| &finding.verdict).to_owned(),
                ms: began.elapsed().as_millis() as u64,
                log: job.log.clone(),
            });
        }
    }

    pub(crate) fn stop_all(&self) {
        self.is_called_off.store(true, Ordering::Relaxed);
    }

    pub(crate) fn live(&self) -> Vec<LiveCommand> {
        let live = |Running { job, began, .. }: &Running| LiveCommand {
            step: job.order.step.clone(),
            command: job.order.text.clone(),
            elapsed: began.elapsed(),
            log: job.log.clone(),
        };
        self.running.iter().map(live).collect()
    }
}
