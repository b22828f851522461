"""Parses response headers."""
