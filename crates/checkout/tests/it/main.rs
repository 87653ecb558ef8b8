mod consent;
mod git;
mod liveness;
mod process;
mod settings_file;
mod support;
