//! The reference server's tools: the agent steps through the workflow, and the server delivers and advises.
//!
//! They are an adapter: the ledger, the questions and the session's life are the ones that guided runs use.

mod activity;
mod audience;
mod checkpoints;
mod fetches;
mod gates;
mod guards;
mod inspect;
mod overview;
mod replies;
mod resume;
mod transition;
mod usage;
mod warnings;

pub use activity::{GetActivity, get_activity};
pub use audience::{Audience, BundleMode};
pub(crate) use checkpoints::take_answer;
pub use checkpoints::{
    RespondCheckpoint, YieldCheckpoint, present_checkpoint, respond_checkpoint, resume_checkpoint, yield_checkpoint,
    yield_outcome,
};
pub use fetches::{GetResource, GetTechnique, get_resource, get_technique};
pub use inspect::{Inspect, Surroundings, View, get_workflow_status, inspect_session, inspected};
pub use overview::{GetWorkflow, get_workflow};
pub use replies::{json_reply, receipt};
pub use resume::{Resumption, bind_repo, resume, take_up_version};
pub use transition::{ActivityReport, NextActivity, StepReport, next_activity};
pub use usage::{RecordUsage, record_usage};
