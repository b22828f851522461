"""Reads config files and `--set` flags."""
