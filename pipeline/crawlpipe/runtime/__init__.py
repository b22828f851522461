"""Starts and stops brokers and workers, for the command line and the Python API."""
