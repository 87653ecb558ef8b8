//! Command steps and evidence, with the real binary and real processes.

mod allow;
mod consent;
mod evidence;
mod failures;
mod honesty;
mod processes;
pub(crate) mod support;
