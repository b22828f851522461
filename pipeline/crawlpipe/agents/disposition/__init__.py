"""Turns an outcome into a group, a result and a verdict, for the classify and redirect agents."""
