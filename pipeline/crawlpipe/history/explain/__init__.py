"""Tells what happened to one URL."""
