//! The classic tools, as a client meets them.

mod checkpoints;
mod definitions;
mod delivery;
mod inspection;
mod layouts;
mod opening;
mod protocol;
mod reference_corpus;
mod transitions;
