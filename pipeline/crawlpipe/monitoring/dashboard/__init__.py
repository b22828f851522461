"""Serves the status page, /metrics and /healthz."""
