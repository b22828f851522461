"""Checks a crawl's politeness from the log."""
