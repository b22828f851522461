"""Replays and requeues a crawl's records."""
