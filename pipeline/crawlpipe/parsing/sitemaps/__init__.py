"""Parses sitemaps and feeds."""
