"""The model APIs that clients speak. Each module reads a request into a `Prompt` and streams a reply."""
