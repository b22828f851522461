"""The classify agent: turns a response into a result, links and a verdict."""
