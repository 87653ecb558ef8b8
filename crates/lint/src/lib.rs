//! The rules behind workflow-server check.
