use std::time::SystemTime;

use workflow_engine::Timestamp;

/// Tells the time, which may go back.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// `YYYY-MM-DD`, where the user is.
    fn today(&self) -> String {
        self.now().date()
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Timestamp(since_epoch.as_millis() as i64)
    }

    fn today(&self) -> String {
        jiff::ZonedDateTime::now().date().to_string()
    }
}
