"""Reads a crawl back from its topics."""
