"""Submits seeds, changes crawls, and waits for the workers."""
