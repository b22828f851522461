"""The redirect agent: turns a redirect into a result, a revisit order and a verdict."""
