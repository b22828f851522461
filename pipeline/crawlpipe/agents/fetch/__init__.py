"""The fetch agent: runs the frontier and makes every request."""
