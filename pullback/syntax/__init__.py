"""Finding, checking and rewriting the source of a function."""
