"""Reads the files and flags that users write."""
