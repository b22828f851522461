"""Topics, offsets and consumer groups."""
