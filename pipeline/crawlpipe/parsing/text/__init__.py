"""Main text and metadata of HTML, PDF and plain text."""
