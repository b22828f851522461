"""Explains what happened to one URL."""
