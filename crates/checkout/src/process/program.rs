//! Runs a program that is given a text to read and is listened to line by line, such as a coding client.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::capture::Capture;
use super::group::Group;
use super::log::Log;
use super::{Ending, STOP_CHECK_INTERVAL};

/// A client needs a moment to end the processes that it has started in groups of their own.
const GRACE: Duration = Duration::from_secs(3);
const GRACE_AFTER_OUR_DEATH: Duration = Duration::from_secs(1);
/// The rest of a longer line is passed over.
const LINE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// Blocks until the program has ended, or until `should_stop`. Either way, nothing in its process group is left.
pub fn run(
    mut command: Command,
    input: &str,
    log: &Path,
    on_line: &mut dyn FnMut(Stream, &str),
    should_stop: &dyn Fn() -> bool,
) -> io::Result<Ending> {
    // Unlike a pipe, a file does not wait for its reader.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stdin(stdin).stdout(stdout_writer).stderr(stderr_writer);
    let mut group = Group::start(command, GRACE_AFTER_OUR_DEATH)?;

    let mut unfinished = [Stream::Output, Stream::Error].map(|stream| (stream, Vec::new()));
    let mut listener = |is_output: bool, bytes: &[u8]| {
        let (stream, line) = &mut unfinished[usize::from(!is_output)];
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(&piece[..piece.len().min(LINE_BYTES - line.len())]);
            if piece.ends_with(b"\n") {
                on_line(*stream, String::from_utf8_lossy(line).trim_end());
                line.clear();
            }
        }
    };
    let mut capture = Capture::new(stdout, stderr, Log::create(log).ok());
    capture.listener = Some(&mut listener);
    let mut was_stopped = false;
    while !was_stopped && !capture.read_until(group.exit_notice(), STOP_CHECK_INTERVAL) {
        was_stopped = should_stop();
    }
    if was_stopped {
        group.ask_to_end();
        capture.read_until(group.exit_notice(), GRACE);
    }
    let ending = group.end();
    capture.read_what_is_left();
    capture.close_log();
    for (stream, line) in unfinished.iter().filter(|(_, line)| !line.is_empty()) {
        on_line(*stream, String::from_utf8_lossy(line).trim_end());
    }
    Ok(if was_stopped { Ending::Stopped } else { ending })
}
