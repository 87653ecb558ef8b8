pub const STATE_FILE: &str = "session.json";
pub(super) const IGNORE_FILE: &str = ".gitignore";
pub const SEAL_FILE: &str = ".session-token";
