"""Decompresses and decodes bodies."""
