//! Compiles workflow-server definitions into a resolved snapshot.
