"""Finds the links in HTML and CSS, and builds the tree for `page.css`."""
