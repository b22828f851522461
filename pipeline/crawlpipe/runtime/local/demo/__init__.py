"""The site that `crawlpipe demo` crawls."""
