//! A command in a process group that ends with it, and with us.

use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};

use super::Ending;

pub const SHELL: &str = "/bin/sh";

/// Leads the group, and ends it when its input closes, as that does even when we are killed.
/// It is told the command's id, because a program such as `timeout` moves to a group of its own.
/// For each argument, the command gets a tenth of a second to end of its own accord.
const WATCHER: &str = r#"trap '' HUP INT QUIT TERM TSTP TTIN TTOU PIPE
echo
read -r command && {
    read -r _
    [ $# = 0 ] || kill -s TERM 0
    for _ do kill -s 0 "$command" && sleep 0.1; done
    kill -s KILL -- "-$command"
}
kill -s KILL 0"#;

pub(super) struct Group {
    watcher: Watcher,
    command: Child,
    exit_notice: PipeReader,
    /// Until it is taken, the command has not been reaped, and so its id is nobody else's.
    waiter: Option<JoinHandle<()>>,
}

impl Group {
    /// If we are killed, it has `last_grace` between being asked to end and being killed too.
    pub(super) fn start(mut command: Command, last_grace: Duration) -> io::Result<Self> {
        let mut watcher = Watcher::start(last_grace)?;
        let (exit_notice, closed_at_exit) = io::pipe()?;
        let command = command.process_group(watcher.0.id() as i32).spawn()?;
        if let Some(input) = &mut watcher.0.stdin {
            // It fails only if the command has already killed its whole group.
            let _ = writeln!(input, "{}", command.id());
        }
        let id = Pid::from_child(&command);
        let waiter = thread::spawn(move || {
            let _ = retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            drop(closed_at_exit);
        });
        Ok(Self { watcher, command, exit_notice, waiter: Some(waiter) })
    }

    /// A pipe that closes when the command exits.
    pub(super) fn exit_notice(&self) -> &PipeReader {
        &self.exit_notice
    }

    pub(super) fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    /// Kills whatever is left, and says how the command ended.
    pub(super) fn end(&mut self) -> Ending {
        if let Some(waiter) = self.waiter.take() {
            self.signal(Signal::KILL);
            let _ = kill_process(Pid::from_child(&self.command), Signal::KILL);
            let _ = waiter.join();
        }
        match self.command.wait().map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => Ending::Exited(code),
            Ok((None, Some(signal))) => Ending::Signalled(signal),
            _ => Ending::Stopped,
        }
    }

    fn signal(&self, signal: Signal) {
        for leader in [&self.watcher.0, &self.command] {
            // Most commands lead no group.
            let _ = kill_process_group(Pid::from_child(leader), signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

struct Watcher(Child);

impl Watcher {
    fn start(grace: Duration) -> io::Result<Self> {
        let mut shell = Command::new(SHELL);
        let tenths = std::iter::repeat_n("-", (grace.as_millis() / 100) as usize);
        shell.args(["-c", WATCHER, SHELL]).args(tenths).env_clear().current_dir("/").process_group(0);
        let mut watcher = Self(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        // Before it has printed its line, a command's `kill 0` would end it.
        if let Some(mut output) = watcher.0.stdout.take() {
            output.read_exact(&mut [0])?;
        }
        Ok(watcher)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
