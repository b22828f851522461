"""Parses what servers send. Each parser is a pure function, linear in the size of its input."""
