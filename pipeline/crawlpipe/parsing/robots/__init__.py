"""Parses robots.txt and robots meta tags."""
