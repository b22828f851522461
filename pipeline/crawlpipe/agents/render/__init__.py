"""Runs pages in a browser that has no network. What their scripts ask for comes through the frontier."""
