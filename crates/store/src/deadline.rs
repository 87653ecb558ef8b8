//! Ends every wait for a lock: at a limit, or as soon as the call that waits is cancelled.
//!
//! A call runs on one thread, which carries its limit and its cancellation down to wherever it waits.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Most clients give up on a call after a minute.
const DEFAULT_LIMIT: Duration = Duration::from_secs(20);
/// How often a wait looks whether it should end.
pub(crate) const GLANCE: Duration = Duration::from_millis(10);

static LIMIT: OnceLock<Duration> = OnceLock::new();

thread_local! {
    static TERMS: RefCell<Terms> = RefCell::default();
}

#[derive(Clone, Default)]
struct Terms {
    limit: Option<Duration>,
    is_cancelled: Option<Rc<dyn Fn() -> bool>>,
    /// When the wait under way began.
    since: Option<Instant>,
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum GaveUp {
    #[error(
        "it is locked or busy, and still was after {0:?} (WORKFLOW_SERVER_LOCK_SECONDS). \
         Call again. If it lasts, find the process that holds the lock, and end it"
    )]
    TimedOut(Duration),
    #[error("the call was cancelled")]
    Cancelled,
}

/// Sets the limit for the whole process. Only the first call counts.
pub fn set_limit(limit: Duration) {
    LIMIT.get_or_init(|| limit);
}

/// Gives each wait in `work` this limit in place of the process's.
pub fn with_limit<T>(limit: Duration, work: impl FnOnce() -> T) -> T {
    under(|terms| terms.limit = Some(limit), work)
}

/// Once `is_cancelled`, `work` waits for no lock and begins no commit.
pub fn unless<T>(is_cancelled: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    under(|terms| terms.is_cancelled = Some(Rc::new(is_cancelled)), work)
}

/// Runs one wait, which asks [`check`] whether to go on.
pub(crate) fn waiting<T>(wait: impl FnOnce() -> T) -> T {
    under(|terms| terms.since = Some(Instant::now()), wait)
}

pub(crate) fn check() -> Result<(), GaveUp> {
    check_cancellation().and_then(|()| check_time())
}

pub(crate) fn check_cancellation() -> Result<(), GaveUp> {
    let is_cancelled = TERMS.with_borrow(|terms| terms.is_cancelled.as_ref().is_some_and(|ask| ask()));
    if is_cancelled { Err(GaveUp::Cancelled) } else { Ok(()) }
}

pub(crate) fn limit() -> Duration {
    TERMS.with_borrow(|terms| terms.limit).or(LIMIT.get().copied()).unwrap_or(DEFAULT_LIMIT)
}

pub(crate) fn check_time() -> Result<(), GaveUp> {
    let (limit, since) = (limit(), TERMS.with_borrow(|terms| terms.since));
    if since.is_some_and(|since| since.elapsed() >= limit) { Err(GaveUp::TimedOut(limit)) } else { Ok(()) }
}

/// Repeats `attempt`, which does its own pausing, until it has a value.
pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> Result<T, GaveUp> {
    waiting(|| {
        loop {
            match attempt() {
                Some(value) => return Ok(value),
                None => check()?,
            }
        }
    })
}

fn under<T>(change: impl FnOnce(&mut Terms), work: impl FnOnce() -> T) -> T {
    /// Also after a panic, since the thread goes on to serve other calls.
    struct Restore(Terms);
    impl Drop for Restore {
        fn drop(&mut self) {
            TERMS.set(std::mem::take(&mut self.0));
        }
    }
    let _restore = Restore(TERMS.with_borrow(Terms::clone));
    TERMS.with_borrow_mut(change);
    work()
}

/// A mutex whose holder may be waiting for another process, so that those behind it need a deadline too.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn take(&self) -> Result<MutexGuard<'_, T>, GaveUp> {
        retry(|| self.0.try_lock_for(GLANCE))
    }
}
