//! The run state machine of workflow-server.
