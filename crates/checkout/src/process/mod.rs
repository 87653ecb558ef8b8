//! Runs one shell command, in bounded time and memory, and leaves nothing running.

mod capture;
mod group;
mod log;
pub mod program;

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use capture::Capture;
use group::Group;
pub use group::SHELL;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// How long a command that is told to end has for removing its lock files.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Spec {
    pub text: String,
    pub directory: PathBuf,
    pub env: Vec<(String, String)>,
    /// Names that are removed from the inherited environment.
    pub hidden_env: Vec<String>,
    pub timeout: Duration,
    /// In a folder that holds only logs: git is told to ignore all of it.
    pub log: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finished {
    pub ending: Ending,
    /// The last 4,000 characters of standard output and standard error together.
    pub output: String,
    /// Standard output, if it is JSON of at most 256 KiB and 30 levels.
    pub stdout_json: Option<Value>,
    pub has_log: bool,
    pub millis: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
    NotStarted(String),
}

pub fn run(spec: &Spec, should_stop: &mut dyn FnMut() -> bool) -> Finished {
    let began = Instant::now();
    let millis = || began.elapsed().as_millis() as u64;
    let (mut group, mut capture) = match start(spec) {
        Ok(started) => started,
        Err(why) => {
            let ending = Ending::NotStarted(why);
            return Finished { ending, output: String::new(), stdout_json: None, has_log: false, millis: millis() };
        }
    };

    let interruption = loop {
        let time_left = spec.timeout.saturating_sub(began.elapsed());
        if capture.read_until(group.exit_notice(), time_left.min(STOP_CHECK_INTERVAL)) {
            break None;
        }
        if began.elapsed() >= spec.timeout {
            break Some(Ending::TimedOut);
        }
        if should_stop() {
            break Some(Ending::Stopped);
        }
    };
    if interruption.is_some() {
        group.ask_to_end();
        capture.read_until(group.exit_notice(), GRACE);
    }
    let own_ending = group.end();
    capture.read_what_is_left();

    Finished {
        ending: interruption.unwrap_or(own_ending),
        output: capture.output(),
        stdout_json: capture.stdout_json(),
        has_log: capture.close_log(),
        millis: millis(),
    }
}

fn start(spec: &Spec) -> Result<(Group, Capture<'static>), String> {
    if !spec.directory.is_dir() {
        return Err(format!("the folder {} does not exist", spec.directory.display()));
    }
    if spec.text.contains('\0') {
        return Err("its text holds a NUL character".to_owned());
    }
    let mut command = Command::new(SHELL);
    command.args(["-c", "--", &spec.text]).current_dir(&spec.directory).stdin(Stdio::null());
    for name in &spec.hidden_env {
        command.env_remove(name);
    }
    for (name, value) in &spec.env {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(format!("{name:?} cannot be the name of an environment variable"));
        }
        if value.contains('\0') {
            return Err(format!("the value of {name} holds a NUL character"));
        }
        command.env(name, value);
    }

    let explain = |error| why_not_started(spec, &error);
    let (stdout, stdout_writer) = io::pipe().map_err(explain)?;
    let (stderr, stderr_writer) = io::pipe().map_err(explain)?;
    command.stdout(stdout_writer).stderr(stderr_writer);
    let group = Group::start(command, Duration::ZERO).map_err(explain)?;
    Ok((group, Capture::new(stdout, stderr, log::Log::create(&spec.log).ok())))
}

fn why_not_started(spec: &Spec, error: &io::Error) -> String {
    if error.kind() != io::ErrorKind::ArgumentListTooLong {
        return format!("{SHELL} could not be started: {error}");
    }
    match spec.env.iter().max_by_key(|(_, value)| value.len()) {
        Some((name, value)) if value.len() > spec.text.len() => {
            format!("the value of {name} is too long for the environment ({} bytes); pass it in a file", value.len())
        }
        _ => format!("its text is too long ({} bytes); put it in a script", spec.text.len()),
    }
}
