"""Writes a crawl to a file."""
