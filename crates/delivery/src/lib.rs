//! Renders workflow-server instructions so that a context is sent each once.
