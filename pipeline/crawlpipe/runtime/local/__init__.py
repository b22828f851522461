"""The data folder, and child processes on this machine."""
