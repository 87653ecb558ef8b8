//! Reads a command's two pipes without ever blocking on them, and keeps a bounded part.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::log::Log;

const OUTPUT_CHARACTERS: usize = 4_000;
const TAIL_BYTES: usize = 512 * 1024;
const JSON_BYTES: usize = 256 * 1024;
const JSON_DEPTH: usize = 30;
const READ_BYTES: usize = 64 * 1024;
/// Enough to empty the largest pipe. A process that left the group could write for ever.
const LAST_READS: usize = 16;
const STDOUT: usize = 0;

/// Is given each piece of output as it arrives, and whether that is from standard output.
pub(super) type Listener<'l> = &'l mut dyn FnMut(bool, &[u8]);

pub(super) struct Capture<'l> {
    /// Standard output and standard error, each until it closes.
    pipes: [Option<PipeReader>; 2],
    buffer: Vec<u8>,
    /// Stops growing once it is too long for JSON.
    stdout: Vec<u8>,
    tail: VecDeque<u8>,
    log: Option<Log>,
    pub(super) listener: Option<Listener<'l>>,
}

impl Capture<'_> {
    pub(super) fn new(stdout: PipeReader, stderr: PipeReader, log: Option<Log>) -> Self {
        let pipes = [Some(stdout), Some(stderr)];
        Self { pipes, buffer: vec![0; READ_BYTES], stdout: Vec::new(), tail: VecDeque::new(), log, listener: None }
    }

    /// Reads for at most `limit`, and says whether `notice` closed.
    pub(super) fn read_until(&mut self, notice: &PipeReader, limit: Duration) -> bool {
        let began = Instant::now();
        loop {
            wait_for_any(self.pipes.iter().flatten().chain([notice]), limit.saturating_sub(began.elapsed()));
            self.read_ready_pipes();
            if is_ready(notice) {
                return true;
            }
            if began.elapsed() >= limit {
                return false;
            }
        }
    }

    pub(super) fn read_what_is_left(&mut self) {
        for _ in 0..LAST_READS {
            self.read_ready_pipes();
        }
    }

    fn read_ready_pipes(&mut self) {
        for stream in 0..self.pipes.len() {
            let Some(pipe) = self.pipes[stream].as_mut().filter(|pipe| is_ready(pipe)) else { continue };
            match pipe.read(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => self.pipes[stream] = None,
                Ok(length) => self.keep(stream, length),
            }
        }
    }

    fn keep(&mut self, stream: usize, length: usize) {
        let bytes = &self.buffer[..length];
        if stream == STDOUT && self.stdout.len() <= JSON_BYTES {
            self.stdout.extend(bytes);
        }
        if let Some(listener) = &mut self.listener {
            listener(stream == STDOUT, bytes);
        }
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if let Some(log) = &mut self.log
            && log.add(bytes).is_err()
        {
            self.log = None;
        }
    }

    pub(super) fn output(&mut self) -> String {
        let text = String::from_utf8_lossy(self.tail.make_contiguous());
        let start = text.char_indices().nth_back(OUTPUT_CHARACTERS - 1).map_or(0, |(offset, _)| offset);
        text[start..].to_owned()
    }

    pub(super) fn stdout_json(&self) -> Option<Value> {
        if self.stdout.len() > JSON_BYTES {
            return None;
        }
        serde_json::from_slice(&self.stdout).ok().filter(|value| depth(value) <= JSON_DEPTH)
    }

    /// Says whether there is a log.
    pub(super) fn close_log(&mut self) -> bool {
        self.log.take().is_some_and(|log| log.finish(self.tail.make_contiguous()).is_ok())
    }
}

fn is_ready(pipe: &PipeReader) -> bool {
    wait_for_any([pipe], Duration::ZERO)
}

/// Says whether one of the pipes has bytes, or has closed.
fn wait_for_any<'a>(pipes: impl IntoIterator<Item = &'a PipeReader>, limit: Duration) -> bool {
    let mut polled: Vec<_> = pipes.into_iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let limit = Timespec::try_from(limit).unwrap_or_default();
    rustix::io::retry_on_intr(|| poll(&mut polled, Some(&limit))).is_ok_and(|ready| ready > 0)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
