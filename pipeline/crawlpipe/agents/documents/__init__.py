"""The documents agent: keeps the topic `documents` in step with what the visits to each crawl's pages show."""
