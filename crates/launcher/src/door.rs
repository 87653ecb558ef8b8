//! The socket on which one worker's tools are served, and the other end of it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use tokio::net::UnixListener;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, JoinSet};
use workflow_mcp::{Handler, serve_connection};

/// Names the socket. A server that is started with it set only relays.
pub const SOCKET_VARIABLE: &str = "WORKFLOW_SERVER_LAUNCHER";

/// Closed when dropped.
pub(crate) struct Door {
    path: PathBuf,
    task: JoinHandle<()>,
}

impl Door {
    pub(crate) fn open(path: &Path, handler: Handler, runtime: &Handle) -> io::Result<Self> {
        let _context = runtime.enter();
        let listener = UnixListener::bind(path)?;
        let task = runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (input, output) = stream.into_split();
                connections.spawn(serve_connection(handler.clone(), input, output));
            }
        });
        Ok(Self { path: path.to_owned(), task })
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.task.abort();
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Joins standard input and output to a launcher's socket, until the launcher closes it.
pub fn relay(socket: &Path) -> io::Result<()> {
    let launcher = UnixStream::connect(socket)?;
    let requests = launcher.try_clone()?;
    std::thread::spawn(move || {
        let _ = pass_on(io::stdin(), &requests);
        let _ = requests.shutdown(Shutdown::Write);
    });
    pass_on(&launcher, io::stdout())
}

/// `io::copy` would splice, which keeps a pipe locked against its reader while it waits for more.
fn pass_on(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}
