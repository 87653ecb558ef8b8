//! The loop. Each round reads what has happened, has the engine step the run on, and does what that calls for.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use workflow_engine::launch::is_a_command_left_to_a_worker;
use workflow_engine::questions::Question;
use workflow_engine::{Run, Session, Status};
use workflow_mcp::Handler;
use workflow_service::{Failure, Service, Wheel};

use crate::commands::Commands;
use crate::crew::{Crew, Outfit};
use crate::event::{Event, Live, Watcher};
use crate::office::{Mail, Office};
use crate::program::{Program, Trouble};
use crate::questions::{Audience, Questions};

/// How often it looks for what has happened elsewhere, such as an answer in the dashboard.
const TICK: Duration = Duration::from_millis(100);
/// Workers go on while the journal is away for less than this.
const OUTAGE: Duration = Duration::from_secs(60);

const NOT_ALLOWED: &str = "Nobody has allowed a command, so a worker is asked to run it. Its client may deny that, and the \
    result is only its word. For the server to run it, pass --allow-commands, and name the project's commands in \
    workflow-server.toml.";

pub struct Launcher<'l> {
    pub service: Arc<Service>,
    /// Serves the workers' tools, on `runtime`.
    pub handler: Handler,
    pub runtime: Handle,
    pub program: &'l dyn Program,
    /// A private folder, with a path short enough for a socket.
    pub scratch: &'l Path,
    pub limits: Limits,
    /// Whether the watcher asks a person.
    pub is_interactive: bool,
    /// Whether it waits for an answer from elsewhere.
    pub waits: bool,
    pub is_unattended: bool,
    pub is_interrupted: &'l AtomicBool,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Workers at once.
    pub jobs: usize,
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
    /// For how long a worker may be silent.
    pub idle: Option<Duration>,
}

/// Why the launcher returned.
#[derive(Debug)]
pub enum Stop {
    Ended(Status),
    Waiting(Box<Question>),
    Halted(Halt),
}

/// Why it left a run that could have gone on.
#[derive(Debug)]
pub enum Halt {
    Interrupted,
    TokenLimit,
    TimeLimit,
    Trouble(Trouble),
    Fault(Failure),
}

struct Drive<'d> {
    launcher: &'d Launcher<'d>,
    wheel: &'d Wheel,
    office: Arc<Office>,
    mail: Receiver<Mail>,
    crew: Crew<'d>,
    commands: Commands,
    questions: Questions,
    watcher: &'d mut dyn Watcher,
    began: Instant,
    failing_since: Option<Instant>,
    halt: Option<Halt>,
    has_warned_of_commands: bool,
}

impl Launcher<'_> {
    /// Returns once every process that it started has ended.
    pub fn drive(&self, wheel: Wheel, watcher: &mut dyn Watcher) -> Stop {
        let stop = Drive::new(self, &wheel, watcher).map_or_else(|fault| Stop::Halted(Halt::Fault(fault)), Drive::run);
        // If this fails the lease lapses, as after a crash.
        let _ = self.service.let_go(&wheel);
        stop
    }
}

impl<'d> Drive<'d> {
    fn new(launcher: &'d Launcher<'d>, wheel: &'d Wheel, watcher: &'d mut dyn Watcher) -> Result<Self, Failure> {
        let (service, (sender, mail)) = (&launcher.service, channel());
        let run = service.runs()?.view(&wheel.run)?;
        let office = Arc::new(Office::new(service.clone(), wheel.run.clone(), sender));
        let outfit = Outfit {
            program: launcher.program,
            handler: launcher.handler.clone(),
            runtime: launcher.runtime.clone(),
            scratch: launcher.scratch,
            checkout: service.world.folders.workspace().to_owned(),
            planning_folder: service.real_folder(&run),
        };
        let audience = match launcher {
            Launcher { is_unattended: true, .. } => Audience::Unattended,
            Launcher { is_interactive: true, .. } => Audience::Present,
            _ => Audience::Away,
        };
        Ok(Self {
            launcher,
            wheel,
            crew: Crew::new(office.clone(), outfit),
            commands: Commands::new(office.clone()),
            questions: Questions::new(&run, wheel, audience),
            office,
            mail,
            watcher,
            began: Instant::now(),
            failing_since: None,
            halt: None,
            has_warned_of_commands: false,
        })
    }

    fn run(mut self) -> Stop {
        let (office, mut first) = (self.office.clone(), None);
        loop {
            let floor = office.take_floor();
            self.read_mail(first.take());
            self.check_limits();
            let outcome = self.round();
            drop(floor);
            office.end_round();
            self.failing_since = outcome.is_err().then(|| self.failing_since.unwrap_or_else(Instant::now));
            match outcome {
                Ok(Some(stop)) => return stop,
                Ok(None) => {}
                Err(Failure::Store(_)) if self.failing_since.is_some_and(|since| since.elapsed() < OUTAGE) => {}
                Err(fault) => drop(self.halt.get_or_insert(Halt::Fault(fault))),
            }
            if let Some(halt) =
                self.halt.take_if(|_| self.failing_since.is_some() && self.crew.is_idle() && self.commands.is_idle())
            {
                return Stop::Halted(halt);
            }
            let (workers, commands) = (self.crew.live(), self.commands.live());
            self.watcher.live(&Live { workers, commands, elapsed: self.began.elapsed(), spend: self.crew.spent() });
            first = self.mail.recv_timeout(TICK).ok();
        }
    }

    fn read_mail(&mut self, first: Option<Mail>) {
        for mail in first.into_iter().chain(self.mail.try_iter()).collect::<Vec<_>>() {
            let session =
                matches!(mail, Mail::Exited(..)).then(|| self.look().ok()).flatten().map(|(_, session)| session);
            self.crew.read(mail, session.as_deref(), self.watcher);
        }
        self.commands.collect(self.watcher);
    }

    fn check_limits(&mut self) {
        let Launcher { limits, is_interrupted, .. } = self.launcher;
        let is_interrupted = is_interrupted.load(Ordering::Relaxed);
        let reached = match () {
            () if is_interrupted => Some(Halt::Interrupted),
            () if limits.tokens.is_some_and(|limit| self.crew.spent().tokens() >= limit) => Some(Halt::TokenLimit),
            () if limits.time.is_some_and(|limit| self.began.elapsed() >= limit) => Some(Halt::TimeLimit),
            () => None,
        };
        self.halt = self.halt.take().or(reached);
        if self.halt.is_some() {
            self.crew.stop_all(matches!(self.halt, Some(Halt::TokenLimit | Halt::TimeLimit)) && !is_interrupted);
            self.commands.stop_all();
        }
    }

    fn look(&self) -> Result<(Run, Arc<Session>), Failure> {
        let run = self.office.service.runs()?.view(&self.wheel.run)?;
        let session = run.session(&self.wheel.run).cloned().unwrap_or_default();
        Ok((run, session))
    }

    fn round(&mut self) -> Result<Option<Stop>, Failure> {
        let (run, session) = self.look()?;
        if session.header.status != Status::Running && session.guided.as_ref().is_some_and(|it| it.launcher.is_none()) {
            // It had ended before we came.
            return Ok(self.stop(&session, false));
        }
        self.crew.tend(&session, self.launcher.limits.idle);
        self.questions.note_answers(&self.office, &run, self.watcher);
        // After one client has failed the next would too, so those at work only finish.
        let is_hiring = self.halt.is_none() && self.crew.trouble.is_none();
        let room = if is_hiring { self.crew.room(&session, self.launcher.limits.jobs) } else { 0 };
        let orders = self.office.service.coordinate(self.wheel, &self.crew.returned, &self.crew.alive(), room)?;
        self.crew.returned.clear();

        let (run, session) = self.look()?;
        self.commands.collect(self.watcher);
        self.questions.note_answers(&self.office, &run, self.watcher);
        for text in orders.messages {
            self.watcher.event(&Event::Message { text });
        }
        if self.launcher.is_unattended && !self.has_warned_of_commands && is_a_command_left_to_a_worker(&session) {
            self.has_warned_of_commands = true;
            self.watcher.event(&Event::Message { text: NOT_ALLOWED.to_owned() });
        }
        for assignment in &orders.assignments {
            self.crew.start(assignment, &session, self.watcher);
        }
        if self.halt.is_none() {
            self.commands.start(&run, self.watcher)?;
            self.questions.ask(&self.office, &run, self.watcher)?;
            if self.questions.answer(&self.office, self.watcher)? {
                return Ok(None);
            }
        }
        let is_child_asking = self.questions.open.as_ref().is_some_and(|open| open.session != self.wheel.run);
        if is_hiring && !is_child_asking {
            self.crew.restart(&session, self.watcher)?;
        }
        // A worker that waits must not keep another from starting.
        let is_crowded = orders.is_short_handed && self.crew.alive().len() >= self.launcher.limits.jobs;
        self.office.awaits_answers.store(self.waits() && is_hiring && !is_crowded, Ordering::Relaxed);
        Ok(self.stop(&session, orders.is_short_handed && !is_child_asking))
    }

    fn waits(&self) -> bool {
        self.launcher.is_interactive || self.launcher.waits
    }

    fn stop(&mut self, session: &Session, has_work_to_give: bool) -> Option<Stop> {
        if !self.crew.is_idle() || !self.commands.is_idle() {
            return None;
        }
        if session.header.status != Status::Running {
            return Some(Stop::Ended(session.header.status));
        }
        if let Some(halt) = self.halt.take().or_else(|| self.crew.trouble.take().map(Halt::Trouble)) {
            return Some(Stop::Halted(halt));
        }
        let question = self.questions.open.clone().filter(|_| !self.waits() && !has_work_to_give);
        question.map(|question| Stop::Waiting(Box::new(question)))
    }
}
