//! Spans, YAML, Markdown and conditions of workflow-server definitions.
