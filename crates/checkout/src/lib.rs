//! What a run does on the host: it runs commands, and looks at the project's files. Every call blocks.

pub mod consent;
pub mod disk;
pub mod git;
pub mod liveness;
pub mod process;
pub mod settings_file;
