"""Reads seed files."""
