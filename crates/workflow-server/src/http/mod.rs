//! The HTTP transport.

pub(crate) mod guard;
mod problem;
