//! Ctrl-C, and the signal with which CI ends a job. A hang-up is left alone, so that `nohup` works.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::commands::Outcome;
use crate::terminal::printable;

pub(super) struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

/// From here on, one that comes is kept until it is followed.
pub(super) fn listen(runtime: &Runtime) -> io::Result<Signals> {
    let _context = runtime.enter();
    Ok(Signals { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
}

impl Signals {
    /// The first asks the launcher to stop. The second exits, and each process that we started has a watcher that ends it.
    pub(super) async fn follow(mut self, is_interrupted: Arc<AtomicBool>, resume: String, scratch: PathBuf) {
        self.next().await;
        is_interrupted.store(true, Ordering::Relaxed);
        self.next().await;
        let _ = writeln!(io::stderr(), "\nTo go on: {}", printable(&resume));
        let _ = std::fs::remove_dir_all(scratch);
        std::process::exit(Outcome::Resumable as i32);
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
