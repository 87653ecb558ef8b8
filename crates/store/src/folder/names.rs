pub const STATE_FILE: &str = "session.json";
pub const SEAL_FILE: &str = ".session-token";
